package change

import (
	"context"
	"errors"
)

// Copier is a Log whose tables can be read while it streams. But for Wake and NewReader, its methods are called from
// within the Receiver's, between two transactions.
type Copier interface {
	Log
	// Tables lists the captured tables, in the order of their names.
	Tables(ctx context.Context) ([]TableName, error)
	// Describe returns how to copy a table, in the version that the log's next row of it would have. It fails with
	// ErrGone or ErrLeftOut for one that is not captured.
	Describe(ctx context.Context, name TableName) (*Copy, error)
	// Here describes the cursor's place as the transaction of copied rows, and gives those rows' Offset.
	Here() (txn Txn, offset uint64)
	// NewReader opens another connection to the same server.
	NewReader(ctx context.Context) (TableReader, error)
	// Wake makes a Stream that is waiting for its server call Flush. It does not block.
	Wake()
}

// Copy says how to copy one version of a table.
type Copy struct {
	Table *Table
	// Order is empty for a table without a key that can page it. Otherwise it differs between any two versions whose
	// Keys cannot be exchanged.
	Order string
	// Estimate is the server's guess at the number of rows, or 0.
	Estimate int64
	// Where is the user's SQL condition on the rows, or empty. The engine sets it.
	Where string
	Plan  ReadPlan
}

// ReadPlan is a source's own record of how to read a table, which only its readers look into.
type ReadPlan interface{ IsReadPlan() }

// Key is a place in the order of a table's key. Only the source can read it, and only its server can compare two.
type Key []byte

// KeyRange holds the keys after one and up to another. An empty Key is no bound.
type KeyRange struct {
	After Key `json:"after,omitempty"`
	UpTo  Key `json:"up_to,omitempty"`
}

var (
	// ErrStale matches the failure of a read that has met another version of the table than it was given, or none.
	ErrStale = errors.New("the table has changed")
	// ErrGone says that there is no such table.
	ErrGone = errors.New("the table is gone")
	// ErrLeftOut says that the feed does not select the table.
	ErrLeftOut = errors.New("the table is not selected")
	// ErrFull is a RowWriter's request for no more rows.
	ErrFull = errors.New("the chunk is full")
)

// TableReader is one connection that reads tables, in one goroutine, with no lock beyond a plain read's.
type TableReader interface {
	// Begin opens a snapshot of a table. It sees every transaction that the Log had passed when Begin was called,
	// which the server may take a while to make visible.
	Begin(ctx context.Context, c *Copy) (Snapshot, error)
	// Read gives out a range's first rows in key order, each exactly as the log would give it, and reports whether
	// the range has more. After ErrFull it returns true and no error. A table without an Order is read whole.
	Read(ctx context.Context, r KeyRange, rows int, out RowWriter) (more bool, err error)
	// Last returns the table's greatest key, or none if it is empty. It may be called after ErrFull.
	Last(ctx context.Context) (Key, error)
	// Split returns a key about so many rows into a range, or none if the range is no longer than that.
	Split(ctx context.Context, r KeyRange, rows int) (Key, error)
	// End closes the snapshot, if one is open.
	End(ctx context.Context) error
	Close()
}

// Snapshot ties a read to the log.
type Snapshot struct {
	// Past is a position past every transaction that it sees.
	Past Position
	// Sees is set for a table without an Order. It reports false for known where the server cannot tell.
	Sees func(txn *Txn) (seen, known bool)
}

// RowWriter takes the rows of a read.
type RowWriter interface {
	// Batch returns the batch in which to build the next row's values.
	Batch() *Batch
	// Append adds a row. It keeps no hold on the key.
	Append(row Image, key Key) error
	// Moved replaces what Begin returned, for a table whose reads see what has been written since.
	Moved(Snapshot)
}

// Divergence says that a table's rows are not those that its events so far would give.
type Divergence struct {
	Table TableName
	Kind  DivergenceKind
	// Replace says that earlier events may have given the table rows, or keys, that it no longer has.
	Replace bool
	// Previous is the captured name that the table had, if it was renamed.
	Previous TableName
	// Cause completes the sentence "The table has diverged because…".
	Cause string
}

// DivergenceKind says how a table has come to diverge.
type DivergenceKind uint8

// The kinds of divergence.
const (
	// Joined is a table that is new to the feed, with rows that never passed through it. It is reported before any of
	// its logged rows.
	Joined DivergenceKind = iota + 1
	// Missed is a table that has gained, lost or changed rows without their being logged.
	Missed
	// Restated is a table whose rows are the same ones, under another name or with values that DDL has rewritten.
	Restated
	// Suspected is one of the tables that an unlogged write may have reached.
	Suspected
	// ParentRenamed is a partitioned table whose rows go by the names of its partitions. They need no copy, but rules
	// may have reached them by its Previous name.
	ParentRenamed
)

// CopyMark tells where a copied row stands. An end has no mark if the rows that would bear it have been deleted.
type CopyMark uint8

// The marks besides that of an ordinary row, which is 0.
const (
	FirstOfTable CopyMark = iota + 1
	FirstOfCopy
	LastOfTable
	LastOfCopy
)
