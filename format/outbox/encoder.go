package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/cloudevents"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/walk"
)

var errUpdate = errors.New("a row of the outbox was updated, and table.op.invalid.behavior=fatal: " +
	"make the application only insert and delete, and pass over this update with table.op.invalid.behavior=warn")

type encoder struct {
	*Format
	server     change.Server
	valuesOnly bool
	chooser    chooser
	rest       rest
	describer  cloudevents.Describer
	mapper     connect.Mapper
	plans      walk.Plans[plan]
	// routes has the topics of the latest routing values.
	routes map[string]string

	batch *change.Batch
	out   *change.Messages
	event event
	// updates and deadLetters count the batch's rows that gave no event.
	updates, deadLetters int

	// Memory that is only kept for reuse. The event's data may lie in scratch.
	scratch, unquoted, data []byte
	shapes                  shapes
}

func (e *encoder) Encode(b *change.Batch, out *change.Messages) error {
	e.batch, e.out, e.updates, e.deadLetters = b, out, 0, 0
	defer e.report()
	e.plans.Age(time.Now())
	e.rest.start(b)
	next := 0
	for i := range b.Txns {
		for ; next < len(b.Rows) && int(b.Rows[next].Txn) == i; next++ {
			if err := e.encodeRow(next); err != nil {
				return err
			}
		}
		e.rest.finish(b, uint32(i))
	}
	return e.rest.flush(out)
}

func (e *encoder) encodeRow(index int) error {
	row := &e.batch.Rows[index]
	switch {
	case !e.chooser.takes(e.batch, row):
		e.rest.add(e.batch, index)
		return nil
	case row.Op == change.Delete || row.Op == change.Truncate:
		return nil
	case row.Op == change.Update && e.config.OnUpdate != Fatal:
		e.updates++
		return nil
	}
	if err := e.rest.flush(e.out); err != nil {
		return err
	}
	if row.Op == change.Update {
		return &change.RowError{Row: index, Err: errUpdate}
	}
	before, first := e.out.Extent(), len(e.out.List)
	err := e.encodeEvent(row)
	if err != nil {
		if e.out.CutBack(before); e.config.DeadLetters == "" {
			return &change.RowError{Row: index, Err: fmt.Errorf("%w; or set such rows aside with --with outbox.dead.letter.topic=TOPIC", err)}
		}
		e.encodeDeadLetter(row, err)
	}
	for i := first; i < len(e.out.List); i++ {
		e.out.List[i].Row, e.out.List[i].Role = uint32(index+1), change.RoleEvent
	}
	return nil
}

func (e *encoder) encodeEvent(row *change.Row) (err error) {
	if e.scratch = e.scratch[:0]; row.Op == change.Emit {
		err = e.readMessage(row)
	} else {
		err = e.readRow(row)
	}
	if err != nil {
		return err
	}
	e.event.trace = e.readTrace()
	m := change.Message{Time: e.event.time, Headers: change.Range{Start: len(e.out.Headers)}}
	if !e.valuesOnly {
		if err := e.address(&m); err != nil {
			return err
		}
	}
	switch {
	case !e.config.Tombstones || !e.event.columns[payloadColumn].isBlank():
		err = e.addValue(&m, row)
	case e.valuesOnly:
		return nil
	}
	m.Headers.End = len(e.out.Headers)
	e.out.List = append(e.out.List, m)
	return err
}

// address gives a message its topic, partition, key and headers.
func (e *encoder) address(m *change.Message) (err error) {
	c, columns := &e.config, e.event.columns
	if m.Topic, err = e.topicOf(&columns[routeColumn]); err != nil {
		return fmt.Errorf("column %s: %w", c.Columns.Route, err)
	}
	if m.Key, m.KeyForm, err = e.addToKeys(&columns[keyColumn], c.Key); err != nil {
		return fmt.Errorf("column %s: %w", c.Columns.Key, err)
	}
	e.event.trace.addHeaders(e.out)
	if err := e.addHeader("id", &columns[idColumn]); err != nil {
		return fmt.Errorf("column %s: %w", c.Columns.ID, err)
	}
	for i, p := range c.Additional {
		switch d := &columns[firstAdditional+i]; {
		case d.kind == missing:
		case p.Place == InHeader:
			err = e.addHeader(p.Alias, d)
		case p.Place == AsPartition && d.kind != null:
			m.Partition.By = change.ByNumber
			m.Partition.N, err = d.number()
		}
		if err != nil {
			return fmt.Errorf("column %s: %w", p.Column, err)
		}
	}
	return nil
}

func (e *encoder) addHeader(name string, d *datum) error {
	value, _, err := e.addToKeys(d, e.config.Header)
	e.out.Headers = append(e.out.Headers, change.Header{Name: name, Value: value})
	return err
}

func (e *encoder) report() {
	if e.updates > 0 {
		level := slog.LevelWarn
		if e.config.OnUpdate == Error {
			level = slog.LevelError
		}
		e.config.Logger.Log(context.Background(), level, "updates of the outbox's rows give no event", "updates", e.updates)
	}
	if e.deadLetters > 0 {
		e.config.Logger.Warn("rows of the outbox give no event, and are set aside", "rows", e.deadLetters, "topic", e.config.DeadLetters)
	}
}
