package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// plan is all that can be worked out, and rendered, once for a version of a table.
type plan struct {
	names
	connect.Plan
	table *change.Table
	topic string
	// The text before each payload. The value's comes in pieces, so that all tables share what is the same for all.
	valueStart [][]byte
	keyStart   []byte
	// headerKey is the key as the headers of a key change hold it.
	headerKey connect.Fields
	// widened is the plan last made for an event with a number in a BOOLEAN.
	widened *plan
}

// names holds a table's names as JSON strings.
type names struct {
	schemaName, tableName, fullName []byte
}

func namesOf(table change.TableName) names {
	return names{jsonw.Name(nil, table.Schema), jsonw.Name(nil, table.Name), jsonw.Name(nil, table.String())}
}

func (e *encoder) planOf(row *change.Row) (*plan, error) {
	if row.Op == change.Emit {
		return e.planLogicalMessages()
	}
	return e.newPlan(row.Table, row.View)
}

// forget lets go of what is kept for a table that is dropped or renamed.
func (e *encoder) forget(table change.TableName) {
	e.plans.Forget(table)
	e.config.topics.CompareAndDelete(e.topicOf(table), table)
}

func (e *encoder) topicOf(table change.TableName) string {
	return topicName(e.config.Prefix + "." + table.String())
}

// claimTopic keeps two tables out of one topic, where each one's rows and tombstones would overwrite the other's.
func (e *encoder) claimTopic(table change.TableName, topic string) error {
	switch owner, _ := e.config.topics.LoadOrStore(topic, table); {
	case e.valuesOnly:
	case owner != table:
		return fmt.Errorf("tables %s and %s would share the topic %s, since Kafka allows few characters in a name: "+
			"give one of them a feed of its own, and leave it out of this one with --tables", owner, table, topic)
	case topic == e.transactions.topic || topic == e.heartbeats.topic:
		return fmt.Errorf("the table would share the topic %s with transaction metadata or heartbeats: "+
			"choose another topic.transaction or topic.heartbeat.prefix", topic)
	}
	return nil
}

func (e *encoder) newPlan(table *change.Table, view *change.View) (_ *plan, err error) {
	p := &plan{table: table, topic: e.topicOf(table.TableName), names: namesOf(table.TableName)}
	if err := e.claimTopic(table.TableName, p.topic); err != nil {
		return nil, err
	}
	var columns []connect.Schema
	if p.Plan, columns, err = e.mapper.Plan(table, view); err != nil {
		return nil, err
	}
	if p.headerKey = p.Key; !e.config.Readable {
		p.headerKey = e.mapper.InHeader(p.Key)
	}
	if !e.config.Schemas {
		return p, nil
	}
	for i := range columns {
		columns[i].Doc = cmp.Or(e.comment(table.Columns[i].Declared.Comment), columns[i].Doc)
	}
	key := connect.Schema{Type: "struct", Fields: p.Key.Schemas(columns), Name: e.config.SchemaNames.Apply(p.topic+".Key", true)}
	p.keyStart = jsonw.EscapeSurrogates(e.open(key), 0)
	for i := range p.Row {
		var treatment change.Treatment
		if view != nil {
			treatment = view.Shown[i]
		}
		if more := e.parameters(table, &table.Columns[i], treatment); more != nil {
			columns[i].Parameters = slices.Concat(columns[i].Parameters, more)
		}
	}
	p.valueStart = e.openEnvelope(e.config.SchemaNames.Apply(p.topic+".", true), columns[:len(p.Row)])
	return p, nil
}

// parameters returns what the options add to a column's schema in the row. Debezium lets only one of them.
func (e *encoder) parameters(table *change.Table, c *change.Column, treatment change.Treatment) []string {
	const prefix = "__debezium.source.column."
	switch {
	case treatment.Masked:
		return []string{"masked", "true"}
	case treatment.TruncatedTo != nil:
		return []string{"truncateLength", strconv.Itoa(*treatment.TruncatedTo)}
	case !e.config.TypedColumns.Match(table.Schema, table.Name, c.Name) && !e.config.TypedTypes.Match(table.Schema, table.Name, c.Declared.Type):
		return nil
	}
	parameters := []string{prefix + "type", strings.ToUpper(c.Declared.Type)}
	if c.Declared.Length != nil {
		parameters = append(parameters, prefix+"length", strconv.Itoa(*c.Declared.Length))
	}
	if c.Declared.Scale != nil {
		parameters = append(parameters, prefix+"scale", strconv.Itoa(*c.Declared.Scale))
	}
	return append(parameters, prefix+"name", c.Name)
}

// topicName replaces what Kafka does not allow in a name.
func topicName(name string) string {
	topic := make([]byte, 0, len(name))
	for _, c := range utf16.Encode([]rune(name)) {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '-' {
			c = '_'
		}
		topic = append(topic, byte(c))
	}
	return string(topic[:min(len(topic), 249)])
}
