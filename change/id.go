package change

import (
	"strconv"
	"strings"
)

var opLetters = [...]byte{Insert: 'c', Update: 'u', Delete: 'd', Truncate: 't', Read: 'r', DDL: 's', Emit: 'm'}

// Letter is the operation as an id, and Debezium, have it. Nobody changes the slice.
func (op Op) Letter() []byte { return opLetters[op : op+1 : op+1] }

// A dot in a schema's name could otherwise pass for the one before the table's.
var schemaInID = strings.NewReplacer("%", "%25", ".", "%2E")

// AppendRowID names a change by its transaction, its table, its count within both, and its operation, all of which a
// replay repeats. A row that is copied again is another change, since it may differ. The id is not escaped.
func (b *Batch) AppendRowID(dst []byte, row *Row) []byte {
	dst = append(append(dst, b.Bytes(b.Txns[row.Txn].ID)...), ':')
	switch schema := row.Table.Schema; {
	case row.Op == Emit:
		dst = append(dst, "message"...)
	case strings.IndexByte(schema, '.') < 0 && strings.IndexByte(schema, '%') < 0:
		dst = append(append(append(dst, schema...), '.'), row.Table.Name...)
	default:
		dst = append(append(append(dst, schemaInID.Replace(schema)...), '.'), row.Table.Name...)
	}
	return append(strconv.AppendUint(append(dst, ':'), row.Ordinal, 10), row.Op.Letter()...)
}

// AppendMessageID names one of the batch's messages: no other of the feed's has that id, and a replay has the same.
// The copies of a message for several topics or partitions share it.
func (b *Batch) AppendMessageID(dst []byte, m *Message) []byte {
	switch {
	case m.Role == RoleBegin:
		return append(append(dst, b.Bytes(b.Txns[b.Rows[m.Row-1].Txn].ID)...), ":begin"...)
	case m.Role == RoleEnd:
		return append(append(dst, b.Bytes(b.Txns[m.Txn].ID)...), ":end"...)
	case m.Role == RoleTombstone:
		return append(b.AppendRowID(dst, &b.Rows[m.Row-1]), ":tombstone"...)
	case m.Row > 0:
		return b.AppendRowID(dst, &b.Rows[m.Row-1])
	case b.Heartbeat:
		return strconv.AppendInt(append(dst, "heartbeat:"...), m.Time, 10)
	}
	return strconv.AppendInt(append(dst, "watermark:"...), b.Watermark, 10)
}

// AppendID is AppendMessageID for a sink, which may be that of the dead letters: a letter has no batch, and its key is its id.
func (d *Delivery) AppendID(dst []byte, m *Message) []byte {
	if b := d.Batch; len(b.Txns) == 0 && !b.Heartbeat && !b.PublishWatermark {
		return append(append(dst, "letter:"...), d.Messages.Key(m.Key)...)
	}
	return d.Batch.AppendMessageID(dst, m)
}
