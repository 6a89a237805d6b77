package ticdc

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Avro makes the format TiCDC's protocol debezium-avro.
type Avro struct {
	Registry *avro.Registry
	// Watermarks lets Config.Extension add those and schema changes. Otherwise there are only rows.
	Watermarks bool
	// UnsignedAsText writes a BIGINT UNSIGNED as a string.
	UnsignedAsText bool
}

// avroEncoder writes rows itself, and other messages from the JSON encoder's text.
type avroEncoder struct {
	*encoder
	coder avro.Coder
	// ddl and watermark each hold a key's subject and a value's.
	ddl, watermark [2]*avro.Subject
	// failed is the batch's first error in one of those.
	failed error
}

// avroPlan is a plan's part for Avro.
type avroPlan struct {
	key, value *avro.Subject
	// The source block has its two times and its snapshot mark between these.
	sourceStart, sourceNames, sourceEnd []byte
}

func (e *encoder) inAvro() *avroEncoder {
	a := &avroEncoder{encoder: e, coder: avro.Coder{Registry: e.config.Avro.Registry}}
	e.Protocol, e.RowsOnly, e.config.DisableSchema = a, !e.config.sendsAll(), true
	e.mapper.Decimals, e.mapper.Binary = cmp.Or(e.mapper.Decimals, connect.DecimalPrecise), connect.BinaryBytes
	e.config.Decimals, e.mapper.Schemas, e.mapper.Override = e.mapper.Decimals, true, a.mapColumn

	// These go to any topic, so their subjects are their schemas' names.
	named := func(s connect.Schema) *avro.Subject { return &avro.Subject{Name: s.Name, Type: avroType(s)} }
	source, watermark := avroSource(sourceSchema.Name), e.watermarkName()
	a.ddl = [2]*avro.Subject{
		named(connect.SchemaChangeKey(change.MySQL)),
		named(connect.SchemaChangeValue(change.MySQL, source)),
	}
	a.watermark = [2]*avro.Subject{named(connect.Schema{Type: "struct", Name: watermark + ".Key"}), named(avroEnvelope(watermark+".Envelope", source))}
	return a
}

func (a *avroEncoder) Encode(b *change.Batch, out *change.Messages) error {
	a.coder.Batch, a.failed = b, nil
	err := a.Stream.Encode(b, out)
	return cmp.Or(a.failed, err)
}

func (a *avroEncoder) mapColumn(c *change.Column) connect.Mapping {
	if c.Type == change.Uint && c.Bits == 64 && a.config.Avro.UnsignedAsText {
		return connect.Mapping{Schema: connect.Schema{Type: "string"}, Zero: `"0"`, Write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			return append(jsonw.Uint(append(dst, '"'), v.Uint()), '"'), nil
		}}
	}
	m := a.encoder.mapColumn(c)
	if c.Type == change.Decimal && m.Schema.Type == "bytes" {
		m.Schema.Version, m.Schema.Parameters = 0, []string{"precision", strconv.Itoa(c.Precision), "scale", strconv.Itoa(c.Scale)}
	}
	return m
}

// avroType is TiCDC's conversion, which is Confluent's without defaults, and with each field's name kept beside it.
func avroType(s connect.Schema) avro.Type {
	t := avro.FromConnect(withoutDefaults(s))
	keepNames(&t)
	return t
}

func withoutDefaults(s connect.Schema) connect.Schema {
	s.Default, s.Fields = "", slices.Clone(s.Fields)
	for i := range s.Fields {
		s.Fields[i] = withoutDefaults(s.Fields[i])
	}
	return s
}

func keepNames(t *avro.Type) {
	if t.Items != nil {
		keepNames(t.Items)
	}
	for i := range t.Fields {
		t.Fields[i].Metadata = avro.Property("connect.field", t.Fields[i].Name)
		keepNames(&t.Fields[i].Type)
	}
}

func avroSource(name string) connect.Schema {
	s := sourceSchema
	s.Name, s.Fields = name, slices.DeleteFunc(slices.Clone(s.Fields), func(f connect.Schema) bool { return f.Field == "sequence" })
	for i, f := range s.Fields {
		if f.Field == "snapshot" || f.Field == "table" {
			s.Fields[i] = connect.Schema{Type: "string", Optional: f.Field == "snapshot", Field: f.Field}
		}
	}
	return s
}

func avroEnvelope(name string, fields ...connect.Schema) connect.Schema {
	return connect.Record(name, append(fields, connect.Required("string", "op"), connect.Required("int64", "ts_ms"))...)
}

func (a *avroEncoder) Plan(row *change.Row) (*plan, error) {
	p, columns, err := a.planFields(row)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		columns[i].Optional = true
	}
	table, cluster := row.Table.TableName, a.config.ClusterID
	namespace := a.namespace(table)
	name := namespace + connect.AdjustAvro.Apply(table.Name, false)
	image := connect.Schema{Type: "struct", Optional: true, Name: name, Fields: p.Row.Schemas(columns)}
	key := avroType(connect.Schema{Type: "struct", Name: name + "Key", Fields: p.Key.Schemas(columns)})
	value := avroType(avroEnvelope(name+"Envelope", image.As("before"), image.As("after"), avroSource(namespace+"Source")))
	if a.config.Extension {
		a.addTiDBTypes(key.Fields, p.Key)
		a.addTiDBTypes(value.Fields[0].Fields, p.Row)
	}
	topic := a.Router.Topic(table)
	p.avro = &avroPlan{
		key: avro.KeyOf(topic, key), value: avro.ValueOf(topic, value), sourceStart: avroStrings(version, "TiCDC", cluster), sourceEnd: avroStrings(cluster),
		// From server_id to query, each field is 0, empty or null, all of which are one zero byte.
		sourceNames: append(avroStrings(table.Schema, table.Name), 0, 0, 0, 0, 0, 0, 0),
	}
	return p, nil
}

func (a *avroEncoder) addTiDBTypes(fields []avro.Field, of connect.Fields) {
	for i := range fields {
		fields[i].Metadata += avro.Property("tidb_type", a.tidbType(of[i].Column))
	}
}

func avroStrings(texts ...string) (dst []byte) {
	for _, text := range texts {
		dst = avro.AppendBytes(dst, []byte(text))
	}
	return dst
}

func (a *avroEncoder) Row(p *plan, row *change.Row, keyed []change.Value) (m change.Message, err error) {
	out := a.Out
	keys, err := a.coder.AppendKey(out.Keys, p.avro.key, p.Key, keyed)
	if err != nil {
		return m, err
	}
	values, err := a.appendEnvelope(out.Values, p, row)
	return change.Message{Key: out.ExtendKeys(keys), Value: out.ExtendValues(values), KeyForm: change.FormBinary, ValueForm: change.FormBinary}, err
}

func (a *avroEncoder) appendEnvelope(dst []byte, p *plan, row *change.Row) (_ []byte, err error) {
	before, after, op := a.Batch.Image(row.Before), a.Batch.Image(row.After), "c"
	switch a.Notes.Start(&p.Plan, row, after); row.Op {
	case change.Delete:
		op = "d"
	case change.Update:
		if op = "u"; !a.sendsBefore(row) {
			before = nil
		}
	}
	if dst, err = a.coder.AppendFrame(dst, p.avro.value); err != nil {
		return dst, err
	}
	if dst, err = a.coder.AppendImages(dst, &p.avro.value.Type.Fields[0].Type, p.Row, before, after, &a.Notes); err != nil {
		return dst, err
	}
	if dst = avro.AppendLong(append(dst, p.avro.sourceStart...), a.CommitMillis()); row.Op == change.Read {
		dst = avro.AppendBytes(avro.NullFirst.AppendBranch(dst), []byte("true"))
	} else {
		dst = avro.NullFirst.AppendNull(dst)
	}
	dst = append(avro.AppendLong(append(dst, p.avro.sourceNames...), int64(a.CommitTS)), p.avro.sourceEnd...)
	return avro.AppendLong(avro.AppendBytes(dst, []byte(op)), a.Now.UnixMilli()), nil
}

func (a *avroEncoder) DDL(ddl *tidb.DDL) change.Message { return a.recode(a.encoder.DDL(ddl), a.ddl) }
func (a *avroEncoder) Watermark() change.Message        { return a.recode(a.encoder.Watermark(), a.watermark) }

// recode replaces the message that the JSON encoder has just written.
func (a *avroEncoder) recode(m change.Message, subjects [2]*avro.Subject) change.Message {
	replace := func(data []byte, at change.Range, s *avro.Subject) []byte {
		if a.failed == nil {
			data, a.failed = a.coder.Replace(slices.Delete(data[:at.End], at.Start, at.Start+len(payloadStart)), at.Start, s)
		}
		return data
	}
	out := a.Out
	keys, values := replace(out.Keys, m.Key, subjects[0]), replace(out.Values, m.Value, subjects[1])
	out.Keys, out.Values = out.Keys[:m.Key.Start], out.Values[:m.Value.Start]
	return change.Message{Key: out.ExtendKeys(keys), Value: out.ExtendValues(values), KeyForm: change.FormBinary, ValueForm: change.FormBinary}
}
