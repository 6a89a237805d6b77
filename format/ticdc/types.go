package ticdc

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// mapColumn is TiCDC's mapping where that is not Debezium's.
func (e *encoder) mapColumn(c *change.Column) connect.Mapping {
	if write := tidb.TextWriter(e.Server.Kind, c); write != nil {
		m := connect.Mapping{Schema: connect.Schema{Type: "string"}, Write: write, Zero: `""`}
		switch c.Type {
		case change.JSON:
			m.Schema = connect.Named("string", "io.debezium.data.Json")
		case change.Vector:
			m.Schema.Name, m.Zero = "io.debezium.data.TiDBVectorFloat32", `"[]"`
		}
		return m
	}
	m := e.mapper.Standard(c)
	switch c.Type {
	case change.Int:
		return e.mapper.Standard(&change.Column{Type: change.Int, Bits: max(c.Bits, 16)}) // BOOLEAN too
	case change.Float:
		return mapFloat(c)
	case change.Decimal, change.Money:
		if mode := e.config.Decimals; mode == "" || mode == connect.DecimalDouble {
			return connect.Mapping{Schema: connect.Schema{Type: "double"}, Write: doubleWriter(c.Scale, mode == connect.DecimalDouble), Zero: "0"}
		}
	case change.Geometry, change.Geography:
		return e.mapper.Standard(&change.Column{Type: change.Bytes})
	case change.Enum, change.Set:
		allowed := make([]string, len(c.Labels))
		for i, label := range c.Labels {
			allowed[i] = strings.ReplaceAll(label, ",", `\,`)
		}
		m.Schema.Parameters = []string{"allowed", strings.Join(allowed, ",")}
	}
	return m
}

// adjustDefaults undoes two of Debezium's ways: a default in place of a zero date, and one made up for an expression.
func (e *encoder) adjustDefaults(fields connect.Fields, columns []connect.Schema) {
	for i, f := range fields {
		c := f.Column
		if !c.Nullable && c.Type.IsMoment() {
			fields[i].Padding = e.mapColumn(c).Zero
		}
		if e.Server.Kind == change.Postgres && c.Default == nil {
			columns[f.Index].Default = ""
		}
	}
}

func mapFloat(c *change.Column) connect.Mapping {
	kind, bits := "double", c.Bits
	if bits == 32 && c.Precision == 0 {
		kind = "float"
	}
	return connect.Mapping{Schema: connect.Schema{Type: kind}, Zero: "0", Write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return appendFloat(dst, v.Float(), bits), nil
	}}
}

// appendFloat spells a number as Go's JSON encoders do.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch magnitude := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return jsonw.Float(dst, f, bits)
	case magnitude != 0 && (magnitude < 1e-6 || magnitude >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

var errRounded = errors.New("a double cannot carry the value: use --with decimal.handling.mode=string to keep its digits, " +
	"or --with decimal.handling.mode=double to round it as TiCDC does")

// A double carries every number of 15 digits.
const exactBelow = 1e15

// doubleWriter writes a decimal as the double that reads back as the same digits, or if it may round, as the nearest.
func doubleWriter(scale int, round bool) connect.Writer {
	var digits, shortest []byte
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		var literal []byte
		if v.Kind == change.Scalar {
			digits = jsonw.Decimal(digits[:0], v.Int(), scale)
			literal = digits
		} else {
			literal = b.Bytes(v)
		}
		if literal = jsonw.TrimFraction(literal); v.Kind == change.Scalar && -exactBelow < v.Int() && v.Int() < exactBelow {
			return append(dst, literal...), nil
		}
		f, ok := change.ParseFloat(literal, 64)
		if !ok {
			return dst, connect.ErrNotDouble
		}
		if !round && !change.IsNonFinite(literal) {
			if shortest = strconv.AppendFloat(shortest[:0], f, 'f', -1, 64); !bytes.Equal(shortest, literal) {
				return dst, errRounded
			}
		}
		return appendFloat(dst, f, 64), nil
	}
}
