package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

// explain sorts an error by the broker's code and adds the fix. What is not known to be final is transient, a lost
// producer epoch included: the next Open finds out whether another process caused that.
func (s *Sink) explain(doing string, err error) error {
	is := func(codes ...error) bool {
		return slices.ContainsFunc(codes, func(code error) bool { return errors.Is(err, code) })
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case err == nil:
		return nil
	case is(kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return change.Configf("%s: %w: check the user, the password, sasl.mechanism and security.protocol", doing, err)
	case untrusted:
		return change.Configf("%s: %w: give the brokers' authority with --with ssl.ca.location=FILE", doing, err)
	case is(kerr.TransactionalIDAuthorizationFailed, kerr.UnsupportedVersion, kerr.InvalidTransactionTimeout):
		return change.Configf("%s: %w: allow this user the transactional id %s, or use --with delivery=at-least-once", doing, err, s.transactionalID())
	case is(kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return change.Configf("%s: %w: allow this user Create, Write, Describe and DescribeConfigs on the topics %s.* and %s, and Read on the last",
			doing, err, s.config.Feed, s.stateTopic())
	case is(kerr.InvalidReplicationFactor, kerr.InvalidPartitions, kerr.InvalidTopicException, kerr.InvalidConfig, kerr.PolicyViolation):
		return change.Configf("%s: %w: create the topic by hand, or set topic.creation.default.partitions and .replication.factor", doing, err)
	case is(kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return fmt.Errorf("%s: %w: raise the topic's max.message.bytes and run again; nothing is lost", doing, err)
	case is(kerr.InvalidRecord, kerr.UnsupportedCompressionType, kerr.InvalidTimestamp):
		return fmt.Errorf("%s: %w: a compacted topic refuses messages without a key, which truncates and keyless tables give: "+
			"set its cleanup.policy=delete, or use --with skipped.operations=t", doing, err)
	case hungUp:
		return change.Transientf("%s: %w: if the broker wants TLS or SASL, set --with security.protocol", doing, err)
	}
	return change.Transientf("%s: %w: check that the brokers at %s are up and reachable, and that security.protocol is theirs", doing, err, s.brokers)
}
