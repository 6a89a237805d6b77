package connect

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	// ErrNotBoolean asks for a plan in which the column is not declared BOOLEAN.
	ErrNotBoolean = errors.New("the column is declared BOOLEAN and holds a number other than 0 and 1")
	errUnsigned   = errors.New("the value is above the largest int64: use --with bigint.unsigned.handling.mode=precise")
)

func intSchema(bits int) Schema {
	width := 8
	for width < min(bits, 64) {
		width *= 2
	}
	return Schema{Type: "int" + strconv.Itoa(width)}
}

func (mp *Mapper) mapInt(c *change.Column) Mapping {
	if IsDeclaredBoolean(c) && mp.Server != change.Postgres && !mp.Readable {
		return Mapping{Schema{Type: "boolean"}, writeDeclaredBoolean, "false"}
	}
	return Mapping{intSchema(c.Bits), WriteInt, "0"}
}

// IsDeclaredBoolean reports whether a MySQL TINYINT was spelled BOOLEAN.
func IsDeclaredBoolean(c *change.Column) bool {
	return c.Declared.Type == "BOOLEAN" || c.Declared.Type == "BOOL"
}

func writeDeclaredBoolean(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	if v.Uint() > 1 {
		return dst, ErrNotBoolean
	}
	return WriteBool(dst, b, v)
}

// WriteInt is the Writer of a signed Scalar.
func WriteInt(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return jsonw.Int(dst, v.Int()), nil
}

func (mp *Mapper) mapUnsigned(c *change.Column) Mapping {
	if c.Bits == 64 && mp.PreciseUnsigned {
		return Mapping{decimalSchema(20, 0), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			var digits [20]byte
			dst, _ = mp.buffers.unscaler.Append(dst, strconv.AppendUint(digits[:0], v.Uint(), 10), 0)
			return dst, nil
		}, `"AA=="`}
	}
	typed := !mp.Readable
	return Mapping{intSchema(c.Bits + 1), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		if typed && v.Uint() > math.MaxInt64 {
			return dst, errUnsigned
		}
		return jsonw.Uint(dst, v.Uint()), nil
	}, "0"}
}

func (mp *Mapper) mapFloat(c *change.Column) Mapping {
	kind, bits := "double", c.Bits
	spelling, _, _ := strings.Cut(c.Declared.Type, " ")
	switch {
	case mp.Readable:
	case mp.Server == change.Postgres:
		if bits == 32 {
			kind = "float"
		}
	case spelling == "REAL" && mp.Binary32 && bits == 64:
	case spelling == "REAL": // a double, which Debezium declares as a float; we keep all its digits
		kind = "float"
	case bits == 64, c.Declared.Scale != nil, spelling == "" && c.Precision > 0, spelling == "FLOAT4":
		bits = 64 // Debezium takes FLOAT(M,D) and FLOAT4 for doubles
	default:
		kind = "float"
	}
	return Mapping{Schema{Type: kind}, func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return jsonw.Float(dst, v.Float(), bits), nil
	}, "0.0"}
}
