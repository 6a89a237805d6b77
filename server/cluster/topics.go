package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
)

const (
	// largestRecord holds the largest definition, even if JSON must escape all of it.
	largestRecord = 8 << 20
	// recentReports is how far back a new node reads, so that it need not wait for each node's next.
	recentReports = 64
)

// The prefix keeps feeds from reading the topics, or writing to them.
func (c *Cluster) configTopic() string { return kafkaclient.StateTopicPrefix + c.qualified("config") }
func (c *Cluster) statusTopic() string { return kafkaclient.StateTopicPrefix + c.qualified("status") }

// id is the name of the group, and the transactional id under which definitions are written.
func (c *Cluster) id() string { return "tailrace-" + c.qualified("nodes") }

var producing = []kgo.Opt{
	kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(largestRecord), kgo.UnknownTopicRetries(-1),
}

// connect makes the topics, unless they are there, and the client that follows them.
func (c *Cluster) connect(ctx context.Context) error {
	client, err := c.brokers.NewClient()
	if err != nil {
		return err
	}
	defer client.Close()
	found, err := c.brokers.Find(ctx, client)
	if err != nil {
		return advise(err)
	}
	c.replicas = cmp.Or(c.config.Kafka.Replicas, min(3, len(found.Advertised)))
	admin := kadm.NewClient(client)
	if err := c.ensureTopic(ctx, admin, c.configTopic(), "compact"); err != nil {
		return err
	}
	if err := c.ensureTopic(ctx, admin, c.statusTopic(), "delete"); err != nil {
		return err
	}
	c.client, err = c.brokers.NewClient(slices.Concat(producing, []kgo.Opt{
		kgo.DisableIdempotentWrite(), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{
			c.configTopic(): {0: kgo.NewOffset().AtStart()}, c.statusTopic(): {0: kgo.NewOffset().AtEnd().Relative(-recentReports)},
		}),
	})...)
	return err
}

// ensureTopic looks first, for users who may not create topics.
func (c *Cluster) ensureTopic(ctx context.Context, admin *kadm.Client, name, policy string) error {
	all, err := admin.DescribeTopicConfigs(ctx, name)
	topic, missing := all.On(name, nil)
	if err = cmp.Or(err, missing, topic.Err); errors.Is(err, kerr.UnknownTopicOrPartition) {
		settings := map[string]*string{
			"cleanup.policy": &policy, "segment.ms": new("600000"), "retention.ms": new("600000"), "max.message.bytes": new(strconv.Itoa(largestRecord)),
		}
		if policy == "compact" {
			delete(settings, "retention.ms")
		}
		if _, err = admin.CreateTopic(ctx, 1, int16(c.replicas), settings, name); errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
	}
	if err == nil && policy == "compact" && slices.ContainsFunc(topic.Configs, func(s kadm.Config) bool { return s.Key == "cleanup.policy" && s.MaybeValue() != policy }) {
		return change.Configf("topic %s would lose the feeds' definitions as they age: set its cleanup.policy=compact", name)
	}
	return c.explain("set up topic "+name, err)
}

// explain sorts an error by the broker's code, and adds the fix.
func (c *Cluster) explain(doing string, err error) error {
	code, _ := errors.AsType[*kerr.Error](err)
	switch code {
	case kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed:
		return change.Configf("%s: %w: allow this user all operations on the topics %s*, and on the groups and transactional ids tailrace-%s*",
			doing, err, kafkaclient.StateTopicPrefix+c.qualified(""), c.qualified(""))
	case kerr.InvalidReplicationFactor, kerr.InvalidConfig, kerr.PolicyViolation, kerr.InvalidTopicException:
		return change.Configf("%s: %w: create it by hand, or give --cluster-with topic.creation.default.replication.factor", doing, err)
	case kerr.InvalidSessionTimeout:
		return change.Configf("%s: %w: set the brokers' group.min.session.timeout.ms to %d or less", doing, err, sessionTimeout.Milliseconds())
	case kerr.InconsistentGroupProtocol:
		return change.Configf("%s: %w: another program, or a Tailrace of another version, uses the group %s: give another --cluster-name", doing, err, c.id())
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		return change.Configf("%s: %w: raise max.message.bytes to %d on the topics %s and %s", doing, err, largestRecord, c.configTopic(), c.statusTopic())
	}
	if err == nil {
		return nil
	}
	return advise(c.brokers.Explain(doing, err))
}

func advise(err error) error {
	return fmt.Errorf("%w (for the brokers of --cluster, options go in --cluster-with)", err)
}
