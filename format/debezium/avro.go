package debezium

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/connect"
)

// Avro says which parts of a message are written as Confluent's AvroConverter writes them.
type Avro struct {
	Registry *avro.Registry
	// Values is the data of CloudEvents, and Envelopes the events around it.
	Keys, Values, Envelopes bool
}

// subjects holds the Avro schemas of a topic. Each is nil if that part is JSON.
type subjects struct {
	key, value, envelope *avro.Subject
}

// avroWriter is an encoder's state for Avro.
type avroWriter struct {
	avro.Coder
	source recodedSource
	// rest is the fields that follow an envelope's images, which all tables share.
	rest []avro.Field
	// times is the fields after the operation.
	times []byte
}

// The places of fields in avroWriter.rest.
const (
	sourceField = iota
	transactionField
)

func (e *encoder) setUpAvro() {
	w := &e.avro
	w.Registry, w.rest = e.config.Avro.Registry, avro.FromConnect(connect.Record("", e.envelopeRest()...)).Fields
	w.source = newRecodedSource(e.server.Kind, func(dst []byte, field int, value []byte) []byte {
		dst, _ = w.AppendJSON(dst, &w.rest[sourceField].Fields[field].Type, value) // it is of that schema
		return dst
	})
}

func (w *avroWriter) startBatch(b *change.Batch, millis, micros, nanos int64) {
	w.Batch, w.times = b, w.times[:0]
	for _, time := range [...]int64{millis, micros, nanos} {
		w.times = avro.AppendLong(avro.NullFirst.AppendBranch(w.times), time)
	}
}

// newSubjects takes the database whose changes the topic has, if its messages have a source block.
func (e *encoder) newSubjects(topic string, key, value connect.Schema, database *string) (s subjects) {
	uses, dataTopic := e.config.Avro, topic
	if uses.Keys {
		s.key = avro.KeyOf(topic, avro.FromConnect(key))
	}
	if uses.Envelopes {
		s.envelope, dataTopic = avro.ValueOf(topic, e.cloudEventType(database)), topic+"-data"
	}
	if uses.Values {
		s.value = avro.ValueOf(dataTopic, avro.FromConnect(value))
	}
	return s
}

func (e *encoder) planAvro(p *plan, namePrefix string, key connect.Schema, columns []connect.Schema) {
	database := p.table.Schema
	if e.server.Kind == change.Postgres {
		database = e.server.Database
	}
	envelope := connect.Schema{Type: "struct", Fields: []connect.Schema{imageSchema(namePrefix, columns).As("before")}}
	envelope.Name, envelope.Version = e.envelopeName(namePrefix)
	if p.subjects = e.newSubjects(p.route.Topic, key, envelope, &database); p.subjects.value != nil {
		t := &p.subjects.value.Type
		t.Fields = slices.Concat(t.Fields, []avro.Field{t.Fields[0].As("after")}, e.avro.rest)
	}
}

func (e *encoder) appendAvroChange(dst []byte, row *change.Row, ev event) (_ []byte, err error) {
	w, s := &e.avro, e.plan.subjects.value
	if ev.op == change.Emit {
		start := len(dst)
		if dst, err = e.appendLogicalMessage(dst, row, ev); err != nil {
			return dst, err
		}
		return w.Replace(append(dst, '}'), start, s)
	}
	if dst, err = w.AppendFrame(dst, s); err != nil {
		return dst, err
	}
	if dst, err = w.AppendImages(dst, &s.Type.Fields[0].Type, e.plan.Row, ev.before, ev.after, &e.notes); err != nil || e.onlyImages() {
		return dst, err
	}
	e.scratch = e.appendTransaction(e.scratch[:0], row)
	dst, err = w.AppendJSON(e.appendRecodedSource(dst, &w.source, row), &w.rest[transactionField].Type, e.scratch[len(`,"transaction":`):])
	return append(avro.AppendBytes(dst, ev.op.Letter()), w.times...), err
}
