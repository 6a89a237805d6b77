package debezium

import (
	"errors"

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
	switch c.Type {
	case change.Text, change.JSON:
		f.placeholder = `"` + unavailable + `"`
	case change.Bytes:
		f.placeholder = string(jsonw.Base64(nil, []byte(unavailable)))
	default:
		f.placeholder = f.padding
	}
	return f, m.schema
}

// callDefaults holds the default that Debezium declares for a PostgreSQL column whose real default is a function call.
var callDefaults = map[change.Type]string{
	change.Bool: "f", change.Int: "0", change.Uint: "0", change.Float: "0", change.Decimal: "0", change.Text: "", change.JSON: "{}",
	change.UUID: "00000000-0000-0000-0000-000000000000", change.Date: "1970-01-01", change.Time: "00:00:00",
	change.Timestamp: "1970-01-01 00:00:00", change.TimestampTZ: "1970-01-01 00:00:00",
}

// defaultOf returns the default that Debezium declares in a column's schema, as JSON, or "" for none.
func (e *encoder) defaultOf(c *change.Column, m mapping) string {
	postgres := e.server.Kind == change.Postgres
	text, declared := callDefaults[c.Type]
	switch {
	case e.config.Readable || m.schema.Type == "struct" || postgres && c.Type == change.Bytes:
		return ""
	case c.Default != nil:
		text = *c.Default
	case !c.DefaultIsCall || !declared:
		return ""
	case !postgres && c.Type == change.TimestampTZ:
		text = "0000-00-00 00:00:00"
	}
	var b change.Batch
	v, err := b.Parse(c, []byte(text))
	if err != nil {
		return ""
	}
	written, err := m.write(nil, &b, v)
	if errors.Is(err, errZeroDate) && !c.Nullable {
		return m.zero
	}
	if err != nil {
		return ""
	}
	return string(written)
}
