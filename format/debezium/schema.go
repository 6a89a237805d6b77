package debezium

import (
	"bytes"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var envelopeHead, beforeField = []byte(`{"schema":{"type":"struct","fields":[`), []byte(`,"field":"before"},`)

// envelopeRest returns the fields that follow an envelope's images.
func (e *encoder) envelopeRest() []connect.Schema {
	if e.onlyImages() {
		return nil
	}
	return afterImages(e.server.Kind)
}

// topFields are the envelope's last, which are scalars.
var topFields = []connect.Schema{
	connect.Required("string", "op"), connect.Optional("int64", "ts_ms"), connect.Optional("int64", "ts_us"), connect.Optional("int64", "ts_ns"),
}

func afterImages(serverKind string) []connect.Schema {
	return slices.Concat([]connect.Schema{sourceSchema(serverKind), connect.TransactionBlock}, topFields)
}

func (e *encoder) envelopeName(namePrefix string) (name string, version int) {
	if e.events != nil {
		return "io.debezium.connector." + e.server.Kind + ".Data", 0
	}
	return namePrefix + "Envelope", 2
}

// renderEnvelopeTail renders an envelope's schema from the end of the new image's up to its name.
func (e *encoder) renderEnvelopeTail() []byte {
	dst := []byte(`,"field":"after"}`)
	for _, field := range e.envelopeRest() {
		dst = field.Append(append(dst, ','))
	}
	return append(dst, `],"optional":false,"name":`...)
}

func imageSchema(namePrefix string, columns []connect.Schema) connect.Schema {
	return connect.Schema{Type: "struct", Fields: columns, Optional: true, Name: namePrefix + "Value"}
}

// openEnvelope returns, in pieces, the text before a row's payload.
func (e *encoder) openEnvelope(namePrefix string, columns []connect.Schema) [][]byte {
	e.scratch = imageSchema(namePrefix, columns).Append(e.scratch[:0])
	image := bytes.Clone(e.scratch[:len(e.scratch)-1])
	name, version := e.envelopeName(namePrefix)
	end := jsonw.Name(nil, name)
	if version > 0 {
		end = jsonw.Int(append(end, `,"version":`...), int64(version))
	}
	return [][]byte{envelopeHead, image, beforeField, image, e.envelopeTail, append(end, `},"payload":`...)}
}

func sourceSchema(serverKind string) connect.Schema {
	snapshot := connect.Named("string", "io.debezium.data.Enum", "allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental")
	snapshot.Optional, snapshot.Default, snapshot.Field = true, `"false"`, "snapshot"
	s := connect.Named("struct", "io.debezium.connector."+serverKind+".Source")
	s.Field, s.Fields = "source", []connect.Schema{
		connect.Required("string", "version"), connect.Required("string", "connector"), connect.Required("string", "name"), connect.Required("int64", "ts_ms"), snapshot,
		connect.Required("string", "db"), connect.Optional("string", "sequence"), connect.Optional("int64", "ts_us"), connect.Optional("int64", "ts_ns"),
	}
	if serverKind == change.Postgres {
		s.Fields = append(s.Fields, connect.Required("string", "schema"), connect.Required("string", "table"), connect.Optional("int64", "txId"),
			connect.Optional("int64", "lsn"), connect.Optional("int64", "xmin"), connect.Optional("string", "origin"), connect.Optional("int64", "origin_lsn"))
	} else {
		s.Fields = append(s.Fields, connect.Optional("string", "table"), connect.Required("int64", "server_id"), connect.Optional("string", "gtid"),
			connect.Required("string", "file"), connect.Required("int64", "pos"), connect.Required("int32", "row"), connect.Optional("int64", "thread"), connect.Optional("string", "query"))
	}
	return s
}

// openPayload returns the text before a payload, and closePayload adds the text after it.
func openPayload(s connect.Schema, withSchema bool) []byte {
	if !withSchema {
		return nil
	}
	return append(s.Append([]byte(`{"schema":`)), `,"payload":`...)
}

func closePayload(dst []byte, withSchema bool) []byte {
	if !withSchema {
		return dst
	}
	return append(dst, '}')
}

// open and close are those of a value.
func (e *encoder) open(s connect.Schema) []byte { return openPayload(s, e.valueSchemas) }

func (e *encoder) close(dst []byte) []byte { return closePayload(dst, e.valueSchemas) }
