package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// unavailable is what Debezium's consumers expect in place of a large value that an update left alone.
const unavailable = "__debezium_unavailable_value"

// plan is all that can be worked out, and rendered, once for a version of a table.
type plan struct {
	names
	table *change.Table
	topic string
	// The first shown of the fields are the row's, and the rest only the key's.
	fields []field
	shown  int
	// The text before each payload. The value's comes in pieces, so that all tables share what is the same for all.
	valueStart [][]byte
	keyStart   []byte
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

func (e *encoder) planOf(row *change.Row) (p *plan, err error) {
	if p = e.plans.Get(row.Table.TableName); p != nil && p.table == row.Table {
		return p, nil
	}
	if row.Op == change.Emit {
		p = e.planLogicalMessages()
	} else if p, err = e.newPlan(row.Table, row.View); err != nil {
		return nil, err
	}
	e.plans.Put(row.Table.TableName, p)
	return p, nil
}

// forget lets go of what is kept for a table that is dropped or renamed.
func (e *encoder) forget(table change.TableName) {
	e.plans.Delete(table)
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

func (e *encoder) newPlan(table *change.Table, view *change.View) (*plan, error) {
	p := &plan{table: table, topic: e.topicOf(table.TableName), names: namesOf(table.TableName), shown: len(table.Columns)}
	if err := e.claimTopic(table.TableName, p.topic); err != nil {
		return nil, err
	}
	treatments := make([]change.Treatment, len(table.Columns))
	if view != nil {
		p.shown = copy(treatments, view.Shown)
	}
	p.fields = make([]field, len(table.Columns))
	columns := slices.Grow(e.columns[:0], len(table.Columns))[:len(table.Columns)]
	e.columns = columns
	for i := range table.Columns {
		p.fields[i], columns[i] = e.planField(&table.Columns[i], treatments[i].TruncatedTo)
	}
	if err := e.checkFieldNames(table, columns); err != nil || !e.config.Schemas {
		return p, err
	}

	var key []schema
	for _, i := range table.Key {
		key = append(key, columns[i])
	}
	p.keyStart = jsonw.EscapeSurrogates(e.open(schema{Type: "struct", Fields: key, Name: e.config.SchemaNames.apply(p.topic+".Key", true)}), 0)
	for i := range p.shown {
		if more := e.parameters(table, &table.Columns[i], treatments[i]); more != nil {
			columns[i].Parameters = slices.Concat(columns[i].Parameters, more)
		}
	}
	p.valueStart = e.openEnvelope(e.config.SchemaNames.apply(p.topic+".", true), columns[:p.shown])
	return p, nil
}

// planField is planColumn under the options that rename and truncate.
func (e *encoder) planField(c *change.Column, truncatedTo *int) (field, schema) {
	if name := e.config.FieldNames.apply(c.Name, false); name != c.Name {
		c = new(*c)
		c.Name = name
	}
	if truncatedTo != nil && c.Type == change.JSON && e.config.Readable {
		c = &change.Column{Name: c.Name, Type: change.Text, Nullable: c.Nullable} // part of a document is no document
	}
	f, s := e.planColumn(c)
	s.Doc = cmp.Or(e.comment(c.Declared.Comment), s.Doc)
	if truncatedTo != nil && c.Type == change.Bytes && s.Type == "string" && !e.config.Readable {
		// Where bytes travel as text, Debezium counts the text's characters.
		whole := f.write
		f.write = func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			start := len(dst) + 1
			dst, err := whole(dst, b, v)
			return append(dst[:start+min(len(dst)-1-start, *truncatedTo)], '"'), err
		}
	}
	return f, s
}

func (e *encoder) checkFieldNames(table *change.Table, columns []schema) error {
	if e.config.FieldNames != AdjustAvro && e.config.FieldNames != AdjustAvroUnicode {
		return nil
	}
	owners := make(map[string]string, len(columns))
	for i, c := range table.Columns {
		if owner, taken := owners[columns[i].Field]; taken && owner != c.Name {
			return fmt.Errorf("columns %s and %s would both be the field %s: use --with field.name.adjustment.mode=avro_unicode, "+
				"or leave one out with column.exclude.list", owner, c.Name, columns[i].Field)
		}
		owners[columns[i].Field] = c.Name
	}
	return nil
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
