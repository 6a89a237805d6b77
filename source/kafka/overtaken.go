package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// emptying is the latest of Debezium's truncates or drops that a table has had.
type emptying struct {
	envelope.Place
	Table change.TableName `json:"table"`
	// Time is that of its commit, and Sent its record's timestamp.
	Time int64 `json:"time"`
	Sent int64 `json:"sent"`
}

func (s *stream) noteEmptying(p *partition) {
	m, all := &p.head, s.at.Emptied
	latest := emptying{m.Place, m.Table.TableName, m.Time, p.sent}
	if i := slices.IndexFunc(all, func(e emptying) bool { return e.Table == latest.Table }); i >= 0 {
		if latest.Before(all[i].Place) && latest.Sent <= all[i].Sent {
			return
		}
		all = slices.Delete(all, i, i+1)
	}
	all = append(all, latest)
	s.at.Emptied = all[max(len(all)-barriersKept, 0):]
}

// isOvertaken reports whether the head gives a row that a truncate or drop has removed, and has come after that. A place
// alone would not prove it, since a new log begins at low ones again. A row that a restarted producer has sent later is
// followed by its truncate again, but a broker's timestamps do not tell.
func (s *stream) isOvertaken(p *partition) bool {
	m := &p.head
	for i := range s.at.Emptied {
		if e := &s.at.Emptied[i]; m.Place.Before(e.Place) && e.Table == m.Table.TableName {
			return m.Producer == envelope.Debezium && m.Op != change.Delete && m.Time <= e.Time && (p.sent <= e.Sent || m.Attrs.TimestampType() > 0)
		}
	}
	return false
}

// restoreOvertakers follows one of Debezium's truncates or drops, which is in only one partition. Later rows of its table
// may have come through others before it, and it has removed those. So they are delivered again, in its transaction.
func (s *stream) restoreOvertakers(ctx context.Context, p *partition) error {
	s.noteEmptying(p)
	barrier, topics := &p.head, listing{}
	for _, name := range barrier.Table.Topics {
		if t := s.topics[name]; t != nil && (t != p.topic || len(t.partitions) > 1) {
			topics[name] = s.listing[name]
		}
	}
	// What was sent longer before it is from before a restart, and the producer sends that again itself.
	starts, err := s.offsets(ctx, topics, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return s.admin.ListOffsetsAfterMilli(ctx, max(p.sent-restartGap, 0), topics...)
	})
	if err != nil {
		return err
	}
	// A truncate may have overtaken it too.
	since, overtaken := barrier.Place, false
	isLater := func(m *envelope.Message) bool { return m.Table == barrier.Table && since.Before(m.Place) }
	err = s.reread(ctx, p, starts, func(m *envelope.Message) error {
		if overtaken = overtaken || isLater(m); m.Kind == envelope.Truncate && isLater(m) {
			since = m.Place
		}
		return nil
	})
	if err != nil || !overtaken {
		return err
	}
	return s.reread(ctx, p, starts, func(m *envelope.Message) error {
		if m.Kind != envelope.Change || !isLater(m) {
			return nil
		}
		if err := s.decoder.Decode(m, nil); !errors.As(err, new(envelope.Malformed)) { // which a seek has passed over
			return err
		}
		return nil
	})
}

// reread visits the messages that the feed has passed in other partitions, from these offsets on.
func (s *stream) reread(ctx context.Context, p *partition, starts []offset, visit func(*envelope.Message) error) error {
	var m envelope.Message
	for _, start := range starts {
		q := s.topics[start.topic].partitions[start.partition]
		for w := (want{offset: start, size: maxShare}); q != p && w.at < q.next; {
			results, err := s.fetch(ctx, s.listing, []want{w}, 0)
			if err != nil {
				return err
			}
			f := &results[0]
			switch {
			case f.mayPass():
				return change.Transientf("read partition %d of topic %s again: %w", f.partition, f.topic, f.err)
			case f.err != nil:
				return s.explainFetch(ctx, f)
			}
			for _, record := range f.records {
				if record.Offset >= q.next {
					break
				}
				if err = s.decoder.Scan(&m, record); err == nil {
					err = visit(&m)
				} else if !envelope.IsRegistryFailure(err) {
					err = nil
				}
				if err != nil {
					return err
				}
			}
			if w.at = f.next; f.next >= f.stable {
				break
			}
		}
	}
	return nil
}
