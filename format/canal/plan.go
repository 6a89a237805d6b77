package canal

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// plan is all that can be worked out, and rendered, once for a version of a table.
type plan struct {
	connect.Plan
	// start is a message up to the text of its type.
	start []byte
	// unsigned and then types give sqlType and mysqlType.
	unsigned []unsignedColumn
	types    []byte
}

// unsignedColumn is one whose sqlType is that of a wider type where its value is above the signed type's largest.
type unsignedColumn struct {
	// before is the text since the last one's code.
	before       []byte
	index        int
	largest      uint64
	usual, wider int64
}

func (e *encoder) Plan(row *change.Row) (*plan, error) {
	table := withoutAlteredLabels(row.Table, row.View)
	fields, _, err := e.mapper.Plan(table, row.View)
	p := &plan{Plan: fields, start: appendNames(nil, table.TableName)}
	if len(table.Key) == 0 {
		p.start = append(p.start, "null"...)
	} else {
		p.start = jsonw.Names(p.start, table.KeyNames())
	}
	p.start = append(p.start, `,"isDdl":false,"type":"`...)
	e.planTypes(p)
	return p, err
}

// withoutAlteredLabels makes text of an enum or set that is masked or cut, since its values then have no numbers.
func withoutAlteredLabels(table *change.Table, view *change.View) *change.Table {
	if view == nil {
		return table
	}
	altered := *table
	altered.Columns = slices.Clone(table.Columns)
	for i, treatment := range view.Shown {
		if c := &altered.Columns[i]; treatment != (change.Treatment{}) && (c.Type == change.Enum || c.Type == change.Set) {
			c.Type = change.Text
		}
	}
	return &altered
}

func (e *encoder) planTypes(p *plan) {
	codes, names := []byte(`,"sqlType":{`), []byte(`},"mysqlType":{`)
	for i, f := range p.Row {
		t := tidb.TypeOf(e.Server.Kind, f.Column)
		codes = append(append(jsonw.Comma(codes, i), f.Name()...), ':')
		if wider, widens := widerTypes[t.Name]; widens && t.Unsigned {
			p.unsigned = append(p.unsigned, unsignedColumn{codes, f.Index, 1<<(f.Column.Bits-1) - 1, sqlType(t.Name), sqlType(wider)})
			codes = nil
		} else {
			codes = jsonw.Int(codes, sqlType(t.Name))
		}
		name := t.Short()
		if e.config.ContentCompatible {
			name = t.Full()
		}
		names = jsonw.Name(append(append(jsonw.Comma(names, i), f.Name()...), ':'), name)
	}
	p.types = slices.Concat(codes, names, []byte("}"))
}

func (p *plan) appendTypes(dst []byte, data []change.Value) []byte {
	for i := range p.unsigned {
		c := &p.unsigned[i]
		code := c.usual
		if v := data[c.index]; v.Kind == change.Scalar && v.Uint() > c.largest {
			code = c.wider
		}
		dst = jsonw.Int(append(dst, c.before...), code)
	}
	return append(dst, p.types...)
}
