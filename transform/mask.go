package transform

import (
	"bytes"
	"crypto/md5"  //nolint:gosec // the user's choice, for digests equal to Debezium's
	"crypto/sha1" //nolint:gosec // likewise
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
)

// Mask replaces text: with asterisks or, if it has a Hash, with a digest in hexadecimal.
type Mask struct {
	Columns   change.Patterns
	Asterisks int

	Hash func() hash.Hash
	Salt []byte
	// Serialized digests the text as Java serializes a string, which Debezium does unless asked for v2.
	Serialized bool
}

// Hashes holds the algorithms by the names that Java gives them, in upper case.
var Hashes = map[string]func() hash.Hash{
	"MD5": md5.New, "SHA": sha1.New, "SHA1": sha1.New, "SHA-1": sha1.New,
	"SHA-224": sha256.New224, "SHA-256": sha256.New, "SHA-384": sha512.New384, "SHA-512": sha512.New,
	"SHA224": sha256.New224, "SHA256": sha256.New, "SHA384": sha512.New384, "SHA512": sha512.New,
	"SHA-512/224": sha512.New512_224, "SHA-512/256": sha512.New512_256,
	"SHA3-224": func() hash.Hash { return sha3.New224() }, "SHA3-256": func() hash.Hash { return sha3.New256() },
	"SHA3-384": func() hash.Hash { return sha3.New384() }, "SHA3-512": func() hash.Hash { return sha3.New512() },
}

func isText(c *change.Column) bool {
	return slices.Contains([]change.Type{change.Text, change.Enum, change.Set, change.XML, change.LabelPath, change.Lexemes, change.Opaque}, c.Type)
}

func (m *Mask) editor(c *change.Column) editor {
	if m.Hash == nil {
		// NULL is masked too, so that the mask does not tell which rows have a value.
		asterisks := bytes.Repeat([]byte("*"), m.Asterisks)
		return func(b *change.Batch, _ change.Value) change.Value { return b.Add(asterisks) }
	}
	h, length := m.Hash(), math.MaxInt
	if declared := c.Declared.Length; declared != nil && *declared > 0 {
		length = *declared
	}
	var head, digest []byte
	return func(b *change.Batch, v change.Value) change.Value {
		if v.Kind == change.Null {
			return v
		}
		text := b.Bytes(v)
		if head = append(head[:0], m.Salt...); m.Serialized {
			// The batch lends the room, so that no plan holds on to that of a large value.
			text = appendModifiedUTF8(b.Data[len(b.Data):], text)
			head = appendStringHeader(head, len(text))
		}
		h.Reset()
		h.Write(head)
		h.Write(text)
		digest = h.Sum(digest[:0])
		return b.Extend(hex.AppendEncode(b.Data, digest)).Prefix(length)
	}
}

// appendStringHeader adds what a Java object stream has before the text of its one string.
func appendStringHeader(dst []byte, size int) []byte {
	const streamStart, shortString, longString = "\xAC\xED\x00\x05", "\x74", "\x7C"
	if size > math.MaxUint16 {
		return binary.BigEndian.AppendUint64(append(dst, streamStart+longString...), uint64(size))
	}
	return binary.BigEndian.AppendUint16(append(dst, streamStart+shortString...), uint16(size))
}

// appendModifiedUTF8 writes Java's variant, which has two bytes for NUL and three for each half of a surrogate pair.
func appendModifiedUTF8(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == 0:
			dst = append(dst, 0xC0, 0x80)
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			for _, half := range [...]rune{high, low} {
				dst = append(dst, 0xED, 0x80|byte(half>>6)&0x3F, 0x80|byte(half)&0x3F)
			}
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// Truncation cuts text to so many UTF-16 units, which is how Debezium counts characters, and bytes to so many bytes.
type Truncation struct {
	Columns change.Patterns
	Length  int
}

// truncator returns nil for a column of a type that is never cut.
func truncator(c *change.Column, length int) editor {
	switch {
	case c.Type == change.Bytes:
		return func(_ *change.Batch, v change.Value) change.Value { return v.Prefix(length) }
	case !isText(c) && c.Type != change.JSON && c.Type != change.UUID:
		return nil
	}
	return func(b *change.Batch, v change.Value) change.Value {
		text, end := b.Bytes(v), 0
		for left := length; end < len(text); {
			r, size := utf8.DecodeRune(text[end:])
			if left -= utf16.RuneLen(r); left < 0 {
				break
			}
			end += size
		}
		return v.Prefix(end)
	}
}
