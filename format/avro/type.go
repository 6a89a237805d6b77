// Package avro writes Avro in Confluent's framing, and registers its schemas, for every format.
//
// What a SQL value becomes is decided once, by the JSON writers of format/connect: a Coder reads their text back and
// writes it as the Avro type says. Only integers, text and bytes, which no mapping alters, go straight from the batch.
package avro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Kind is the name of one of Avro's types.
type Kind uint8

// The kinds that formats use.
const (
	String Kind = iota
	Bytes
	Int
	Long
	Float
	Double
	Boolean
	Record
	Array
	Map
)

var kindNames = [...]string{"string", "bytes", "int", "long", "float", "double", "boolean", "record", "array", "map"}

// Union says what a type is in a union with.
type Union uint8

// The unions. A field's default must be of the first branch.
const (
	NotNull Union = iota
	NullFirst
	NullLast
	// NullFirstStringLast is for a decimal, whose NaN and infinities are strings. In its JSON those have no quotes,
	// since Infinity is also base 64.
	NullFirstStringLast
)

// Type is a schema.
type Type struct {
	Kind  Kind
	Union Union
	// Name is a record's, with its namespace. What Avro does not allow in it is replaced.
	Name   string
	Fields []Field
	// Items describes an array's elements or a map's values.
	Items *Type
	// Properties is more members of the schema's JSON object, each after a comma.
	Properties string
}

// Field is a member of a record.
type Field struct {
	// Name is as JSON has it. In the schema, what Avro does not allow is replaced.
	Name string
	Type
	// Default is JSON. If it is empty, a field whose first branch is null has that.
	Default string
	// Metadata is to the field what Properties is to its type.
	Metadata string
}

// OrNull returns a copy that can be null.
func (t Type) OrNull() Type {
	t.Union = NullFirst
	return t
}

// As returns a field of this type.
func (t Type) As(name string) Field { return Field{Name: name, Type: t} }

// Property renders a member for Properties or Metadata, whose value is a string.
func Property(name, value string) string { return string(jsonw.Name([]byte(`,"`+name+`":`), value)) }

// schemaWriter lays a schema out as Avro's Java library does, so that the registry finds Kafka Connect's the same.
type schemaWriter struct {
	text    []byte
	records map[string]*Type
	err     error
}

// Schema returns the schema's JSON. It refuses fields whose names become the same.
func (t *Type) Schema() (string, error) {
	w := schemaWriter{records: map[string]*Type{}}
	w.union(t, "")
	return string(w.text), w.err
}

func (w *schemaWriter) add(text string) { w.text = append(w.text, text...) }

func (w *schemaWriter) union(t *Type, namespace string) {
	around := [...][2]string{NullFirst: {`["null",`, "]"}, NullLast: {"[", `,"null"]`}, NullFirstStringLast: {`["null",`, `,"string"]`}}[t.Union]
	w.add(around[0])
	switch start := `{"type":"` + kindNames[t.Kind] + `"`; {
	case t.Kind == Record:
		w.record(t, namespace)
	case t.Items != nil:
		w.add(start + [...]string{Array: `,"items":`, Map: `,"values":`}[t.Kind])
		w.union(t.Items, namespace)
		w.add(t.Properties + "}")
	case t.Properties != "":
		w.add(start + t.Properties + "}")
	default:
		w.add(`"` + kindNames[t.Kind] + `"`)
	}
	w.add(around[1])
}

func (w *schemaWriter) record(t *Type, enclosing string) {
	parts := strings.Split(t.Name, ".")
	for i := range parts {
		parts[i] = legal(parts[i])
	}
	namespace, wanted := strings.Join(parts[:len(parts)-1], "."), parts[len(parts)-1]
	if wanted == "null" || slices.Contains(kindNames[:Record], wanted) { // a use of the name would mean the primitive type
		wanted += "_"
	}
	name := wanted
	// A name is defined once, and a table's can be that of one of the format's own records.
	for n := 2; w.records[namespace+"."+name] != nil; n++ {
		if sameShape(w.records[namespace+"."+name], t) {
			if namespace != enclosing {
				name = namespace + "." + name
			}
			w.add(`"` + name + `"`)
			return
		}
		name = wanted + "_" + strconv.Itoa(n)
	}
	w.records[namespace+"."+name] = t
	if w.add(`{"type":"record","name":"` + name + `"`); namespace != enclosing {
		w.add(`,"namespace":"` + namespace + `"`)
	}
	w.add(`,"fields":[`)
	w.fields(t.Fields, namespace)
	w.add("]" + t.Properties + "}")
}

func (w *schemaWriter) fields(fields []Field, namespace string) {
	owners := make(map[string]string, len(fields))
	for i := range fields {
		f, name := &fields[i], legal(fields[i].Name)
		if owner, taken := owners[name]; taken {
			w.err = fmt.Errorf("columns %s and %s would both be the Avro field %s: leave one out with --with column.exclude.list", owner, f.Name, name)
		}
		owners[name] = f.Name
		w.text = append(jsonw.Comma(w.text, i), `{"name":"`+name+`","type":`...)
		if w.union(&f.Type, namespace); f.Default != "" {
			w.add(`,"default":` + f.Default)
		} else if f.Union == NullFirst || f.Union == NullFirstStringLast {
			w.add(`,"default":null`)
		}
		w.add(f.Metadata + "}")
	}
}

func legal(name string) string {
	if name == "" {
		return "_"
	}
	return connect.AdjustAvro.Apply(name, false)
}

// sameShape reports whether two types' values are written alike, whatever unions they are in.
func sameShape(x, y *Type) bool {
	same := func(x, y *Type) bool { return x.Union == y.Union && sameShape(x, y) }
	return x.Kind == y.Kind && (x.Items == nil || same(x.Items, y.Items)) &&
		slices.EqualFunc(x.Fields, y.Fields, func(x, y Field) bool { return x.Name == y.Name && same(&x.Type, &y.Type) })
}
