# Two nodes that share their feeds through Kafka, which also holds all of their state. See docs/install.md.
# Set the image, the brokers and the feed, and make the secret first:
#
#   kubectl create secret generic tailrace --from-literal=token="$(openssl rand -hex 16)" --from-file=shop-password
apiVersion: v1
kind: ConfigMap
metadata:
  name: tailrace-feeds
data:
  shop.yaml: |
    from: postgres://cdc:${file:/run/secrets/tailrace/shop-password}@postgres:5432/shop
    format: debezium
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tailrace
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: tailrace}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tailrace}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tailrace}
      containers:
        - name: tailrace
          image: registry.example.com/tailrace:v1.0.0
          args:
            - serve
            - /etc/tailrace
            - --listen=:8083
            - --advertise=$(POD_IP):8083 # with IPv6: "--advertise=[$(POD_IP)]:8083"
            - --cluster=$(BROKERS)
            - --to=$(BROKERS)
            - --token-file=/run/secrets/tailrace/token
            - --state=/var/lib/tailrace
            - --memory=256MiB
          env:
            - name: BROKERS
              value: kafka://kafka:9092
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: api, containerPort: 8083}
          # /health needs no token, and leaves out the feeds: one that fails must not restart the others.
          startupProbe:
            httpGet: {path: /health, port: api}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health, port: api}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: api}
            timeoutSeconds: 5
            failureThreshold: 6
          # Copies may take --memory again, and the rest is for the sinks and the collector.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: feeds, mountPath: /etc/tailrace, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/tailrace, readOnly: true}
            - {name: locks, mountPath: /var/lib/tailrace}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: feeds
          configMap: {name: tailrace-feeds}
        - name: secrets
          secret: {secretName: tailrace}
        - {name: locks, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: tailrace
spec:
  selector: {app.kubernetes.io/name: tailrace}
  ports:
    - {name: api, port: 8083, targetPort: api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tailrace
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tailrace}
