package debezium

import (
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
