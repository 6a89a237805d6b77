package mysql

import (
	"fmt"
	"unicode/utf8"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
)

// converter appends the value that a string's stored bytes stand for.
type converter func(dst, data []byte) ([]byte, error)

// stringReader reads the types that are logged as a length and so many bytes.
func (l *loggedColumn) stringReader(c declaredColumn) valueReader {
	lengthSize, maxSize := l.size, 1<<(8*min(l.size, 4))-1
	if l.code == gomysql.MYSQL_TYPE_STRING || l.code == gomysql.MYSQL_TYPE_VARCHAR {
		lengthSize, maxSize = 1+min(1, l.size>>8), l.size
	}
	convert := l.converter(c)
	if l.compressed {
		convert = decompressing(convert, maxSize)
	}
	if convert == nil {
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			return b.Add(r.Take(int(r.Little(lengthSize)))), nil
		}
	}
	return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
		data, err := convert(b.Data, r.Take(int(r.Little(lengthSize))))
		return b.Extend(data), err
	}
}

// converter returns nil where the bytes are the value.
func (l *loggedColumn) converter(c declaredColumn) converter {
	size, set := l.size, c.charset
	switch {
	case l.code == gomysql.MYSQL_TYPE_JSON && l.typed:
		return appendTypedJSON
	case l.code == gomysql.MYSQL_TYPE_JSON:
		return appendJSON
	case c.kind == change.Vector:
		return appendVector
	case c.isFixedBinary():
		return fixedBinaryConverter(c.columnType)
	case l.code == gomysql.MYSQL_TYPE_STRING && c.Type == change.Bytes: // the log drops a BINARY's trailing zeros
		return func(dst, data []byte) ([]byte, error) {
			return append(append(dst, data...), make([]byte, max(0, size-len(data)))...), nil
		}
	case !set.IsVerbatim():
		return func(dst, data []byte) ([]byte, error) { return set.AppendUTF8(dst, data), nil }
	}
	return nil
}

func appendVector(dst, data []byte) ([]byte, error) {
	if len(data)%4 != 0 {
		return dst, fmt.Errorf("%w: its vector has %d bytes", errMalformed, len(data))
	}
	return append(dst, data...), nil
}

// appendLabel appends the label of an enum or set, which is text even where its character set is binary.
func appendLabel(dst, label []byte, set *charset.Charset) []byte {
	if set == binaryCharset && !utf8.Valid(label) {
		set = charset.Named("ascii")
	}
	return set.AppendUTF8(dst, label)
}
