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
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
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

// Subject is a table to compare.
type Subject struct {
	transform.Outline
	// Where, if the sink can evaluate it, is an SQL condition that limits its own rows.
	Where string
	// IgnoresTruncates takes a topic as a consumer would that passes over truncates.
	IgnoresTruncates bool
}

// Table is a Subject in a Comparison.
type Table struct {
	Subject
	Tally
	// Uncompared names the columns that the sink is not meant to have right.
	Uncompared []string
	// Cascades says, once the sink is read, that a change to another table can change this one on both sides, unlogged.
	// A row that it has reached since its copy then seems to differ.
	Cascades bool

	id uint32
	// compared lists the columns that have cells.
	compared []int
	// alike is the last version that Fits.
	alike   *change.Table
	refusal atomic.Pointer[error]
	// messages is nil unless the sink has topics.
	messages *tableMessages
}

// Tally counts a table's rows.
type Tally struct {
	Rows      int64 `json:"rows"`
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// Doubtful counts those that are right as far as the sink shows them, which is not all.
	Doubtful int64 `json:"doubtful"`
}

// Differs reports whether any row is wrong.
func (t Tally) Differs() bool { return t.Missing+t.Extra+t.Different > 0 }

// Refuse takes the table out of the comparison, from any goroutine. The first cause stays.
func (t *Table) Refuse(cause error) { t.refusal.CompareAndSwap(nil, &cause) }

// Refusal returns why the table cannot be judged, or nil.
func (t *Table) Refusal() error {
	if cause := t.refusal.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Fits reports whether another version of the table has the same columns and key.
func (t *Table) Fits(version *change.Table) bool {
	if version != t.alike && slices.Equal(version.Key, t.Table.Key) && slices.EqualFunc(version.Columns, t.Table.Columns, func(a, b change.Column) bool {
		return a.Name == b.Name && a.SQLType == b.SQLType
	}) {
		t.alike = version
	}
	return version == t.alike
}

// Keyless reports whether the table is compared as a multiset.
func (t *Table) Keyless() bool { return len(t.Table.Key) == 0 }

// shown is the number of columns that are the row's. Any others hold the true values of a key that is hidden.
func (t *Table) shown() int {
	if t.View == nil {
		return len(t.Table.Columns)
	}
	return len(t.View.Shown)
}

func (t *Table) hidesKey() bool {
	return slices.ContainsFunc(t.Table.Key, func(i int) bool { return i >= t.shown() })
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

// suspects is a Bloom filter, so its size is fixed. Of the rows that are right, it lets through one in ten thousand
// once a million are wrong.
type suspects []uint64

const suspectBits, suspectProbes = 1 << 26, 3

func suspectBit(hash uint64, probe int) (word int, bit uint64) {
	n := (hash + uint64(probe)*(hash>>32|1)) % suspectBits
	return int(n / 64), 1 << (n % 64)
}

func (s *suspects) add(hash uint64) {
	if *s == nil {
		*s = make(suspects, suspectBits/64)
	}
	for probe := range suspectProbes {
		word, bit := suspectBit(hash, probe)
		(*s)[word] |= bit
	}
}

func (s suspects) has(hash uint64) bool {
	for probe := range suspectProbes {
		if word, bit := suspectBit(hash, probe); s == nil || s[word]&bit == 0 {
			return false
		}
	}
	return true
}
