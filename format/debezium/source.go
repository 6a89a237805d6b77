package debezium

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// version names the Debezium release whose messages these follow.
const version = "3.7.1.Tailrace"

// sourceBlock is the text of the source block that is the same for all rows of one table in one transaction:
// the pieces around the two places where a row's own position goes.
type sourceBlock struct {
	start              []byte // the same for the whole feed
	head, middle, tail []byte
	// of is the table that it is ready for, in this transaction.
	of   *names
	mark change.CopyMark
	// serial counts the times that it has been prepared, and sequence is where PostgreSQL's starts in head.
	serial   uint64
	sequence int
}

var copyMarks = [...]string{
	"true", change.FirstOfTable: "first_in_data_collection", change.FirstOfCopy: "first",
	change.LastOfTable: "last_in_data_collection", change.LastOfCopy: "last",
}

func (e *encoder) prepareSource(table *names, op change.Op, mark change.CopyMark) {
	s, txn := &e.source, e.txn
	micros := txn.CommitTime
	if e.server.Kind != change.Postgres && (op == change.DDL || op == change.Truncate) {
		micros -= micros % 1000 // Debezium times a statement to the millisecond
	}
	s.of = table
	s.serial++
	if s.start == nil {
		s.start = jsonw.Name([]byte(`"source":{"version":"`+version+`","connector":"`+e.server.Kind+`","name":`), e.config.Prefix)
		s.start = append(s.start, `,"ts_ms":`...)
	}
	s.head, s.mark = jsonw.Int(append(s.head[:0], s.start...), txn.CommitTime/1000), mark
	if op == change.Read {
		s.head = append(append(append(s.head, `,"snapshot":"`...), copyMarks[mark]...), `","db":`...)
	} else {
		s.head = append(s.head, `,"snapshot":"false","db":`...)
	}
	if e.server.Kind == change.Postgres {
		s.preparePostgres(e.server.Database, txn, table)
	} else {
		s.prepareMySQL(e.batch.Bytes(txn.ID), txn, table, micros)
	}
	s.tail = append(s.tail, '}')
}

func (s *sourceBlock) preparePostgres(database string, txn *change.Txn, table *names) {
	s.head = append(jsonw.Name(s.head, database), `,"sequence":`...)
	if s.sequence, s.head = len(s.head), append(s.head, `"[`...); txn.Copied {
		s.head = append(s.head, `null,\"`...)
	} else {
		first := txn.Order
		if txn.Relayed {
			first = uint64(txn.ServerID)
		}
		s.head = append(jsonw.Uint(append(s.head, `\"`...), first), `\",\"`...)
	}
	s.middle = fineTimes(s.middle[:0], txn.CommitTime)
	s.middle = append(append(s.middle, `,"schema":`...), table.schemaName...)
	s.middle = append(append(s.middle, `,"table":`...), table.tableName...)
	if txn.XID == 0 {
		s.middle = append(s.middle, `,"txId":null,"lsn":`...)
	} else {
		s.middle = append(jsonw.Uint(append(s.middle, `,"txId":`...), uint64(txn.XID)), `,"lsn":`...)
	}
	if txn.Origin == "" {
		s.tail = append(s.tail[:0], `,"xmin":null,"origin":null,"origin_lsn":null`...)
		return
	}
	s.tail = jsonw.Name(append(s.tail[:0], `,"xmin":null,"origin":`...), txn.Origin)
	s.tail = jsonw.Uint(append(s.tail, `,"origin_lsn":`...), txn.OriginLSN)
}

func (s *sourceBlock) prepareMySQL(id []byte, txn *change.Txn, table *names, micros int64) {
	s.head = fineTimes(append(append(s.head, table.schemaName...), `,"sequence":null`...), micros)
	s.head = append(append(s.head, `,"table":`...), table.tableName...)
	s.head = append(jsonw.Uint(append(s.head, `,"server_id":`...), uint64(txn.ServerID)), `,"gtid":`...)
	if txn.HasGTID {
		s.head, _ = jsonw.String(s.head, id)
	} else {
		s.head = append(s.head, "null"...)
	}
	s.head = append(jsonw.Name(append(s.head, `,"file":`...), txn.File), `,"pos":`...)
	if txn.Thread == 0 {
		s.tail = append(s.tail[:0], `,"thread":null,"query":null`...)
		return
	}
	s.tail = append(jsonw.Uint(append(s.tail[:0], `,"thread":`...), uint64(txn.Thread)), `,"query":null`...)
}

func fineTimes(dst []byte, micros int64) []byte {
	return jsonw.Int(append(jsonw.Int(append(dst, `,"ts_us":`...), micros), `,"ts_ns":`...), micros*1000)
}

func (e *encoder) appendSource(dst []byte, row *change.Row) []byte {
	s := &e.source
	if e.server.Kind != change.Postgres {
		dst = jsonw.Uint(append(dst, s.head...), row.Offset)
		return append(jsonw.Uint(append(dst, `,"row":`...), uint64(row.Index)), s.tail...)
	}
	dst = e.appendSequence(append(dst, s.head[:s.sequence]...), row)
	return append(jsonw.Uint(append(dst, s.middle...), row.Offset), s.tail...)
}

// appendSequence writes PostgreSQL's. COPY logs many rows at one LSN, and a third number keeps their sequences apart.
func (e *encoder) appendSequence(dst []byte, row *change.Row) []byte {
	if dst = jsonw.Uint(append(dst, e.source.head[e.source.sequence:]...), row.Offset); row.Index > 0 {
		dst = jsonw.Uint(append(dst, `\",\"`...), uint64(row.Index))
	}
	return append(dst, `\"]"`...)
}
