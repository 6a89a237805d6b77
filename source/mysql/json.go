package mysql

import (
	"encoding/binary"
	"fmt"
	"math"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15

	// maxJSONDepth is the server's own limit.
	maxJSONDepth = 100
)

// appendJSON appends a binary JSON document as compact text.
func appendJSON(dst, document []byte) ([]byte, error) {
	if len(document) == 0 { // what the server stores when NULL is forced into a column that cannot hold it
		return append(dst, "null"...), nil
	}
	// Offsets could point at one value many times, so the text is held to what the bytes can honestly give.
	w := jsonWriter{dst: dst, limit: len(dst) + 8*len(document) + 64}
	if !w.value(document[0], document[1:], 0) {
		return dst, fmt.Errorf("%w: its JSON document is damaged", errMalformed)
	}
	return w.dst, nil
}

type jsonWriter struct {
	dst   []byte
	limit int
}

func (w *jsonWriter) value(kind byte, data []byte, depth int) (ok bool) {
	r := wire.Reader{Rest: data}
	switch ok = len(w.dst) <= w.limit; kind {
	case jsonSmallObject, jsonSmallArray:
		return ok && depth <= maxJSONDepth && w.container(data, 2, kind == jsonSmallObject, depth)
	case jsonLargeObject, jsonLargeArray:
		return ok && depth <= maxJSONDepth && w.container(data, 4, kind == jsonLargeObject, depth)
	case jsonLiteral:
		literal := r.Byte()
		w.dst, ok = append(w.dst, [...]string{"null", "true", "false"}[literal%3]...), ok && literal < 3
	case jsonInt16:
		w.dst = jsonw.Int(w.dst, int64(int16(r.Little(2))))
	case jsonInt32:
		w.dst = jsonw.Int(w.dst, int64(int32(r.Little(4))))
	case jsonInt64:
		w.dst = jsonw.Int(w.dst, int64(r.Little(8)))
	case jsonUint16, jsonUint32, jsonUint64:
		w.dst = jsonw.Uint(w.dst, r.Little(2<<((kind-jsonUint16)/2)))
	case jsonDouble:
		w.dst = jsonw.Float(w.dst, math.Float64frombits(r.Little(8)), 64)
	case jsonString:
		return ok && w.text(sized(&r)) && !r.Failed
	case jsonOpaque:
		return ok && w.opaque(r.Byte(), sized(&r)) && !r.Failed
	default:
		return false
	}
	return ok && !r.Failed
}

func (w *jsonWriter) text(text []byte) (valid bool) {
	w.dst, valid = jsonw.String(w.dst, text)
	return valid
}

func sized(r *wire.Reader) []byte {
	size, n := binary.Uvarint(r.Rest)
	if r.Failed = r.Failed || n <= 0; r.Failed {
		return nil
	}
	r.Take(n)
	return r.Take(int(size))
}

// container writes an object or array: a count, a size, the keys' entries, the values' entries, and what they point at.
func (w *jsonWriter) container(data []byte, width int, object bool, depth int) bool {
	r := wire.Reader{Rest: data}
	count, size := int(r.Little(width)), int(r.Little(width))
	if size > len(data) {
		return false
	}
	from := func(offset uint64) []byte { return data[min(int(offset), size):size] }
	brackets, keys := "[]", wire.Reader{}
	if object {
		brackets, keys.Rest = "{}", r.Take(count*(width+2))
	}
	w.dst = append(w.dst, brackets[0])
	for i := 0; i < count && !r.Failed; i++ {
		if i > 0 {
			w.dst = append(w.dst, ',')
		}
		if object {
			key := wire.Reader{Rest: from(keys.Little(width))}
			if !w.text(key.Take(int(keys.Little(2)))) || key.Failed {
				return false
			}
			w.dst = append(w.dst, ':')
		}
		kind, value := r.Byte(), wire.Reader{Rest: r.Take(width)}
		// A value that fits in its entry stands in place of the offset.
		if inline := kind >= jsonLiteral && kind <= jsonUint16 || width == 4 && (kind == jsonInt32 || kind == jsonUint32); !inline {
			value.Rest = from(value.Little(width))
		}
		if !w.value(kind, value.Rest, depth+1) {
			return false
		}
	}
	w.dst = append(w.dst, brackets[1])
	return !r.Failed
}

// opaque writes a value of an SQL type: decimals as numbers, times as text, and anything else in base 64.
func (w *jsonWriter) opaque(code byte, data []byte) bool {
	r := wire.Reader{Rest: data}
	switch code {
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		precision, scale := int(r.Byte()), int(r.Byte())
		if !validDecimal(precision, scale) {
			return false
		}
		w.dst = appendDecimal(w.dst, &r, precision, scale)
	case gomysql.MYSQL_TYPE_DATE:
		w.dst = append(packedTime(r.Little(8)).appendDate(append(w.dst, '"')), '"')
	case gomysql.MYSQL_TYPE_TIME:
		w.dst = append(jsonw.Clock(append(w.dst, '"'), packedTime(r.Little(8)).micros(10), jsonw.ShortestFraction), '"')
	case gomysql.MYSQL_TYPE_DATETIME, gomysql.MYSQL_TYPE_TIMESTAMP:
		t := packedTime(r.Little(8))
		w.dst = append(jsonw.Clock(append(t.appendDate(append(w.dst, '"')), ' '), t.micros(5), jsonw.ShortestFraction), '"')
	default:
		w.dst = jsonw.Base64(w.dst, data)
	}
	return !r.Failed
}
