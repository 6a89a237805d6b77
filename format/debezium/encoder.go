package debezium

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// The headers of a message.
const (
	newKeyHeader = "__debezium.newkey"
	oldKeyHeader = "__debezium.oldkey"
	// Each of these lists, as a JSON array, the columns of an image that hold padding and not data.
	paddedBeforeHeader = "__tailrace.padding.before"
	paddedAfterHeader  = "__tailrace.padding.after"
)

var opLetters = [...]byte{change.Insert: 'c', change.Update: 'u', change.Delete: 'd', change.Truncate: 't', change.Read: 'r'}

type encoder struct {
	config     Config
	server     change.Server
	valuesOnly bool
	plans      map[change.TableName]*plan
	unscaler   jsonw.Unscaler

	// What the current row is encoded with.
	batch  *change.Batch
	out    *change.Messages
	plan   *plan
	source sourceBlock
	// times is the text after the operation's letter.
	times []byte
	// The columns of each image whose text does not say what they hold, each name after a comma:
	// those that are padding or, in the readable form, those that are JSON's null and not SQL's.
	notedBefore, notedAfter []byte
}

// event is one message's worth of a row: a key change gives two.
type event struct {
	op            change.Op
	before, after []change.Value
	// otherKey is the image with the key that this one became or came from.
	otherKey []change.Value
}

func (e *encoder) Encode(b *change.Batch, out *change.Messages) error {
	e.batch, e.out, e.plan = b, out, nil
	now := time.Now()
	e.times = jsonw.Int(append(e.times[:0], `","ts_ms":`...), now.UnixMilli())
	e.times = jsonw.Int(append(e.times, `,"ts_us":`...), now.UnixMicro())
	e.times = jsonw.Int(append(e.times, `,"ts_ns":`...), now.UnixNano())

	var prepared *change.Txn
	for i := range b.Rows {
		row := &b.Rows[i]
		if row.Op == change.DDL || slices.Contains(e.config.Skipped, row.Op) {
			continue
		}
		txn := &b.Txns[row.Txn]
		if e.plan == nil || e.plan.table != row.Table {
			plan, err := e.planOf(row.Table)
			if err != nil {
				return err
			}
			e.plan, prepared = plan, nil
		}
		if txn != prepared {
			e.prepareSource(b, txn, e.plan)
			prepared = txn
		}
		if err := e.encodeRow(row); err != nil {
			return fmt.Errorf("encode a change to %s in transaction %s: %w", row.Table.TableName, b.Bytes(txn.ID), err)
		}
	}
	return nil
}

func (e *encoder) encodeRow(row *change.Row) error {
	before, after := e.batch.Image(row.Before), e.batch.Image(row.After)
	if before == nil || after == nil || !e.keyChanged(before, after) {
		return e.encodeEvent(row, event{op: row.Op, before: before, after: after})
	}
	if err := e.encodeEvent(row, event{op: change.Delete, before: before, otherKey: after}); err != nil {
		return err
	}
	return e.encodeEvent(row, event{op: change.Insert, after: after, otherKey: before})
}

func (e *encoder) keyChanged(before, after []change.Value) bool {
	for _, i := range e.plan.table.Key {
		if before[i].Kind != change.NotLogged && !e.batch.Equal(before[i], after[i]) {
			return true
		}
	}
	return false
}

func (e *encoder) encodeEvent(row *change.Row, ev event) (err error) {
	out := e.out
	m := change.Message{Topic: e.plan.topic, Value: change.Range{Start: len(out.Values)}}
	if out.Values, err = e.appendValue(out.Values, row, ev); err != nil {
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
	if m.Key, err = e.addKey(e.plan.keyStart, keyed, e.plan.end); err != nil {
		return err
	}
	m.Headers.Start = len(out.Headers)
	if ev.otherKey != nil {
		other, err := e.addKey(nil, ev.otherKey, nil)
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
		m.Headers.End = len(out.Headers)
	}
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
	if dst, err = e.appendImage(append(dst, e.plan.valueStart...), ev.before, false, &e.notedBefore); err != nil {
		return dst, err
	}
	if dst, err = e.appendImage(append(dst, `,"after":`...), ev.after, true, &e.notedAfter); err != nil {
		return dst, err
	}
	dst = append(append(e.appendSource(dst, row), opLetters[ev.op]), e.times...)
	if e.config.Readable {
		dst = e.appendID(dst, row, ev.op)
		if len(e.notedBefore)+len(e.notedAfter) > 0 {
			dst = e.appendNoted(append(dst, `,"json_nulls":`...))
		}
	} else if e.valuesOnly && len(e.notedAfter) > 0 {
		dst = e.appendNoted(append(dst, `,"__tailrace.padding":`...)) // there are no headers to say it
	}
	return append(append(append(dst, '}'), e.plan.end...), '\n'), nil
}

func (e *encoder) appendNoted(dst []byte) []byte {
	dst = appendList(append(dst, `{"before":`...), e.notedBefore)
	return append(appendList(append(dst, `,"after":`...), e.notedAfter), '}')
}

// appendID names the event by its transaction, table, count within both, and operation, all of which a replay repeats.
func (e *encoder) appendID(dst []byte, row *change.Row, op change.Op) []byte {
	dst, _ = jsonw.String(append(dst, `,"id":`...), e.batch.Bytes(e.batch.Txns[row.Txn].ID))
	dst[len(dst)-1] = ':'
	dst = append(dst, e.plan.fullName[1:]...)
	dst[len(dst)-1] = ':'
	return append(jsonw.Uint(dst, row.Ordinal), opLetters[op], '"')
}

func (e *encoder) appendImage(dst []byte, image []change.Value, isNew bool, noted *[]byte) ([]byte, error) {
	*noted = (*noted)[:0]
	if image == nil {
		return append(dst, "null"...), nil
	}
	start := len(dst)
	for i, v := range image {
		f := &e.plan.fields[i]
		standIn := f.padding
		switch {
		case v.Kind == change.Null:
			dst = append(append(dst, f.label...), "null"...)
			continue
		case v.Kind != change.NotLogged:
			var err error
			if dst, err = f.write(append(dst, f.label...), e.batch, v); err == nil {
				continue
			}
			if errors.Is(err, errJSONNull) {
				standIn = "null"
			} else if !errors.Is(err, errZeroDate) {
				return dst, e.columnError(i, err)
			}
		case e.config.Readable:
			continue
		case isNew:
			dst, standIn = append(dst, f.label...), f.placeholder
		default:
			dst = append(dst, f.label...)
		}
		dst = append(dst, standIn...)
		*noted = append(append(*noted, ','), f.name()...)
	}
	return closeObject(dst, start), nil
}

// closeObject finishes members that each began with a comma.
func closeObject(dst []byte, start int) []byte {
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{'
	return append(dst, '}')
}

// addKey writes an image's key between start and end. A truncate, and a row of a table without a key, have none.
func (e *encoder) addKey(start []byte, image []change.Value, end []byte) (change.Range, error) {
	if image == nil || len(e.plan.table.Key) == 0 {
		return change.Range{}, nil
	}
	first := len(e.out.Keys)
	dst := append(e.out.Keys, start...) //nolint:gocritic // stored below, once whole
	payload := len(dst)
	for _, i := range e.plan.table.Key {
		f := &e.plan.fields[i]
		dst = append(dst, f.label...)
		var err error
		switch image[i].Kind {
		case change.NotLogged:
			err = errors.New("it is part of the key, and the log leaves it out: set binlog_row_image=FULL or REPLICA IDENTITY FULL, " +
				"and leave the table out with --tables until the feed is past this change")
		case change.Null:
			dst = append(dst, "null"...)
		default:
			dst, err = f.write(dst, e.batch, image[i])
		}
		switch {
		case err == nil:
		case errors.Is(err, errJSONNull):
			dst = append(dst, "null"...)
		case errors.Is(err, errZeroDate):
			dst = append(dst, f.padding...)
		default:
			return change.Range{}, e.columnError(i, err)
		}
	}
	e.out.Keys = append(jsonw.EscapeSurrogates(closeObject(dst, payload), payload), end...)
	return change.Range{Start: first, End: len(e.out.Keys)}, nil
}

func (e *encoder) columnError(column int, err error) error {
	return fmt.Errorf("column %s: %w", e.plan.table.Columns[column].Name, err)
}
