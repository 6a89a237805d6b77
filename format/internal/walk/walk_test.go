package walk

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestAPlanLastsAsLongAsItsVersionIsInUse(t *testing.T) {
	made := 0
	plans := Plans[int]{New: func(*change.Row) (*int, error) {
		made++
		return new(made), nil
	}}
	name := change.TableName{Name: "a"}
	a, altered, b := &change.Table{TableName: name}, &change.Table{TableName: name}, new(change.Table)
	expect := func(table *change.Table, want int) {
		t.Helper()
		if got, err := plans.Of(&change.Row{Table: table}); err != nil || *got != want {
			t.Fatalf("got plan %d, want %d: %v", *got, want, err)
		}
	}
	expect(a, 1)
	expect(b, 2)
	expect(a, 1)
	expect(altered, 3)
	plans.Forget(name)
	expect(altered, 4)
	for hour := range int64(3) {
		plans.Age(time.Unix(3600*hour, 0))
		expect(altered, 4)
	}
	expect(b, 5)
}

// failing adds a message for each row, and then fails at a delete.
type failing struct{ out *change.Messages }

func (failing) StartTxn(*change.Txn)  {}
func (failing) FinishTxn(*change.Txn) {}

func (f failing) EncodeRow(row *change.Row, _ int) error {
	f.out.AddHeader("h", append(f.out.Keys, 'k'))
	f.out.List = append(f.out.List, change.Message{Value: f.out.ExtendValues(append(f.out.Values, 'v'))})
	if row.Op == change.Delete {
		return io.EOF
	}
	return nil
}

func TestAFailedRowLeavesNothing(t *testing.T) {
	b := &change.Batch{Txns: make([]change.Txn, 3), Rows: []change.Row{{}, {Txn: 2}, {Txn: 2, Op: change.Delete}, {Txn: 2}}}
	out := new(change.Messages)
	bad, ok := errors.AsType[*change.RowError](Batch(b, out, failing{out}))
	if !ok || bad.Row != 2 || len(out.List) != 2 || len(out.Headers) != 2 || string(out.Values) != "v\nv\n" || string(out.Keys) != "kk" {
		t.Errorf("got %+v and %+v", bad, out)
	}
}

func TestTheHalvesOfAnUpdateFailTogether(t *testing.T) {
	b := &change.Batch{Txns: make([]change.Txn, 1), Rows: []change.Row{{}, {}, {Op: change.Delete, Paired: true}}}
	out := new(change.Messages)
	if err := Batch(b, out, failing{out}); err == nil || len(out.List) != 1 || string(out.Values) != "v\n" {
		t.Errorf("got %v and %+v", err, out)
	}
}
