package mysql

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
)

// selectStored is selectColumn for binary rows whose text is left in its columns' character sets. The server then
// converts next to nothing.
func selectStored(c *change.Column, set *charset.Charset, mariaDB bool) selectedColumn {
	s, name := selectColumn(c, mariaDB), sqlliteral.MySQLName(c.Name)
	switch c.Type {
	case change.Int:
		s.parse = func(_ *change.Batch, cells [][]byte) (change.Value, bool) {
			unused := uint(64 - 8*len(cells[0]))
			return change.IntValue(int64(littleEndian(cells[0])<<unused) >> unused), true
		}
	case change.Uint, change.Year:
		if !isShortYear(c) {
			s.expressions = []string{name}
		}
		s.parse = func(_ *change.Batch, cells [][]byte) (change.Value, bool) {
			return change.UintValue(littleEndian(cells[len(cells)-1])), true
		}
	case change.Float:
		read, r := floatReader(c.Bits/8), new(wire.Reader)
		s.expressions = []string{name}
		s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) {
			*r = wire.Reader{Rest: cells[0]}
			v, _ := read(b, r)
			return v, len(cells[0]) == c.Bits/8
		}
	case change.Date, change.Timestamp, change.TimestampTZ:
		s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) {
			var t [11]byte // the server leaves out the parts at the end that are zero
			copy(t[:], cells[0])
			date := (littleEndian(t[:2])*13+uint64(t[2]))<<46 | uint64(t[3])<<41
			return (packedTime(date) | packedClock(uint64(t[4]), t[5:])).value(b, c.Type != change.Date, c.Scale), true
		}
	case change.Time:
		s.parse = func(_ *change.Batch, cells [][]byte) (change.Value, bool) {
			var t [12]byte
			copy(t[:], cells[0])
			micros := packedClock(littleEndian(t[1:5])*24+uint64(t[5]), t[6:]).micros(10)
			return change.IntValue(micros * (1 - 2*int64(t[0]))), true
		}
	case change.Text, change.Enum, change.Set, change.JSON:
		if s.document != nil || typeOf(c.SQLType).isFixedBinary() {
			break
		}
		emptyFirst := hasEmptyFirstLabel(c)
		if s.expressions = []string{name}; emptyFirst {
			s.expressions = []string{followsEmptyLabel(name), name}
		}
		if c.Labels == nil && set.IsVerbatim() {
			s.parse = copyCell
			break
		}
		s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) {
			data := b.Data
			if emptyFirst && littleEndian(cells[0]) != 0 {
				data = append(data, ',')
			}
			return b.Extend(appendLabel(data, cells[len(cells)-1], set)), true
		}
	}
	return s
}

func isShortYear(c *change.Column) bool {
	return c.Type == change.Year && c.Declared.Length != nil && *c.Declared.Length == 2
}

// packedClock takes a byte each for the minute and the second, and then the microseconds.
func packedClock(hour uint64, rest []byte) packedTime {
	return packedTime(hour<<36 | uint64(rest[0])<<30 | uint64(rest[1])<<24 | littleEndian(rest[2:]))
}

func littleEndian(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * uint(i) & 63)
	}
	return n
}
