package debezium

import (
	"cmp"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/walk"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// otherKeyHeader names the header with the key that a row has moved to, or come from.
func otherKeyHeader(deleted bool) string {
	if deleted {
		return "__debezium.newkey"
	}
	return "__debezium.oldkey"
}

type encoder struct {
	config     Config
	server     change.Server
	valuesOnly bool
	selector   selector
	router     *route.Router
	plans      walk.Plans[plan]
	mapper     connect.Mapper
	// valueSchemas says whether values have their schemas. Config.Schemas says it of keys.
	valueSchemas bool
	// events is nil unless values are CloudEvents.
	events *eventWriter
	avro   avroWriter
	// transformed says that messages go through chain, which may be empty.
	transformed bool
	chain       chain.Chain

	schemaChanges, transactions, heartbeats stream
	envelopeTail                            []byte

	// What the current row is encoded with.
	batch     *change.Batch
	out       *change.Messages
	now       time.Time
	txn       *change.Txn
	count     change.Count
	plan      *plan
	source    sourceBlock
	statement statement
	current   current
	// times is the text after the operation's letter.
	times []byte
	notes connect.Notes
	// failed is the first error of a message that belongs to no row.
	failed error

	// Memory that is only kept for reuse.
	id, txnID, scratch []byte
	totals             []change.Total
}

// event is a row with its images.
type event struct {
	op            change.Op
	before, after []change.Value
	// otherKey is the image with the key that this one became or came from.
	otherKey []change.Value
}

// keyed returns the image that has the message's key.
func (ev *event) keyed() []change.Value {
	if ev.op == change.Delete {
		return ev.before
	}
	return ev.after
}

func (e *encoder) Encode(b *change.Batch, out *change.Messages) error {
	e.batch, e.out, e.now, e.statement = b, out, time.Now(), statement{}
	e.plans.Age(e.now)
	e.times = jsonw.Int(append(e.times[:0], `","ts_ms":`...), e.now.UnixMilli())
	e.times = jsonw.Int(append(e.times, `,"ts_us":`...), e.now.UnixMicro())
	e.times = jsonw.Int(append(e.times, `,"ts_ns":`...), e.now.UnixNano())
	e.failed = nil
	e.avro.startBatch(b, e.now.UnixMilli(), e.now.UnixMicro(), e.now.UnixNano())
	if b.Heartbeat {
		e.encodeHeartbeat()
	}
	err := walk.Batch(b, out, e)
	return cmp.Or(e.failed, err)
}

func (e *encoder) StartTxn(txn *change.Txn) { e.txn, e.source.of = txn, nil }

func (e *encoder) FinishTxn(txn *change.Txn) {
	if txn.Totals != (change.Range{}) {
		e.encodeEnd()
	}
}

func (e *encoder) EncodeRow(row *change.Row, index int) (err error) {
	if e.failed != nil {
		return e.failed
	}
	if len(e.batch.Counts) > 0 {
		e.count = e.batch.Counts[index]
	}
	if e.count.Rows == 1 {
		e.encodeBegin()
	}
	sends := e.selector.sends(e.batch, row)
	if row.Op == change.DDL {
		if sends {
			e.encodeSchemaChange(row)
		}
		if gone, ok := row.Gone(); ok {
			e.forget(gone)
		}
		return nil
	}
	if !sends {
		return nil
	}
	if e.plan, err = e.plans.Of(row); err != nil {
		return err
	}
	if e.source.of != &e.plan.names || e.source.mark != row.Mark {
		e.prepareSource(&e.plan.names, row.Op, row.Mark)
	}
	b := e.batch
	return e.encodeEvent(row, event{op: row.Op, before: b.Image(row.Before), after: b.Image(row.After), otherKey: b.Image(row.OtherKey)})
}

func (e *encoder) encodeEvent(row *change.Row, ev event) error {
	if e.transformed {
		return e.encodeTransformed(row, ev)
	}
	out := e.out
	e.notes.Start(&e.plan.Plan, row, ev.after)
	m, firstHeader := change.Message{Topic: e.plan.route.Topic, KeyForm: e.plan.subjects.key.Form()}, len(out.Headers)
	err := e.addValue(&m, row, ev)
	if errors.Is(err, connect.ErrNotBoolean) {
		return e.encodeWidened(row, ev)
	} else if err != nil {
		return err
	}
	e.count.Events++
	e.count.TableEvents++
	if e.valuesOnly {
		out.List = append(out.List, m)
		return nil
	}

	if m.Key, err = e.addKey(ev.keyed()); err != nil {
		return err
	}
	m.Headers.Start = len(out.Headers)
	if err = e.place(&m, ev); err != nil {
		return err
	}
	m.Headers.End = len(out.Headers)
	tombstone := m
	tombstone.Value, tombstone.Role = change.Range{}, change.RoleTombstone
	e.addNotes()
	m.Headers = change.Range{Start: firstHeader, End: len(out.Headers)}
	out.List = append(out.List, m)
	if ev.op == change.Delete && e.config.Tombstones {
		out.List = append(out.List, tombstone)
	}
	return nil
}

// place chooses the partition of a message that has its key, and adds the header of a key change.
func (e *encoder) place(m *change.Message, ev event) (err error) {
	out := e.out
	if m.Partition, err = e.plan.route.Partition(e.batch, e.txn, ev.keyed(), out.Key(m.Key)); err != nil || ev.otherKey == nil {
		return err
	}
	keys, err := e.plan.headerKey.AppendKey(out.Keys, e.batch, ev.otherKey)
	if err == nil {
		out.AddHeader(otherKeyHeader(ev.op == change.Delete), keys)
	}
	return err
}

func (e *encoder) addNotes() {
	if !e.config.Readable {
		e.notes.AddPaddingHeaders(e.out)
	}
	e.notes.AddLookedUpHeader(e.out)
}

func (e *encoder) addValue(m *change.Message, row *change.Row, ev event) error {
	if e.events != nil {
		return e.addCloudEvent(m, row, ev)
	}
	values, err := e.appendValue(e.out.Values, row, ev)
	if err == nil {
		m.Value, m.ValueForm = e.out.ExtendValues(values), e.plan.subjects.value.Form()
	}
	return err
}

// addKey writes an image's key. A truncate, and a row of a table without a key, have none.
func (e *encoder) addKey(image []change.Value) (change.Range, error) {
	if image == nil || len(e.plan.Key) == 0 {
		return change.Range{}, nil
	}
	if s := e.plan.subjects.key; s != nil {
		keys, err := e.avro.AppendKey(e.out.Keys, s, e.plan.Key, image)
		return e.out.ExtendKeys(keys), err
	}
	start := e.plan.keyStart
	keys, err := e.plan.Key.AppendKey(append(e.out.Keys, start...), e.batch, image)
	if err != nil {
		return change.Range{}, err
	}
	if keys = jsonw.EscapeSurrogates(keys, len(e.out.Keys)+len(start)); start != nil {
		keys = append(keys, '}')
	}
	return e.out.ExtendKeys(keys), nil
}

func (e *encoder) appendValue(dst []byte, row *change.Row, ev event) (_ []byte, err error) {
	if e.plan.subjects.value != nil {
		return e.appendAvroChange(dst, row, ev)
	}
	for _, piece := range e.plan.valueStart {
		dst = append(dst, piece...)
	}
	if ev.op == change.Emit {
		dst, err = e.appendLogicalMessage(dst, row, ev)
	} else {
		dst, err = e.appendChange(dst, row, ev)
	}
	if err != nil {
		return dst, err
	}
	switch {
	case e.config.Readable:
		dst = e.notes.AppendMembers(e.appendID(dst, row), `,"json_nulls":`, `,"looked_up":`)
	case e.valuesOnly && e.events == nil:
		dst = e.notes.AppendInPlaceOfHeaders(dst)
	}
	return e.close(append(dst, '}')), nil
}

func (e *encoder) appendChange(dst []byte, row *change.Row, ev event) (_ []byte, err error) {
	if dst, err = e.plan.Row.AppendBefore(append(dst, `{"before":`...), e.batch, ev.before, &e.notes); err != nil {
		return dst, err
	}
	if dst, err = e.plan.Row.AppendAfter(append(dst, `,"after":`...), e.batch, ev.after, &e.notes); err != nil || e.onlyImages() {
		return dst, err
	}
	dst = e.appendTransaction(e.appendSource(append(dst, ','), row), row)
	return append(append(append(dst, `,"op":"`...), ev.op.Letter()...), e.times...), nil
}

func (e *encoder) appendID(dst []byte, row *change.Row) []byte {
	e.id = e.batch.AppendRowID(e.id[:0], row)
	dst, _ = jsonw.String(append(dst, `,"id":`...), e.id)
	return dst
}
