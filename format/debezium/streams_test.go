package debezium

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestAPostgreSQLSchemaChange(t *testing.T) {
	var b change.Batch
	var out change.Messages
	addRow(t, &b, &change.Table{TableName: change.TableName{Schema: "s", Name: `a"b`}, Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: change.Int, Declared: change.Declaration{Type: "int4", TypeOID: 23, Length: new(10)}},
	}}, change.DDL, nil, nil)
	b.Rows[0].Schema = &change.SchemaChange{Kind: change.AlterTable, Previous: change.TableName{Schema: "s", Name: "old"}}
	if err := JSON("p").NewEncoder(postgres, false).Encode(&b, &out); err != nil {
		t.Fatal(err)
	}
	const want = `"databaseName":"db","schemaName":"s","ddl":null,"tableChanges":[{"type":"ALTER","id":"\"s\".\"a\"\"b\"","previousId":"\"s\".\"old\"",` +
		`"table":{"defaultCharsetName":null,"primaryKeyColumnNames":["id"],"columns":[{"name":"id","jdbcType":4,"nativeType":23,"typeName":"int4",` +
		`"typeExpression":"int4","charsetName":null,"length":10,"scale":null,"position":1,"optional":false,"autoIncremented":false,"generated":false,` +
		`"comment":null,"defaultValueExpression":null,"enumValues":null}],"comment":null}}],"id":"0/10:s.a\"b:1s"}`
	if m := out.List[0]; m.Topic != "p" || m.Partition != firstPartition || string(out.Key(m.Key)) != `{"databaseName":"db"}` || !strings.HasSuffix(string(out.Value(m.Value)), want) {
		t.Errorf("got %+v %s %s", m, out.Keys, out.Values)
	}
}

func TestADroppedTableGivesUpItsTopic(t *testing.T) {
	var b change.Batch
	addRow(t, &b, orders, change.Truncate, nil, nil)
	addRow(t, &b, &change.Table{TableName: orders.TableName}, change.DDL, nil, nil)
	addRow(t, &b, &change.Table{TableName: change.TableName{Schema: "shop", Name: "or€ders"}}, change.Truncate, nil, nil)
	b.Rows[1].Schema = &change.SchemaChange{Kind: change.DropTable}
	if err := JSON("p").NewEncoder(postgres, false).Encode(&b, new(change.Messages)); err != nil {
		t.Errorf("the topic is still held: %v", err)
	}
}

func BenchmarkPlan(b *testing.B) {
	batch, out := new(change.Batch), new(change.Messages)
	for i := range 10_000 {
		table := *orders
		table.Name = fmt.Sprint("orders", i)
		addRow(b, batch, &table, change.Truncate, nil, nil)
	}
	b.ReportAllocs()
	for b.Loop() {
		out.Reset()
		if err := Debezium("p").NewEncoder(postgres, false).Encode(batch, out); err != nil {
			b.Fatal(err)
		}
	}
}
