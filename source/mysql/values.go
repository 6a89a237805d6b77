package mysql

import (
	"fmt"
	"math"
	"unicode/utf8"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/text/encoding/charmap"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// valueReader reads one value of a row image. Running out of bytes shows in r.
type valueReader func(b *change.Batch, r *wire.Reader) (change.Value, error)

// loggedType is a column's type as a table map gives it.
type loggedType struct {
	code byte
	// size is a string's greatest length, the bytes in a blob's length or in an enum, or a decimal's precision.
	size int
	// scale is the digits after the point, of a decimal or of seconds.
	scale int
}

func readLoggedType(code byte, metadata *wire.Reader) loggedType {
	t := loggedType{code: code}
	switch code {
	case gomysql.MYSQL_TYPE_FLOAT, gomysql.MYSQL_TYPE_DOUBLE, gomysql.MYSQL_TYPE_BLOB, gomysql.MYSQL_TYPE_JSON:
		t.size = int(metadata.Byte())
	case gomysql.MYSQL_TYPE_TIME2, gomysql.MYSQL_TYPE_DATETIME2, gomysql.MYSQL_TYPE_TIMESTAMP2:
		t.scale = int(metadata.Byte())
	case gomysql.MYSQL_TYPE_VARCHAR:
		t.size = int(metadata.Little(2))
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		t.size, t.scale = int(metadata.Byte()), int(metadata.Byte())
	case gomysql.MYSQL_TYPE_STRING:
		// The first byte is the real type, with the length's two high bits folded into it.
		first := metadata.Byte()
		t.code, t.size = first|0x30, int(^first&0x30)<<4|int(metadata.Byte())
	}
	return t
}

// fits reports whether what the log says beyond the type's name agrees with the column.
func (t loggedType) fits(c *change.Column) bool {
	switch t.code {
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		return t.size == c.Precision && t.scale == c.Scale
	case gomysql.MYSQL_TYPE_TIME2, gomysql.MYSQL_TYPE_DATETIME2, gomysql.MYSQL_TYPE_TIMESTAMP2:
		return t.scale == c.Scale
	case gomysql.MYSQL_TYPE_ENUM:
		return t.size == 1 || t.size == 2
	}
	return true
}

var integerSizes = map[byte]int{
	gomysql.MYSQL_TYPE_TINY: 1, gomysql.MYSQL_TYPE_SHORT: 2, gomysql.MYSQL_TYPE_INT24: 3, gomysql.MYSQL_TYPE_LONG: 4, gomysql.MYSQL_TYPE_LONGLONG: 8,
}

func (t loggedType) reader(c *change.Column, charset string) valueReader {
	switch size := integerSizes[t.code]; {
	case size > 0:
		return integerReader(size, c.Type == change.Uint)
	case t.code == gomysql.MYSQL_TYPE_FLOAT:
		return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
			return change.FloatValue(float64(math.Float32frombits(uint32(r.Little(4))))), nil
		}
	case t.code == gomysql.MYSQL_TYPE_DOUBLE:
		return integerReader(8, true) // a Float is held as its bits
	case t.code == gomysql.MYSQL_TYPE_NEWDECIMAL && validDecimal(t.size, t.scale):
		return decimalReader(t.size, t.scale)
	case t.code == gomysql.MYSQL_TYPE_JSON && t.size <= 4:
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			text, err := appendJSON(b.Data, r.Take(int(r.Little(t.size))))
			return b.Extend(text), err
		}
	case t.code == gomysql.MYSQL_TYPE_BLOB && t.size <= 4:
		return stringReader(t.size, 0, charset)
	case t.code == gomysql.MYSQL_TYPE_STRING && c.Type == change.Bytes:
		return stringReader(1+min(1, t.size>>8), t.size, "") // the log drops a BINARY's trailing zeros
	case t.code == gomysql.MYSQL_TYPE_STRING || t.code == gomysql.MYSQL_TYPE_VARCHAR:
		return stringReader(1+min(1, t.size>>8), 0, charset)
	}
	if read := temporalReader(t.code, t.scale); read != nil {
		return read
	}
	return func(*change.Batch, *wire.Reader) (change.Value, error) {
		return change.Value{}, fmt.Errorf("%w: it has a value of the unknown type %d", errMalformed, t.code)
	}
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

func stringReader(lengthSize, padTo int, charset string) valueReader {
	switch {
	case padTo > 0:
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			data := r.Take(int(r.Little(lengthSize)))
			return b.Extend(append(append(b.Data, data...), make([]byte, max(0, padTo-len(data)))...)), nil
		}
	case charset == "latin1" || charset == "ascii":
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			return b.Extend(appendLatin1(b.Data, r.Take(int(r.Little(lengthSize))))), nil
		}
	}
	return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
		return b.Add(r.Take(int(r.Little(lengthSize)))), nil
	}
}

// appendLatin1 converts MySQL's latin1, which is Windows-1252 with its five unassigned bytes standing for themselves.
func appendLatin1(dst, text []byte) []byte {
	for _, c := range text {
		r := rune(c)
		if c >= 0x80 && c < 0xA0 && charmap.Windows1252.DecodeByte(c) != utf8.RuneError {
			r = charmap.Windows1252.DecodeByte(c)
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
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
