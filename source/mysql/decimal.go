package mysql

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// A decimal is stored in big-endian groups of nine digits, counted outwards from the point, with the first bit set for
// a positive number and all bits flipped for a negative one.
var groupSizes = [10]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func validDecimal(precision, scale int) bool {
	return precision >= 1 && precision <= 81 && scale <= precision
}

// decimalGroups appends the number of digits in each group.
func decimalGroups(groups []int, precision, scale int) []int {
	for whole := precision - scale; whole > 0; whole -= groups[len(groups)-1] {
		groups = append(groups, (whole-1)%9+1)
	}
	for ; scale > 0; scale -= 9 {
		groups = append(groups, min(scale, 9))
	}
	return groups
}

// groupReader reads one decimal's groups in turn.
type groupReader struct {
	flip, sign uint64
}

func newGroupReader(r *wire.Reader) groupReader {
	if len(r.Rest) > 0 && r.Rest[0]&0x80 == 0 {
		return groupReader{flip: ^uint64(0), sign: 0x80}
	}
	return groupReader{sign: 0x80}
}

func (g *groupReader) next(r *wire.Reader, digits int) uint64 {
	width := 8 * uint(groupSizes[digits])
	n := (r.Big(groupSizes[digits]) ^ g.flip ^ g.sign<<(width-8)) & (1<<width - 1)
	g.sign, r.Failed = 0, r.Failed || n >= uint64(jsonw.Powers[digits])
	return n
}

func decimalReader(precision, scale int) valueReader {
	if precision > change.MaxScalarDigits {
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			return b.Extend(appendDecimal(b.Data, r, precision, scale)), nil
		}
	}
	groups := decimalGroups(nil, precision, scale)
	return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
		g, n := newGroupReader(r), int64(0)
		for _, digits := range groups {
			n = n*jsonw.Powers[digits] + int64(g.next(r, digits))
		}
		if g.flip != 0 {
			n = -n
		}
		return change.IntValue(n), nil
	}
}

// appendDecimal appends the decimal as a literal.
func appendDecimal(dst []byte, r *wire.Reader, precision, scale int) []byte {
	var scratch [81]byte
	g, all := newGroupReader(r), scratch[:0]
	for _, digits := range decimalGroups(make([]int, 0, 11), precision, scale) {
		all = jsonw.Padded(all, g.next(r, digits), digits)
	}
	if g.flip != 0 {
		dst = append(dst, '-')
	}
	whole := bytes.TrimLeft(all[:precision-scale], "0")
	if dst = append(dst, whole...); len(whole) == 0 {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	return append(append(dst, '.'), all[precision-scale:]...)
}

// trimZeroFill takes the leading zeros of a ZEROFILL column off a literal.
func trimZeroFill(literal []byte) []byte {
	for len(literal) > 1 && literal[0] == '0' && literal[1] != '.' {
		literal = literal[1:]
	}
	return literal
}
