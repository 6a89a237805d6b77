package debezium

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const (
	// unavailable is what Debezium's consumers expect in place of a large value that an update left alone.
	unavailable  = "__debezium_unavailable_value"
	maxTopicName = 249
)

var notInTopicName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// plan is all that can be worked out, and rendered, once for a version of a table.
type plan struct {
	table  *change.Table
	topic  string
	fields []field
	// valueStart and keyStart hold the schemas, if any, and end closes what they open.
	valueStart, keyStart, end []byte
	// The table's names as JSON strings.
	schemaName, tableName, fullName []byte
}

type field struct {
	// label is a comma, the column's name as a JSON string, and a colon.
	label []byte
	write writer
	// padding stands in for a value that is not known; placeholder does so in a new image.
	padding, placeholder string
}

func (f *field) name() []byte { return f.label[1 : len(f.label)-1] }

func (e *encoder) planOf(table *change.Table) (*plan, error) {
	if p := e.plans[table.TableName]; p != nil && p.table == table {
		return p, nil
	}
	p := e.newPlan(table)
	// In one topic, each table's rows and tombstones would overwrite the other's.
	if owner, _ := e.config.topics.LoadOrStore(p.topic, table.TableName); owner != table.TableName && !e.valuesOnly {
		return nil, fmt.Errorf("tables %s and %s would share the topic %s, since Kafka allows few characters in a name: "+
			"give one of them a feed of its own, and leave it out of this one with --tables", owner, table.TableName, p.topic)
	}
	e.plans[table.TableName] = p
	return p, nil
}

func (e *encoder) newPlan(table *change.Table) *plan {
	topic := notInTopicName.ReplaceAllString(e.config.Prefix+"."+table.String(), "_")
	p := &plan{
		table: table, topic: topic[:min(len(topic), maxTopicName)],
		schemaName: jsonw.Name(nil, table.Schema), tableName: jsonw.Name(nil, table.Name), fullName: jsonw.Name(nil, table.String()),
	}
	var columns, key []schema
	for i := range table.Columns {
		f, s := e.planColumn(&table.Columns[i])
		p.fields, columns = append(p.fields, f), append(columns, s)
	}
	for _, i := range table.Key {
		key = append(key, columns[i])
	}
	if e.config.Schemas {
		wrap := func(s schema) []byte { return append(s.append([]byte(`{"schema":`)), `,"payload":`...) }
		p.valueStart = wrap(envelopeSchema(p.topic, e.server.Kind, columns))
		p.keyStart = jsonw.EscapeSurrogates(wrap(schema{Type: "struct", Fields: key, Name: p.topic + ".Key"}), 0)
		p.end = []byte("}")
	}
	p.valueStart = append(p.valueStart, `{"before":`...)
	return p
}

func (e *encoder) planColumn(c *change.Column) (field, schema) {
	m := e.mapColumn(c)
	m.schema.Optional, m.schema.Field, m.schema.Default = c.Nullable, c.Name, e.defaultOf(c, m)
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
