# docker build --build-arg VERSION=v1.2.0 -t tailrace .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
# An image that is older than the toolchain in go.mod fetches that.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -buildvcs=false \
      -ldflags "-s -w -X github.com/tailrace-cdc/tailrace/internal/version.release=$VERSION" -o /image/usr/bin/tailrace ./cmd/tailrace
# The time zones are in the binary.
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -D -m 644 LICENSE /image/usr/share/doc/tailrace/copyright \
 && echo 'tailrace:x:65532:65532::/var/lib/tailrace:' >/image/etc/passwd \
 && install -d /image/etc/tailrace /image/var/lib /state \
 && install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /state /var/lib/tailrace
USER 65532:65532
# This makes /var/lib/tailrace every verb's default for --state.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/tailrace
WORKDIR /var/lib/tailrace
EXPOSE 8083
ENTRYPOINT ["/usr/bin/tailrace"]
CMD ["serve", "/etc/tailrace", "--listen", ":8083"]
