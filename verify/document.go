package verify

import (
	"bytes"
	"hash/maphash"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// documentHasher digests JSON by what it says, since each server respells it: spaces, escapes, the order of members and
// the form of numbers make no difference.
type documentHasher struct {
	rest, scratch []byte
	damaged       bool
}

// deepestDocument is far past what either server takes.
const deepestDocument = 1 << 15

func (h *documentHasher) hash(document []byte) uint64 {
	h.rest, h.damaged = document, false
	if sum := h.value(0); !h.damaged && len(skipSpace(h.rest)) == 0 {
		return sum
	}
	return maphash.Bytes(seed, document)
}

func mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

func (h *documentHasher) take(c byte) bool {
	h.rest = skipSpace(h.rest)
	found := len(h.rest) > 0 && h.rest[0] == c
	if found {
		h.rest = h.rest[1:]
	}
	return found
}

func (h *documentHasher) value(depth int) uint64 {
	if h.rest = skipSpace(h.rest); len(h.rest) > 2 && h.rest[0] == change.TypedMark {
		h.rest = h.rest[2:]
	}
	if h.damaged = h.damaged || len(h.rest) == 0 || depth > deepestDocument; h.damaged {
		return 0
	}
	opening := h.rest[0]
	if opening != '{' && opening != '[' {
		return h.scalar()
	}
	h.rest = h.rest[1:]
	sum, closing := uint64(opening), opening+'}'-'{'
	for first := true; !h.damaged && !h.take(closing); first = false {
		h.damaged = !first && !h.take(',')
		if item := h.value(depth + 1); opening == '[' {
			sum = mix(sum, item)
		} else {
			h.damaged = h.damaged || !h.take(':')
			sum += mix(item, h.value(depth+1))
		}
	}
	return mix(sum, uint64(opening))
}

func (h *documentHasher) scalar() uint64 {
	var text []byte
	switch text, h.rest = cutValue(h.rest); {
	case len(text) == 0:
		h.damaged = true
		return 0
	case text[0] == '"':
		return maphash.Bytes(seed, plain(jsonw.Unquote(&h.scratch, text))) + 1
	case text[0] != '-' && text[0]-'0' > 9:
		return maphash.Bytes(seed, text)
	}
	digits, exponent := text, 0
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		digits = text[:i]
		exponent, _ = strconv.Atoi(string(text[i+1:]))
	}
	digits, negative := bytes.CutPrefix(digits, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	h.scratch = append(append(h.scratch[:0], whole...), fraction...)
	digits = bytes.TrimLeft(h.scratch, "0")
	significant := bytes.TrimRight(digits, "0")
	if len(significant) == 0 {
		return 0
	}
	if exponent = 2 * (exponent - len(fraction) + len(digits) - len(significant)); negative {
		exponent++
	}
	return mix(maphash.Bytes(seed, significant), uint64(exponent))
}

// plain takes out of a string what MySQL adds when it shows the bytes or the time that the string stands for.
func plain(text []byte) []byte {
	if rest, opaque := bytes.CutPrefix(text, []byte("base64:type")); opaque {
		_, rest, _ = bytes.Cut(rest, []byte(":"))
		return bytes.ReplaceAll(rest, []byte("\n"), nil)
	}
	const clock = len("00:00:00.000000")
	if n := len(text); n >= clock && text[n-7] == '.' && text[n-10] == ':' && text[n-13] == ':' {
		return jsonw.TrimFraction(text)
	}
	return text
}
