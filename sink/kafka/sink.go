package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

// Sink is one process's hold on a feed's topics.
type Sink struct {
	config  Config
	brokers string
	options []kgo.Opt
	// claimEnd is the end of the claims partition after this process's claim, or 0 before it has made one.
	claimEnd int64
}

// New checks the configuration. It does not connect.
func New(config Config) (*Sink, error) {
	brokers, err := config.parseURL()
	if err != nil {
		return nil, change.Configf("--to: %w", err)
	}
	if _, known := codecs[config.Compression]; !known {
		return nil, change.Configf("%q is no compression type: use none, gzip, snappy, lz4 or zstd", config.Compression)
	}
	options, err := config.clientOptions(brokers)
	return &Sink{config: config, brokers: strings.Join(brokers, ","), options: options}, err
}

func (s *Sink) transactionalID() string { return "tailrace-" + s.config.Feed }

func (s *Sink) stateTopic() string { return "_tailrace." + s.config.Feed }

// Traits implements change.Sink.
func (s *Sink) Traits() change.Traits {
	if s.config.AtLeastOnce {
		return change.Traits{CommitPause: 200 * time.Millisecond}
	}
	return change.Traits{Transactional: true, CommitPause: 25 * time.Millisecond}
}

func (s *Sink) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(s.options, options)...)
	if err != nil {
		return nil, change.Configf("set up the Kafka client: %w", err)
	}
	return client, nil
}

// connect returns the client that does all but write events.
func (s *Sink) connect(ctx context.Context) (*kgo.Client, error) {
	client, err := s.newClient(kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		codecs["none"], kgo.UnknownTopicRetries(-1))
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, s.explain("connect to Kafka", err)
	}
	return client, nil
}

// Open implements change.Sink. The order matters: claim, so that an older process gives up instead of fencing this
// one back; fence, which aborts its open transaction; and only then read the state.
func (s *Sink) Open(ctx context.Context) (_ change.Writer, _ change.State, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	control, err := s.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	w, err := newWriter(s, control)
	if err != nil {
		control.Close()
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			_ = w.Close()
		}
	}()
	if err := s.claim(ctx, control); err != nil {
		return nil, nil, err
	}
	if err := w.fence(ctx); err != nil {
		return nil, nil, err
	}
	state, err := s.readState(ctx, control)
	if err != nil {
		return nil, nil, s.explain("read the checkpoint from topic "+s.stateTopic(), err)
	}
	w.partitioner.restore(state)
	go w.watchClaim()
	return w, state, nil
}

// Drop implements change.Sink. It fences first, so that no open transaction is left to hold back consumers.
func (s *Sink) Drop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	control, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer control.Close()
	_, err = kadm.NewClient(control).DeleteTopic(ctx, s.stateTopic())
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("delete topic %s, which holds the feed's state: %w: allow this user Delete on it, or delete it by hand", s.stateTopic(), err)
	}
	w, err := newWriter(s, control)
	if err != nil {
		return err
	}
	defer w.Close()
	return w.fence(ctx)
}
