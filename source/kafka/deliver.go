package kafka

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// deliver hands on a partition's head. The position changes only once its rows are appended.
func (s *stream) deliver(ctx context.Context, p *partition) error {
	m := &p.head
	var deleted uint32
	if m.Producer == envelope.Debezium && (m.Op == change.Delete || m.Kind == envelope.Tombstone) {
		deleted = crc32.ChecksumIEEE(m.Key) | 1
	}
	if m.Kind == envelope.Tombstone && deleted != p.Deleted && p.fault == nil {
		p.fault = s.decoder.Orphan(m, s.config.Tables)
	}
	if p.fault != nil {
		return malformed(m.Record, p.fault)
	}
	if err := s.appendRows(ctx, p); err != nil {
		if fault, isOwn := errors.AsType[envelope.Malformed](err); isOwn {
			return malformed(m.Record, fault)
		}
		return err
	}
	s.open, p.Deleted = nil, deleted
	s.advance(p)
	return s.out.Commit()
}

func describeFault(r *kgo.Record, cause error) string {
	return fmt.Sprintf("the message at offset %d of partition %d of topic %s cannot be read: %v", r.Offset, r.Partition, r.Topic, cause)
}

func malformed(r *kgo.Record, cause error) error {
	return fmt.Errorf("%s; to go on without it, run `tailrace seek … %s`", describeFault(r, cause), offset{r.Topic, r.Partition, r.Offset + 1})
}

func (s *stream) appendRows(ctx context.Context, p *partition) (err error) {
	m := &p.head
	// The engine expects the transaction that the last run left open, even if it now has no rows.
	begun := s.open == p
	if begun {
		if err := s.begin(p); err != nil {
			return err
		}
	}
	switch {
	case m.Kind == envelope.Watermark:
		p.noteWatermark()
		return nil
	case p.isAside():
		return nil
	case s.isRepeat(p):
		if m.Kind == envelope.Change {
			s.repeats++
		}
		return nil
	case m.Kind == envelope.DDL:
		return s.appendSchemaChanges(ctx, p, begun)
	case m.Kind == envelope.Change && m.Dialect != "":
		s.decoder.Note(m)
	}
	if m.Kind != envelope.Logical && !s.selects(m.Table) {
		return nil
	}
	if err := s.checkOrigin(m); err != nil {
		return err
	}
	if !begun {
		err = s.begin(p)
	}
	if err == nil {
		err = s.decoder.Decode(m, p.queue[1:])
	}
	switch {
	case err != nil:
	case m.Kind == envelope.Change:
		if s.noteRow(p); s.isOvertaken(p) {
			err = s.decoder.Retract(m)
		}
	case m.Kind == envelope.Truncate:
		if m.Producer == envelope.Debezium {
			err = s.restoreOvertakers(ctx, p)
		}
		if err == nil {
			s.noteBarrier(p, true)
		}
	}
	return err
}

func (s *stream) selects(t *envelope.Table) bool {
	selected, known := s.selected[t]
	if !known {
		selected = s.config.Tables.Has(t.TableName)
		s.selected[t] = selected
	}
	return selected
}

func (s *stream) begin(p *partition) error {
	s.open, s.order = p, s.order+1
	s.id = strconv.AppendInt(append(append(s.id[:0], p.name...), ':'), p.head.Offset, 10)
	return s.out.Begin(change.Txn{Order: s.order, CommitTime: p.head.Time, Relayed: true, File: p.name, ServerID: uint32(p.head.Partition)}, s.id)
}

// checkOrigin has the feed connect again if it has had to guess the kind of database, and guessed wrong.
func (s *stream) checkOrigin(m *envelope.Message) error {
	known := s.origin.Load()
	if m.Dialect == "" || known != nil && known.Kind == m.Dialect {
		return nil
	}
	origin, fixed := originOf(m), s.config.Dialect != ""
	switch {
	case known == nil:
		if s.origin.Store(origin); origin.Kind != s.server.Kind && !fixed || origin.Database != s.server.Database {
			return change.Transientf("the first change has come, and is from %s", m.Dialect)
		}
	case !fixed && (known.Kind == change.Postgres) != (m.Dialect == change.Postgres):
		return change.Configf("topic %s has changes in the terms of %s, and others have them in those of %s: run a feed for each, "+
			"or choose one for all with --with source.dialect", m.Topic, m.Dialect, known.Kind)
	}
	return nil
}

func (s *stream) appendSchemaChanges(ctx context.Context, p *partition, begun bool) error {
	m := &p.head
	changes, err := s.decoder.SchemaChanges(m)
	if err != nil {
		return malformed(m.Record, err)
	}
	empties, dropped := false, false
	for i := range changes {
		c := &changes[i]
		if empties = empties || c.Kind == change.DropTable; m.IsSnapshot() || !s.concerns(c) {
			continue
		}
		if err := s.checkOrigin(m); err != nil {
			return err
		}
		if !begun {
			if err := s.begin(p); err != nil {
				return err
			}
		}
		begun, dropped = true, dropped || c.Kind == change.DropTable && c.Table.TableName == m.Table.TableName
		s.out.Batch()
		if err := s.out.Append(change.Row{Table: c.Table, Op: change.DDL, Schema: &c.SchemaChange, Offset: uint64(m.Offset), Index: uint32(i)}); err != nil {
			return err
		}
	}
	for _, c := range changes {
		s.decoder.Learn(c)
	}
	if dropped && m.Producer == envelope.Debezium {
		if err := s.restoreOvertakers(ctx, p); err != nil {
			return err
		}
	}
	s.noteBarrier(p, empties)
	return nil
}

// concerns reports whether a schema change is about a selected table, or a database that may have one.
func (s *stream) concerns(c *envelope.SchemaChange) bool {
	name := c.Table.TableName
	if c.About != nil {
		name = c.About.TableName
	}
	return s.config.Tables.Has(name) || c.Previous.Name != "" && s.config.Tables.Has(c.Previous)
}
