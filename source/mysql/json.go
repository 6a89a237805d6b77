package mysql

import (
	"encoding/binary"
	"fmt"
	"math"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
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

var errDamagedJSON = fmt.Errorf("%w: its JSON document is damaged", errMalformed)

// appendJSON appends a binary JSON document as compact text.
func appendJSON(dst, document []byte) ([]byte, error) { return appendDocument(dst, document, false) }

// appendTypedJSON puts a change.TypedMark before the values that need one.
func appendTypedJSON(dst, document []byte) ([]byte, error) {
	return appendDocument(dst, document, true)
}

func appendDocument(dst, document []byte, typed bool) ([]byte, error) {
	if len(document) == 0 { // what the server stores when NULL is forced into a column that cannot hold it
		return append(dst, "null"...), nil
	}
	w := newJSONWriter(dst, len(document), typed)
	if !w.value(document[0], document[1:], 0) {
		return dst, errDamagedJSON
	}
	return w.dst, nil
}

type jsonWriter struct {
	dst   []byte
	limit int
	typed bool
}

// newJSONWriter holds the text to what size bytes can honestly give, since offsets could point at one value many times.
func newJSONWriter(dst []byte, size int, typed bool) jsonWriter {
	return jsonWriter{dst, len(dst) + 8*size + 64, typed}
}

func (w *jsonWriter) mark(letter byte) {
	if w.typed {
		w.dst = append(w.dst, change.TypedMark, letter)
	}
}

// isLongDouble reports whether the server's JSON parser may misread a number.
func isLongDouble(f float64) bool { return math.Abs(f) >= 1e9 || math.Round(f*1e6)/1e6 != f }

func (w *jsonWriter) value(kind byte, data []byte, depth int) (ok bool) {
	r := wire.Reader{Rest: data}
	switch ok = len(w.dst) <= w.limit; kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return ok && w.container(kind, data, depth)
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
		f := math.Float64frombits(r.Little(8))
		if w.typed && isLongDouble(f) {
			w.mark(change.TypedDouble)
		}
		w.dst = appendDouble(w.dst, f)
	case jsonString:
		return ok && w.text(sized(&r)) && !r.Failed
	case jsonOpaque:
		return ok && w.opaque(r.Byte(), sized(&r)) && !r.Failed
	default:
		return false
	}
	return ok && !r.Failed
}

// appendDouble takes a short way with the likes of a price. A literal of ten digits that reads back as f is its shortest.
func appendDouble(dst []byte, f float64) []byte {
	thousandths := math.Round(f * 1000)
	if thousandths < 1 || thousandths >= 1e10 || thousandths/1000 != f {
		return jsonw.Float(dst, f, 64)
	}
	n := uint64(thousandths)
	dst = append(jsonw.Uint(dst, n/1000), '.', '0'+byte(n/100%10), '0'+byte(n/10%10), '0'+byte(n%10))
	switch {
	case n%100 == 0:
		return dst[:len(dst)-2]
	case n%10 == 0:
		return dst[:len(dst)-1]
	}
	return dst
}

// text copies most keys and short strings as two words, which reach into the bytes that follow.
func (w *jsonWriter) text(text []byte) (valid bool) {
	if n := uint(len(text)); n <= 16 && cap(text) >= 16 {
		first, second := binary.LittleEndian.Uint64(text[:8]), binary.LittleEndian.Uint64(text[8:16])
		if (first&highBits|jsonw.SpecialBytes(first))&(1<<(8*n)-1)|(second&highBits|jsonw.SpecialBytes(second))&(1<<(8*(max(n, 8)-8))-1) == 0 {
			dst := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(append(w.dst, '"'), first), second)
			dst = append(dst[:len(dst)-16+len(text)], '"')
			w.dst = dst
			return true
		}
	}
	w.dst, valid = jsonw.String(w.dst, text)
	return valid
}

const highBits = 0x8080808080808080

func (w *jsonWriter) key(name []byte) bool {
	valid := w.text(name)
	w.dst = append(w.dst, ':')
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

// jsonContainer is an object or array: a count, a size, the keys' entries, the values' entries, and what they point at.
type jsonContainer struct {
	data  []byte
	count int
	// width is the bytes in a count or an offset.
	width int
	// keys and values are where the entries start. An array has no keys.
	keys, values int
}

func isJSONObject(kind byte) bool { return kind == jsonSmallObject || kind == jsonLargeObject }

func (c *jsonContainer) open(kind byte, data []byte) bool {
	c.data, c.width = data, 2<<(kind&1)
	if len(data) < 2*c.width {
		return false
	}
	c.count, c.keys, c.values = c.number(0), 0, 2*c.width
	if isJSONObject(kind) {
		c.keys, c.values = c.values, c.values+c.count*(c.width+2)
	}
	size := c.number(c.width)
	c.data = data[:min(size, len(data))]
	return size <= len(data) && c.values+c.count*(1+c.width) <= size
}

func (c *jsonContainer) number(at int) int {
	if c.width == 2 {
		return int(binary.LittleEndian.Uint16(c.data[at:]))
	}
	return int(binary.LittleEndian.Uint32(c.data[at:]))
}

func (c *jsonContainer) key(i int) (key []byte, ok bool) {
	entry := c.keys + i*(c.width+2)
	start := c.number(entry)
	end := start + int(binary.LittleEndian.Uint16(c.data[entry+c.width:]))
	if end > len(c.data) {
		return nil, false
	}
	return c.data[start:end], true
}

// value returns the bytes from a member's start on.
func (c *jsonContainer) value(i int) (kind byte, data []byte) {
	entry := c.values + i*(1+c.width)
	// A value that fits in its entry stands in place of the offset.
	if kind = c.data[entry]; kind >= jsonLiteral && kind <= jsonUint16 || c.width == 4 && (kind == jsonInt32 || kind == jsonUint32) {
		return kind, c.data[entry+1:]
	}
	return kind, c.data[min(c.number(entry+1), len(c.data)):]
}

func (w *jsonWriter) container(kind byte, data []byte, depth int) bool {
	var c jsonContainer
	if depth > maxJSONDepth || !c.open(kind, data) {
		return false
	}
	brackets := jsonBrackets(kind)
	w.dst = append(w.dst, brackets[0])
	for i := range c.count {
		if i > 0 {
			w.dst = append(w.dst, ',')
		}
		if c.keys > 0 {
			if key, ok := c.key(i); !ok || !w.key(key) {
				return false
			}
		}
		if kind, data := c.value(i); !w.value(kind, data, depth+1) {
			return false
		}
	}
	w.dst = append(w.dst, brackets[1])
	return true
}

func jsonBrackets(kind byte) string {
	if isJSONObject(kind) {
		return "{}"
	}
	return "[]"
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
		w.mark(change.TypedDecimal)
		w.dst = appendDecimal(w.dst, &r, precision, scale)
	case gomysql.MYSQL_TYPE_DATE:
		w.mark(change.TypedDate)
		w.dst = append(packedTime(r.Little(8)).appendDate(append(w.dst, '"')), '"')
	case gomysql.MYSQL_TYPE_TIME:
		w.mark(change.TypedTime)
		w.dst = append(jsonw.Clock(append(w.dst, '"'), packedTime(r.Little(8)).micros(10), jsonw.ShortestFraction), '"')
	case gomysql.MYSQL_TYPE_DATETIME, gomysql.MYSQL_TYPE_TIMESTAMP:
		w.mark(change.TypedDateTime)
		t := packedTime(r.Little(8))
		w.dst = append(jsonw.Clock(append(t.appendDate(append(w.dst, '"')), ' '), t.micros(5), jsonw.ShortestFraction), '"')
	default:
		w.mark(change.TypedBytes)
		w.dst = jsonw.Base64(w.dst, data)
	}
	return !r.Failed
}
