package debezium

import (
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/recent"
)

// The headers of a message.
const (
	newKeyHeader = "__debezium.newkey"
	oldKeyHeader = "__debezium.oldkey"
	// Each of these lists, as a JSON array, the columns of an image that hold padding and not data.
	paddedBeforeHeader = "__tailrace.padding.before"
	paddedAfterHeader  = "__tailrace.padding.after"
	// This lists the columns of the new image that were read from the table.
	lookedUpHeader = "__tailrace.looked_up"
)

var opLetters = [...]byte{
	change.Insert: 'c', change.Update: 'u', change.Delete: 'd', change.Truncate: 't', change.Read: 'r', change.DDL: 's', change.Emit: 'm',
}

type encoder struct {
	config     Config
	server     change.Server
	valuesOnly bool
	selector   selector
	plans      recent.Map[change.TableName, plan]
	buffers    buffers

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
	// times is the text after the operation's letter.
	times []byte
	// The columns of each image whose text does not say what they hold, each name after a comma:
	// those that are padding or, in the readable form, those that are JSON's null and not SQL's.
	notedBefore, notedAfter []byte
	lookedUp                []byte

	// Memory that is only kept for reuse.
	txnID, scratch []byte
	totals         []change.Total
	columns        []schema
}

// event is one message's worth of a row: a key change gives two.
type event struct {
	op            change.Op
	before, after []change.Value
	// otherKey is the image with the key that this one became or came from.
	otherKey []change.Value
}

func (e *encoder) Encode(b *change.Batch, out *change.Messages) error {
	e.batch, e.out, e.now, e.plan, e.statement = b, out, time.Now(), nil, statement{}
	e.plans.Age(e.now)
	e.times = jsonw.Int(append(e.times[:0], `","ts_ms":`...), e.now.UnixMilli())
	e.times = jsonw.Int(append(e.times, `,"ts_us":`...), e.now.UnixMicro())
	e.times = jsonw.Int(append(e.times, `,"ts_ns":`...), e.now.UnixNano())
	if b.Heartbeat {
		e.encodeHeartbeat()
	}
	next := 0
	for txn := range b.Txns {
		e.txn, e.source.of = &b.Txns[txn], nil
		for ; next < len(b.Rows) && int(b.Rows[next].Txn) == txn; next++ {
			if len(b.Counts) > 0 {
				e.count = b.Counts[next]
			}
			messages, values := len(out.List), len(out.Values)
			if err := e.encodeRow(&b.Rows[next]); err != nil {
				out.List, out.Values = out.List[:messages], out.Values[:values]
				return &change.RowError{Row: next, Err: err}
			}
		}
		if e.txn.Totals != (change.Range{}) {
			e.encodeEnd()
		}
	}
	return nil
}

func (e *encoder) encodeRow(row *change.Row) (err error) {
	if e.count.Rows == 1 {
		e.encodeBegin(row)
	}
	first, second := e.selector.events(e.batch, row)
	if row.Op == change.DDL {
		if first != 0 {
			e.encodeSchemaChange(row)
		}
		if gone, ok := row.Gone(); ok {
			e.forget(gone)
		}
		return nil
	}
	if first == 0 && second == 0 {
		return nil
	}
	if e.plan == nil || e.plan.table != row.Table {
		if e.plan, err = e.planOf(row); err != nil {
			return err
		}
	}
	if e.source.of != &e.plan.names {
		e.prepareSource(&e.plan.names, row.Op)
	}
	before, after := e.batch.Image(row.Before), e.batch.Image(row.After)
	if first == row.Op {
		return e.encodeEvent(row, event{op: first, before: before, after: after})
	}
	if first != 0 {
		err = e.encodeEvent(row, event{op: first, before: before, otherKey: after})
	}
	if second != 0 && err == nil {
		err = e.encodeEvent(row, event{op: second, after: after, otherKey: before})
	}
	return err
}

func (e *encoder) encodeEvent(row *change.Row, ev event) (err error) {
	out := e.out
	if e.lookedUp = e.lookedUp[:0]; row.LookedUp {
		e.noteLookedUp(ev.after)
	}
	m := change.Message{Topic: e.plan.topic, Value: change.Range{Start: len(out.Values)}}
	if out.Values, err = e.appendValue(out.Values, row, ev); errors.Is(err, errNotBoolean) {
		out.Values = out.Values[:m.Value.Start]
		return e.encodeWidened(row, ev)
	} else if err != nil {
		return err
	}
	m.Value.End = len(out.Values) - 1
	if e.valuesOnly {
		out.List = append(out.List, m)
		return nil
	}

	keyed, otherHeader := ev.after, oldKeyHeader
	if ev.op == change.Delete {
		keyed, otherHeader = ev.before, newKeyHeader
	}
	if m.Key, err = e.addKey(e.plan.keyStart, keyed); err != nil {
		return err
	}
	m.Headers.Start = len(out.Headers)
	if ev.otherKey != nil {
		other, err := e.addKey(nil, ev.otherKey)
		if err != nil {
			return err
		}
		out.Headers = append(out.Headers, change.Header{Name: otherHeader, Value: other})
	}
	m.Headers.End = len(out.Headers)
	tombstone := change.Message{Topic: m.Topic, Key: m.Key, Headers: m.Headers}
	if !e.config.Readable {
		e.addListHeader(paddedBeforeHeader, e.notedBefore)
		e.addListHeader(paddedAfterHeader, e.notedAfter)
	}
	e.addListHeader(lookedUpHeader, e.lookedUp)
	m.Headers.End = len(out.Headers)
	out.List = append(out.List, m)
	if ev.op == change.Delete && e.config.Tombstones {
		out.List = append(out.List, tombstone)
	}
	return nil
}

func (e *encoder) addListHeader(name string, noted []byte) {
	if len(noted) > 0 {
		start := len(e.out.Keys)
		e.out.Keys = appendList(e.out.Keys, noted)
		e.out.Headers = append(e.out.Headers, change.Header{Name: name, Value: change.Range{Start: start, End: len(e.out.Keys)}})
	}
}

func appendList(dst, noted []byte) []byte {
	return append(append(append(dst, '['), noted[min(1, len(noted)):]...), ']')
}

func (e *encoder) appendValue(dst []byte, row *change.Row, ev event) (_ []byte, err error) {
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
		dst = e.appendNotes(e.appendID(dst, &e.plan.names, row, ev.op), `,"json_nulls":`, `,"looked_up":`)
	case e.valuesOnly: // there are no headers to say it
		dst = e.appendNotes(dst, `,"__tailrace.padding":`, `,"`+lookedUpHeader+`":`)
	}
	return append(e.close(append(dst, '}')), '\n'), nil
}

func (e *encoder) appendChange(dst []byte, row *change.Row, ev event) (_ []byte, err error) {
	if dst, err = e.appendImage(append(dst, `{"before":`...), ev.before, false, &e.notedBefore); err != nil {
		return dst, err
	}
	if dst, err = e.appendImage(append(dst, `,"after":`...), ev.after, true, &e.notedAfter); err != nil {
		return dst, err
	}
	dst = e.appendTransaction(e.appendSource(append(dst, ','), row), row)
	return append(append(append(dst, `,"op":"`...), opLetters[ev.op]), e.times...), nil
}

func (e *encoder) appendNotes(dst []byte, notedLabel, lookedUpLabel string) []byte {
	if len(e.notedBefore)+len(e.notedAfter) > 0 {
		dst = appendList(append(append(dst, notedLabel...), `{"before":`...), e.notedBefore)
		dst = append(appendList(append(dst, `,"after":`...), e.notedAfter), '}')
	}
	if len(e.lookedUp) > 0 {
		dst = appendList(append(dst, lookedUpLabel...), e.lookedUp)
	}
	return dst
}

// appendID names the event by its transaction, table, count within both, and operation, all of which a replay repeats.
func (e *encoder) appendID(dst []byte, table *names, row *change.Row, op change.Op) []byte {
	dst, _ = jsonw.String(append(dst, `,"id":`...), e.batch.Bytes(e.txn.ID))
	dst[len(dst)-1] = ':'
	dst = append(dst, table.fullName[1:]...)
	dst[len(dst)-1] = ':'
	return append(jsonw.Uint(dst, row.Ordinal), opLetters[op], '"')
}
