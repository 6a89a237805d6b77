package database

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// numbers yields those of a document, each with the place where it starts.
func numbers(document []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for at := 0; at < len(document); at++ {
			if c := document[at]; c == '"' || c == '-' || c-'0' <= 9 {
				value, _ := jsonw.CutScalar(document[at:])
				if c != '"' && !yield(at, bytes.TrimSpace(value)) {
					return
				}
				at += max(len(value)-1, 0)
			}
		}
	}
}

func fitsInteger(number []byte) bool {
	if len(number) <= change.MaxScalarDigits {
		return !bytes.ContainsAny(number, ".eE")
	}
	_, signed := strconv.ParseInt(string(number), 10, 64)
	_, unsigned := strconv.ParseUint(string(number), 10, 64)
	return signed == nil || unsigned == nil
}

// numbersSurvive reports whether MySQL's JSON keeps a document's numbers, which it holds in 64 bits.
func numbersSurvive(document []byte) bool {
	for _, number := range numbers(document) {
		if !fitsInteger(number) && !survivesFloat(number, 64) {
			return false
		}
	}
	return true
}

// exactDigits is the length of the doubles that MySQL's JSON parser is sure to read exactly.
const exactDigits = 15

// appendDocument writes one of MySQL's own. A copied one has no marks, so its decimals and long doubles get them here.
func appendDocument(dst, document []byte) []byte {
	var marked []byte
	copied := 0
	for at, number := range numbers(document) {
		if at >= 2 && document[at-2] == change.TypedMark || fitsInteger(number) {
			continue
		}
		letter := byte(change.TypedDouble)
		if f, _ := change.ParseFloat(number, 64); isPlainNumber(number) && !bytes.Equal(jsonw.Float(make([]byte, 0, 32), f, 64), number) {
			letter = change.TypedDecimal
		} else if len(number) <= exactDigits {
			continue
		}
		marked, copied = append(append(marked, document[copied:at]...), change.TypedMark, letter), at
	}
	if marked != nil {
		document = append(marked, document[copied:]...)
	}
	if bytes.IndexByte(document, change.TypedMark) >= 0 {
		return sqlliteral.TypedDocument(dst, document)
	}
	return appendString(dst, document)
}

// appendUnmarked writes a document without the types that only MySQL's own JSON can hold.
func appendUnmarked(dst []byte, b *change.Batch, _ *change.Column, v change.Value) []byte {
	for rest, marked := b.Bytes(v), true; marked; {
		var part []byte
		part, rest, marked = bytes.Cut(rest, []byte{change.TypedMark})
		dst, rest = append(dst, part...), rest[min(len(rest), 1):]
	}
	return dst
}
