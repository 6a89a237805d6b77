package cloudevents

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/format/avro"
)

// EnvelopeType returns the flat record that Debezium makes of an event: its attributes, and then its data as bytes.
// An event's extensions must come in this order. Any after them are left out.
func (w *Writer) EnvelopeType(name string, hasDataSchema bool, extensions []Attribute) avro.Type {
	core := []Attribute{w.id, w.source, w.version, w.kind, w.time, w.contentType}
	if hasDataSchema {
		core = append(core, w.dataSchema)
	}
	t := avro.Type{Kind: avro.Record, Name: name, Properties: avro.Property("connect.name", name)}
	for _, a := range slices.Concat(core, extensions) {
		field := avro.Field{Name: w.names[a.index]}
		if a.integer {
			field.Kind = avro.Int
		}
		if a.Optional {
			field.Union = avro.NullFirst
		}
		t.Fields = append(t.Fields, field)
	}
	t.Fields = append(t.Fields, avro.Type{Kind: avro.Bytes}.As("data"))
	return t
}

func (w *Writer) appendEnvelope(dst []byte, e *Event) ([]byte, error) {
	dst, err := w.Avro.AppendFrame(dst, e.Envelope)
	w.core = append(w.appendCore(w.core[:0], e), e.Extensions...)
	run, fields := w.core, e.Envelope.Type.Fields
	for i := 0; i < len(fields)-1 && err == nil; i++ {
		f := &fields[i]
		if len(run) == 0 || w.names[run[0]] != f.Name {
			dst = f.Union.AppendNull(dst)
			continue
		}
		text := run.first()
		if run = run[listedPrefix+len(text):]; f.Kind == avro.String {
			dst = avro.AppendBytes(f.Union.AppendBranch(dst), text)
		} else {
			dst, err = w.Avro.AppendJSON(dst, &f.Type, text)
		}
	}
	return avro.AppendBytes(dst, e.Data), err
}
