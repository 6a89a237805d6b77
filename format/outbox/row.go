package outbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	errNotLogged = errors.New("the log leaves it out: set binlog_row_image=FULL, and until the feed is past this change use --with unlogged=lookup")
	errNoTime    = errors.New("the value is no time after 1970: leave out table.field.event.timestamp until the feed is past it")
)

// plan says where one version of a table has an event's columns.
type plan struct {
	columns []plannedColumn
	// err is why no row of it gives an event.
	err                        error
	schemaPrefix, schemaSuffix string
}

// plannedColumn has no Column if the table lacks it.
type plannedColumn struct {
	connect.Field
	kind   kind
	schema []byte
}

func (e *encoder) newPlan(row *change.Row) (*plan, error) {
	c := &e.config
	if c.Refuses != nil {
		if err := c.Refuses(row.Table.TableName); err != nil {
			return nil, err
		}
	}
	planned, schemas, err := e.mapper.Plan(row.Table, row.View)
	if err != nil {
		return nil, err
	}
	name := c.SchemaNames.Apply(route.Legal(c.Feed+"."+row.Table.String()), true)
	p := &plan{columns: make([]plannedColumn, len(e.event.columns)), schemaPrefix: name + ".", schemaSuffix: ".Value"}
	for place, name := range e.names {
		i := slices.IndexFunc(planned.Row, func(f connect.Field) bool { return f.Column.Name == name })
		if i < 0 {
			if name != "" && c.needs(place) {
				return &plan{err: missingColumnError(planned.Row, name, place)}, nil
			}
			continue
		}
		field, schema := planned.Row[i:i+1], schemas[i].As("")
		if c.Header == Simple && (place == idColumn || place >= firstAdditional && c.Additional[place-firstAdditional].Place == InHeader) {
			field = e.mapper.InHeader(field)
		}
		rendered := schema.Append(nil)
		p.columns[place] = plannedColumn{field[0], kindOf(field[0].Column, schema, place), rendered[:len(rendered)-1]}
	}
	if t := p.columns[timestampColumn].Column; t != nil && t.Type != change.Timestamp && t.Type != change.TimestampTZ {
		p.err = fmt.Errorf("column %s is of type %s, which is no timestamp: name another with --with %s", t.Name, t.SQLType, namingOptions[timestampColumn])
	}
	return p, nil
}

func missingColumnError(fields connect.Fields, name string, place int) error {
	var has []string
	for _, f := range fields {
		has = append(has, f.Column.Name)
	}
	return missingError("the table", fmt.Sprintf("column %s (its columns are %s)", name, strings.Join(has, ", ")), place)
}

func missingError(subject, what string, place int) error {
	if place >= firstAdditional {
		return fmt.Errorf("%s has no %s: correct table.fields.additional.placement, or use --with table.field.additional.missing=ignore", subject, what)
	}
	return fmt.Errorf("%s has no %s: name the right one with --with %s", subject, what, namingOptions[place])
}

// kindOf picks out the columns whose bytes can be used as the batch has them.
func kindOf(c *change.Column, schema connect.Schema, place int) kind {
	switch {
	case c.Type == change.Text, c.Type == change.UUID, c.Type == change.Enum, c.Type == change.XML,
		c.Type == change.JSON && (schema.Type == "string" || place == payloadColumn):
		return text
	case c.Type == change.Bytes && schema.Type == "bytes":
		return binary
	}
	return literal
}

func (e *encoder) readRow(row *change.Row) error {
	p, err := e.plans.Of(row)
	if err != nil {
		return err
	} else if p.err != nil {
		return p.err
	}
	image, ev := e.batch.Image(row.After), &e.event
	ev.time, ev.schemaPrefix, ev.schemaSuffix = 0, p.schemaPrefix, p.schemaSuffix
	for place := range p.columns {
		c, d := &p.columns[place], &ev.columns[place]
		if c.Column == nil {
			*d = datum{}
			continue
		}
		*d = datum{kind: c.kind, schema: c.schema}
		switch v := image[c.Index]; {
		case v.Kind == change.NotLogged:
			err = errNotLogged
		case v.Kind == change.Null:
			d.kind = null
		case place == timestampColumn:
			if ev.time = v.Int() / 1000; v.Kind != change.Scalar || ev.time <= 0 {
				err = errNoTime
			}
		default:
			err = e.readValue(d, c, v)
		}
		if err != nil {
			return c.Wrap(err)
		}
	}
	return nil
}

func (e *encoder) readValue(d *datum, c *plannedColumn, v change.Value) (err error) {
	start := len(e.scratch)
	if c.kind != literal {
		d.data = e.batch.Bytes(v)
		if c.Column.Type == change.JSON && e.server.Kind == change.MySQL && !e.config.Readable && jsonw.HasExponent(d.data) {
			e.scratch = jsonw.ExpandDoubles(e.scratch, d.data)
			d.data = e.scratch[start:]
		}
		return nil
	}
	if e.scratch, err = c.Write(e.scratch, e.batch, v); errors.Is(err, connect.ErrJSONNull) {
		d.kind, err = null, nil
	}
	d.data = e.scratch[start:]
	return err
}
