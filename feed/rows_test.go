package feed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

// fakeFormat writes a byte for each row, and fails at one.
type fakeFormat struct{ badID uint64 }

func (f fakeFormat) NewEncoder(change.Server, bool) change.Encoder { return f }

func (f fakeFormat) Encode(b *change.Batch, out *change.Messages) error {
	for i, row := range b.Rows {
		if row.Offset == f.badID {
			return &change.RowError{Row: i, Err: errors.New("no such value")}
		}
		out.List, out.Values = append(out.List, change.Message{}), append(out.Values, 0)
	}
	return nil
}

func TestEveryRowBeforeABadOneIsDeliveredOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		log, sink, bad := plainLog(10, 7), &fakeSink{traits: change.Traits{Transactional: true}}, random.IntN(70)
		config := testConfig(log, sink)
		config.Format, config.BatchBytes = fakeFormat{uint64(bad)}, 1<<random.IntN(20)
		wantError(t, New(config).Run(t.Context()), fmt.Sprintf("in transaction txn%d: no such value", bad/7))
		if ids := sink.ids(); len(ids) != bad {
			t.Fatalf("before row %d, delivered %v", bad, ids)
		}
		config.Format = fakeFormat{70}
		if err := New(config).Run(t.Context()); err != nil || len(sink.ids()) != 70 || !slices.IsSorted(sink.ids()) {
			t.Fatalf("after row %d, delivered %v: %v", bad, sink.ids(), err)
		}
	}
}

// A checkpoint that was stored when sources reported no schema changes has none counted.
func TestSchemaChangesDoNotShiftRows(t *testing.T) {
	log, sink := plainLog(1, 9), &fakeSink{traits: change.Traits{Transactional: true}}
	stopAt, reportsDDL := 4, false
	log.beforeRow = func(row loggedRow, out change.Receiver) error {
		if row.id == stopAt {
			return errCrash
		}
		if reportsDDL && row.table == 0 {
			out.Batch()
			return out.Append(change.Row{Table: tables[0], Op: change.DDL, Schema: &change.SchemaChange{Kind: change.DropTable}, Offset: uint64(100 + row.id)})
		}
		return nil
	}
	for _, stopAt = range []int{4, 7, -1} {
		if err := New(testConfig(log, sink)).Run(t.Context()); errors.Is(err, errCrash) != (stopAt > 0) {
			t.Fatal(err)
		}
		reportsDDL = true
	}
	if want := []int{0, 1, 2, 3, 100, 103, 4, 5, 106, 6, 7, 8}; !slices.Equal(sink.ids(), want) || sink.visible[9].name != "txn0a3" {
		t.Errorf("got %v, want %v", sink.visible, want)
	}
}

func TestDroppedTablesAreForgotten(t *testing.T) {
	p := newProgress(&checkpoint{place: place{Position: "0"}})
	p.cursor = &fakeLog{}
	dropped, renamed := tables[0].TableName, tables[1].TableName
	if err := p.begin(nil); err != nil {
		t.Fatal(err)
	}
	p.admit(p.tallyOf(dropped), &change.Row{Table: tables[0], Op: change.DDL, Schema: &change.SchemaChange{Kind: change.DropTable}})
	p.admit(p.tallyOf(tables[2].TableName), &change.Row{Table: tables[2], Op: change.DDL, Schema: &change.SchemaChange{Kind: change.AlterTable, Previous: renamed}})
	if err := errors.Join(p.commit(1), p.begin(nil)); err != nil || p.tallies.Get(dropped) != nil || p.tallies.Get(renamed) != nil || p.tallies.Get(tables[2].TableName) == nil {
		t.Errorf("got %+v, %v", p.tallies, err)
	}
}

func TestLargeBuffersAreKeptOnlyWhileRowsAreLarge(t *testing.T) {
	s, row := &spares{usual: 4 << 20, limit: 48 << 20}, make([]byte, 5<<20)
	use := func(row []byte) *unit {
		u := s.take()
		u.batch.Add(row)
		s.put(u)
		return u
	}
	first := use(row)
	for range 2 * maxSmallUses {
		if use(nil) != first || use(row) != first {
			t.Fatal("a unit was made anew for a large row")
		}
	}
	for range maxSmallUses {
		use(row[:100])
	}
	if s.held > s.usual {
		t.Errorf("%d bytes are still held", s.held)
	}
}
