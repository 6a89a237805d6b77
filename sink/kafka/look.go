package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/change"
)

// visit does some work on a connection that neither claims the feed nor fences it.
func (s *Sink) visit(ctx context.Context, work func(*writer) error) error {
	w, err := s.connect(ctx, work)
	if err != nil {
		return err
	}
	return w.Close()
}

// Look implements change.Store.
func (s *Sink) Look(ctx context.Context) (look change.Look, err error) {
	look.State = change.State{}
	err = s.visit(ctx, func(w *writer) error { return w.explain("read topic "+s.stateTopic(), w.look(&look)) })
	look.Requests = takeRequests(look.State)
	return look, err
}

// look follows the transactions itself. A read-committed consumer would stop at one that a crash has left open, and
// miss the requests after it.
func (w *writer) look(look *change.Look) error {
	name := w.sink.stateTopic()
	topics, err := w.admin.ListTopics(w.life, name)
	if err = cmp.Or(err, topics.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	} else if err != nil {
		return err
	}
	var end int64
	if err := untilKnown(w.life, w.sink.config.Timeout, func() error {
		ends, err := w.admin.ListEndOffsets(w.life, name)
		end = ends[name][statePartition].Offset
		return cmp.Or(err, ends.Error())
	}); err != nil {
		return err
	}
	reader, err := w.stateReader(kgo.NewOffset().AtStart(), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer reader.Close()
	open := map[int64][]*kgo.Record{}
	for next := int64(0); next < end; {
		fetches, quiet := w.pollState(reader, next > 0)
		if err := fetches.Err(); quiet {
			break
		} else if err != nil {
			return err
		}
		w.progressed()
		for r := range fetches.RecordsAll() {
			next = r.Offset + 1
			for _, r := range settle(open, r) {
				if apply(look.State, r); string(r.Key) == change.CheckpointKey {
					look.Saved = r.Timestamp
				}
			}
		}
	}
	return nil
}

// pollState reports quiet if a broker that has answered has no more. Compaction may have removed the last marker.
func (w *writer) pollState(reader *kgo.Client, answered bool) (_ kgo.Fetches, quiet bool) {
	ctx := w.life
	if answered {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(5*time.Second, w.sink.config.Timeout/2))
		defer cancel()
	}
	fetches := reader.PollFetches(ctx)
	return fetches, w.life.Err() == nil && errors.Is(fetches.Err(), context.DeadlineExceeded)
}

// settle returns the records that one more makes final. It keeps those of each producer's open transaction.
func settle(open map[int64][]*kgo.Record, r *kgo.Record) []*kgo.Record {
	switch {
	case r.Attrs.IsControl():
		records := open[r.ProducerID]
		delete(open, r.ProducerID)
		if key := new(kmsg.ControlRecordKey); key.ReadFrom(r.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeCommit {
			return records
		}
	case r.Attrs.IsTransactional():
		open[r.ProducerID] = append(open[r.ProducerID], r)
	default:
		return []*kgo.Record{r}
	}
	return nil
}
