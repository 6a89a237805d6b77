package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// field is a column, and how messages write its values.
type field struct {
	change.Column
	// Form is that of an Array's elements.
	Form form `json:"form,omitempty"`
	// Loose says that the type comes from the values so far, and may have to widen.
	Loose bool `json:"loose,omitempty"`
	// SchemaDefault is JSON, and SchemaScale the scale of a precise decimal.
	SchemaDefault string `json:"schema_default,omitempty"`
	SchemaScale   int    `json:"schema_scale,omitempty"`
	// Spelled is the JSON of the column's entry in Canal's mysqlType.
	Spelled string `json:"spelled,omitempty"`
}

// layout is one version of a table, as its messages have it.
type layout struct {
	Fields []field `json:"fields"`
	Key    []int   `json:"key,omitempty"`

	// schema is the text that it was made from, if any. checked says that this connection has made it.
	schema   []byte
	checked  bool
	table    *change.Table
	readers  []reader
	places   map[string]int
	keyNames [][]byte
	// The current row's values by field, and the fields that an image's and a key's members last were.
	before, after, key [][]byte
	order, keyOrder    []int
}

// maxColumns is more than any database has.
const maxColumns = 8192

func (d *Decoder) prepare(l *layout, name change.TableName) {
	n := len(l.Fields)
	l.table, l.places = &change.Table{TableName: name, Key: l.Key}, make(map[string]int, n)
	l.before, l.after, l.key, l.readers, l.keyNames = make([][]byte, n), make([][]byte, n), make([][]byte, n), nil, nil
	for i := range l.Fields {
		f := &l.Fields[i]
		l.table.Columns, l.readers, l.places[f.Name] = append(l.table.Columns, f.Column), append(l.readers, d.readerOf(f)), i
	}
	for _, i := range l.Key {
		l.keyNames = append(l.keyNames, []byte(l.Fields[i].Name))
	}
	if len(l.Key) > 0 {
		l.table.UniqueKeys = [][]int{l.Key}
	}
}

// place sorts members into values. It reports false if one has no field, or needs a wider type.
func (l *layout) place(members []member, values [][]byte, order *[]int) bool {
	clear(values)
	for len(*order) < len(members) {
		*order = append(*order, 0)
	}
	for n, m := range members {
		i, known := (*order)[n], true
		if l.Fields[i].Name != string(m.name) {
			i, known = l.places[string(m.name)]
			(*order)[n] = i
		}
		if f := &l.Fields[i]; !known || f.Loose && f.widerFor(m.value) != f.Form {
			return false
		}
		values[i] = m.value
	}
	return true
}

func (d *Decoder) placeAll(l *layout) bool {
	// Each table's last row would otherwise keep its whole batch of records in memory.
	if last := d.placed; last != nil && last != l {
		clear(last.before)
		clear(last.after)
		clear(last.key)
	}
	d.placed = l
	return l.place(d.before, l.before, &l.order) && l.place(d.after, l.after, &l.order) && l.place(d.key, l.key, &l.keyOrder)
}

// fits places the current row, and reports whether it is one of the layout's.
func (d *Decoder) fits(l *layout, m *Message) bool {
	if m.Dialect != "" && (!l.checked || !d.hasSchema(l, m)) || len(l.Key) != len(d.keyNames) || !d.placeAll(l) {
		return false
	}
	for _, name := range d.keyNames {
		if !slices.ContainsFunc(l.keyNames, func(known []byte) bool { return bytes.Equal(known, name) }) {
			return false
		}
	}
	if !m.showsAllColumns() || len(d.after) == len(l.Fields) {
		return true
	}
	for i := range l.Fields {
		if l.before[i] == nil && l.after[i] == nil && l.key[i] == nil {
			return false
		}
	}
	return true
}

// showsAllColumns reports whether only the message's members say which columns its table has. Tailrace's json leaves
// out those that were not logged.
func (m *Message) showsAllColumns() bool {
	return m.schema == nil && m.Op != change.Delete && (m.id == nil || !m.isOurs())
}

func (d *Decoder) hasSchema(l *layout, m *Message) bool {
	if same := bytes.Equal(l.schema, m.schema); same || m.Producer != Canal || l.schema == nil {
		return same
	}
	// TiCDC lists the types in any order.
	d.notes, _ = appendMembers(d.notes[:0], m.schema)
	return len(d.notes) == len(l.Fields) && !slices.ContainsFunc(d.notes, func(c member) bool {
		i, known := l.places[string(c.name)]
		return !known || l.Fields[i].Spelled != string(c.value)
	})
}

// relayOut gives a message's table the layout of the current row, and places that.
func (d *Decoder) relayOut(m *Message) (err error) {
	t, l := m.Table, &layout{schema: bytes.Clone(m.schema), checked: true}
	switch {
	case max(len(d.before)/2, len(d.after), len(d.keyNames)) > maxColumns:
		return fmt.Errorf("its row has over %d columns", maxColumns)
	case m.schema == nil && t.Layout != nil && !m.showsAllColumns():
		l.Fields = slices.Clone(t.Layout.Fields)
	case m.schema == nil:
	case m.Producer == Canal:
		l.Fields, err = d.canalFields(m)
	default:
		l.Fields, err = d.connectFields(m)
	}
	if err == nil {
		err = d.addMembers(m, l)
	}
	if err != nil {
		return err
	}
	for _, name := range d.keyNames {
		i := l.find(string(name))
		if i < 0 || slices.Contains(l.Key, i) {
			return fmt.Errorf("its key has column %s twice, or its row does not have it", name)
		}
		l.Key = append(l.Key, i)
	}
	if declared := t.Declared; declared != nil && len(declared.Key) == len(l.Key) { // TiCDC's keys are in the table's order
		var key []int
		for _, i := range declared.Key {
			key = append(key, l.find(declared.Columns[i].Name))
		}
		if !slices.ContainsFunc(l.Key, func(i int) bool { return !slices.Contains(key, i) }) {
			l.Key = key
		}
	}
	for i := range l.Fields {
		f := &l.Fields[i]
		if f.Loose && m.schema == nil || m.Producer == Canal {
			f.Nullable = !slices.Contains(l.Key, i)
		}
		if c := t.declaration(f.Name); c != nil && m.Producer == Canal {
			f.Nullable = c.Nullable
		}
		spell(d.dialect, &f.Column)
	}
	old := t.Layout
	if old == nil && m.schema == nil && slices.ContainsFunc(l.Fields, func(f field) bool { return f.Loose }) {
		d.config.Logger.Warn("the table's messages have no schema, so each value is taken as the JSON string or number that it is, also a date, decimal or binary one",
			"table", t.TableName)
	}
	if old != nil && slices.Equal(old.Key, l.Key) && reflect.DeepEqual(old.Fields, l.Fields) {
		old.schema, old.checked = l.schema, true
	} else {
		d.prepare(l, t.TableName)
		t.Layout = l
		d.remember(t)
	}
	if !d.placeAll(t.Layout) {
		return errors.New("its row does not agree with its schema")
	}
	return nil
}

func (l *layout) find(name string) int {
	return slices.IndexFunc(l.Fields, func(f field) bool { return f.Name == name })
}

// addMembers adds the fields that no schema has described, and widens those that are loose.
func (d *Decoder) addMembers(m *Message, l *layout) error {
	for part, members := range [...][]member{d.after, d.before, d.key} {
		for _, c := range members {
			name := string(c.name)
			i := l.find(name)
			if isKey := part == 2; i < 0 && m.schema != nil && !isKey {
				return fmt.Errorf("its row has column %s, which its schema lacks", name)
			} else if i < 0 {
				i, l.Fields = len(l.Fields), append(l.Fields, d.undescribed(m, name))
			}
			f := &l.Fields[i]
			if old := m.Table.Layout; f.Loose && old != nil {
				// The type that earlier values have shown holds.
				if j, known := old.places[name]; known && old.Fields[j].Loose && (f.Form == unseen || f.Form == asISO && old.Fields[j].Form == asZonedISO) {
					f.Column, f.Form = old.Fields[j].Column, old.Fields[j].Form
				}
			}
			if f.Loose {
				f.widen(c.value)
			}
		}
	}
	if len(l.Fields) == 0 || len(l.Fields) > maxColumns {
		return fmt.Errorf("its table would have %d columns", len(l.Fields))
	}
	return nil
}

// undescribed returns the field of a column that the value's schema, if it has one, does not list.
func (d *Decoder) undescribed(m *Message, name string) field {
	if f, found := d.keyField(m, name); found {
		return f
	}
	if c := m.Table.declaration(name); c != nil && m.Producer == TiCDC {
		if f, known := ticdcField(*c); known {
			return f
		}
	}
	return field{Column: change.Column{Name: name, Type: change.Text, Nullable: true}, Form: unseen, Loose: true}
}

func (t *Table) declaration(column string) *change.Column {
	if t.Declared != nil {
		if i := t.Declared.Find(column); i >= 0 {
			return &t.Declared.Columns[i]
		}
	}
	return nil
}

// widerFor returns the narrowest form that holds a loose field's values so far, and this one.
func (f *field) widerFor(value []byte) form {
	own := asEmbedded
	switch c := value[0]; {
	case c == 'n', f.Form == asZonedISO:
		return f.Form
	case f.Form == asISO: // CockroachDB's schemas do not say whether a time has a zone
		if clock := value[max(bytes.IndexByte(value, ':'), 0):]; bytes.ContainsAny(clock, "Z+-") && clock[0] == ':' {
			return asZonedISO
		}
		return asISO
	case c == '"' && f.Form == asNumber && change.IsNonFinite(textOf(value)):
		return asNumber
	case c == '"':
		own = asText
	case c == 't', c == 'f':
		own = asBool
	case c != '{' && c != '[':
		if own = asInteger; bytes.ContainsAny(value, ".eE") {
			own = asNumber
		} else if len(value) > change.MaxScalarDigits {
			if _, fits := integer(value); !fits {
				own = asNumber
			}
		}
	}
	switch {
	case f.Form == own, f.Form == unseen:
		return own
	case f.Form == asInteger && own == asNumber, f.Form == asNumber && own == asInteger,
		f.Form == asInteger && change.IsNonFinite(textOf(value)):
		return asNumber
	}
	return asEmbedded
}

var (
	looseTypes = map[form]change.Type{asText: change.Text, asBool: change.Bool, asInteger: change.Int, asNumber: change.Decimal, asEmbedded: change.JSON}
	zonedTypes = map[change.Type]change.Type{change.Time: change.TimeTZ, change.Timestamp: change.TimestampTZ}
)

func (f *field) widen(value []byte) {
	wider := f.widerFor(value)
	if wider == f.Form {
		return
	}
	c := change.Column{Name: f.Name, Type: looseTypes[wider], Nullable: f.Nullable}
	switch wider {
	case asInteger:
		c.Bits = 64
	case asZonedISO:
		c.Type, c.Scale = zonedTypes[f.Type], f.Scale
	}
	f.Column, f.Form = c, wider
}
