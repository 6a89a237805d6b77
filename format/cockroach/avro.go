package cockroach

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/connect"
)

// Avro is a changefeed's format=avro.
type Avro struct {
	Registry *avro.Registry
	// Prefix is the schemas' namespace, and the start of the names of keys and envelopes.
	Prefix          string
	ResolvedSubject string
	// ArraysAsText writes an array as PostgreSQL does, which keeps its dimensions and bounds.
	ArraysAsText bool
}

// avroPlan is a plan's part for Avro.
type avroPlan struct {
	key, value *avro.Subject
	row        avro.Type
	// source is the source block up to its timestamps.
	source []byte
}

var (
	avroText = avro.Type{Kind: avro.String}.OrNull()
	// unfitForAvro matches what Avro does not allow in a name, and what would pass for an escape.
	unfitForAvro = regexp.MustCompile(`^[0-9]|_u[0-9a-fA-F]{2,8}_|[^A-Za-z0-9_]`)
)

func (e *encoder) setUpAvro() {
	c := &e.config
	e.coder.Registry = c.Avro.Registry
	e.types.Mapper = connect.Mapper{Server: e.server.Kind, Schemas: true, Override: e.types.mapToAvro, Modes: connect.Modes{
		Decimals: connect.DecimalPrecise, Times: connect.TimeMicroseconds, PreciseUnsigned: true, ArraysAsText: c.Avro.ArraysAsText,
	}}
	e.resolved = &avro.Subject{Name: cmp.Or(c.Avro.ResolvedSubject, c.Feed+".resolved-value"), Type: e.record("resolved", "_envelope", avroText.As("resolved"))}
}

func (e *encoder) record(name, suffix string, fields ...avro.Field) avro.Type {
	if name = escapeMatches(unfitForAvro, name) + suffix; e.config.Avro.Prefix != "" {
		name = e.config.Avro.Prefix + "." + name
	}
	return avro.Type{Kind: avro.Record, Name: name, Fields: fields}
}

// avroFields also makes null the padding, but for a placeholder that is text.
func avroFields(fields connect.Fields, columns []connect.Schema) (list []avro.Field) {
	for i := range fields {
		f := &fields[i]
		if f.Placeholder == f.Padding || f.Placeholder[0] != '"' {
			f.Placeholder = "null"
		}
		f.Padding = "null"
		declared := f.Column.Name + " " + f.Column.SQLType + map[bool]string{true: " NULL", false: " NOT NULL"}[f.Column.Nullable]
		list = append(list, avro.Field{Name: escapeMatches(unfitForAvro, f.Column.Name), Type: avroType(columns[f.Index]), Metadata: avro.Property(metaName, declared)})
	}
	return list
}

func (e *encoder) planAvro(p *plan, table change.TableName, columns []connect.Schema) (err error) {
	c, name := &e.config, e.config.Avro.Prefix+e.nameOf(table)
	key, row := avroFields(p.Key, columns), avroFields(p.Row, columns)
	if len(key) == 0 {
		key = []avro.Field{avroText.As(rowID)}
	}
	p.avro = &avroPlan{key: avro.KeyOf(p.route.Topic, e.record(name, "", key...)), row: e.record(table.Name, "", row...).OrNull()}
	var fields []avro.Field
	add := func(wanted bool, t avro.Type, name string) {
		if wanted {
			fields = append(fields, t.OrNull().As(name))
		}
	}
	enriched, source := c.Envelope == Enriched, e.record("source", "")
	if c.Source {
		for _, f := range sourceSchema().Fields {
			source.Fields = append(source.Fields, avro.FromConnect(f.OrNull()).As(f.Field))
		}
		p.avro.source, err = e.constantSource(p, source)
	}
	add(c.Diff, e.record(table.Name, "_before", row...), "before")
	add(c.Envelope != Bare, p.avro.row, "after")
	add(c.Updated && !enriched, avroText, "updated")
	add(c.MVCCTimestamp && !enriched, avroText, "mvcc_timestamp")
	add(c.Envelope == Bare, p.avro.row, "record")
	add(c.Source, source, "source")
	add(enriched, avro.Type{Kind: avro.Long}, "ts_ns")
	add(enriched, avroText, "op")
	p.avro.value = avro.ValueOf(p.route.Topic, e.record(name, "_envelope", fields...))
	return err
}

// constantSource takes from the JSON all of the source block but the three timestamps that end it.
func (e *encoder) constantSource(p *plan, source avro.Type) ([]byte, error) {
	var text bytes.Buffer
	if err := json.Compact(&text, slices.Concat(p.sourceStart[bytes.IndexByte(p.sourceStart, '{'):], p.sourceRest, []byte("}"))); err != nil {
		return nil, err
	}
	source.Union, source.Fields = avro.NullFirst, source.Fields[:len(source.Fields)-3]
	return e.coder.AppendJSON(nil, &source, text.Bytes())
}

func (e *encoder) appendAvroKey(dst []byte, row *change.Row, image []change.Value) (_ []byte, err error) {
	p := e.plan
	if dst, err = e.coder.AppendKey(dst, p.avro.key, p.Key, image); err != nil || len(p.Key) > 0 {
		return dst, err
	}
	e.scratch = e.appendRowID(e.scratch[:0], row)
	return e.coder.AppendJSON(dst, &avroText, e.scratch)
}

func (e *encoder) appendAvroValue(dst []byte, ev *event) (_ []byte, err error) {
	c, p := &e.config, e.plan
	if dst, err = e.coder.AppendFrame(dst, p.avro.value); err != nil {
		return dst, err
	}
	if c.Envelope == Bare {
		return e.coder.AppendAfter(e.appendAvroTimes(dst, ev), &p.avro.row, p.Row, e.bareImage(ev), &e.notes)
	}
	if !c.Diff {
		dst, err = e.coder.AppendAfter(dst, &p.avro.row, p.Row, ev.after, &e.notes)
	} else if ev.before, err = e.oldRow(ev); err == nil {
		dst, err = e.coder.AppendImages(dst, &p.avro.row, p.Row, ev.before, ev.after, &e.notes)
	}
	if c.Envelope != Enriched {
		return e.appendAvroTimes(dst, ev), err
	}
	if c.Source {
		dst = e.appendAvroTime(e.appendAvroTime(append(dst, p.avro.source...), ev.at, c.MVCCTimestamp), ev.at, c.Updated)
		if c.Updated {
			dst = avro.AppendLong(avro.NullFirst.AppendBranch(dst), int64(ev.at.nanos))
		} else {
			dst = avro.NullFirst.AppendNull(dst)
		}
	}
	dst = avro.AppendLong(avro.NullFirst.AppendBranch(dst), e.now.UnixNano())
	return avro.AppendBytes(avro.NullFirst.AppendBranch(dst), []byte{ev.letter()}), err
}

func (e *encoder) appendAvroTimes(dst []byte, ev *event) []byte {
	for _, wanted := range [...]bool{e.config.Updated, e.config.MVCCTimestamp} {
		if wanted {
			dst = e.appendAvroTime(dst, ev.at, true)
		}
	}
	return dst
}

func (e *encoder) appendAvroTime(dst []byte, at timestamp, wanted bool) []byte {
	if !wanted {
		return avro.NullFirst.AppendNull(dst)
	}
	e.scratch = at.append(e.scratch[:0])
	return avro.AppendBytes(avro.NullFirst.AppendBranch(dst), e.scratch[1:len(e.scratch)-1])
}
