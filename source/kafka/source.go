// Package kafka reads the changes that Debezium, TiCDC or CockroachDB have written to Kafka. It joins no consumer group:
// the feed's checkpoint holds the offsets. Each message is a transaction of its own.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// Config describes a Kafka source.
type Config struct {
	// URL is kafka://[user:password@]host[:port][,host[:port]].../TOPICS. It gives the Cluster its brokers.
	URL     string
	Cluster kafkaclient.Config
	Tables  change.Selection
	envelope.Config
	// Dialect, if it is set, is the change.Server's Kind, whatever the messages say.
	Dialect string
	// KeepRedeliveries delivers them even where they are proved.
	KeepRedeliveries bool
	// Output is the cluster that the feed writes to, if it does to one.
	Output *kafkaclient.Cluster
}

// Source is some topics of a cluster.
type Source struct {
	config  Config
	cluster *kafkaclient.Cluster
	globs   globs
	// loops says that the feed writes to the same cluster. It is known once the source has connected.
	loops atomic.Bool
	// origin is the kind of database that the messages come from, once one has shown it.
	origin atomic.Pointer[change.Server]
	// until holds the offsets at which a run ends.
	until []offset
}

// New checks the configuration. It does not connect.
func New(config Config) (_ *Source, err error) {
	config.Cluster.Timeout, config.Logger = cmp.Or(config.Cluster.Timeout, change.DefaultTimeout), cmp.Or(config.Logger, slog.Default())
	s, url := &Source{config: config}, config.URL
	hosts := max(strings.LastIndex(url, "@")+1, len("kafka://"))
	brokers, topics, _ := strings.Cut(url[hosts:], "/")
	config.Cluster.End = kafkaclient.Source
	if config.Cluster.Brokers, err = config.Cluster.ParseURL(kafkaclient.Source, url[:hosts]+brokers); err != nil {
		return nil, err
	}
	if s.cluster, err = kafkaclient.New(config.Cluster); err != nil {
		return nil, err
	}
	if s.globs, err = parseGlobs(topics); err != nil {
		return nil, change.Configf("--from: %w", err)
	}
	return s, nil
}

// Drop implements change.Source. The feed keeps nothing at its source.
func (*Source) Drop(context.Context, bool) error { return nil }

// log is one connection.
type log struct {
	*Source
	client *kgo.Client
	admin  *kadm.Client
	server change.Server
	// streaming says that Stream has begun.
	streaming bool
}

// Connect implements change.Source.
func (s *Source) Connect(ctx context.Context) (change.Log, error) {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	client, id, err := connect(ctx, s.cluster)
	if err != nil {
		return nil, err
	}
	l := &log{Source: s, client: client, admin: kadm.NewClient(client), server: change.Server{Kind: change.MySQL}}
	if err = s.noticeLoop(ctx, id); err == nil && s.origin.Load() == nil {
		err = l.findOrigin(ctx)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	l.server = *cmp.Or(s.origin.Load(), &l.server)
	l.server.Kind, l.server.Identity = cmp.Or(s.config.Dialect, l.server.Kind), "kafka:"+id
	return l, nil
}

func (s *Source) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := s.config.Cluster.Timeout
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
}

func connect(ctx context.Context, cluster *kafkaclient.Cluster) (_ *kgo.Client, id string, _ error) {
	client, err := cluster.NewClient()
	if err != nil {
		return nil, "", err
	}
	found, err := cluster.Find(ctx, client)
	if err != nil {
		client.Close()
	}
	return client, found.ID, err
}

func (s *Source) noticeLoop(ctx context.Context, id string) error {
	if s.config.Output == nil || s.loops.Load() {
		return nil
	}
	client, outputID, err := connect(ctx, s.config.Output)
	if err != nil {
		return err
	}
	if client.Close(); outputID != id {
		return nil
	}
	for _, glob := range s.globs.include {
		if s.isOwnName(glob) {
			return change.Configf("--from reads %s, where a feed named %s writes its own topics: give another --name", glob, s.config.Cluster.Feed)
		}
	}
	s.loops.Store(true)
	return nil
}

func (s *Source) isOwnName(topic string) bool {
	return strings.HasPrefix(topic+".", s.config.Cluster.Feed+".")
}

// reads reports whether a topic is one of the feed's source.
func (s *Source) reads(topic string) bool {
	return s.globs.match(topic) && !strings.HasPrefix(topic, kafkaclient.StateTopicPrefix) && (!s.loops.Load() || !s.isOwnName(topic))
}

// CheckOutput refuses a topic of the feed's sink from which its messages would come back.
func (s *Source) CheckOutput(topic string) error {
	if s.loops.Load() && s.reads(topic) {
		return change.Configf("the feed would write to topic %s, which it reads: name its topics otherwise with --with topic, or add ,!%[1]s to --from if that is only output", topic)
	}
	return nil
}

// findOrigin looks at the first messages, since formats must know before any row whether that is PostgreSQL's or MySQL's.
func (l *log) findOrigin(ctx context.Context) error {
	topics, err := l.list(ctx)
	if err != nil {
		return err
	}
	starts, err := l.offsets(ctx, topics, l.admin.ListStartOffsets)
	if err != nil {
		return err
	}
	decoder, _ := envelope.NewDecoder(ctx, l.config.Config, change.MySQL, nil, nil) // only a dictionary can fail it
	var m envelope.Message
	samples, err := l.sample(ctx, topics, starts)
	for _, sample := range samples {
		for _, record := range sample.records {
			if err := decoder.Scan(&m, record); envelope.IsRegistryFailure(err) {
				return err
			} else if err == nil && m.Kind == envelope.Change && l.config.Tables.Has(m.Table.TableName) {
				l.origin.Store(originOf(&m))
				return nil
			}
		}
	}
	return err
}

func originOf(m *envelope.Message) *change.Server {
	return &change.Server{Kind: m.Dialect, Database: string(m.Database())}
}

func (l *log) Server() change.Server { return l.server }

func (l *log) Translate(context.Context, string, change.Position) (change.Position, error) {
	return "", change.ErrOtherLog
}

func (l *log) Confirm(change.Position) {}

func (l *log) Close() { l.client.Close() }

// explain sorts an error of the cluster's.
func (l *log) explain(ctx context.Context, doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return change.Configf("%s: %w: allow this user Read and Describe on the topics of --from", doing, err)
	}
	return l.cluster.Explain(doing, cmp.Or(context.Cause(ctx), err))
}
