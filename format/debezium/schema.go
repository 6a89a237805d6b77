package debezium

import (
	"bytes"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// schema is a Kafka Connect schema.
type schema struct {
	Type   string
	Fields []schema
	// Items describes an array's elements, and Keys and Values a map's.
	Items, Keys, Values *schema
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

func named(connectType, name string, parameters ...string) schema {
	return schema{Type: connectType, Name: name, Version: 1, Parameters: parameters}
}

func required(connectType, field string) schema { return schema{Type: connectType, Field: field} }

func optional(connectType, field string) schema {
	return schema{Type: connectType, Optional: true, Field: field}
}

func record(name string, fields ...schema) schema {
	return schema{Type: "struct", Name: name, Version: 1, Fields: fields}
}

func listOf(items schema) schema { return schema{Type: "array", Items: &items} }

func (s schema) orNull() schema {
	s.Optional = true
	return s
}

func (s schema) as(field string) schema {
	s.Field = field
	return s
}

// append writes the members in the order of Connect's JSON converter: a key's schema is part of the key's bytes.
func (s schema) append(dst []byte) []byte {
	dst = jsonw.Name(append(dst, `{"type":`...), s.Type)
	if s.Type == "struct" {
		dst = append(dst, `,"fields":[`...)
		for i, field := range s.Fields {
			dst = field.append(comma(dst, i))
		}
		dst = append(dst, ']')
	}
	if s.Items != nil {
		dst = s.Items.append(append(dst, `,"items":`...))
	}
	if s.Keys != nil {
		dst = s.Values.append(append(s.Keys.append(append(dst, `,"keys":`...)), `,"values":`...))
	}
	dst = strconv.AppendBool(append(dst, `,"optional":`...), s.Optional)
	dst = member(dst, `,"name":`, s.Name)
	if s.Version > 0 {
		dst = jsonw.Int(append(dst, `,"version":`...), int64(s.Version))
	}
	dst = member(dst, `,"doc":`, s.Doc)
	if len(s.Parameters) > 0 {
		dst = append(dst, `,"parameters":{`...)
		for i := 0; i < len(s.Parameters); i += 2 {
			dst = jsonw.Name(append(jsonw.Name(comma(dst, i), s.Parameters[i]), ':'), s.Parameters[i+1])
		}
		dst = append(dst, '}')
	}
	if s.Default != "" {
		dst = append(append(dst, `,"default":`...), s.Default...)
	}
	return append(member(dst, `,"field":`, s.Field), '}')
}

func comma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

func member(dst []byte, prefix, value string) []byte {
	if value == "" {
		return dst
	}
	return jsonw.Name(append(dst, prefix...), value)
}

var envelopeHead, beforeField = []byte(`{"schema":{"type":"struct","fields":[`), []byte(`,"field":"before"},`)

// envelopeTail renders an envelope's schema from the end of the new image's up to its name.
func envelopeTail(serverKind string) []byte {
	dst := []byte(`,"field":"after"}`)
	for _, field := range []schema{
		sourceSchema(serverKind), transactionBlock,
		required("string", "op"), optional("int64", "ts_ms"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
	} {
		dst = field.append(append(dst, ','))
	}
	return append(dst, `],"optional":false,"name":`...)
}

// openEnvelope returns, in pieces, the text before a row's payload.
func (e *encoder) openEnvelope(namePrefix string, columns []schema) [][]byte {
	e.scratch = schema{Type: "struct", Fields: columns, Optional: true, Name: namePrefix + "Value"}.append(e.scratch[:0])
	image := bytes.Clone(e.scratch[:len(e.scratch)-1])
	name := append(jsonw.Name(nil, namePrefix+"Envelope"), `,"version":2},"payload":`...)
	return [][]byte{envelopeHead, image, beforeField, image, e.envelopeTail, name}
}

func sourceSchema(serverKind string) schema {
	snapshot := named("string", "io.debezium.data.Enum", "allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental")
	snapshot.Optional, snapshot.Default, snapshot.Field = true, `"false"`, "snapshot"
	s := named("struct", "io.debezium.connector."+serverKind+".Source")
	s.Field, s.Fields = "source", []schema{
		required("string", "version"), required("string", "connector"), required("string", "name"), required("int64", "ts_ms"), snapshot,
		required("string", "db"), optional("string", "sequence"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
	}
	if serverKind == change.Postgres {
		s.Fields = append(s.Fields, required("string", "schema"), required("string", "table"), optional("int64", "txId"),
			optional("int64", "lsn"), optional("int64", "xmin"), optional("string", "origin"), optional("int64", "origin_lsn"))
	} else {
		s.Fields = append(s.Fields, optional("string", "table"), required("int64", "server_id"), optional("string", "gtid"),
			required("string", "file"), required("int64", "pos"), required("int32", "row"), optional("int64", "thread"), optional("string", "query"))
	}
	return s
}
