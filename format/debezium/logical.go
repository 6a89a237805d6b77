package debezium

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// planLogicalMessages makes the plan of change.MessageTable.
func (e *encoder) planLogicalMessages() *plan {
	const name = "io.debezium.connector.postgresql.Message"
	p := &plan{table: change.MessageTable, topic: e.messageTopic(), names: namesOf(change.TableName{})}
	p.fullName = []byte(`"message"`)
	var columns []schema
	for _, c := range p.table.Columns {
		c.Nullable = true
		f, s := e.planColumn(&c)
		p.fields, columns = append(p.fields, f), append(columns, s)
	}
	p.shown, p.keyStart = len(columns), e.open(record(name+"Key", columns[0]))
	p.valueStart = [][]byte{e.open(record(name+"Value", required("string", "op"), optional("int64", "ts_ms"),
		sourceSchema(e.server.Kind), transactionBlock, record(name, columns...).as("message")))}
	return p
}

func (e *encoder) messageTopic() string { return e.config.Prefix + ".message" }

func (e *encoder) appendLogicalMessage(dst []byte, row *change.Row, ev event) (_ []byte, err error) {
	dst = jsonw.Int(append(dst, `{"op":"m","ts_ms":`...), e.now.UnixMilli())
	dst = e.appendTransaction(e.appendSource(append(dst, ','), row), row)
	e.notedBefore = e.notedBefore[:0]
	return e.appendImage(append(dst, `,"message":`...), ev.after, true, &e.notedAfter)
}
