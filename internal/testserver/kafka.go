package testserver

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The account that a broker's SASL listeners accept, by PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512 alike.
const (
	KafkaUser     = "tailrace"
	KafkaPassword = "kafka-test-password"
)

// KafkaOptions add to a broker that has one PLAINTEXT listener.
type KafkaOptions struct {
	// Secure adds SSL, SASL_PLAINTEXT and SASL_SSL listeners that present these certificates.
	Secure *Certificates
	// Proxied adds a listener behind Kafka.Proxy. A proxy in front of an ordinary listener would see only a client's
	// first request, whose answer names the broker's real address.
	Proxied bool
	// QuickStart is for a broker that is restarted often. A test's always has it.
	QuickStart bool
	// Properties override the broker's.
	Properties Properties
}

// Kafka is a running Apache Kafka: one node, both broker and controller. Addr is its PLAINTEXT listener.
type Kafka struct {
	Server
	// The addresses of the listeners that KafkaOptions.Secure adds.
	SSLAddr, SASLAddr, SASLSSLAddr string
	// Proxy is set by KafkaOptions.Proxied, and closed with the broker.
	Proxy *Proxy
}

// StartKafka starts a broker and waits until it takes requests.
func StartKafka(options KafkaOptions) (*Kafka, error) {
	java, err := javaCommand("jars")
	if err != nil {
		return nil, err
	}
	if options.QuickStart {
		java = append(java, quickStart...)
	}
	k := &Kafka{}
	err = launch("kafka", func(p *Process) error {
		if err := k.attach(p); err != nil {
			return err
		}
		properties, err := k.properties(options)
		if err != nil {
			return err
		}
		config := p.path("server.properties")
		if err := properties.With(options.Properties).write(config); err != nil {
			return err
		}
		p.argv = slices.Concat(java, []string{"-Xmx1g", "kafka.Kafka", config})
		p.ready = func() error { return p.logged("Kafka Server started") }

		format := slices.Concat(java, []string{
			"kafka.tools.StorageTool", "format", "--config", config, "--cluster-id", clusterID(),
		})
		if options.Secure != nil {
			for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
				format = append(format, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, KafkaUser, KafkaPassword))
			}
		}
		return p.prepare(format...)
	})
	if err != nil {
		return nil, err
	}
	return k, nil
}

// clusterID returns 16 random bytes in base64, as Kafka wants them, that cannot be mistaken for a flag.
func clusterID() string { return rand.Text()[:21] + "A" }

// properties reserves the listeners' ports, and returns the broker's configuration.
func (k *Kafka) properties(options KafkaOptions) (Properties, error) {
	listeners, advertised := []string{"PLAINTEXT://" + k.Addr()}, []string{"PLAINTEXT://" + k.Addr()}
	var failure error
	listen := func(name string) string {
		port, err := k.reservePort()
		failure = errors.Join(failure, err)
		listeners = append(listeners, name+"://"+address(port))
		return address(port)
	}
	advertise := func(name, addr string) { advertised = append(advertised, name+"://"+addr) }

	properties := Properties{
		"node.id": "1", "process.roles": "broker,controller", "log.dirs": k.path("data"),
		"controller.listener.names": "CONTROLLER", "controller.quorum.voters": "1@" + listen("CONTROLLER"),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,PROXIED:PLAINTEXT," +
			"SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		"offsets.topic.num.partitions": "1", "offsets.topic.replication.factor": "1",
		"transaction.state.log.num.partitions": "1", "transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr": "1", "group.initial.rebalance.delay.ms": "0",
		// A test of compaction would otherwise wait 15 s for each pass.
		"log.cleaner.backoff.ms": "1000",
		// After Kill, the node can register again only once its old session has lapsed.
		"broker.session.timeout.ms": "6000", "broker.heartbeat.interval.ms": "500",
	}
	if options.Proxied {
		var err error
		if k.Proxy, err = StartProxy(listen("PROXIED")); err != nil {
			return nil, err
		}
		k.owned = append(k.owned, k.Proxy)
		advertise("PROXIED", k.Proxy.Addr())
	}
	if options.Secure != nil {
		tls, err := options.Secure.kafkaProperties()
		if err != nil {
			return nil, err
		}
		maps.Copy(properties, tls)
		maps.Copy(properties, saslProperties())
		for name, addr := range map[string]*string{"SSL": &k.SSLAddr, "SASL_PLAINTEXT": &k.SASLAddr, "SASL_SSL": &k.SASLSSLAddr} {
			*addr = listen(name)
			advertise(name, *addr)
		}
	}
	properties["listeners"], properties["advertised.listeners"] = strings.Join(listeners, ","), strings.Join(advertised, ",")
	return properties, failure
}

func saslProperties() Properties {
	const modules = "org.apache.kafka.common.security."
	properties := Properties{"sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"}
	for _, listener := range []string{"sasl_plaintext", "sasl_ssl"} {
		for mechanism, login := range map[string]string{
			"plain":         fmt.Sprintf("plain.PlainLoginModule required user_%s=%q;", KafkaUser, KafkaPassword),
			"scram-sha-256": "scram.ScramLoginModule required;",
			"scram-sha-512": "scram.ScramLoginModule required;",
		} {
			properties["listener.name."+listener+"."+mechanism+".sasl.jaas.config"] = modules + login
		}
	}
	return properties
}
