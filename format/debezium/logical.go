package debezium

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// planLogicalMessages makes the plan of change.MessageTable.
func (e *encoder) planLogicalMessages() (_ *plan, err error) {
	const name = "io.debezium.connector.postgresql.Message"
	p := &plan{table: change.MessageTable, route: route.Route{Topic: e.messageTopic()}, names: namesOf(change.TableName{})}
	p.inID = "message"
	optional := *p.table
	optional.Columns = slices.Clone(optional.Columns)
	for i := range optional.Columns {
		optional.Columns[i].Nullable = true
	}
	var columns []connect.Schema
	if p.Plan, columns, err = e.mapper.Plan(&optional, nil); err != nil {
		return nil, err
	}
	key := connect.Record(name+"Key", columns[0])
	value := connect.Record(name+"Value", connect.Required("string", "op"), connect.Optional("int64", "ts_ms"),
		sourceSchema(e.server.Kind), connect.TransactionBlock, connect.Record(name, columns...).As("message"))
	p.keyStart, p.valueStart = openPayload(key, e.config.Schemas), [][]byte{e.open(value)}
	p.subjects = e.newSubjects(p.route.Topic, key, value, &e.server.Database)
	p.shapes = &shapes{key: key, value: value}
	return p, nil
}

func (e *encoder) messageTopic() string { return e.config.Prefix + ".message" }

func (e *encoder) appendLogicalMessage(dst []byte, row *change.Row, ev event) (_ []byte, err error) {
	dst = jsonw.Int(append(dst, `{"op":"m","ts_ms":`...), e.now.UnixMilli())
	dst = e.appendTransaction(e.appendSource(append(dst, ','), row), row)
	return e.plan.Row.AppendAfter(append(dst, `,"message":`...), e.batch, ev.after, &e.notes)
}
