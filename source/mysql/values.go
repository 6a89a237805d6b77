package mysql

import (
	"math"
	"math/bits"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// valueReader reads one value of a row image. Running out of bytes shows in r.
type valueReader func(b *change.Batch, r *wire.Reader) (change.Value, error)

// reader is for a column that has no labels, and that the log does not differ from.
func (l *loggedColumn) reader(c declaredColumn) valueReader {
	switch c.kind {
	case change.Int, change.Uint:
		return integerReader(c.size, c.kind == change.Uint)
	case change.Float:
		return floatReader(c.size)
	case change.Decimal:
		return decimalReader(l.size, l.scale)
	case change.BitString:
		return bitReader(l.size)
	case change.Year, change.Date, change.Time, change.Timestamp, change.TimestampTZ:
		return temporalReader(l.code, c.Scale)
	}
	return l.stringReader(c)
}

func integerReader(size int, unsigned bool) valueReader {
	if unsigned {
		return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
			return change.UintValue(r.Little(size)), nil
		}
	}
	unused := uint(64 - 8*size)
	return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
		return change.IntValue(int64(r.Little(size)<<unused) >> unused), nil
	}
}

func floatReader(size int) valueReader {
	if size == 8 {
		return integerReader(8, true) // a Float is held as its bits
	}
	return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
		return change.FloatValue(float64(math.Float32frombits(uint32(r.Little(4))))), nil
	}
}

func bitReader(length int) valueReader {
	return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
		return b.Extend(appendBits(b.Data, r.Big((length+7)/8), length)), nil
	}
}

func appendBits(dst []byte, n uint64, length int) []byte {
	for i := length - 1; i >= 0; i-- {
		dst = append(dst, '0'+byte(n>>i&1))
	}
	return dst
}

// labelReader reads an enum or set. Where the log has the labels, they are exact and need no lookup.
func (l *loggedColumn) labelReader(c declaredColumn, known labeller) valueReader {
	label, size := known, l.size
	if l.labels != nil {
		labels := slices.Clone(c.Labels)
		for i := range labels {
			labels[i] = string(appendLabel(nil, l.labels[i], c.charset))
		}
		label = func(place int) (string, error) {
			if place < len(labels) {
				return labels[place], nil
			}
			return known(place)
		}
	}
	if l.code == gomysql.MYSQL_TYPE_SET {
		return setReader(label, size)
	}
	return enumReader(label, size)
}

// enumReader gives the label. The invalid value 0 shows as an empty one, as it does on the server.
func enumReader(label labeller, size int) valueReader {
	return func(b *change.Batch, r *wire.Reader) (_ change.Value, err error) {
		var text string
		if number := int(r.Little(size)); number > 0 {
			text, err = label(number - 1)
		}
		return b.Extend(append(b.Data, text...)), err
	}
}

func setReader(label labeller, size int) valueReader {
	return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
		data := b.Data
		for members := r.Little(size); members != 0; {
			text, err := label(bits.TrailingZeros64(members))
			if err != nil {
				return change.Value{}, err
			}
			data = append(data, text...)
			if members &= members - 1; members != 0 {
				data = append(data, ',')
			}
		}
		return b.Extend(data), nil
	}
}
