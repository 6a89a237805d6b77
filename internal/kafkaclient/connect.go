package kafkaclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/change"
)

// Found is what a cluster says of itself.
type Found struct {
	ID         string
	Advertised []string
}

// Find points the clients at the addresses that the cluster advertises. Left with the user's list, they would keep
// coming back to a silent entry of it, and retry without a word if no advertised address can be reached.
func (c *Cluster) Find(ctx context.Context, clients ...*kgo.Client) (found Found, _ error) {
	c.login.tokens.forget() // The brokers may have refused it.
	cluster, err := c.askSeeds(ctx, clients[0])
	if err != nil {
		return found, c.Explain("connect to Kafka", cmp.Or(context.Cause(ctx), err))
	}
	found.ID = *cmp.Or(cluster.ClusterID, &c.Brokers)
	for _, broker := range cluster.Brokers {
		found.Advertised = append(found.Advertised, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	for _, client := range clients {
		if err := client.UpdateSeedBrokers(found.Advertised...); err != nil {
			return found, change.Transientf("connect to Kafka: the cluster at %s names no broker that is up: start one", c.Brokers)
		}
	}
	if _, err := c.askSeeds(ctx, clients[0]); err != nil {
		return found, change.Transientf("Kafka answers at %s but cannot be reached at %s, where it sends its clients (%w): correct its advertised.listeners",
			c.Brokers, found.Advertised, cmp.Or(context.Cause(ctx), err))
	}
	return found, nil
}

// askSeeds returns the first answer of a client's seeds. Of their errors, it prefers one with a fix.
func (c *Cluster) askSeeds(ctx context.Context, client *kgo.Client) (*kmsg.MetadataResponse, error) {
	type answer struct {
		cluster *kmsg.MetadataResponse
		err     error
	}
	seeds := client.SeedBrokers()
	answers := make(chan answer, len(seeds))
	for _, seed := range seeds {
		go func() {
			cluster, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, seed)
			answers <- answer{cluster, err}
		}()
	}
	var failure error
	for range seeds {
		a := <-answers
		if a.err == nil {
			return a.cluster, nil
		}
		if failure == nil || errors.Is(c.Explain("", a.err), change.ErrConfig) {
			failure = a.err
		}
	}
	return nil, failure
}

var refusalFixes = map[string]string{
	OAuth:  "check that the token's issuer, audience and scope are those that the brokers expect",
	MSKIAM: "check the AWS keys and this machine's clock, and that the identity's policy allows kafka-cluster:Connect",
}

// Explain sorts the failure of a connection, and adds the fix. What is not known to be final is transient.
func (c *Cluster) Explain(doing string, err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	network, _ := errors.AsType[*net.OpError](err)
	local, isLocal := errors.AsType[loginError](err)
	switch prefix := c.end.Prefix; {
	case isLocal:
		return fmt.Errorf("%s: %w", doing, local.error)
	// A broker also refuses a good token while it cannot check it, so a feed that has streamed tries again.
	case errors.Is(err, kerr.SaslAuthenticationFailed) && refusalFixes[c.login.mechanism] != "":
		return change.TransientConfigf("%s: %w: %s", doing, err, refusalFixes[c.login.mechanism])
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return change.Configf("%s: %w: check the user, the password, %ssasl.mechanism and %[3]ssecurity.protocol", doing, err, prefix)
	case untrusted:
		return change.Configf("%s: %w: give the brokers' authority with --with %sssl.ca.location=FILE or %[3]sssl.truststore.location, and a host name that their certificates have", doing, err, prefix)
	case network != nil && network.Op == "remote error": // a TLS alert
		return change.Configf("%s: %w: give a client certificate that the brokers trust with --with %sssl.certificate.location and %[3]sssl.key.location, or %[3]sssl.keystore.location", doing, err, prefix)
	// The client has no error value for a TLS alert in place of an answer.
	case notTLS, strings.Contains(err.Error(), "tls alert"):
		// A proxy may answer so while its broker is away, so a feed that has streamed tries again.
		return change.TransientConfigf("%s: %w: set --with %ssecurity.protocol to that of the listener at %s", doing, err, prefix, c.Brokers)
	// A listener of another protocol cannot be told from a broker that is restarting, or a proxy that has none behind it.
	case hungUp:
		return change.Transientf("%s: %w: check that the brokers at %s are up, and set --with %ssecurity.protocol to that of their listener", doing, err, c.Brokers, prefix)
	}
	return change.Transientf("%s: %w: check that the brokers at %s are up and reachable, and that %ssecurity.protocol is theirs", doing, err, c.Brokers, c.end.Prefix)
}
