package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

var (
	versionColumns = []change.Column{{Name: "id", Type: change.Int}, {Name: "version", Type: change.Int}}
	liveTables     = []*change.Table{
		{TableName: change.TableName{Schema: "s", Name: "keyed"}, Columns: versionColumns, Key: []int{0}},
		{TableName: change.TableName{Schema: "s", Name: "keyless"}, Columns: versionColumns},
		{TableName: change.TableName{Schema: "s", Name: "small"}, Columns: versionColumns, Key: []int{0}},
		{TableName: change.TableName{Schema: "s", Name: "void"}, Columns: versionColumns, Key: []int{0}},
	}
)

// versions holds a table's rows: a version for each id. No version is ever 0.
type versions map[int64]int64

// liveChange has the id and version of each image, or zeros.
type liveChange struct {
	table         *change.Table
	before, after [2]int64
}

// liveLog is a database that changes whenever its log or a table is read, a transaction a change.
type liveLog struct {
	fakeLog
	woken chan struct{}

	mu         sync.Mutex
	random     *rand.Rand
	rows       map[*change.Table]versions
	log        []liveChange
	writesLeft int
}

func newLiveLog(seed uint64, writes int) *liveLog {
	l := &liveLog{woken: make(chan struct{}, 1), random: rand.New(rand.NewPCG(seed, 1)), rows: map[*change.Table]versions{}, writesLeft: writes}
	for i, size := range []int64{3000, 300, 3, 0} {
		l.rows[liveTables[i]] = versions{}
		for id := range size {
			l.rows[liveTables[i]][1+2*id] = 1
		}
	}
	return l
}

func (l *liveLog) write(times int) (end int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; times > 0 && l.writesLeft > 0; times, l.writesLeft = times-1, l.writesLeft-1 {
		c := liveChange{table: liveTables[l.random.IntN(2)]}
		rows := l.rows[c.table]
		id, other, version := 1+l.random.Int64N(int64(2*len(rows))), 1+l.random.Int64N(7000), int64(len(l.log)+2)
		if rows[id] != 0 {
			c.before = [2]int64{id, rows[id]}
		}
		switch kind := l.random.IntN(3); {
		case kind == 0 && rows[id] != 0:
		case kind == 1 && rows[other] == 0:
			c.after = [2]int64{other, version}
		default:
			c.after = [2]int64{id, version}
		}
		if delete(rows, id); c.after[0] != 0 {
			rows[c.after[0]] = version
		}
		l.log = append(l.log, c)
	}
	return len(l.log)
}

func versionImage(b *change.Batch, row [2]int64) (image change.Image) {
	if row[0] != 0 {
		var values []change.Value
		image, values = b.NewImage(2)
		values[0], values[1] = change.IntValue(row[0]), change.IntValue(row[1])
	}
	return image
}

func (l *liveLog) Connect(context.Context) (change.Log, error) { return l, nil }
func (l *liveLog) Here() (change.Txn, uint64)                  { return change.Txn{}, 0 }

func (l *liveLog) End(context.Context) (change.Position, error) {
	return change.Position(strconv.Itoa(l.write(0))), nil
}

func (l *liveLog) Wake() {
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

func (l *liveLog) Stream(ctx context.Context, from change.Start, out change.Receiver) error {
	l.at, l.dictionary = count(from.Position), from.Dictionary
	err := out.Attach(l)
	for err == nil {
		if l.at < l.write(0) {
			err = l.sendNext(out)
		} else if err = out.Flush(); err == nil {
			select {
			case <-ctx.Done():
				err = ctx.Err()
			case <-l.woken:
			}
		}
	}
	return err
}

func (l *liveLog) sendNext(out change.Receiver) error {
	l.mu.Lock()
	c := l.log[l.at]
	l.mu.Unlock()
	row := change.Row{Table: c.table, Op: change.Update}
	if c.before[0] == 0 {
		row.Op = change.Insert
	} else if c.after[0] == 0 {
		row.Op = change.Delete
	}
	if err := out.Begin(change.Txn{Order: uint64(l.at + 1)}, fmt.Append(nil, l.at)); err != nil {
		return err
	}
	b := out.Batch()
	row.Before, row.After = versionImage(b, c.before), versionImage(b, c.after)
	if err := out.Append(row); err != nil {
		return err
	}
	l.at++
	return out.Commit()
}

func (l *liveLog) Tables(context.Context) (names []change.TableName, _ error) {
	for _, table := range liveTables {
		names = append(names, table.TableName)
	}
	return names, nil
}

func (l *liveLog) Describe(_ context.Context, name change.TableName) (*change.Copy, error) {
	table := liveTables[slices.IndexFunc(liveTables, func(t *change.Table) bool { return t.TableName == name })]
	return &change.Copy{Table: table, Order: strings.Repeat("id", len(table.Key))}, nil
}

func (l *liveLog) NewReader(context.Context) (change.TableReader, error) {
	return &liveReader{log: l}, nil
}

type liveReader struct {
	log   *liveLog
	whole bool
	rows  versions
}

func (*liveReader) End(context.Context) error { return nil }
func (*liveReader) Close()                    {}

func (r *liveReader) Begin(_ context.Context, c *change.Copy) (change.Snapshot, error) {
	r.log.write(10)
	r.log.mu.Lock()
	seen := len(r.log.log)
	r.rows, r.whole = maps.Clone(r.log.rows[c.Table]), c.Order == ""
	r.log.mu.Unlock()
	return change.Snapshot{
		Past: change.Position(strconv.Itoa(r.log.write(5))),
		Sees: func(txn *change.Txn) (bool, bool) { return txn.Order <= uint64(seen), true },
	}, nil
}

func liveKey(id int64) change.Key { return fmt.Appendf(nil, "%09d", id) }

func (r *liveReader) idsIn(keys change.KeyRange) []int64 {
	after, upTo := int64(count(change.Position(keys.After))), cmp.Or(int64(count(change.Position(keys.UpTo))), 1<<40)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.rows)), func(id int64) bool { return id <= after || id > upTo })
}

func (r *liveReader) Read(_ context.Context, keys change.KeyRange, rows int, out change.RowWriter) (bool, error) {
	for i, id := range r.idsIn(keys) {
		if i == rows && !r.whole {
			return true, nil
		}
		if i%20 == 0 {
			r.log.write(3)
		}
		if err := out.Append(versionImage(out.Batch(), [2]int64{id, r.rows[id]}), liveKey(id)); errors.Is(err, change.ErrFull) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (r *liveReader) Last(context.Context) (change.Key, error) {
	return liveKey(slices.Max(r.idsIn(change.KeyRange{}))), nil
}

func (r *liveReader) Split(_ context.Context, keys change.KeyRange, rows int) (change.Key, error) {
	if ids := r.idsIn(keys); len(ids) > rows {
		return liveKey(ids[rows-1]), nil
	}
	return nil, nil
}

// rebuild applies the events as a consumer would, and fails at one that is repeated or out of turn.
func rebuild(t *testing.T, events []deliveredRow) map[*change.Table]versions {
	t.Helper()
	tables, copied := map[*change.Table]versions{}, map[*change.Table]versions{}
	for _, table := range liveTables {
		tables[table], copied[table] = versions{}, versions{}
	}
	for _, e := range events {
		rows, id := tables[e.table], e.after[0]
		switch keyless := len(e.table.Key) == 0; {
		case e.op == change.Truncate && !keyless:
			t.Fatalf("%s is truncated", e.table.Name)
		case e.op == change.Truncate:
			clear(rows)
			clear(copied[e.table])
		case e.op == change.Read && copied[e.table][id] != 0, e.after[1] < rows[id]:
			t.Fatalf("%s: row %v comes after version %d", e.table.Name, e.after, rows[id])
		case keyless && (rows[e.before[0]] != e.before[1] || id != e.before[0] && rows[id] != 0):
			t.Fatalf("%s: %v > %v does not fit the rows so far", e.table.Name, e.before, e.after)
		case e.op == change.Read:
			copied[e.table][id] = 1
		}
		if delete(rows, e.before[0]); id != 0 {
			rows[id] = e.after[1]
		}
	}
	return tables
}

func copyConfig(source change.Source, sink change.Sink, readers int) Config {
	config := testConfig(source, sink)
	config.Start, config.Copy = StartSnapshot, snapshot.Config{Readers: readers, ChunkBytes: 4000}
	return config
}

func TestCopiesMergeWithTheLogWhateverCrashes(t *testing.T) {
	for seed := range uint64(24) {
		random, log := rand.New(rand.NewPCG(seed, 2)), newLiveLog(seed, 3000)
		sink := &fakeSink{traits: change.Traits{Transactional: true, CommitPause: time.Microsecond}}
		crashes := int(seed % 8)
		sink.fault = func(string) error {
			if crashes > 0 && random.IntN(100) == 0 {
				crashes--
				return errCrash
			}
			return nil
		}
		for range 2 { // the second run delivers what was written during the first
			for err := errCrash; err != nil; {
				if err = New(copyConfig(log, sink, 1+int(seed%5))).Run(t.Context()); err != nil && !errors.Is(err, errCrash) {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		}
		for table, rows := range rebuild(t, sink.visible) {
			if !maps.Equal(rows, log.rows[table]) {
				t.Fatalf("seed %d: the events give %s %d rows, which are not its %d", seed, table.Name, len(rows), len(log.rows[table]))
			}
		}
		if len(log.dictionary) != 1 {
			t.Fatalf("seed %d: the source was given %d entries, and has one", seed, len(log.dictionary))
		}
	}
}

func TestTheLastCopiedRowIsMarkedThoughAnEmptyTableFollows(t *testing.T) {
	for readers := 1; readers <= 6; readers++ {
		sink := &fakeSink{traits: change.Traits{Transactional: true}}
		if err := New(copyConfig(newLiveLog(0, 0), sink, readers)).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		marks := map[change.CopyMark]int{}
		for _, e := range sink.visible {
			marks[e.mark]++
		}
		want := map[change.CopyMark]int{0: 3297, change.FirstOfCopy: 1, change.FirstOfTable: 2, change.LastOfTable: 2, change.LastOfCopy: 1}
		if !maps.Equal(marks, want) || sink.visible[len(sink.visible)-1].mark != change.LastOfCopy {
			t.Errorf("with %d readers the marks are %v, want %v and the last one last", readers, marks, want)
		}
	}
}
