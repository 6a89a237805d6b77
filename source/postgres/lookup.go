package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// rawRow is a change as the log has it. A key's own text finds its row, whatever its type.
type rawRow struct {
	plan   *tablePlan
	images []byte
}

// text returns a column's in the newest image that holds it, or nil.
func (row rawRow) text(place int) (text []byte) {
	for r := (wire.Reader{Rest: row.images}); r.Take(3) != nil; { // an image's tag and its number of columns
		for _, f := range row.plan.fields {
			var value []byte
			kind := r.Byte()
			if kind == 't' {
				value = r.Take(int(r.Big(4)))
			}
			if f.place == place && kind != 'u' {
				text = value
			}
		}
	}
	return text
}

// LookUp implements change.RowReader, for the row that is being appended. Any other is a copy's, whose key's text is gone.
func (l *log) LookUp(ctx context.Context, b *change.Batch, table *change.Table, image []change.Value) error {
	if l.decoder == nil || l.decoder.appending.plan == nil || l.decoder.appending.plan.table != table {
		return nil
	}
	row := l.decoder.appending
	var key, holes []field
	var values [][]byte
	for _, f := range slices.Concat(row.plan.fields, row.plan.lacking) {
		if slices.Contains(table.Key, f.place) {
			key, values = append(key, f), append(values, row.text(f.place))
		} else if image[f.place].Kind == change.NotLogged {
			holes = append(holes, f)
		}
	}
	if len(key) == 0 {
		return nil
	}
	if visible, err := l.awaitVisible(ctx, &l.decoder.txn); !visible {
		return err
	}
	var found [][]byte
	var read []field
	err := l.patiently(func() (err error) {
		read, found, err = l.currentRow(ctx, row.plan.message, key, values, holes)
		return err
	})
	for i, text := range found {
		f, value, ok := &read[i], change.Value{Kind: change.Null}, true
		if text != nil {
			value, ok = f.parse(b, text)
		}
		// A value that this version of the table does not allow is a later version's.
		if ok && (text == nil && table.Columns[f.place].Nullable || text != nil && f.labels.cover(text)) {
			value.LookedUp = true
			image[f.place] = value
		}
	}
	return err
}

// awaitVisible reports whether queries see a transaction, without which a row would be older than its event.
// It waits only once for each.
func (l *log) awaitVisible(ctx context.Context, txn *change.Txn) (_ bool, err error) {
	if !l.lookedAt.sees(txn) && l.awaited != txn.Order {
		l.awaited = txn.Order
		l.lookedAt, err = l.now(ctx, txn)
	}
	return l.lookedAt.sees(txn), err
}

// liveColumn is a column that a table has now.
type liveColumn struct {
	// Table is the SQL for its table.
	Table    string
	Name     string
	Type     uint32
	Modifier int32
	// Base is the type beneath a domain, and Equals the operator by which an index compares it.
	Base, Equals string
}

// currentRow reads those of the wanted columns that the table still has, under whatever name it has now.
// It returns no values unless exactly one row has the key.
func (l *log) currentRow(ctx context.Context, m relationMessage, key []field, values [][]byte, wanted []field) ([]field, [][]byte, error) {
	doing := "look up a row of " + m.name.String()
	live, err := query[liveColumn](ctx, l, doing, `
		select case when c.relkind = 'p' then '' else 'only ' end || c.oid::regclass, attname, atttypid, atttypmod,
		       format_type(coalesce(nullif(t.typbasetype, 0), t.oid), -1),
		       format('operator(%s.=)', coalesce((
		         select opcnamespace::regnamespace::text from pg_index i, unnest(i.indkey::int2[], i.indclass::oid[]) k(number, class)
		         join pg_opclass o on o.oid = k.class where i.indrelid = c.oid and i.indisunique and k.number = attnum limit 1), 'pg_catalog'))
		from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped join pg_type t on t.oid = atttypid
		where c.oid = $1 and attname = any($2)`, m.oid, namesOf(slices.Concat(key, wanted)))
	find := func(f field) int {
		return slices.IndexFunc(live, func(c liveColumn) bool { return c.Name == f.name && f.columnType == columnType{c.Type, c.Modifier} })
	}
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(f field) bool { return find(f) < 0 })
	if err != nil || len(wanted) == 0 {
		return nil, nil, err
	}
	var columns, conditions []string
	for _, f := range wanted {
		columns = append(columns, identifier(f.name))
	}
	for n, f := range key {
		i := find(f)
		if i < 0 {
			return nil, nil, nil
		}
		conditions = append(conditions, fmt.Sprintf("%s::%s %s $%d::%[2]s", identifier(f.name), live[i].Base, live[i].Equals, n+1))
	}
	result := l.queryText(ctx, fmt.Sprintf("select %s from %s where %s limit 2", strings.Join(columns, ", "), live[0].Table, strings.Join(conditions, " and ")), values)
	switch pgErr, _ := errors.AsType[*pgconn.PgError](result.Err); {
	case result.Err == nil && len(result.Rows) != 1:
		return nil, nil, nil
	case result.Err == nil && result.FieldDescriptions[0].TableOID == m.oid:
		return wanted, result.Rows[0], nil
	case result.Err == nil, pgErr != nil && pgErr.Code == "42703": // the table has changed between the two queries
		return nil, nil, change.Transientf("%s: %w", doing, errTableBusy)
	case pgErr != nil && pgErr.Code == "22P02": // the key's enum label has been renamed
		return nil, nil, nil
	case pgErr != nil && pgErr.Code == "42501":
		return nil, nil, change.Configf("%s: %s: run GRANT USAGE ON SCHEMA %s TO %s, GRANT SELECT ON %s TO %[4]s and, under row security, ALTER ROLE %[4]s BYPASSRLS; "+
			"or leave out unlogged=lookup", doing, pgErr.Message, identifier(m.name.Schema), identifier(l.conn.User), strings.TrimPrefix(live[0].Table, "only "))
	}
	return nil, nil, l.explain(doing, result.Err)
}

func namesOf(fields []field) (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}
