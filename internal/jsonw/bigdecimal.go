package jsonw

import (
	"bytes"
	"math"
	"strconv"
)

// AsBigDecimal rewrites the plain number in dst[from:] as Java's BigDecimal prints it: with an exponent below 1E-6.
func AsBigDecimal(dst []byte, from int) []byte {
	if dst[from] == '-' {
		from++
	}
	fraction, small := bytes.CutPrefix(dst[from:], []byte("0."))
	if !small {
		return dst
	}
	zeros := min(len(fraction)-len(bytes.TrimLeft(fraction, "0")), len(fraction)-1)
	if zeros < 6 {
		return dst
	}
	dst = append(dst[:from], fraction[zeros])
	if rest := fraction[zeros+1:]; len(rest) > 0 {
		dst = append(append(dst, '.'), rest...)
	}
	return Int(append(dst, 'E'), int64(-zeros-1))
}

// HasExponent reports whether a document may hold a number that Float has written with an exponent.
func HasExponent(document []byte) bool {
	for {
		i := bytes.IndexByte(document, 'E')
		if i < 0 {
			return false
		}
		if mantissa := bytes.TrimRight(document[:i], "0123456789"); len(mantissa) < i && bytes.HasSuffix(mantissa, []byte(".")) {
			return true
		}
		document = document[i+1:]
	}
}

// ExpandDoubles appends a document in which each number that Float has written with an exponent has none, and every
// digit of its double.
func ExpandDoubles(dst, document []byte) []byte {
	copied := 0
	for at := 0; at < len(document); {
		start := at
		switch c := document[at]; {
		case c == '"':
			at = skipString(document, at)
		case c == '-' || c-'0' < 10:
			if at = skipNumber(document, at); at == invalid || bytes.IndexByte(document[start:at], 'E') < 0 {
				continue
			}
			if f, err := strconv.ParseFloat(string(document[start:at]), 64); err == nil {
				dst, copied = exactly(append(dst, document[copied:start]...), f), at
			}
		default:
			at++
		}
	}
	return append(dst, document[copied:]...)
}

func exactly(dst []byte, f float64) []byte {
	const mantissaBits = 53
	_, exponent := math.Frexp(f)
	return TrimFraction(strconv.AppendFloat(dst, f, 'f', max(mantissaBits-exponent, 1), 64))
}
