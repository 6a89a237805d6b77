package charset

import (
	_ "embed" // for the corrections
	"encoding/binary"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
)

// corrections lists where the servers differ from each set's base. A line has the set, the first and last of a run of
// slots, and the first slot's character, from which the others count up; or 0 if none of them has one.
// `go test -run TestEveryCode -update` writes it.
//
//go:embed corrections.txt
var corrections string

// A code's slot in a table is its value if it has one byte or two. Longer codes are numbered from longCodes.
const (
	longCodes = 1 << 16
	// eucThird is the byte that opens a code of three in EUC-JP.
	eucThird = 0x8F
	// GB 18030 numbers its codes of four bytes. The first gbListed are looked up, and from gbPlanes on they are the
	// characters past U+FFFF, in order.
	gbListed = 39420
	gbPlanes = 189000
)

// codeTable converts a set that is no form of Unicode.
type codeTable struct {
	maxLen int
	// runes has the character in each slot, or 0 for none.
	runes []uint16
	// keepsASCII says that every byte below 128 stands for itself.
	keepsASCII bool
}

func newCodeTable(c *Charset, corrections string) *codeTable {
	t := &codeTable{maxLen: c.MaxLen, runes: make([]uint16, [...]int{1: 256, 2: longCodes, 3: 2 * longCodes, 4: longCodes + gbListed}[c.MaxLen])}
	decoder := c.base.NewDecoder()
	var text [16]byte
	for slot, code := range t.codes() {
		size, _, _ := decoder.Transform(text[:], code, true)
		if r, n := utf8.DecodeRune(text[:size]); n == size && r != utf8.RuneError && r <= 0xFFFF {
			t.runes[slot] = uint16(r)
		}
	}
	for line := range strings.Lines(corrections) {
		if run, found := strings.CutPrefix(line, c.Name+" "); found {
			var first, last, r int
			_, _ = fmt.Sscanf(run, "%X %X %X", &first, &last, &r) // a test checks the outcome
			for slot := first; slot <= last; slot, r = slot+1, r+min(r, 1) {
				t.runes[slot] = uint16(r)
			}
		}
	}
	t.keepsASCII = true
	for c, r := range t.runes[:utf8.RuneSelf] {
		t.keepsASCII = t.keepsASCII && int(r) == c
	}
	return t
}

// codes gives each slot that a code can have, with that code.
func (t *codeTable) codes() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		var code []byte
		for slot := range t.runes {
			switch n := slot - longCodes; {
			case slot < 256:
				code = append(code[:0], byte(slot))
			case n < 0:
				code = append(code[:0], byte(slot>>8), byte(slot))
			case t.maxLen == 3:
				code = append(code[:0], eucThird, byte(n>>8), byte(n))
			default:
				code = append(code[:0], byte(0x81+n/12600), byte('0'+n/1260%10), byte(0x81+n/10%126), byte('0'+n%10))
			}
			if found, size := t.longSlot(code); (slot < 256 || found == slot && size == len(code)) && !yield(slot, code) {
				return
			}
		}
	}
}

// longSlot finds the code of several bytes that text starts with. Its size is 1 if there is none.
func (t *codeTable) longSlot(text []byte) (slot, size int) {
	switch {
	case t.maxLen == 1 || len(text) < 2 || text[0] <= 0x80 || text[0] == 0xFF:
	case t.maxLen == 3 && text[0] == eucThird:
		if len(text) >= 3 && text[1] > 0xA0 && text[2] > 0xA0 {
			return longCodes + int(binary.BigEndian.Uint16(text[1:])), 3
		}
	case text[1] >= 0x40:
		return int(binary.BigEndian.Uint16(text)), 2
	case t.maxLen == 4 && len(text) >= 4 && text[1]-'0' < 10 && text[2]-0x81 < 126 && text[3]-'0' < 10:
		return longCodes + ((int(text[0]-0x81)*10+int(text[1]-'0'))*126+int(text[2]-0x81))*10 + int(text[3]-'0'), 4
	}
	return 0, 1
}

func (t *codeTable) appendUTF8(dst, text []byte) []byte {
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf && t.keepsASCII {
			n := asciiRun(text)
			dst, text = append(dst, text[:n]...), text[n:]
			continue
		}
		r, size := rune(t.runes[text[0]]), 1
		if r == 0 && text[0] != 0 {
			var slot int
			if slot, size = t.longSlot(text); slot < len(t.runes) {
				r = rune(t.runes[slot])
			} else if n := slot - longCodes - gbPlanes; n >= 0 && n <= utf8.MaxRune-0x10000 {
				r = rune(0x10000 + n)
			}
		}
		if r == 0 && text[0] != 0 {
			dst = appendStandIns(dst, text[:size])
		} else {
			dst = utf8.AppendRune(dst, r)
		}
		text = text[size:]
	}
	return dst
}

// asciiRun counts the bytes below 128 that text starts with.
func asciiRun(text []byte) (n int) {
	for len(text)-n >= 8 && binary.LittleEndian.Uint64(text[n:])&0x8080808080808080 == 0 {
		n += 8
	}
	for n < len(text) && text[n] < utf8.RuneSelf {
		n++
	}
	return n
}
