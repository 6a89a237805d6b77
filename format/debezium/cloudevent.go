package debezium

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/cloudevents"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// CloudEvents makes each value a CloudEvent, as Debezium's CloudEventsConverter does.
type CloudEvents struct {
	cloudevents.Config
	// Batched asks a webhook to post structured events several at a time.
	Batched bool
	// Extensions adds the operation, the source block and the transaction block as iodebezium attributes.
	Extensions bool
	// DataSchemas says whether JSON data has its schema. If it is nil, it does if keys do.
	DataSchemas *bool
	// SchemaName replaces that of the events' Avro schema.
	SchemaName string
}

// eventWriter is an encoder's state for CloudEvents.
type eventWriter struct {
	*cloudevents.Writer
	source      recodedSource
	op          cloudevents.Attribute
	transaction [3]cloudevents.Attribute
	notes       [3]cloudevents.Attribute
	// extensions lists those that are Debezium's, in order.
	extensions []cloudevents.Attribute
	// noTransaction is the attributes of an event that has no transaction block.
	noTransaction cloudevents.Attributes
	// next is the event that is being made. Its ID and Extensions are kept for their memory.
	next                      cloudevents.Event
	changeType, messageType   []byte
	data, dataSchema, scratch []byte
	// described is what Describe last prepared the source block for.
	described struct {
		names
		table *change.Table
		txn   change.Txn
	}
}

func (e *encoder) newEventWriter() *eventWriter {
	layout := e.config.CloudEvents.Config
	if e.config.Avro.Envelopes {
		layout.Avro = &e.avro.Coder
	}
	w := &eventWriter{Writer: layout.NewWriter("/debezium/" + e.server.Kind + "/" + url.PathEscape(e.config.Prefix))}
	w.changeType, w.messageType = e.eventType("DataChange"), e.eventType("Message")
	w.op = w.Declare("iodebeziumop", false)
	var source []cloudevents.Attribute
	w.source = newRecodedSource(e.server.Kind, func(dst []byte, field int, value []byte) []byte { return w.JSON(dst, source[field], value) })
	for _, field := range w.source.fields {
		source = append(source, w.Declare(extensionName("", field.Field), field.Type == "int32"))
		source[len(source)-1].Optional = field.Optional
	}
	for i, field := range connect.TransactionBlock.Fields {
		w.transaction[i] = w.Declare(extensionName("tx", field.Field), false)
		w.transaction[i].Optional, w.noTransaction = true, w.Null(w.noTransaction, w.transaction[i])
	}
	w.extensions = slices.Concat([]cloudevents.Attribute{w.op}, source, w.transaction[:])
	for i, name := range [...]string{"tailracepaddedbefore", "tailracepaddedafter", "tailracelookedup"} {
		w.notes[i] = w.Declare(name, false)
	}
	return w
}

func (e *encoder) eventType(kind string) []byte {
	return []byte("io.debezium.connector." + e.server.Kind + "." + kind + "Event")
}

// cloudEventType returns the Avro type of a topic's events, which have extensions if they are a database's changes.
func (e *encoder) cloudEventType(database *string) avro.Type {
	name, extensions := e.config.Prefix, e.events.extensions
	if database != nil {
		name += "." + *database
	}
	if database == nil || !e.config.CloudEvents.Extensions {
		extensions = nil
	}
	name = cmp.Or(e.config.CloudEvents.SchemaName, name+".CloudEvents.Envelope")
	return e.events.EnvelopeType(e.config.SchemaNames.Apply(name, true), e.config.Avro.Values, extensions)
}

var avroContentType = []byte("application/avro")

// writeCloudEvent finishes an event whose data is in e.events.data.
func (e *encoder) writeCloudEvent(m *change.Message, next *cloudevents.Event, s *subjects) error {
	w := e.events
	if next.Data, next.Envelope = w.data, s.envelope; s.value != nil {
		w.dataSchema = e.avro.Registry.AppendURL(w.dataSchema[:0], s.value.ID)
		next.DataForm, next.ContentType, next.DataSchema = change.FormBinary, avroContentType, w.dataSchema
	}
	return w.Write(e.out, m, next)
}

func extensionName(group, field string) string {
	if field == "txId" {
		field = "sourcetxid" // a name has no capitals, and txid is the transaction block's
	}
	return "iodebezium" + group + strings.ReplaceAll(field, "_", "")
}

// onlyImages reports whether a row's data is its two images. Debezium's MariaDB connector sends the whole envelope.
func (e *encoder) onlyImages() bool { return e.events != nil && e.server.Kind != change.MariaDB }

// identifyBoundary names the event of a transaction's BEGIN or END.
func (e *encoder) identifyBoundary(dst []byte, status string) []byte {
	return append(append(append(e.startEventID(dst, ";transaction:"), e.batch.Bytes(e.txn.ID)...), ':'), status...)
}

// addStreamEvent sets the value of a message that is no change. Debezium sends a null, which passes for a delete.
func (e *encoder) addStreamEvent(m *change.Message, s *stream, data []byte, millis int64, identify func([]byte) []byte) error {
	w, first := e.events, len(e.out.Headers)
	w.data = append(w.data[:0], data...)
	next := w.start(millis)
	next.ID, next.Type = identify(next.ID), s.eventType
	err := e.writeCloudEvent(m, next, &s.subjects)
	m.Headers = change.Range{Start: first, End: len(e.out.Headers)}
	return err
}

// addCloudEvent sets the value of a row's message.
func (e *encoder) addCloudEvent(m *change.Message, row *change.Row, ev event) (err error) {
	w := e.events
	if w.data, err = e.appendValue(w.data[:0], row, ev); err != nil {
		return err
	}
	next := e.startCloudEvent(row, ev.op)
	next.ID = e.appendEventID(next.ID, &e.plan.names, row, ev.op)
	if next.Type = w.changeType; ev.op == change.Emit {
		next.Type = w.messageType
	}
	return e.writeCloudEvent(m, next, &e.plan.subjects)
}

// startCloudEvent returns an event with a row's time and extensions, for the caller to finish and give to e.events.Write.
// The source block and the notes must be the row's.
func (e *encoder) startCloudEvent(row *change.Row, op change.Op) *cloudevents.Event {
	w := e.events
	next := w.start(e.txn.CommitTime / 1000)
	if e.config.CloudEvents.Extensions {
		next.Extensions = e.appendRecodedSource(w.Text(next.Extensions, w.op, op.Letter()), &w.source, row)
		next.Extensions = e.appendTransactionAttributes(next.Extensions, row)
	}
	for i, names := range [...]connect.Names{e.notes.Before, e.notes.After, e.notes.LookedUp} {
		if len(names) > 0 {
			w.scratch = names.AppendArray(w.scratch[:0])
			next.Extensions = w.Text(next.Extensions, w.notes[i], w.scratch)
		}
	}
	return next
}

// Describe implements cloudevents.Describer.
func (e *encoder) Describe(b *change.Batch, row *change.Row) (*cloudevents.Writer, *cloudevents.Event) {
	last, op := &e.events.described, row.Op
	if e.batch, e.txn, e.count = b, &b.Txns[row.Txn], (change.Count{}); op == change.Emit {
		op = change.Insert
	}
	if last.table != row.Table {
		last.table, last.names, e.source.of = row.Table, namesOf(row.Table.TableName), nil
	}
	if e.source.of != &last.names || e.source.mark != row.Mark || last.txn != *e.txn {
		last.txn = *e.txn
		e.prepareSource(&last.names, row.Op, row.Mark)
	}
	e.notes.Start(nil, row, nil)
	return e.events.Writer, e.startCloudEvent(row, op)
}

func (w *eventWriter) start(millis int64) *cloudevents.Event {
	w.next = cloudevents.Event{ID: w.next.ID[:0], Extensions: w.next.Extensions[:0], Time: millis}
	return &w.next
}

func (e *encoder) appendTransactionAttributes(dst cloudevents.Attributes, row *change.Row) cloudevents.Attributes {
	w := e.events
	if e.count.Rows == 0 {
		return append(dst, w.noTransaction...)
	}
	w.scratch = e.appendTxnID(w.scratch[:0], row.Offset)
	dst = w.JSON(dst, w.transaction[0], w.scratch)
	for i, order := range [...]uint64{e.count.Events, e.count.TableEvents} {
		w.scratch = jsonw.Uint(w.scratch[:0], order+1)
		dst = w.Text(dst, w.transaction[i+1], w.scratch)
	}
	return dst
}

func (e *encoder) startEventID(dst []byte, next string) []byte {
	return append(append(append(dst, "name:"...), e.config.Prefix...), next...)
}

// appendEventID writes Debezium's id, which many rows can share, and then what tells them apart. Under a GTID it leaves
// out the file and offset, since a replay from another server has others.
func (e *encoder) appendEventID(dst []byte, table *names, row *change.Row, op change.Op) []byte {
	switch w, txn := e.events, e.txn; {
	case e.server.Kind == change.Postgres:
		if dst = append(jsonw.Uint(e.startEventID(dst, ";lsn:"), row.Offset), ";txId:"...); txn.XID == 0 {
			dst = append(dst, "null"...)
		} else {
			dst = jsonw.Uint(dst, uint64(txn.XID))
		}
		w.scratch = e.appendSequence(w.scratch[:0], row)
		dst = append(append(dst, ";sequence:"...), jsonw.Unquote(&e.scratch, w.scratch)...)
	case txn.HasGTID:
		dst = e.startEventID(dst, "")
	default:
		dst = jsonw.Uint(append(append(e.startEventID(dst, ";file:"), txn.File...), ";pos:"...), row.Offset)
	}
	dst = append(append(append(dst, ";change:"...), e.batch.Bytes(e.txn.ID)...), ':')
	return append(jsonw.Uint(append(append(dst, table.inID...), ':'), row.Ordinal), op.Letter()...)
}

// nameInID escapes a table's name so that no other table has the same.
func nameInID(table change.TableName) string {
	return strings.ReplaceAll(url.QueryEscape(table.Schema), ".", "%2E") + "." + url.QueryEscape(table.Name)
}
