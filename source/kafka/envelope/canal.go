package envelope

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// canalFields puts the columns in the row's order, since that of the types is random.
func (d *Decoder) canalFields(m *Message) (fields []field, _ error) {
	types, _ := appendMembers(nil, m.schema)
	if len(types) > maxColumns {
		return nil, fmt.Errorf("its row has over %d columns", maxColumns)
	}
	rank := map[string]int{}
	for i, c := range slices.Concat(d.after, d.before, types) {
		rank[string(c.name)] = cmp.Or(rank[string(c.name)], i+1)
	}
	if old := m.Table.Layout; old != nil && len(old.Fields) == len(types) && max(len(d.after), len(d.before)) < len(types) {
		for name, i := range old.places { // the row lacks columns, and so does not show their order
			rank[name] = i
		}
	}
	slices.SortStableFunc(types, func(x, y member) int { return rank[string(x.name)] - rank[string(y.name)] })
	for _, c := range types {
		spelled := string(textOf(c.value))
		f := field{Column: parseType(spelled), Form: asSQL, Spelled: string(c.value)}
		f.Name = string(c.name)
		switch isSized := strings.Contains(spelled, "("); {
		case f.Type == change.Bytes, f.Type == change.Geometry:
			f.Type, f.Form = change.Bytes, asLatin1
		case f.Type == change.BitString:
			if f.Form = asNumbered; !isSized {
				f.Column, f.Form = change.Column{Name: f.Name, Type: change.Uint, Bits: 64}, asSQL
			}
		case f.Type == change.Decimal:
			f.Form = asNumber
		case f.Type == change.Vector:
			f.Form = asFloats
		case f.Type == change.TimestampTZ && d.config.Zone == nil:
			f.Column = change.Column{Name: f.Name, Type: change.Timestamp, Scale: f.Scale}
		case f.Type == change.TimestampTZ:
			f.Form = asLocal
		case f.Type != change.Enum && f.Type != change.Set:
		case isSized:
			f.Form = asNumbered
		case d.config.EnumNumbers:
			f.Column = change.Column{Name: f.Name, Type: change.Uint, Bits: 64}
		default:
			return nil, fmt.Errorf("column %s of table %s is an ENUM or SET, of which it has the number and not the label: set content-compatible=true "+
				"in the changefeed, or give --with source.enum.numbers to deliver the numbers", f.Name, m.Table.TableName)
		}
		fields = append(fields, f)
	}
	return fields, nil
}
