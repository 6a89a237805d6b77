package postgres

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/change"
)

const textFormat, binaryFormat int16 = pgtype.TextFormatCode, pgtype.BinaryFormatCode

// binaryParser returns nil unless a type's text costs the server, or us, much more than its binary form does.
// The parser gives the very values that the one for its text would.
func binaryParser(oid uint32, parseText change.Parser) change.Parser {
	switch oid {
	case pgtype.ByteaOID:
		return func(b *change.Batch, data []byte) (change.Value, bool) { return b.Add(data), true }
	case pgtype.Float4OID:
		return ofFourBytes(func(_ *change.Batch, n uint32) (change.Value, bool) {
			return floatValue(float64(math.Float32frombits(n))), true
		})
	case pgtype.Float8OID:
		return ofEightBytes(func(_ *change.Batch, n uint64) (change.Value, bool) { return floatValue(math.Float64frombits(n)), true })
	case pgtype.DateOID:
		return ofFourBytes(func(b *change.Batch, n uint32) (change.Value, bool) {
			if days := int32(n); days == math.MinInt32 || days == math.MaxInt32 {
				return infinity(b, days < 0), true
			}
			return change.IntValue(int64(int32(n)) + epoch/change.Day), true
		})
	case pgtype.TimestampOID:
		return timestampParser("2006-01-02 15:04:05.999999", parseText)
	case pgtype.TimestamptzOID:
		return timestampParser("2006-01-02 15:04:05.999999-07", parseText)
	}
	return nil
}

func ofFourBytes(parse func(*change.Batch, uint32) (change.Value, bool)) change.Parser {
	return func(b *change.Batch, data []byte) (change.Value, bool) {
		if len(data) != 4 {
			return change.Value{}, false
		}
		return parse(b, binary.BigEndian.Uint32(data))
	}
}

func ofEightBytes(parse func(*change.Batch, uint64) (change.Value, bool)) change.Parser {
	return func(b *change.Batch, data []byte) (change.Value, bool) {
		if len(data) != 8 {
			return change.Value{}, false
		}
		return parse(b, binary.BigEndian.Uint64(data))
	}
}

// floatValue makes all NaNs one, as their text does.
func floatValue(f float64) change.Value {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return change.FloatValue(f)
}

func infinity(b *change.Batch, negative bool) change.Value {
	if negative {
		return b.Extend(append(b.Data, "-infinity"...))
	}
	return b.Extend(append(b.Data, "infinity"...))
}

func timestampParser(layout string, parseText change.Parser) change.Parser {
	return ofEightBytes(func(b *change.Batch, n uint64) (change.Value, bool) {
		switch micros := int64(n); {
		case micros == math.MinInt64 || micros == math.MaxInt64:
			return infinity(b, micros < 0), true
		case micros > math.MaxInt64/2: // the last years do not fit when counted from 1970, and travel as text
			at := time.Unix(micros/change.Second+epoch/change.Second, micros%change.Second*1000)
			return parseText(b, at.UTC().AppendFormat(nil, layout))
		default:
			return change.IntValue(micros + epoch), true
		}
	})
}
