package debezium

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

type field struct {
	// label is a comma, the column's name as a JSON string, and a colon.
	label []byte
	write writer
	// padding stands in for a value that is not known; placeholder does so in a new image.
	padding, placeholder string
}

func (f *field) name() []byte { return f.label[1 : len(f.label)-1] }

func (e *encoder) planColumn(c *change.Column) (field, schema) {
	m := e.mapColumn(c)
	m.schema.Optional, m.schema.Field, m.schema.Default = m.schema.Optional || c.Nullable, c.Name, e.defaultOf(c, m)
	f := field{label: append(jsonw.Name([]byte(","), c.Name), ':'), write: m.write}
	switch {
	case c.Nullable:
		f.padding = "null"
	case m.schema.Default != "":
		f.padding = m.schema.Default
	default:
		f.padding = m.zero
	}
	if f.placeholder = e.placeholderOf(c, m); f.placeholder == "" {
		f.placeholder = f.padding
	}
	return f, m.schema
}
