package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

// Each feed has a compacted topic of its own, so that no other feed's open transaction can delay its recovery.
const (
	statePartition = 0
	// claimsPartition gets one record from each process that starts the feed. The last of them owns it.
	claimsPartition = 1
)

// claim makes this process the feed's owner or, when it reconnects, checks that it still is.
func (s *Sink) claim(ctx context.Context, control *kgo.Client) error {
	if s.claimEnd > 0 {
		return s.checkClaim(ctx, control)
	}
	// Short segments let compaction keep up, since it never touches the newest one.
	settings := map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("600000")}
	topic, err := s.ensureTopic(ctx, control, s.stateTopic(), 2, settings)
	if err != nil {
		return err
	}
	if topic.partitions < 2 || topic.cleanupPolicy != "compact" {
		return change.Configf("topic %s cannot keep the feed's state: give it 2 partitions and cleanup.policy=compact", s.stateTopic())
	}
	host, _ := os.Hostname()
	claim := &kgo.Record{Topic: s.stateTopic(), Partition: claimsPartition, Key: []byte("owner"), Value: fmt.Appendf(nil, "%s, process %d", host, os.Getpid())}
	if err := control.ProduceSync(ctx, claim).FirstErr(); err != nil {
		return s.explain("write to topic "+s.stateTopic(), err)
	}
	s.claimEnd = claim.Offset + 1
	return nil
}

func (s *Sink) checkClaim(ctx context.Context, control *kgo.Client) error {
	end, err := s.endOffset(ctx, control, claimsPartition)
	switch {
	case err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition):
		return s.explain("read topic "+s.stateTopic(), err)
	case end > s.claimEnd:
		return fmt.Errorf("fenced: another process has started the feed %s and taken it over: run one at a time, or use another --name", s.config.Feed)
	case end < s.claimEnd:
		return fmt.Errorf("topic %s, which holds the feed's state, was deleted or replaced while the feed ran: "+
			"point --to at the original cluster, or run `tailrace drop` and start again", s.stateTopic())
	}
	return nil
}

// watchClaim ends an idle or at-least-once writer too when another process takes over, so that it frees the source.
func (w *writer) watchClaim() {
	for {
		select {
		case <-w.life.Done():
			return
		case <-time.After(time.Second):
		}
		if err := w.sink.checkClaim(w.life, w.control); err != nil && !errors.Is(err, change.ErrTransient) {
			// The next Open decides: a broker that has just started may not know its topics yet.
			w.die(change.Transientf("%w", err))
		}
	}
}

// endOffset returns the high watermark. The last stable offset can be held back, and would hide commits.
func (s *Sink) endOffset(ctx context.Context, control *kgo.Client, partition int32) (int64, error) {
	var end kadm.ListedOffset
	err := untilKnown(ctx, func() error {
		ends, err := kadm.NewClient(control).ListEndOffsets(ctx, s.stateTopic())
		if err != nil {
			return err
		}
		end = ends[s.stateTopic()][partition]
		return ends.Error()
	})
	return end.Offset, err
}

func (s *Sink) readState(ctx context.Context, control *kgo.Client) (change.State, error) {
	state := change.State{}
	end, err := s.endOffset(ctx, control, statePartition)
	if err != nil || end == 0 {
		return state, err
	}
	// The last record is often a transaction's marker, which only KeepControlRecords shows.
	reader, err := s.newClient(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.DisableFetchSessions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.stateTopic(): {statePartition: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for next := int64(0); next < end; {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			next = r.Offset + 1
			switch {
			case r.Attrs.IsControl():
			case r.Value == nil:
				delete(state, string(r.Key))
			default:
				state[string(r.Key)] = r.Value
			}
		}
	}
	return state, nil
}
