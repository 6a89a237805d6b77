package bucket

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
)

func appendCSVHeader(dst []byte, columns []change.Column) []byte {
	for i := range columns {
		dst = append(appendQuoted(dst, []byte(columns[i].Name)), ',')
	}
	return endCSVLine(dst)
}

// appendCSV appends a comma after each value. Text is always in quotes, so that an empty field is never the empty string.
func appendCSV(dst []byte, b *change.Batch, columns []change.Column, values []change.Value) []byte {
	for i, v := range values {
		switch c := &columns[i]; {
		case v.Kind == change.Scalar:
			dst = appendScalar(dst, b, c, v)
		case v.Kind != change.Span:
		case isVerbatim(c):
			dst = appendQuoted(dst, b.Bytes(v))
		default:
			dst = append(appendValue(append(dst, '"'), b, c, v), '"')
		}
		dst = append(dst, ',')
	}
	return dst
}

func endCSVLine(dst []byte) []byte {
	dst[len(dst)-1] = '\n'
	return dst
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for i := bytes.IndexByte(text, '"'); i >= 0; i = bytes.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:i+1]...), '"'), text[i+1:]
	}
	return append(append(dst, text...), '"')
}
