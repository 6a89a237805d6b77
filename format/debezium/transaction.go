package debezium

import (
	"bytes"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (e *encoder) transactionStream() stream {
	total := connect.Record("event.collection", connect.Required("string", "data_collection"), connect.Required("int64", "event_count")).OrNull()
	return e.newStream("Transaction", e.config.Prefix+"."+e.config.TransactionTopic,
		connect.Record("io.debezium.connector.common.TransactionMetadataKey", connect.Required("string", "id")),
		connect.Record("io.debezium.connector.common.TransactionMetadataValue", connect.Required("string", "status"), connect.Required("string", "id"),
			connect.Optional("int64", "event_count"), connect.ListOf(total).OrNull().As("data_collections"), connect.Required("int64", "ts_ms")))
}

// appendTxnID writes the transaction's name. For PostgreSQL, Debezium's ends in the LSN of the message that holds it.
// For MySQL without GTIDs it is file=…,pos=….
func (e *encoder) appendTxnID(dst []byte, lsn uint64) []byte {
	switch txn := e.txn; {
	case e.config.Readable || txn.HasGTID || txn.Relayed:
		dst, _ = jsonw.String(dst, e.batch.Bytes(txn.ID))
		return dst
	case e.server.Kind == change.Postgres:
		dst = jsonw.Uint(append(jsonw.Uint(append(dst, '"'), uint64(txn.XID)), ':'), lsn)
	default:
		start := len(dst)
		dst = jsonw.Name(append(dst, `"file`...), txn.File)
		dst[start+len(`"file`)], dst[len(dst)-1] = '=', ','
		if id := e.batch.Bytes(txn.ID); txn.BeginOffset == 0 {
			dst = append(append(dst, "pos="...), id[bytes.LastIndexByte(id, ':')+1:]...)
		} else {
			dst = jsonw.Uint(append(dst, "pos="...), txn.BeginOffset)
		}
	}
	return append(dst, '"')
}

// appendTransaction writes an event's transaction block. The event is counted once it is written.
func (e *encoder) appendTransaction(dst []byte, row *change.Row) []byte {
	if e.count.Rows == 0 {
		return append(dst, `,"transaction":null`...)
	}
	dst = e.appendTxnID(append(dst, `,"transaction":{"id":`...), row.Offset)
	dst = jsonw.Uint(append(dst, `,"total_order":`...), e.count.Events+1)
	return append(jsonw.Uint(append(dst, `,"data_collection_order":`...), e.count.TableEvents+1), '}')
}

func (e *encoder) encodeBegin() {
	dst := e.startBoundary("BEGIN", e.count.FirstOffset)
	e.sendBoundary(change.RoleBegin, "BEGIN", append(dst, `,"event_count":null,"data_collections":null`...))
}

func (e *encoder) encodeEnd() {
	var events uint64
	e.totals = e.totals[:0]
	for _, total := range e.batch.Totals[e.txn.Totals.Start:e.txn.Totals.End] {
		if total.Table == "" {
			total.Table = "LOGICAL_DECODING_MESSAGE"
		}
		if events += total.Events; total.Events > 0 {
			e.totals = append(e.totals, total)
		}
	}
	slices.SortStableFunc(e.totals, func(x, y change.Total) int { return connect.HashOrder(x.Table, y.Table, len(e.totals)) })

	dst := e.startBoundary("END", change.ParseLSN(e.batch.Bytes(e.txn.End)))
	dst = append(jsonw.Uint(append(dst, `,"event_count":`...), events), `,"data_collections":[`...)
	for i, total := range e.totals {
		dst = jsonw.Name(append(jsonw.Comma(dst, i), `{"data_collection":`...), total.Table)
		dst = append(jsonw.Uint(append(dst, `,"event_count":`...), total.Events), '}')
	}
	e.sendBoundary(change.RoleEnd, "END", append(dst, ']'))
}

func (e *encoder) startBoundary(status string, lsn uint64) []byte {
	e.txnID = e.appendTxnID(e.txnID[:0], lsn)
	dst := append(append(e.startValue(&e.transactions), `{"status":"`...), status...)
	return append(append(dst, `","id":`...), e.txnID...)
}

func (e *encoder) sendBoundary(role change.Role, status string, dst []byte) {
	e.transactions.role = role
	millis := e.txn.CommitTime / 1000
	dst = append(jsonw.Int(append(dst, `,"ts_ms":`...), millis), '}')
	e.send(&e.transactions, e.txnID, dst, millis, func(id []byte) []byte { return e.identifyBoundary(id, status) })
}
