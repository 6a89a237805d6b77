package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// rowReader turns one table's binary rows into images.
type rowReader struct {
	table   *change.Table
	columns []storedColumn
	// expressions is the select list. It ends, from plain on, in the types within each JSON column, which cost the server
	// many times the document and so are asked for only once they have been needed.
	expressions []string
	plain       int
	// cells is the row, and keyCells lists those that make up its key.
	cells    [][]byte
	keyCells []int

	// left is the number of rows still wanted of a table that has a key, and key is that of the last.
	left int
	key  change.Key
}

type storedColumn struct {
	selectedColumn
	// Its cells go from start to end, and types is the one for a JSON column's types.
	start, end, types int
}

var (
	errMoreRows     = errors.New("the range has more rows")
	errDoubtfulJSON = errors.New("a document's text does not show its types")
)

func newRowReader(plan *copyPlan, mariaDB bool) *rowReader {
	r := &rowReader{table: plan.table}
	for i := range r.table.Columns {
		c := storedColumn{selectedColumn: selectStored(&r.table.Columns[i], plan.charsetOf(i), mariaDB), start: len(r.expressions)}
		r.expressions = append(r.expressions, c.expressions...)
		c.end = len(r.expressions)
		r.columns = append(r.columns, c)
	}
	for _, part := range plan.paging {
		if !slices.Contains(r.expressions, part.expression()) {
			r.expressions = append(r.expressions, part.expression())
		}
		r.keyCells = append(r.keyCells, slices.Index(r.expressions, part.expression()))
	}
	r.plain = len(r.expressions)
	for i := range r.columns {
		if c := &r.columns[i]; c.document != nil {
			c.types, r.expressions = len(r.expressions), append(r.expressions, typesWithin(sqlliteral.MySQLTable(r.table.TableName)+"."+c.expressions[0]))
		}
	}
	return r
}

// selectList also makes room for the rows of that query.
func (r *rowReader) selectList(typedJSON bool) string {
	list := r.expressions
	if !typedJSON {
		list = list[:r.plain]
	}
	r.cells = make([][]byte, len(list))
	return strings.Join(list, ", ")
}

// append gives out the row that is in cells.
func (r *rowReader) append(out change.RowWriter) error {
	if r.keyCells != nil && r.left == 0 {
		return errMoreRows
	}
	b := out.Batch()
	valuesBefore, dataBefore := len(b.Values), len(b.Data)
	image, values := b.NewImage(len(r.columns))
	for i := range r.columns {
		c := &r.columns[i]
		if r.cells[c.end-1] == nil {
			values[i].Kind = change.Null
			continue
		}
		v, ok := c.parse(b, r.cells[c.start:c.end])
		if ok && c.document != nil && len(c.document.doubts) > 0 {
			if c.types >= len(r.cells) {
				b.Values, b.Data = b.Values[:valuesBefore], b.Data[:dataBefore]
				return errDoubtfulJSON
			}
			b.Data = b.Data[:len(b.Data)-len(b.Bytes(v))]
			text, typed := c.document.rewriteAs(b.Data, r.cells[c.start], string(r.cells[c.types]))
			v, ok = b.Extend(text), typed
		}
		if values[i] = v; !ok {
			return fmt.Errorf("%w: column %s holds a value that is not of type %s", change.ErrStale, r.table.Columns[i].Name, r.table.Columns[i].SQLType)
		}
	}
	r.key = r.key[:0]
	for _, i := range r.keyCells {
		r.key = appendKeyCell(r.key, r.cells[i])
	}
	r.left--
	return out.Append(image, r.key)
}
