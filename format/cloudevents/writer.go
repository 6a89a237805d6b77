// Package cloudevents writes CloudEvents 1.0 as Kafka's binding has them, in structured or binary mode.
// What an event says is up to its caller: format/debezium makes events of changes.
package cloudevents

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const contentTypeHeader = "content-type"

var errUnnamed = errors.New("a CloudEvent needs an id and a type, and one of them is empty")

// Config is how events are laid out.
type Config struct {
	// Binary puts the attributes in headers, and leaves the value to the data.
	Binary bool
	// Avro, if it is set, writes structured events as Avro records.
	Avro *avro.Coder
}

// Event is what a Writer needs. All of it is copied.
type Event struct {
	ID, Type []byte
	// Time is in milliseconds since 1970.
	Time int64
	// ContentType is the data's. If it is empty, it is the usual one for DataForm.
	ContentType, DataSchema, TraceParent []byte
	Extensions                           Attributes
	// Data must not lie in the messages' own memory. In binary mode an event without any is a tombstone.
	Data     []byte
	DataForm change.Form
	// Envelope is the subject of an Avro event, whose type comes from EnvelopeType.
	Envelope *avro.Subject
}

// Describer is an encoder that lends its attributes to events that are made elsewhere, as an outbox's are.
type Describer interface {
	// Describe returns an event with the time and extensions of an inserted row. It is good until the encoder's next call.
	Describe(b *change.Batch, row *change.Row) (*Writer, *Event)
}

var contentTypes = [...][]byte{
	change.FormJSON: []byte("application/json"), change.FormText: []byte("text/plain"), change.FormBinary: []byte("application/octet-stream"),
}

// Writer writes the events of one source, for one encoder.
type Writer struct {
	Config
	names, headers []string

	id, source, version, kind, time, contentType, dataSchema, traceParent Attribute
	// origin is the source and the version of the specification.
	origin Attributes
	// when is the time attribute of the last event, which was at millis.
	when   Attributes
	millis int64

	// Memory that is only kept for reuse.
	core              Attributes
	escaped, unquoted []byte
}

// NewWriter takes the source attribute, a URI reference.
func (c Config) NewWriter(source string) *Writer {
	w := &Writer{Config: c}
	w.id, w.kind, w.time = w.Declare("id", false), w.Declare("type", false), w.Declare("time", false)
	w.contentType, w.dataSchema, w.traceParent = w.Declare("datacontenttype", false), w.Declare("dataschema", false), w.Declare("traceparent", false)
	w.source, w.version = w.Declare("source", false), w.Declare("specversion", false)
	w.origin = w.Text(w.Text(nil, w.source, []byte(source)), w.version, []byte("1.0"))
	return w
}

// Write sets the message's value, and appends the event's headers to out.Headers for the caller to include.
func (w *Writer) Write(out *change.Messages, m *change.Message, e *Event) error {
	if len(e.ID) == 0 || len(e.Type) == 0 {
		return errUnnamed
	}
	if w.Binary {
		w.core = w.appendCore(w.core[:0], e)
		w.addHeaders(out, w.core)
		w.addHeaders(out, e.Extensions)
		if m.Value, m.ValueForm = (change.Range{}), e.DataForm; len(e.Data) > 0 {
			m.Value = out.ExtendValues(append(out.Values, e.Data...))
		}
		return nil
	}
	if w.Avro != nil {
		values, err := w.appendEnvelope(out.Values, e)
		m.Value, m.ValueForm = out.ExtendValues(values), change.FormBinary
		return err
	}
	dst := append(w.appendCore(out.Values, e), e.Extensions...)
	dst[len(out.Values)] = '{'
	m.Value, m.ValueForm = out.ExtendValues(append(appendData(dst, e), '}')), change.FormJSON
	out.AddHeader(contentTypeHeader, append(out.Keys, "application/cloudevents+json"...))
	return nil
}

func (w *Writer) appendCore(dst Attributes, e *Event) Attributes {
	if w.when == nil || w.millis != e.Time {
		w.unquoted = append(jsonw.Timestamp(w.unquoted[:0], e.Time*1000, 3), 'Z')
		w.when, w.millis = w.Text(w.when[:0], w.time, w.unquoted), e.Time
	}
	dst = append(w.Text(append(w.Text(dst, w.id, e.ID), w.origin...), w.kind, e.Type), w.when...)
	if len(e.ContentType) == 0 {
		dst = w.Text(dst, w.contentType, contentTypes[e.DataForm])
	}
	dst = w.optional(dst, w.contentType, e.ContentType)
	return w.optional(w.optional(dst, w.dataSchema, e.DataSchema), w.traceParent, e.TraceParent)
}

func appendData(dst []byte, e *Event) []byte {
	switch {
	case e.Data == nil:
		return dst
	case e.DataForm == change.FormJSON:
		return append(append(dst, `,"data":`...), e.Data...)
	case e.DataForm == change.FormText:
		if quoted, valid := jsonw.String(append(dst, `,"data":`...), e.Data); valid {
			return quoted
		}
	}
	return jsonw.Base64(append(dst, `,"data_base64":`...), e.Data)
}

// addHeaders leaves out an empty attribute, whose header would be null.
func (w *Writer) addHeaders(out *change.Messages, run Attributes) {
	for end := out.ExtendKeys(append(out.Keys, run...)).Start; len(run) > 0; {
		size := len(run.first())
		if end += listedPrefix + size; size > 0 {
			out.Headers = append(out.Headers, change.Header{Name: w.headers[run[0]], Value: change.Range{Start: end - size, End: end}})
		}
		run = run[listedPrefix+size:]
	}
}
