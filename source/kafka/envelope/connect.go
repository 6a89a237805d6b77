package envelope

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// connectSchema is Kafka Connect's, or CockroachDB's likeness of it.
type connectSchema struct {
	Type, Name, Field string
	Optional          bool
	Default           json.RawMessage
	Parameters        map[string]string
	Fields            []connectSchema
	Items, Keys       *connectSchema
	TiDBType          string `json:"tidb_type"`
}

func (d *Decoder) connectFields(m *Message) (fields []field, _ error) {
	var s connectSchema
	if err := json.Unmarshal(m.schema, &s); err != nil {
		return nil, fmt.Errorf("its schema is not one of Kafka Connect's: %w", err)
	}
	i := slices.IndexFunc(s.Fields, func(image connectSchema) bool { return image.Field == "after" })
	if i < 0 {
		i = slices.IndexFunc(s.Fields, func(image connectSchema) bool { return image.Field == "before" })
	}
	if i < 0 || len(s.Fields[i].Fields) > maxColumns {
		return nil, errors.New("its schema does not describe a row")
	}
	for _, column := range s.Fields[i].Fields {
		// TiCDC declares a virtual column twice, and never sends it.
		if i := slices.IndexFunc(fields, func(f field) bool { return f.Name == column.Field }); i >= 0 {
			fields = slices.Delete(fields, i, i+1)
		} else {
			fields = append(fields, d.connectField(m, &column))
		}
	}
	return fields, nil
}

// keyField describes a column that only the key has.
func (d *Decoder) keyField(m *Message, name string) (field, bool) {
	var key struct{ Schema connectSchema }
	if m.schema != nil && json.Unmarshal(m.Key, &key) == nil {
		for _, column := range key.Schema.Fields {
			if column.Field == name {
				return d.connectField(m, &column), true
			}
		}
	}
	return field{}, false
}

func typed(t change.Type, f form) field { return field{Column: change.Column{Type: t}, Form: f} }

func sized(t change.Type, f form, bits int) field {
	return field{Column: change.Column{Type: t, Bits: bits}, Form: f}
}

func timed(t change.Type, f form, digits int) field {
	return field{Column: change.Column{Type: t, Scale: digits}, Form: f}
}

var plainTypes = map[string]field{
	"boolean": typed(change.Bool, asBool), "string": typed(change.Text, asText), "bytes": typed(change.Bytes, asBase64),
	"int8": sized(change.Int, asInteger, 8), "int16": sized(change.Int, asInteger, 16),
	"int32": sized(change.Int, asInteger, 32), "int64": sized(change.Int, asInteger, 64),
	"float": sized(change.Float, asFloat, 32), "float32": sized(change.Float, asFloat, 32),
	"double": sized(change.Float, asFloat, 64), "float64": sized(change.Float, asFloat, 64),
}

// logicalTypes goes by names without io.debezium or org.apache.kafka.
var logicalTypes = map[string]field{
	"data.Json": typed(change.JSON, asText), "data.Uuid": typed(change.UUID, asText), "data.Xml": typed(change.XML, asText),
	"data.Ltree": typed(change.LabelPath, asText), "data.Tsvector": typed(change.Lexemes, asText),
	"data.Enum": typed(change.Enum, asText), "data.EnumSet": typed(change.Set, asText), "data.Bits": typed(change.BitString, asPackedBits),
	"connect.data.Decimal": typed(change.Decimal, asUnscaled), "data.VariableScaleDecimal": typed(change.Decimal, asScaleAndValue),

	"time.Year": typed(change.Year, asInteger),
	"time.Date": typed(change.Date, asDays), "connect.data.Date": typed(change.Date, asDays), "time.IsoDate": typed(change.Date, asISO),
	"time.Time": timed(change.Time, asMillis, 3), "connect.data.Time": timed(change.Time, asMillis, 3),
	"time.MicroTime": timed(change.Time, asMicros, 6), "time.NanoTime": timed(change.Time, asNanos, 6),
	"time.IsoTime": timed(change.Time, asISO, 6), "time.ZonedTime": timed(change.TimeTZ, asISO, 6),
	"time.Timestamp": timed(change.Timestamp, asMillis, 3), "connect.data.Timestamp": timed(change.Timestamp, asMillis, 3),
	"time.MicroTimestamp": timed(change.Timestamp, asMicros, 6), "time.NanoTimestamp": timed(change.Timestamp, asNanos, 6),
	"time.IsoTimestamp": timed(change.Timestamp, asISO, 6), "time.ZonedTimestamp": timed(change.TimestampTZ, asISO, 6),
	microInstant:         timed(change.TimestampTZ, asMicros, 6),
	"time.MicroDuration": timed(change.Interval, asMicros, 6), "time.Interval": timed(change.Interval, asISO, 6),

	"time.StructuredDate": typed(change.Date, asParts), "time.StructuredTime": timed(change.Time, asParts, 6),
	"time.StructuredZonedTime": timed(change.TimeTZ, asParts, 6), "time.StructuredTimestamp": timed(change.Timestamp, asParts, 6),
	"time.StructuredZonedTimestamp": timed(change.TimestampTZ, asParts, 6), "time.StructuredDuration": timed(change.Interval, asParts, 6),

	"data.geometry.Geometry": typed(change.Geometry, asWKB), "data.geometry.Geography": typed(change.Geography, asWKB),
	"data.geometry.Point": typed(change.Point, asCoordinates), "data.geometry.Line": typed(change.Line, asCoordinates),
	"data.geometry.Circle": typed(change.Circle, asCoordinates),
	"data.FloatVector":     sized(change.Vector, asFloats, 32), "data.DoubleVector": sized(change.Vector, asFloats, 32),
	"data.TiDBVectorFloat32": sized(change.Vector, asFloats, 32), "data.SparseDoubleVector": typed(change.SparseVector, asEntries),
}

// changefeedTypes goes by the type and the name in an enriched envelope's schema.
var changefeedTypes = map[string]field{
	"bytes ": typed(change.Bytes, asSQL), "float64 decimal": typed(change.Decimal, asNumber), "string date": typed(change.Date, asISO),
	"string time": timed(change.Time, asISO, 6), "string timestamp": timed(change.Timestamp, asISO, 6),
}

func (d *Decoder) connectField(m *Message, s *connectSchema) field {
	f := d.connectType(m, s)
	f.Name, f.Nullable, f.SchemaDefault = s.Field, s.Optional, string(s.Default)
	declared := m.Table.declaration(s.Field)
	const propagated = "__debezium.source.column."
	if name := s.Parameters[propagated+"type"]; name != "" {
		length, scale := numberIn(s.Parameters[propagated+"length"]), numberIn(s.Parameters[propagated+"scale"])
		declared = new(declare(m.Dialect, name, length, scale, nil))
	} else if declared == nil && s.TiDBType != "" {
		declared = new(parseType(s.TiDBType))
	}
	if declared != nil {
		d.refine(m, &f, *declared)
	}
	return f
}

func numberIn(text string) *int {
	if n, err := strconv.ParseInt(text, 10, 32); err == nil {
		return new(int(n))
	}
	return nil
}

func (d *Decoder) connectType(m *Message, s *connectSchema) field {
	f, known := logicalTypes[strings.TrimPrefix(strings.TrimPrefix(s.Name, "io.debezium."), "org.apache.kafka.")]
	if m.Producer == Cockroach && !m.isAvro {
		f, known = changefeedTypes[s.Type+" "+s.Name]
		f.Loose = f.Type == change.Time || f.Type == change.Timestamp
	}
	if !known {
		f, known = plainTypes[s.Type]
	}
	parameter := func(names ...string) (n int) {
		for _, name := range names {
			n = cmp.Or(n, *cmp.Or(numberIn(s.Parameters[name]), new(0)))
		}
		return n
	}
	isPostgres := m.Dialect == change.Postgres
	switch {
	case f.Type == change.Decimal:
		f.SchemaScale = parameter("scale")
		if precision := parameter("connect.decimal.precision", "precision"); precision > 0 && max(precision, f.SchemaScale, -f.SchemaScale) <= maxShift {
			f.Precision, f.Scale = precision, f.SchemaScale
		}
	case f.Type == change.Enum, f.Type == change.Set:
		f.Labels = splitLabels(s.Parameters["allowed"], !isPostgres)
	case f.Type == change.BitString:
		if f.Length = max(parameter("length"), 0); f.Length == math.MaxInt32 {
			f.Length = 0
		}
	case f.Type == change.Point && !isPostgres:
		f.Type, f.Form, f.SQLType, f.Declared.Type = change.Geometry, asWKB, "point", "POINT"
	case f.Type == change.Interval && f.Form == asParts && !isPostgres:
		f.Type = change.Time
	case f.Type == change.Float && !isPostgres && m.Producer == Debezium && !m.isAvro: // which calls a REAL a float, though it is a double
		f.Bits = 64
	case known:
	case s.Type == "map" && isPostgres && s.Keys != nil && s.Keys.Type == "string":
		return typed(change.Hstore, asPairs)
	case s.Type == "array" && isPostgres && s.Items != nil && s.Items.Type != "array":
		element := d.connectType(m, s.Items)
		element.Nullable = s.Items.Optional
		if element.Loose {
			element = typed(change.Text, asText)
		}
		return field{Column: change.Column{Type: change.Array, Element: &element.Column}, Form: element.Form, SchemaScale: element.SchemaScale}
	default:
		return typed(change.JSON, asEmbedded)
	}
	return f
}

// splitLabels reads a list in which a backslash may escape a comma or another.
func splitLabels(list string, escaped bool) (labels []string) {
	var label []byte
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case escaped && c == '\\' && i+1 < len(list) && (list[i+1] == ',' || list[i+1] == '\\'):
			i++
			label = append(label, list[i])
		case c == ',':
			labels, label = append(labels, string(label)), label[:0]
		default:
			label = append(label, c)
		}
	}
	if list == "" {
		return nil
	}
	return append(labels, string(label))
}

// doubleDigits is the most that any decimal can have and still come back from a double.
const doubleDigits = 15

var binaryForms = map[string]form{"": asBase64, "bytes": asBase64, "base64": asBase64, "base64-url-safe": asBase64URL, "hex": asHex}

// refine gives a field its declared type, if its values can be read as that.
func (d *Decoder) refine(m *Message, f *field, declared change.Column) {
	switch plainText := f.Type == change.Text; {
	case f.Type == change.Decimal && declared.Type == change.Decimal:
		if declared.Precision == 0 || declared.Scale != f.SchemaScale || f.Form != asUnscaled {
			return
		}
	case f.Type == change.BitString && declared.Type == change.BitString && declared.Length == 0,
		f.Type == declared.Type && (f.Type == change.Enum || f.Type == change.Set || f.Type == change.Array):
		return
	case f.Type == declared.Type, f.Type == change.Int && declared.Type == change.Uint:
	case declared.Type == change.Decimal && (plainText || f.Type == change.Float && declared.Precision > 0 && declared.Precision <= doubleDigits):
		f.Form = asNumber
	case plainText && declared.Type == change.Bytes && m.Producer == TiCDC:
		f.Form = asBase64
	case plainText && declared.Type == change.Bytes && d.config.Binary != "":
		f.Form = binaryForms[d.config.Binary]
	default:
		return
	}
	declared.Name, declared.Nullable = f.Name, f.Nullable
	f.Column = declared
}

var ticdcForms = map[change.Type]form{
	change.Int: asInteger, change.Uint: asInteger, change.Year: asInteger, change.Float: asFloat, change.Text: asText, change.Enum: asText,
	change.Set: asText, change.JSON: asText, change.Bytes: asBase64, change.BitString: asPackedBits, change.Date: asDays, change.Time: asMicros,
	change.Timestamp: asMicros, change.TimestampTZ: asISO, change.Vector: asFloats,
}

// ticdcField describes a column of a message without a schema. Unlike Debezium, TiCDC has only one way to write each type.
func ticdcField(c change.Column) (field, bool) {
	form, known := ticdcForms[c.Type]
	switch {
	case c.Type == change.Timestamp && c.Scale <= 3:
		form = asMillis
	case c.Type == change.Decimal && c.Precision > 0 && c.Precision <= doubleDigits:
		form, known = asNumber, true
	}
	return field{Column: c, Form: form}, known
}
