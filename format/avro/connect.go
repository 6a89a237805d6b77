package avro

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const connectData = "org.apache.kafka.connect.data."

var (
	connectKinds = map[string]Kind{
		"int8": Int, "int16": Int, "int32": Int, "int64": Long, "float": Float, "double": Double, "boolean": Boolean,
		"string": String, "bytes": Bytes, "struct": Record, "array": Array, "map": Map,
	}
	logicalTypes = map[string]string{
		connectData + "Decimal": "decimal", connectData + "Date": "date", connectData + "Time": "time-millis", connectData + "Timestamp": "timestamp-millis",
	}
)

// FromConnect returns the type that Confluent's AvroConverter makes of a Kafka Connect schema.
func FromConnect(s connect.Schema) Type {
	t := Type{Kind: connectKinds[s.Type], Properties: properties(&s)}
	if s.Optional && s.Default != "" {
		t.Union = NullLast
	} else if s.Optional {
		t.Union = NullFirst
	}
	switch {
	case t.Kind == Record:
		t.Name, t.Fields = cmp.Or(s.Name, "io.confluent.connect.avro.ConnectDefault"), make([]Field, len(s.Fields))
		for i, field := range s.Fields {
			t.Fields[i] = FromConnect(field).As(field.Field)
			t.Fields[i].Default = fieldDefault(&field)
		}
	case t.Kind == Array:
		t.Items = new(FromConnect(*s.Items))
	case t.Kind == Map && s.Keys.Type == "string":
		t.Items = new(FromConnect(*s.Values))
	case t.Kind == Map: // Avro's keys are strings
		entry := []Field{FromConnect(*s.Keys).As("key"), FromConnect(*s.Values).As("value")}
		t.Kind, t.Items = Array, &Type{Kind: Record, Name: "io.confluent.connect.avro.MapEntry", Fields: entry}
	}
	return t
}

func properties(s *connect.Schema) string {
	var text strings.Builder
	logical := logicalTypes[s.Name]
	if logical == "decimal" {
		text.WriteString(`,"scale":` + parameter(s, "scale") + `,"precision":` + cmp.Or(parameter(s, "connect.decimal.precision"), parameter(s, "precision"), "64"))
	}
	if s.Doc != "" {
		text.WriteString(Property("connect.doc", s.Doc))
	}
	if s.Version > 0 {
		text.WriteString(`,"connect.version":` + strconv.Itoa(s.Version))
	}
	if len(s.Parameters) > 0 {
		text.Write(s.AppendParameters([]byte(`,"connect.parameters":`)))
	}
	if s.Default != "" {
		text.WriteString(`,"connect.default":` + connectDefault(s))
	}
	if s.Name != "" {
		text.WriteString(Property("connect.name", s.Name))
	}
	if s.Type == "int8" || s.Type == "int16" {
		text.WriteString(Property("connect.type", s.Type))
	}
	if logical != "" {
		text.WriteString(Property("logicalType", logical))
	}
	return text.String()
}

func parameter(s *connect.Schema, name string) string {
	for pair := range slices.Chunk(s.Parameters, 2) {
		if pair[0] == name {
			return pair[1]
		}
	}
	return ""
}

// connectDefault writes bytes as Avro's JSON has them, a character each.
func connectDefault(s *connect.Schema) string {
	if s.Type != "bytes" || s.Default == "" {
		return s.Default
	}
	raw, _ := base64.StdEncoding.DecodeString(strings.Trim(s.Default, `"`))
	characters := make([]rune, len(raw))
	for i, b := range raw {
		characters[i] = rune(b)
	}
	return string(jsonw.Name(nil, string(characters)))
}

func fieldDefault(s *connect.Schema) string {
	switch {
	case (s.Type == "float" || s.Type == "double") && strings.HasPrefix(s.Default, `"`):
		return "" // Avro's JSON has no NaN or infinity
	case s.Type == "float" && s.Default != "":
		f, _ := strconv.ParseFloat(s.Default, 32)
		return string(jsonw.Float(nil, f, 64))
	}
	return connectDefault(s)
}
