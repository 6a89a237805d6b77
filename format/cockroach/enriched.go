package cockroach

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// dbVersion is the release that brought the enriched envelope.
const dbVersion = "v25.2.0"

func (e *encoder) planEnriched(p *plan, table *change.Table, columns []connect.Schema) {
	key := p.Key.Schemas(columns)
	if len(key) == 0 {
		key = []connect.Schema{connect.Required("string", rowID)}
	}
	if e.config.Source {
		e.planSource(p, table.TableName, key)
	}
	if !e.config.Schema {
		return
	}
	record := func(field, suffix string, fields []connect.Schema) connect.Schema {
		return connect.Schema{Type: "struct", Name: table.Name + suffix, Field: field, Fields: fields}
	}
	var fields []connect.Schema
	if e.config.Diff {
		fields = append(fields, record("before", ".before.value", p.Row.Schemas(columns)).OrNull())
	}
	fields = append(fields, record("after", ".after.value", p.Row.Schemas(columns)))
	if e.config.Source {
		fields = append(fields, sourceSchema())
	}
	if e.config.KeyInValue {
		fields = append(fields, record("key", ".key", key))
	}
	fields = append(fields, connect.Required("int64", "ts_ns"), connect.Required("string", "op"))
	p.keyEnd = e.afterPayload(record("", ".key", key))
	p.valueEnd = e.afterPayload(connect.Schema{Type: "struct", Name: "cockroachdb.envelope", Fields: fields})
}

const beforePayload = `{"payload": `

func (e *encoder) afterPayload(s connect.Schema) []byte {
	text := bytes.ReplaceAll(s.Append(nil), []byte(`"fields":[],`), nil) // a geometry is a struct that lists none
	return slices.Concat([]byte(`, "schema": `), e.types.canonical(text, 0), []byte("}"))
}

func sourceSchema() connect.Schema {
	s := connect.Schema{Type: "struct", Name: "cockroachdb.source", Field: "source", Optional: true}
	for _, name := range []string{
		"changefeed_sink", "cluster_id", "cluster_name", "database_name", "db_version", "job_id", "node_id", "node_name", "origin",
		"schema_name", "source_node_locality", "table_name",
	} {
		s.Fields = append(s.Fields, connect.Required("string", name))
	}
	s.Fields = append(s.Fields, connect.ListOf(connect.Schema{Type: "string"}).As("primary_keys"),
		connect.Optional("string", "mvcc_timestamp"), connect.Optional("string", "ts_hlc"), connect.Optional("int64", "ts_ns"))
	return s
}

// planSource derives the cluster's id from the server, and the job's from the feed's name, so that restarts keep both.
func (e *encoder) planSource(p *plan, table change.TableName, key []connect.Schema) {
	quoted := func(text string) []byte { return e.types.canonical(jsonw.Name(nil, text), 0) }
	id, job := sha256.Sum256([]byte(e.server.Identity)), sha256.Sum256([]byte(e.config.Feed))
	id[6], id[8] = id[6]&0x0F|0x80, id[8]&0x3F|0x80 // a UUID of version 8
	database, schema := qualifiers(e.server, table)
	p.sourceStart = fmt.Appendf(nil, `, "source": {"changefeed_sink": %s, "cluster_id": "%x-%x-%x-%x-%x", "cluster_name": %s, `+
		`"database_name": %s, "db_version": %q, "job_id": "%d"`, quoted(e.config.Sink), id[:4], id[4:6], id[6:8], id[8:10], id[10:16],
		quoted(e.config.Feed), quoted(database), dbVersion, binary.BigEndian.Uint64(job[:])>>1)
	names := make([][]byte, len(key))
	for i := range key {
		names[i] = quoted(key[i].Field)
	}
	p.sourceRest = fmt.Appendf(nil, `, "node_id": "1", "node_name": "", "origin": "cockroachdb", "primary_keys": [%s], "schema_name": %s, `+
		`"source_node_locality": "", "table_name": %s`, bytes.Join(names, []byte(", ")), quoted(schema), quoted(table.Name))
}

func (ev *event) letter() byte {
	switch ev.op {
	case change.Update:
		return 'u'
	case change.Delete:
		return 'd'
	}
	return 'c'
}

// appendEnrichment appends the members that follow the key.
func (e *encoder) appendEnrichment(dst []byte, ev *event) []byte {
	if dst = append(append(dst, `, "op": "`...), ev.letter(), '"'); e.config.Source {
		dst = append(e.appendMVCC(append(dst, e.plan.sourceStart...), ev), e.plan.sourceRest...)
		if e.config.Updated {
			dst = jsonw.Uint(append(ev.at.append(append(dst, `, "ts_hlc": `...)), `, "ts_ns": `...), ev.at.nanos)
		}
		dst = append(dst, '}')
	}
	return jsonw.Int(append(dst, `, "ts_ns": `...), e.now.UnixNano())
}
