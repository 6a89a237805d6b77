package ticdc

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const (
	payloadStart = `{"payload":`
	// version is the release of Debezium that TiCDC names.
	version = "2.4.0.Final"
)

type encoder struct {
	tidb.Stream[plan]
	config Config
	mapper connect.Mapper
	source sourceBlock
}

// plan is all that can be worked out, and rendered, once for a version of a table.
type plan struct {
	connect.Plan
	names []byte
	// The schemas come in pieces, so that all tables share what is the same for all.
	keySchema, valueSchema [][]byte
	avro                   *avroPlan
}

// planFields also returns the schema of each of the table's columns.
func (e *encoder) planFields(row *change.Row) (*plan, []connect.Schema, error) {
	fields, columns, err := e.mapper.Plan(row.Table, row.View)
	if err != nil {
		return nil, nil, err
	}
	p := &plan{Plan: fields, names: sourceNames(row.Table.TableName)}
	slices.SortFunc(p.Key, func(x, y connect.Field) int { return x.Index - y.Index })
	e.adjustDefaults(p.Row, columns)
	e.adjustDefaults(p.Key, columns)
	return p, columns, nil
}

func (e *encoder) Plan(row *change.Row) (*plan, error) {
	p, columns, err := e.planFields(row)
	if err == nil && !e.config.DisableSchema {
		name := e.schemaName(row.Table.TableName)
		p.keySchema = keySchema(name, e.columnSchemas(p.Key, columns))
		p.valueSchema = envelopeSchema(name, imageSchemas(name, e.columnSchemas(p.Row, columns))...)
	}
	return p, err
}

func (e *encoder) Row(p *plan, row *change.Row, keyed []change.Value) (m change.Message, err error) {
	out := e.Out
	values, err := e.appendChange(e.startValue(p.names, row.Op == change.Read), p, row)
	if err != nil {
		return m, err
	}
	if e.ValuesOnly {
		values = e.Notes.AppendInPlaceOfHeaders(values)
	} else {
		keys, err := p.Key.AppendKey(append(out.Keys, payloadStart...), e.Batch, keyed)
		if err != nil {
			return m, err
		}
		m.Key = out.ExtendKeys(e.finish(keys, p.keySchema...))
	}
	m.Value = out.ExtendValues(e.finish(append(values, '}'), p.valueSchema...))
	return m, nil
}

func (e *encoder) appendChange(dst []byte, p *plan, row *change.Row) (_ []byte, err error) {
	b := e.Batch
	before, after := b.Image(row.Before), b.Image(row.After)
	e.Notes.Start(&p.Plan, row, after)
	switch dst = append(dst, `,"transaction":null,"op":`...); {
	case row.Op == change.Delete:
		return p.Row.AppendBefore(append(dst, `"d","after":null,"before":`...), b, before, &e.Notes)
	case row.Op != change.Update:
		dst = append(dst, `"c","before":null`...)
	case !e.sendsBefore(row):
		dst = append(dst, `"u"`...)
	default:
		if dst, err = p.Row.AppendBefore(append(dst, `"u","before":`...), b, before, &e.Notes); err != nil {
			return dst, err
		}
	}
	return p.Row.AppendAfter(append(dst, `,"after":`...), b, after, &e.Notes)
}

func (e *encoder) sendsBefore(update *change.Row) bool {
	return e.config.OldValue || e.Batch.KeyChanged(update)
}

func (e *encoder) watermarkName() string {
	return connect.AdjustAvro.Apply(e.config.ClusterID, false) + ".watermark"
}

func (e *encoder) Watermark() change.Message {
	name := e.watermarkName()
	values := append(e.startValue(sourceNames(change.TableName{}), false), `,"transaction":null,"op":"m"}`...)
	return change.Message{
		Key:   e.Out.ExtendKeys(e.finish(append(e.Out.Keys, payloadStart+"{}"...), keySchema(name, nil)...)),
		Value: e.Out.ExtendValues(e.finish(values, envelopeSchema(name)...)),
	}
}

// startValue appends what every value begins with: the source block, and the time of encoding.
func (e *encoder) startValue(names []byte, copied bool) []byte {
	s := &e.source
	dst := append(jsonw.Int(append(e.Out.Values, s.head...), e.CommitMillis()), `,"snapshot":`...)
	if copied {
		dst = append(dst, `"true"`...)
	} else {
		dst = append(dst, `"false"`...)
	}
	dst = append(append(dst, names...), `,"server_id":0,"gtid":null,"file":"","pos":0,"row":0,"thread":0,"query":null,"commit_ts":`...)
	return jsonw.Int(append(jsonw.Uint(dst, e.CommitTS), s.tail...), e.Now.UnixMilli())
}

// finish ends a key or value after its payload.
func (e *encoder) finish(dst []byte, schema ...[]byte) []byte {
	if !e.config.DisableSchema {
		dst = append(dst, `,"schema":`...)
		for _, piece := range schema {
			dst = append(dst, piece...)
		}
	}
	return append(dst, '}')
}

// sourceBlock is the text around the parts of the source block that vary.
type sourceBlock struct {
	head, tail []byte
}

func newSourceBlock(cluster string) sourceBlock {
	return sourceBlock{
		head: append(jsonw.Name([]byte(payloadStart+`{"source":{"version":"`+version+`","connector":"TiCDC","name":`), cluster), `,"ts_ms":`...),
		tail: append(jsonw.Name([]byte(`,"cluster_id":`), cluster), `},"ts_ms":`...),
	}
}

func sourceNames(table change.TableName) []byte {
	return jsonw.Name(append(jsonw.Name([]byte(`,"db":`), table.Schema), `,"table":`...), table.Name)
}
