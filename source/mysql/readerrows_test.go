package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

type oneBatch struct {
	change.RowWriter
	batch change.Batch
}

func (w *oneBatch) Batch() *change.Batch                  { return &w.batch }
func (w *oneBatch) Append(change.Image, change.Key) error { return nil }

func TestCopiedRowAllocatesNothing(t *testing.T) {
	const sql = "CREATE TABLE t (id int NOT NULL, d decimal(5,2), f float, b bit(3), s text CHARACTER SET latin1, at datetime, j json, PRIMARY KEY (id)) CHARSET=utf8mb4"
	l, plan := &log{}, &copyPlan{capturedTable: new(capturedTable)}
	plan.schema, _ = schema.FromCatalog(change.TableName{Schema: "db", Name: "t"}, sql, false)
	plan.table, _ = l.tableOf(plan.schema)
	plan.storage, _ = l.storageOf(plan.capturedTable, sql)
	r, out := newRowReader(plan, false), new(oneBatch)
	r.selectList(false)
	x := exchange{sizes: []int{4, 0, 4, 0, 0, 0, 0}}
	message := []byte("\x00\x00\x00" + "\xFE\xFF\xFF\xFF" + "\x05-1.50" + "\x00\x00\x80\x3F" + "\x01\x05" + "\x01\xE9" + "\x04\xB2\x07\x01\x02" + "\x0F" + `{"a": [1, 2.5]}`)
	allocations := testing.AllocsPerRun(100, func() {
		out.batch.Reset()
		if r.left = 1; x.splitRow(message, r.cells) != nil || r.append(out) != nil {
			t.Fatal("the row is refused")
		}
	})
	v := out.batch.Values
	if allocations > 0 || v[0].Int() != -2 || v[1].Int() != -150 || v[2].Float() != 1 || v[5].Int() != change.Day || string(out.batch.Data) != `101é{"a":[1,2.5]}` {
		t.Errorf("%v allocations for %v and %s", allocations, v, out.batch.Data)
	}
}
