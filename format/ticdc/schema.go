package ticdc

import (
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// The schemas of rows are put together as text, since TiCDC orders their members otherwise than Kafka Connect does.

var sourceSchema = connect.Schema{Type: "struct", Name: "io.debezium.connector.mysql.Source", Field: "source", Fields: []connect.Schema{
	connect.Required("string", "version"), connect.Required("string", "connector"), connect.Required("string", "name"), connect.Required("int64", "ts_ms"),
	{
		Type: "string", Optional: true, Name: "io.debezium.data.Enum", Version: 1, Parameters: []string{"allowed", "true,last,false,incremental"},
		Default: `"false"`, Field: "snapshot",
	},
	connect.Required("string", "db"), connect.Optional("string", "sequence"), connect.Optional("string", "table"), connect.Required("int64", "server_id"),
	connect.Optional("string", "gtid"), connect.Required("string", "file"), connect.Required("int64", "pos"), connect.Required("int32", "row"),
	connect.Optional("int64", "thread"), connect.Optional("string", "query"), connect.Required("int64", "commit_ts"), connect.Required("string", "cluster_id"),
}}

// envelopeTail is an envelope's schema after those of its images.
var envelopeTail = func() (dst []byte) {
	for i, field := range []connect.Schema{sourceSchema, connect.Required("string", "op"), connect.Optional("int64", "ts_ms"), connect.TransactionBlock} {
		dst = field.Append(jsonw.Comma(dst, i))
	}
	return append(dst, "]}"...)
}()

var unfitInTable = regexp.MustCompile(`[^\w.]`)

// namespace returns what comes before a table's own name in those of its schemas.
func (e *encoder) namespace(table change.TableName) string {
	return connect.AdjustAvro.Apply(e.config.ClusterID, false) + "." + connect.AdjustAvro.Apply(table.Schema, false) + "."
}

// schemaName returns the start of the names of a table's schemas.
func (e *encoder) schemaName(table change.TableName) string {
	return e.namespace(table) + unfitInTable.ReplaceAllString(table.Name, "_")
}

// columnSchemas renders the fields' schemas, with commas between them.
func (e *encoder) columnSchemas(fields connect.Fields, columns []connect.Schema) (dst []byte) {
	for i, f := range fields {
		s, start := columns[f.Index], len(dst)+min(i, 1)
		s.Default = ""
		dst = s.Append(jsonw.Comma(dst, i))
		if value := columns[f.Index].Default; value != "" {
			dst = append(dst[:len(dst)-1], `,"default":`+value+"}"...)
		}
		if e.config.Extension {
			dst = slices.Insert(dst, start+1, append(jsonw.Name([]byte(`"tidb_type":`), e.tidbType(f.Column)), ',')...)
		}
	}
	return dst
}

func (e *encoder) tidbType(c *change.Column) string {
	t := tidb.TypeOf(e.Server.Kind, c)
	t.Unsigned, t.Zerofill = t.Unsigned && t.Name != "decimal", false
	return t.Short()
}

func keySchema(name string, columns []byte) [][]byte {
	return [][]byte{slices.Concat([]byte(`{"type":"struct","name":"`+name+`.Key","optional":false,"fields":[`), columns, []byte("]}"))}
}

func imageSchemas(name string, columns []byte) [][]byte {
	start := `{"type":"struct","optional":true,"name":"` + name + `.Value","field":`
	return [][]byte{[]byte(start + `"before","fields":[`), columns, []byte("]}," + start + `"after","fields":[`), columns, []byte("]},")}
}

func envelopeSchema(name string, images ...[]byte) [][]byte {
	start := []byte(`{"type":"struct","optional":false,"name":"` + name + `.Envelope","version":1,"fields":[`)
	return slices.Concat([][]byte{start}, images, [][]byte{envelopeTail})
}
