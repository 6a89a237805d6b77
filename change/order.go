package change

import "hash/maphash"

var orderSeed = maphash.MakeSeed()

// OrderOf says, for a sink that lets messages pass each other, which of them a message must not pass: those with the
// same key, or all if it is wide. The key is a hash, and holds for this process. It comes from the row, so that it is
// there also without message keys, and stays the same when their schema changes.
func (d *Delivery) OrderOf(m *Message) (key uint64, wide bool) {
	switch {
	case m.Role == RoleBegin || m.Role == RoleEnd:
		return 0, false
	case m.Role == RoleEvent:
		return maphash.Bytes(orderSeed, d.Messages.Key(m.Key)), false
	case m.Row == 0:
		return 0, true
	}
	b, row := d.Batch, &d.Batch.Rows[m.Row-1]
	image := b.Keyed(row)
	if row.Op == DDL || row.Op == Truncate || row.Op == Update && b.KeyChanged(row) {
		return 0, true
	}
	key = maphash.String(orderSeed, row.Table.Name)
	for _, i := range row.Table.Key {
		switch v := image[i]; v.Kind {
		case NotLogged:
			return 0, true
		case Span:
			key = 31*key + maphash.Bytes(orderSeed, b.Bytes(v))
		default:
			key = 31*key + maphash.Comparable(orderSeed, v.bits)
		}
	}
	return key, false
}
