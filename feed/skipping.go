package feed

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
)

// errBehind ends a skip whose destination the feed has passed.
var errBehind = errors.New("the place is behind the feed")

// skipping makes a run count the changes and deliver none. It still follows schemas, and notices the tables that need a copy.
type skipping struct {
	// upTo is where it ends, if that is before the log's end. With one, that is after a transaction that has changes.
	upTo change.Position
	one  bool
	// saved says that the sink has the run's checkpoint, so that the source may be told of it.
	saved bool

	Skipped
	counted uint64 // the serial of the last transaction
	// refusal is an error that no other way of skipping may get round.
	refusal error
}

// Skipped counts changes that are not delivered.
type Skipped struct {
	Transactions  int64 `json:"transactions"`
	Changes       int64 `json:"changes"`
	SchemaChanges int64 `json:"schema_changes"`
	// Last is the id of the last of the transactions.
	Last string `json:"last_transaction,omitempty"`
	// Tables has each table's share of the Changes. A checkpoint does not keep it.
	Tables map[string]int64 `json:"-"`
}

func (s *skipping) isBehind(cursor change.Cursor) bool { return s.upTo != "" && cursor.Reached(s.upTo) }

func (s *skipping) isDone(p *progress, end change.Position) bool {
	return s.saved || s.one && s.Transactions > 0 || s.isBehind(p.cursor) || p.cursor.Reached(end)
}

func (b *batcher) skip(s *skipping, row *change.Row, undelivered bool) error {
	defer b.dropRow()
	if !undelivered {
		return nil
	}
	if row.Op == change.DDL {
		if s.refusal = b.checkRename(row); s.refusal != nil || b.transformer.Ignores(row) {
			return s.refusal
		}
		s.SchemaChanges++
	} else {
		s.Changes++
		s.Tables[b.tally.table]++
	}
	if s.counted != b.progress.serial {
		s.counted, s.Last = b.progress.serial, string(b.progress.txnID)
		s.Transactions++
	}
	return nil
}
