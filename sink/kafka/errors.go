package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	orAtLeastOnce = "or use --with delivery=at-least-once"
	keylessFix    = "a compacted topic refuses messages without a key, which truncates and keyless tables give: " +
		"set its cleanup.policy=delete, or use --with skipped.operations=t, and run again; nothing is lost"
)

// explain sorts an error by the broker's code and adds the fix. What is not known to be final is transient, a lost
// producer epoch included: the next Open finds out whether another process caused that.
func (w *writer) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	// Once the writer is dead, the client says only that it was cancelled.
	s := w.sink
	err = cmp.Or(context.Cause(w.life), err)
	is := func(codes ...error) bool {
		return slices.ContainsFunc(codes, func(code error) bool { return errors.Is(err, code) })
	}
	switch {
	case is(errHeldBack):
		return err
	case is(kerr.TransactionalIDAuthorizationFailed):
		return change.Configf("%s: %w: allow this user the transactional id %s, %s", doing, err, s.transactionalID(), orAtLeastOnce)
	case is(kerr.InvalidTransactionTimeout):
		return change.Configf("%s: %w: raise the brokers' transaction.max.timeout.ms to %d, %s", doing, err, s.transactionTimeout().Milliseconds(), orAtLeastOnce)
	case is(kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat):
		return change.Configf("%s: %w: use brokers that have transactions, %s", doing, err, orAtLeastOnce)
	case is(kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return change.Configf("%s: %w: allow this user Create, Write, Describe and DescribeConfigs on the topics %s.* and %s, and Read on the last",
			doing, err, s.config.Feed, s.stateTopic())
	case is(kerr.InvalidTopicException):
		return change.Configf("%s: %w: Kafka takes . and _ in a topic's name for the same: use another --name, or leave the table out with --tables", doing, err)
	case is(kerr.InvalidReplicationFactor, kerr.InvalidPartitions, kerr.InvalidConfig, kerr.PolicyViolation):
		return change.Configf("%s: %w: create the topic by hand, or set topic.creation.default.partitions and .replication.factor", doing, err)
	case is(kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return fmt.Errorf("%s: %w: raise the topic's max.message.bytes, or use large-message-handle-option=claim-check, and run again; nothing is lost", doing, err)
	case is(kerr.InvalidRecord):
		return fmt.Errorf("%s: %w: %s", doing, err, keylessFix)
	case is(kerr.UnsupportedCompressionType):
		return change.Configf("%s: %w: choose another with --with compression.type", doing, err)
	case is(kerr.InvalidTimestamp):
		return fmt.Errorf("%s: %w: set this machine's clock, or widen the topic's message.timestamp limits, and run again; nothing is lost", doing, err)
	}
	return s.cluster.Explain(doing, err)
}
