package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// lookup is the reading of one row.
type lookup struct {
	batch *change.Batch
	table *change.Table
	image []change.Value
	// wanted has the key's columns, whose types must not have changed either, and those that the image lacks.
	wanted []wantedColumn
}

type wantedColumn struct {
	selectedColumn
	place int
	// asked has the paths whose JSON types the query reads after the column's own expressions.
	asked []string
}

// maxLookupRounds bounds the queries for a row whose JSON changes between each two.
const maxLookupRounds = 5

// LookUp implements change.RowReader.
func (l *log) LookUp(ctx context.Context, b *change.Batch, table *change.Table, image []change.Value) error {
	if table.Key == nil || slices.ContainsFunc(table.Key, func(i int) bool { return image[i].Kind == change.NotLogged || image[i].Kind == change.Null }) {
		return nil
	}
	q := lookup{batch: b, table: table, image: image}
	for i := range image {
		if image[i].Kind == change.NotLogged || slices.Contains(table.Key, i) {
			q.wanted = append(q.wanted, wantedColumn{selectedColumn: selectColumn(&table.Columns[i], l.isMariaDB()), place: i})
		}
	}
	doing := "look up a row of " + table.String()
	for range maxLookupRounds {
		found, err := l.selectSettled(ctx, doing, q.sql())
		switch {
		case hasCode(err, gomysql.ER_BAD_FIELD_ERROR):
			var columns [][]string
			if columns, err = l.query(ctx, doing, "show columns from "+sqlliteral.MySQLTable(table.TableName)); err == nil && !q.keep(columns) {
				return nil
			}
		case err == nil && (len(found.rows) != 1 || q.fill(found.fields, found.rows[0])):
			return nil
		}
		if slices.ContainsFunc(unreadable, func(code uint16) bool { return hasCode(err, code) }) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// unreadable lists the errors for a table that is gone, and for a column whose type no longer suits the query or the key.
var unreadable = []uint16{
	gomysql.ER_NO_SUCH_TABLE, gomysql.ER_BAD_DB_ERROR, gomysql.ER_CANT_AGGREGATE_2COLLATIONS, gomysql.ER_WRONG_VALUE, gomysql.ER_WRONG_ARGUMENTS,
	errInvalidJSONText, errInvalidJSONType, errCannotConvert, errIllegalOperands, errIllegalOperand,
}

const (
	errInvalidJSONText = 3141
	errInvalidJSONType = 3146
	errCannotConvert   = 3988
	errIllegalOperands = 4078 // MariaDB's, as is the next
	errIllegalOperand  = 4079
)

func (q *lookup) sql() string {
	var list []string
	for _, c := range q.wanted {
		if list = append(list, c.expressions...); c.asked != nil {
			types := []byte("concat_ws(','")
			for _, path := range c.asked {
				types = append(sqlliteral.MySQLText(fmt.Appendf(types, ", ifnull(json_type(json_extract(%s, ", c.expressions[0]), []byte(path)), ")), '')"...)
			}
			list = append(list, string(types)+")")
		}
	}
	sql := fmt.Appendf(nil, "select %s from %s where true", strings.Join(list, ", "), sqlliteral.MySQLTable(q.table.TableName))
	for _, i := range q.table.Key {
		c := &q.table.Columns[i]
		sql = sqlliteral.MySQL(fmt.Appendf(sql, " and %s = ", sqlliteral.MySQLName(c.Name)), q.batch, c, q.image[i])
	}
	return string(sql) + " limit 2" // the key may no longer be one
}

// keep drops the columns that the table no longer has, and reports whether it still has the key's.
func (q *lookup) keep(columns [][]string) bool {
	gone := func(place int) bool {
		return !slices.ContainsFunc(columns, func(row []string) bool { return strings.EqualFold(row[0], q.table.Columns[place].Name) })
	}
	q.wanted = slices.DeleteFunc(q.wanted, func(c wantedColumn) bool { return gone(c.place) })
	return !slices.ContainsFunc(q.table.Key, gone)
}

// fill puts the row's values in the image. It reports false if the row must be read again, with more JSON types.
func (q *lookup) fill(fields []*gomysql.Field, row [][]byte) (done bool) {
	values, done := slices.Clone(q.image), true
	for i := range q.wanted {
		c := &q.wanted[i]
		width := len(c.expressions) + min(1, len(c.asked))
		v := c.value(q.batch, fields[0], row[:width])
		fields, row = fields[width:], row[width:]
		switch {
		case slices.Contains(q.table.Key, c.place):
			if v.Kind == change.NotLogged {
				return true
			}
		case v.Kind == change.Span && c.document != nil && len(c.document.doubts) > 0:
			c.asked, done = append(c.asked, c.document.doubts...), false
		case v.Kind != change.NotLogged && (v.Kind != change.Null || q.table.Columns[c.place].Nullable):
			v.LookedUp = true
			values[c.place] = v
		}
	}
	copy(q.image, values)
	return done
}

// value is NotLogged if the column's type has changed.
func (c *wantedColumn) value(b *change.Batch, field *gomysql.Field, cells [][]byte) change.Value {
	if c.asked != nil {
		c.document.types = map[string]string{}
		for i, name := range strings.SplitN(string(cells[len(cells)-1]), ",", len(c.asked)) {
			c.document.types[c.asked[i]] = name
		}
	}
	switch cells = cells[:len(c.expressions)]; {
	case !c.fits(field):
	case cells[len(cells)-1] == nil:
		return change.Value{Kind: change.Null}
	default:
		if v, ok := c.parse(b, cells); ok {
			return v
		}
	}
	return change.Value{}
}
