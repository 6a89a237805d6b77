// Package verify compares a source's tables with what a sink holds of them, while both change.
//
// Each side is boiled down to facts: a key, and a digest of each column. The source's are its copied and logged rows.
// Once they give all of a table, a window opens: the sink must have reached that place in the log before it is read, and
// the log is followed until it is past all that the sink could have had. A row is right if it is as the source had it at
// some moment in the window. That needs no snapshot of the sink, and holds also for one that is ahead of its checkpoint.
//
// Facts are sorted on disk by their keys' hashes, and judged a part at a time.
package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Config describes the sink.
type Config struct {
	Sink   change.Sink
	Format change.Format
	Server change.Server
	// Captured lists all the feed's tables, some of which may share a topic.
	Captured []change.TableName
}

// ErrUnreadable says that a sink is of no kind that can be read back.
var ErrUnreadable = errors.New("only a database or Kafka can be read back")

// Readable reports why a sink cannot be compared with its source.
func Readable(sink change.Sink, format change.Format, server change.Server) (err error) {
	switch sink.(type) {
	case change.RowMirror:
	case change.TopicMirror:
		_, err = change.TopicsOf(format, server)
	default:
		err = ErrUnreadable
	}
	return err
}

// notation is a kind of sink's way to turn rows into facts, and keys back into rows.
type notation interface {
	// plan may take columns out of compared.
	plan(*Table) error
	// describe gives the facts of a batch's rows, each of which belongs to the table at its index, or to none.
	describe(b *change.Batch, tables []*Table, use func(row int, f fact) error) error
	// readSink gives the facts of the sink's rows, from any goroutines. It may be called early, if the notation can go on
	// from there later.
	readSink(ctx context.Context, tables []*Table, early bool, use func(fact) error) error
	// name returns a key as JSON.
	name(t *Table, key []byte) []byte
	// remove adds a row or a message that deletes a key, if there can be one.
	remove(d *Difference, b *change.Batch, out *change.Messages) bool
}

// Comparison compares some tables once. But for ReadSink, its methods belong to one goroutine.
type Comparison struct {
	notation     notation
	tables       []*Table
	source, sink pile
	late         verb
	judge        judge
	judged       int
	// suspects is nil until a row is found that should be sent again.
	suspects suspects
	rowsOf   []*Table
}

// New fails as Readable does.
func New(config Config) (c *Comparison, err error) {
	c = new(Comparison)
	switch sink := config.Sink.(type) {
	case change.RowMirror:
		c.notation = &rows{sink: sink}
	case change.TopicMirror:
		c.notation, err = newMessages(config, sink)
	default:
		err = ErrUnreadable
	}
	return c, err
}

// Close lets go of the temporary files.
func (c *Comparison) Close() {
	c.source.close()
	c.sink.close()
}

// Add takes a table in, before the sink is read. It may have been refused at once.
func (c *Comparison) Add(s Subject) *Table {
	t := &Table{Subject: s, id: uint32(len(c.tables))}
	for i, column := range s.Table.Columns[:t.shown()] {
		if slices.Contains(s.Stale, i) {
			t.Uncompared = append(t.Uncompared, column.Name)
		} else if !column.Virtual && !slices.Contains(s.Table.Key, i) {
			t.compared = append(t.compared, i)
		}
	}
	if err := c.notation.plan(t); err != nil {
		t.Refuse(err)
	}
	c.tables = append(c.tables, t)
	return t
}

func (c *Comparison) describe(b *change.Batch, tableOf func(*change.Row) *Table, use func(row int, f fact) error) error {
	c.rowsOf = c.rowsOf[:0]
	wanted := false
	for i := range b.Rows {
		t := tableOf(&b.Rows[i])
		if t != nil && t.Refusal() != nil {
			t = nil
		}
		c.rowsOf, wanted = append(c.rowsOf, t), wanted || t != nil
	}
	if !wanted {
		return nil
	}
	return c.notation.describe(b, c.rowsOf, use)
}

// Note takes the source's rows, in log order and as the sink would get them. It passes over those without a table, which
// must include all but inserts, updates, deletes and copied rows.
func (c *Comparison) Note(b *change.Batch, tableOf func(*change.Row) *Table) error {
	return c.describe(b, tableOf, func(_ int, f fact) error {
		f[verbAt] |= byte(c.late)
		return c.source.add(f)
	})
}

// OpenWindow says that the rows so far give each table whole.
func (c *Comparison) OpenWindow() { c.late = late }

// ReadSink reads the sink, beside Note. Once it is early, to save time, it must be called again in the window.
func (c *Comparison) ReadSink(ctx context.Context, early bool) error {
	tables := slices.DeleteFunc(slices.Clone(c.tables), func(t *Table) bool { return t.Refusal() != nil })
	return c.notation.readSink(ctx, tables, early, c.sink.add)
}

// JudgeNext reports the differences among some of the keys, once the log is past the reading of the sink, and says
// whether that was the last. Between two calls the source's rows must still be noted.
func (c *Comparison) JudgeNext(report func(*Difference) error) (done bool, err error) {
	c.judge.tables, c.judge.report = c.tables, func(d *Difference) error {
		if d.Kind != Extra || d.Table.Cascades {
			c.suspects.add(d.hash)
		}
		return report(d)
	}
	err = c.judge.part(&c.source, &c.sink, c.judged)
	c.judged++
	return c.judged == parts, err
}

// Name returns the key of a row as JSON, or all of a row that has none. It shows nothing that an option hides.
func (c *Comparison) Name(d *Difference) []byte {
	if d.Table.hidesKey() {
		return []byte(`"hidden"`)
	}
	return c.notation.name(d.Table, d.key)
}

// Remove adds to a batch the delete of an Extra row that has a key or, if no row can say it, adds a tombstone to out.
// It reports false if there is no way to name the row.
func (c *Comparison) Remove(d *Difference, b *change.Batch, out *change.Messages) bool {
	return c.notation.remove(d, b, out)
}

// KeepSuspects takes out of a batch of a table's copied rows nearly all that the sink has been found to have right.
func (c *Comparison) KeepSuspects(b *change.Batch, t *Table) error {
	kept := make([]change.Row, 0, len(b.Rows))
	err := c.describe(b, func(*change.Row) *Table { return t }, func(row int, f fact) error {
		if c.suspects.has(f.hash()) {
			kept = append(kept, b.Rows[row])
		}
		return nil
	})
	b.Rows = append(b.Rows[:0], kept...)
	return err
}
