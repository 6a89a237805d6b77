package feed

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
)

// badRow is a row that cannot be encoded or delivered. Its batch has no checkpoint but at its end, so to deliver the
// rows before it, the feed reads them again and stops short of this one, or of its transaction.
type badRow struct {
	error
	txn     string
	table   change.TableName
	ordinal uint64
	isDDL   bool
	// alone says that nothing before it is left to deliver.
	alone bool
}

func newBadRow(u *unit, index int, doing string, cause error) *badRow {
	row := &u.batch.Rows[index]
	if u.batch.Txns[row.Txn].Copied { // its batch is read again, whole
		return &badRow{error: fmt.Errorf("%s a row copied from %s: %w", doing, row.Table.TableName, cause), alone: true}
	}
	txn := string(u.batch.Bytes(u.batch.Txns[row.Txn].ID))
	return &badRow{
		error: fmt.Errorf("%s a change to %s in transaction %s: %w", doing, row.Table.TableName, txn, cause),
		txn:   txn, table: row.Table.TableName, ordinal: row.Ordinal, isDDL: row.Op == change.DDL,
	}
}

func (r *badRow) Unwrap() error { return r.error }

func (r *badRow) is(row *change.Row, txnID []byte) bool {
	return row.Ordinal == r.ordinal && (row.Op == change.DDL) == r.isDDL && row.Table.TableName == r.table && string(txnID) == r.txn
}

func (r *badRow) same(other *badRow) bool {
	return r.txn == other.txn && r.table == other.table && r.ordinal == other.ordinal && r.isDDL == other.isDDL
}
