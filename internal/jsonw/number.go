package jsonw

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Int appends an integer.
func Int(dst []byte, n int64) []byte {
	if n < 0 {
		return Uint(append(dst, '-'), -uint64(n))
	}
	return Uint(dst, uint64(n))
}

// Uint appends an integer, eight digits at a time: an event has a dozen of them, and strconv takes twice as long.
func Uint(dst []byte, n uint64) []byte {
	switch {
	case n < 10:
		return append(dst, '0'+byte(n))
	case n < 1e8:
		digits := eightDigits(n)
		leading := bits.TrailingZeros64(digits) / 8
		dst = binary.LittleEndian.AppendUint64(dst, (digits|zeros)>>(8*leading))
		return dst[:len(dst)-leading]
	}
	return binary.LittleEndian.AppendUint64(Uint(dst, n/1e8), eightDigits(n%1e8)|zeros)
}

const zeros = 0x3030303030303030

// eightDigits spreads n < 1e8 over eight bytes, first digit lowest, by dividing several lanes in one multiplication.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7F_0000007F
	pairs := hundreds | (fours-hundreds*100)<<16
	tens := pairs * 103 >> 10 & 0x000F_000F_000F_000F
	return tens | (pairs-tens*10)<<8
}

// Padded appends the last width digits of n, with leading zeros.
func Padded(dst []byte, n uint64, width int) []byte {
	if width > 8 {
		dst, width = Padded(dst, n/1e8, width-8), 8
	}
	dst = binary.LittleEndian.AppendUint64(dst, (eightDigits(n%1e8)|zeros)>>(64-8*width))
	return dst[:len(dst)-8+width]
}

// Float appends the shortest number that reads back as f, a float of 32 or 64 bits.
// NaN and the infinities, which JSON lacks, become strings.
func Float(dst []byte, f float64, size int) []byte {
	magnitude := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case magnitude == 0 || magnitude >= 1e-3 && magnitude < 1e7:
		// Most were typed with few decimals. A decimal of under 15 digits is the only one so short that reads back as its double.
		if micros := math.Round(f * 1e6); size == 64 && micros/1e6 == f && f != 0 {
			dst = Decimal(dst, int64(micros), 6)
			for dst[len(dst)-1] == '0' && dst[len(dst)-2] != '.' {
				dst = dst[:len(dst)-1]
			}
			return dst
		}
		return withPoint(strconv.AppendFloat(dst, f, 'f', -1, size), len(dst))
	}
	var scratch [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], f, 'e', -1, size), []byte("e"))
	if len(mantissa) <= len("-1") {
		// Java writes the nearest number of two digits, which for the very smallest does not end in 0.
		mantissa, exponent, _ = bytes.Cut(strconv.AppendFloat(scratch[:0], f, 'e', 1, size), []byte("e"))
	}
	dst = append(append(dst, mantissa...), 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent, "+-0")...)
}

// Vector appends a list of little-endian float32s, each in one of strconv's formats.
func Vector(dst, floats []byte, format byte) []byte {
	dst = append(dst, '[')
	for i := 0; i+4 <= len(floats); i += 4 {
		dst = strconv.AppendFloat(Comma(dst, i), float64(math.Float32frombits(binary.LittleEndian.Uint32(floats[i:]))), format, -1, 32)
	}
	return append(dst, ']')
}

func withPoint(dst []byte, from int) []byte {
	if bytes.IndexByte(dst[from:], '.') < 0 {
		return append(dst, ".0"...)
	}
	return dst
}

// Powers holds the powers of ten that fit in an int64.
var Powers = [19]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// Decimal appends, without quotes, the number that has these digits with scale of them after the point.
func Decimal(dst []byte, digits int64, scale int) []byte {
	magnitude := uint64(digits)
	if digits < 0 {
		dst, magnitude = append(dst, '-'), -magnitude
	}
	dst = Uint(dst, magnitude/uint64(Powers[scale]))
	if scale == 0 {
		return dst
	}
	return Padded(append(dst, '.'), magnitude, scale)
}

// TrimFraction cuts the zeros off the end of a text that has a point, and then the point if that is last.
func TrimFraction(text []byte) []byte {
	if bytes.IndexByte(text, '.') < 0 {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

// TwosComplement appends n as Java's BigInteger stores it, in base 64: big-endian, in the fewest bytes.
func TwosComplement(dst []byte, n int64) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(n))
	// Base64's encoder would move raw to the heap.
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw[7-bits.Len64(uint64(n^n>>63))/8:]), '"')
}

// Unscaler writes the digits of decimal literals of any length. Its zero value is ready, and it reuses its memory.
type Unscaler struct {
	n, product, word big.Int
	raw              []byte
}

// Append appends, as TwosComplement does, the literal's value times ten to the power of scale.
// It reports false if that is not a whole number.
func (u *Unscaler) Append(dst, literal []byte, scale int) ([]byte, bool) {
	literal, negative := bytes.CutPrefix(literal, []byte("-"))
	wanted := len(literal) + scale
	if point := bytes.IndexByte(literal, '.'); point >= 0 {
		wanted = point + scale
	}
	u.n.SetInt64(0)
	var chunk int64
	chunkDigits := 0
	for i := 0; i < len(literal) || wanted > 0; i++ {
		digit := byte('0')
		if i < len(literal) {
			digit = literal[i]
		}
		if digit == '.' || wanted <= 0 && digit == '0' {
			continue
		}
		if wanted <= 0 {
			return dst, false
		}
		chunk, chunkDigits, wanted = chunk*10+int64(digit-'0'), chunkDigits+1, wanted-1
		if chunkDigits == len(Powers)-1 || wanted == 0 {
			u.product.Mul(&u.n, u.word.SetInt64(Powers[chunkDigits]))
			u.n.Add(&u.product, u.word.SetInt64(chunk))
			chunk, chunkDigits = 0, 0
		}
	}
	// The complement of -n is n-1 with its bits flipped.
	if negative = negative && u.n.Sign() != 0; negative {
		u.n.Sub(&u.n, u.word.SetInt64(1))
	}
	u.raw = u.n.FillBytes(append(u.raw[:0], make([]byte, u.n.BitLen()/8+1)...))
	if negative {
		for i := range u.raw {
			u.raw[i] ^= 0xFF
		}
	}
	return Base64(dst, u.raw), true
}
