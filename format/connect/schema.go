package connect

import (
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Schema is a Kafka Connect schema.
type Schema struct {
	Type   string
	Fields []Schema
	// Items describes an array's elements, and Keys and Values a map's.
	Items, Keys, Values *Schema
	Optional            bool
	Name                string
	Version             int
	Doc                 string
	// Parameters holds names and values in turn.
	Parameters []string
	// Default is JSON.
	Default string
	Field   string
}

// Logical begins the names of Connect's own dates, times and decimals.
const Logical = "org.apache.kafka.connect.data."

// Named returns a logical type, at version 1.
func Named(connectType, name string, parameters ...string) Schema {
	return Schema{Type: connectType, Name: name, Version: 1, Parameters: parameters}
}

// Required returns a field that cannot be null.
func Required(connectType, field string) Schema { return Schema{Type: connectType, Field: field} }

// Optional returns a field that can be null.
func Optional(connectType, field string) Schema {
	return Schema{Type: connectType, Optional: true, Field: field}
}

// Record returns a struct, at version 1.
func Record(name string, fields ...Schema) Schema {
	return Schema{Type: "struct", Name: name, Version: 1, Fields: fields}
}

// MapOf returns a map.
func MapOf(keys, values Schema) Schema { return Schema{Type: "map", Keys: &keys, Values: &values} }

// ListOf returns an array.
func ListOf(items Schema) Schema { return Schema{Type: "array", Items: &items} }

// OrNull returns an optional copy.
func (s Schema) OrNull() Schema {
	s.Optional = true
	return s
}

// As returns a copy that is a field of a struct.
func (s Schema) As(field string) Schema {
	s.Field = field
	return s
}

// Append writes the members in the order of Connect's JSON converter: a key's schema is part of the key's bytes.
func (s Schema) Append(dst []byte) []byte {
	dst = jsonw.Name(append(dst, `{"type":`...), s.Type)
	if s.Type == "struct" {
		dst = append(dst, `,"fields":[`...)
		for i, field := range s.Fields {
			dst = field.Append(jsonw.Comma(dst, i))
		}
		dst = append(dst, ']')
	}
	if s.Items != nil {
		dst = s.Items.Append(append(dst, `,"items":`...))
	}
	if s.Keys != nil {
		dst = s.Values.Append(append(s.Keys.Append(append(dst, `,"keys":`...)), `,"values":`...))
	}
	dst = strconv.AppendBool(append(dst, `,"optional":`...), s.Optional)
	dst = member(dst, `,"name":`, s.Name)
	if s.Version > 0 {
		dst = jsonw.Int(append(dst, `,"version":`...), int64(s.Version))
	}
	dst = member(dst, `,"doc":`, s.Doc)
	if len(s.Parameters) > 0 {
		dst = s.AppendParameters(append(dst, `,"parameters":`...))
	}
	if s.Default != "" {
		dst = append(append(dst, `,"default":`...), s.Default...)
	}
	return append(member(dst, `,"field":`, s.Field), '}')
}

// AppendParameters writes them as an object.
func (s Schema) AppendParameters(dst []byte) []byte {
	dst = append(dst, '{')
	for i := 0; i < len(s.Parameters); i += 2 {
		dst = jsonw.Name(append(jsonw.Name(jsonw.Comma(dst, i), s.Parameters[i]), ':'), s.Parameters[i+1])
	}
	return append(dst, '}')
}

func member(dst []byte, prefix, value string) []byte {
	if value == "" {
		return dst
	}
	return jsonw.Name(append(dst, prefix...), value)
}

// TransactionBlock is the member of an envelope that gives an event's place in its transaction.
var TransactionBlock = Record("event.block",
	Required("string", "id"), Required("int64", "total_order"), Required("int64", "data_collection_order")).OrNull().As("transaction")
