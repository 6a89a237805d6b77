package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
)

// Sink is one process's hold on a feed's topics.
type Sink struct {
	config  Config
	cluster *kafkaclient.Cluster
	// claimed is the zero claim until this process has made one.
	claimed claim
}

// New checks the configuration. It does not connect.
func New(config Config) (*Sink, error) {
	config.Timeout, config.Logger = cmp.Or(config.Timeout, change.DefaultTimeout), cmp.Or(config.Logger, slog.Default())
	config.Compression = cmp.Or(config.Compression, DefaultCompression)
	if _, known := codecs()[config.Compression]; !known {
		return nil, change.Configf("%q is no compression type: use none, gzip, snappy, lz4 or zstd", config.Compression)
	}
	cluster, err := config.Cluster()
	return &Sink{config: config, cluster: cluster}, err
}

// Cluster returns the cluster that the sink writes to.
func (c *Config) Cluster() (*kafkaclient.Cluster, error) {
	brokers, err := c.parseURL()
	if err != nil {
		return nil, err
	}
	return kafkaclient.New(kafkaclient.Config{End: kafkaclient.Sink, Brokers: brokers, Feed: c.Feed, Security: c.Security, Timeout: c.Timeout})
}

func (c *Config) parseURL() ([]string, error) { return c.ParseURL(kafkaclient.Sink, c.URL) }

func (s *Sink) transactionalID() string { return "tailrace-" + s.config.Feed }

func (s *Sink) transactionTimeout() time.Duration { return max(time.Minute, 2*s.config.Timeout) }

func (s *Sink) stateTopic() string { return stateTopicPrefix + s.config.Feed }

// Traits implements change.Sink.
func (s *Sink) Traits() change.Traits {
	if s.config.AtLeastOnce {
		return change.Traits{CommitPause: 200 * time.Millisecond}
	}
	return change.Traits{Transactional: true, CommitPause: 25 * time.Millisecond}
}

func (s *Sink) silence() error { return fmt.Errorf("no answer in %s", s.config.Timeout) }

// connect returns a writer that has been through the steps of setUp, each within the timeout.
func (s *Sink) connect(ctx context.Context, setUp func(*writer) error) (*writer, error) {
	w, err := newWriter(s)
	if err != nil {
		return nil, err
	}
	w.patience = time.AfterFunc(s.config.Timeout, func() { w.die(s.silence()) })
	defer w.patience.Stop()
	defer w.dieWith(ctx)()
	found, err := s.cluster.Find(w.life, w.control, w.producer)
	if w.advertised = found.Advertised; err == nil {
		w.progressed()
		err = setUp(w)
	}
	if err = cmp.Or(err, w.explain("connect to Kafka", w.life.Err())); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

// progressed gives the set-up the whole timeout again, which bounds a silence and not the work of slow brokers.
func (w *writer) progressed() { w.patience.Reset(w.sink.config.Timeout) }

// Open implements change.Sink. The order matters: claim, so that an older process gives up instead of fencing this
// one back; fence, which aborts its open transaction; and only then read the state.
func (s *Sink) Open(ctx context.Context) (change.Writer, change.State, error) {
	if err := s.config.ClaimCheck.prepare(); err != nil {
		return nil, nil, err
	}
	var state change.State
	w, err := s.connect(ctx, func(w *writer) (err error) {
		// The claim is checked again, since this process may have been paused before it fenced.
		for _, step := range []func() error{w.checkTransactions, w.claim, w.fence, w.checkClaim} {
			if err := step(); err != nil {
				return err
			}
			w.progressed()
		}
		state, err = w.readState()
		return w.explain("read the checkpoint from topic "+s.stateTopic(), err)
	})
	if err != nil {
		return nil, nil, err
	}
	if _, found := state[change.CheckpointKey]; found { // or else the notes show the engine that it is lost
		w.takeCounts(state)
		w.takeUsedTopics(state)
	}
	go w.watchClaim()
	go w.watchRequests()
	return w, state, nil
}

// Peek implements change.Sink.
func (s *Sink) Peek(ctx context.Context) (checkpoint []byte, err error) {
	w, err := s.connect(ctx, func(w *writer) error {
		checkpoint = w.recentCheckpoint()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return checkpoint, w.Close()
}

// Drop implements change.Sink. It fences, so that no open transaction is left to hold back consumers, and does that
// last, when a process that still runs can no longer reconnect.
func (s *Sink) Drop(ctx context.Context) error {
	w, err := s.connect(ctx, func(w *writer) error {
		_, err := w.admin.DeleteTopic(w.life, s.stateTopic())
		switch {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return nil
		case err != nil:
			return fmt.Errorf("delete topic %s, which holds the feed's state: %w: allow this user Delete on it, or delete it by hand", s.stateTopic(), err)
		case s.config.AtLeastOnce:
			return nil
		}
		return w.newEpoch(w.producer)
	})
	if err != nil {
		return err
	}
	return w.Close()
}
