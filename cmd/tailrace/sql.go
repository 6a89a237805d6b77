package main

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/format/sql"
	"github.com/tailrace-cdc/tailrace/transform"
)

func setUpSQL(s *settings, _ string) formatSetup {
	var f sql.Config
	t := &s.transform
	t.Split, s.mysql.TypedJSON = transform.SplitNone, true
	return formatSetup{routes: new(route.Config), options: []option{{"undo", "", boolean(&f.Undo),
		"Whether the statements reverse the changes, newest first."}}, build: func() (change.Format, error) {
		alters := t.Columns.Include != nil || t.Columns.Exclude != nil || len(t.Selectors)+len(t.Masks)+len(t.Truncations)+len(t.RowFilters) > 0
		switch {
		case !s.valuesOnly:
			return nil, change.Configf("--format sql writes a script: give --to - or file:PATH, without lines=records")
		case t.Keys != nil:
			return nil, change.Configf("--format sql finds rows by the table's own key: leave out message.key.columns")
		case f.Undo && (alters || t.Unlogged == transform.LookUp || t.Split != transform.SplitNone):
			return nil, change.Configf("--with undo needs rows as they were logged: leave out the options for columns, row-filters, unlogged=lookup and output-raw-change-event")
		}
		return f, nil
	}}
}
