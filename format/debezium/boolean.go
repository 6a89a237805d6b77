package debezium

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
)

// encodeWidened writes an event in which a MySQL BOOLEAN holds a number other than 0 and 1. Debezium makes that true.
// Here such a column becomes the int8 that Debezium takes it for after a snapshot, and the others stay, so that keys do.
func (e *encoder) encodeWidened(row *change.Row, ev event) (err error) {
	usual, table := e.plan, *e.plan.table
	defer func() { e.plan = usual }()
	table.Columns = slices.Clone(table.Columns)
	for i := range table.Columns {
		for _, image := range [...][]change.Value{ev.before, ev.after} {
			if c := &table.Columns[i]; image != nil && connect.IsDeclaredBoolean(c) && image[i].Uint() > 1 {
				c.Declared.Type = "TINYINT"
			}
		}
	}
	sameType := func(a, b change.Column) bool { return a.Declared.Type == b.Declared.Type }
	if usual.widened == nil || !slices.EqualFunc(usual.widened.table.Columns, table.Columns, sameType) {
		if usual.widened, err = e.newPlan(&table, row.View); err != nil {
			return err
		}
	}
	e.plan = usual.widened
	return e.encodeEvent(row, ev)
}
