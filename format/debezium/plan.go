package debezium

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// plan is all that can be worked out, and rendered, once for a version of a table.
type plan struct {
	names
	connect.Plan
	table *change.Table
	route route.Route
	// The text before each payload. The value's comes in pieces, so that all tables share what is the same for all.
	valueStart [][]byte
	keyStart   []byte
	subjects   subjects
	// headerKey is the key as the headers of a key change hold it.
	headerKey connect.Fields
	// widened is the plan last made for an event with a number in a BOOLEAN.
	widened *plan
	// shapes is nil unless the feed has transforms.
	shapes *shapes
}

// names holds a table's names as JSON strings.
type names struct {
	schemaName, tableName []byte
	// inID is the name as a CloudEvent's id has it.
	inID string
}

func namesOf(table change.TableName) names {
	return names{jsonw.Name(nil, table.Schema), jsonw.Name(nil, table.Name), nameInID(table)}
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
	e.router.Forget(table)
}

func (e *encoder) newPlan(table *change.Table, view *change.View) (_ *plan, err error) {
	p := &plan{table: table, names: namesOf(table.TableName)}
	if p.route, err = e.router.Route(table); err != nil {
		return nil, err
	}
	var columns []connect.Schema
	if p.Plan, columns, err = e.mapper.Plan(table, view); err != nil {
		return nil, err
	}
	if p.headerKey = p.Key; !e.config.Readable {
		p.headerKey = e.mapper.InHeader(p.Key)
	}
	if !e.mapper.Schemas && !e.transformed {
		return p, nil
	}
	for i := range columns {
		columns[i].Doc = cmp.Or(e.comment(table.Columns[i].Declared.Comment), columns[i].Doc)
	}
	// Schemas keep their names in any topic, as they do when Kafka Connect reroutes a record.
	name := route.Legal(e.config.Prefix + "." + table.String())
	key := connect.Schema{Type: "struct", Fields: p.Key.Schemas(columns), Name: e.config.SchemaNames.Apply(name+".Key", true)}
	p.keyStart = jsonw.EscapeSurrogates(openPayload(key, e.config.Schemas), 0)
	for i := range p.Row {
		var treatment change.Treatment
		if view != nil {
			treatment = view.Shown[i]
		}
		if more := e.parameters(table, &table.Columns[i], treatment); more != nil {
			columns[i].Parameters = slices.Concat(columns[i].Parameters, more)
		}
	}
	if name, columns = e.config.SchemaNames.Apply(name+".", true), columns[:len(p.Row)]; e.transformed {
		p.shapes = &shapes{namePrefix: name, key: key, columns: slices.Clone(columns)}
	} else {
		e.planEnvelope(p, name, key, columns)
	}
	return p, nil
}

func (e *encoder) planEnvelope(p *plan, namePrefix string, key connect.Schema, columns []connect.Schema) {
	if e.valueSchemas {
		p.valueStart = e.openEnvelope(namePrefix, columns)
	}
	if e.avro.Registry != nil {
		e.planAvro(p, namePrefix, key, columns)
	}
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
