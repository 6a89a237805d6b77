package debezium

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	errNotBoolean = errors.New("the column is declared BOOLEAN and holds a number other than 0 and 1")
	errUnsigned   = errors.New("the value is above the largest int64: use --with bigint.unsigned.handling.mode=precise")
)

func intSchema(bits int) schema {
	width := 8
	for width < min(bits, 64) {
		width *= 2
	}
	return schema{Type: "int" + strconv.Itoa(width)}
}

func (e *encoder) mapInt(c *change.Column) mapping {
	if isDeclaredBoolean(c) && e.server.Kind != change.Postgres && !e.config.Readable {
		return mapping{schema{Type: "boolean"}, writeDeclaredBoolean, "false"}
	}
	return mapping{intSchema(c.Bits), writeInt, "0"}
}

// isDeclaredBoolean reports whether a MySQL TINYINT was spelled BOOLEAN.
func isDeclaredBoolean(c *change.Column) bool {
	return c.Declared.Type == "BOOLEAN" || c.Declared.Type == "BOOL"
}

func writeDeclaredBoolean(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	if v.Uint() > 1 {
		return dst, errNotBoolean
	}
	return writeBool(dst, b, v)
}

func writeInt(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return jsonw.Int(dst, v.Int()), nil
}

func (e *encoder) mapUnsigned(c *change.Column) mapping {
	if c.Bits == 64 && e.config.PreciseUnsigned {
		return mapping{decimalSchema(20, 0), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			var digits [20]byte
			dst, _ = e.buffers.unscaler.Append(dst, strconv.AppendUint(digits[:0], v.Uint(), 10), 0)
			return dst, nil
		}, `"AA=="`}
	}
	typed := !e.config.Readable
	return mapping{intSchema(c.Bits + 1), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		if typed && v.Uint() > math.MaxInt64 {
			return dst, errUnsigned
		}
		return jsonw.Uint(dst, v.Uint()), nil
	}, "0"}
}

func (e *encoder) mapFloat(c *change.Column) mapping {
	kind, bits := "double", c.Bits
	spelling, _, _ := strings.Cut(c.Declared.Type, " ")
	switch {
	case e.config.Readable:
	case e.server.Kind == change.Postgres:
		if bits == 32 {
			kind = "float"
		}
	case spelling == "REAL": // a double, which Debezium declares as a float; we keep all its digits
		kind = "float"
	case bits == 64, c.Declared.Scale != nil, spelling == "" && c.Precision > 0, spelling == "FLOAT4":
		bits = 64 // Debezium takes FLOAT(M,D) and FLOAT4 for doubles
	default:
		kind = "float"
	}
	return mapping{schema{Type: kind}, func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return jsonw.Float(dst, v.Float(), bits), nil
	}, "0.0"}
}
