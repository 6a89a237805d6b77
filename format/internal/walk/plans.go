package walk

import (
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/recent"
)

// Plans keeps what one encoder has worked out for the latest version of each table.
type Plans[P any] struct {
	// New makes the plan of a row's table.
	New func(*change.Row) (*P, error)

	byName recent.Map[change.TableName, entry[P]]
	last   entry[P]
}

type entry[P any] struct {
	table *change.Table
	plan  *P
}

// Of returns the plan of a row's table.
func (ps *Plans[P]) Of(row *change.Row) (*P, error) {
	if ps.last.table == row.Table {
		return ps.last.plan, nil
	}
	found := ps.byName.Get(row.Table.TableName)
	if found == nil || found.table != row.Table {
		plan, err := ps.New(row)
		if err != nil {
			return nil, err
		}
		found = &entry[P]{row.Table, plan}
		ps.byName.Put(row.Table.TableName, found)
	}
	ps.last = *found
	return found.plan, nil
}

// Age lets go of the plans that have not been used for a while. Call it before each batch.
func (ps *Plans[P]) Age(now time.Time) {
	ps.byName.Age(now)
	ps.last = entry[P]{}
}

// Forget lets go of the plan of a table that is dropped or renamed.
func (ps *Plans[P]) Forget(table change.TableName) {
	ps.byName.Delete(table)
	ps.last = entry[P]{}
}
