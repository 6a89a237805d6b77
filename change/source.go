package change

import (
	"context"
	"strings"
	"time"
)

// DefaultTimeout is how long a source or sink waits for a silent server, unless its Config says otherwise.
const DefaultTimeout = 30 * time.Second

// Position is a place between two transactions in a source's log. Only that source can read it.
type Position string

// Brief returns the part that means something to a person, which ends at the first space.
func (p Position) Brief() string {
	brief, _, _ := strings.Cut(string(p), " ")
	return brief
}

// Source is a database that has a log.
type Source interface {
	Connect(ctx context.Context) (Log, error)
	// Drop removes what Log.Create made. A checkpoint is proof that what has the feed's name is the feed's.
	Drop(ctx context.Context, hasCheckpoint bool) error
}

// Server says whose log a connection reads.
type Server struct {
	// Kind is Postgres, MySQL or MariaDB.
	Kind     string
	Database string
	// Identity differs between any two logs whose positions cannot be exchanged.
	Identity string
}

// The kinds of server, named as Debezium names its connectors.
const (
	Postgres = "postgresql"
	MySQL    = "mysql"
	MariaDB  = "mariadb"
)

// Start is what a source needs to go on reading.
type Start struct {
	Position   Position
	Dictionary Dictionary
	// Since, from CreateAt, is a commit time that the log has not reached at Position. The engine passes over
	// transactions until it does.
	Since int64
}

// Dictionary is what a source must remember beside its position, in entries of its own making, which are stored only
// when they change. A value is never empty, and never changes once it is handed over.
type Dictionary map[string][]byte

// WholeDictionary is the key of the one entry that a dictionary had in format version 1.
const WholeDictionary = ""

// Log is one connection to a source. Only Confirm may be called while another method runs.
type Log interface {
	Server() Server
	// Check reports why a new feed could not start. It changes nothing.
	Check(ctx context.Context) error
	// Create makes the server keep its log for a new feed, from now on. After a crash it may be called again.
	Create(ctx context.Context) (Start, error)
	// Translate returns the place in this log of a position in another server's, as after a failover. It fails with
	// ErrOtherLog unless this log can be shown to continue that one. It changes nothing.
	Translate(ctx context.Context, identity string, at Position) (Position, error)
	// End returns a position past every transaction committed so far.
	End(ctx context.Context) (Position, error)
	// Stream gives out the transactions after from, in commit order, until ctx ends, out fails or the log does.
	// It returns that error. A log that no longer has all of them is an error.
	Stream(ctx context.Context, from Start, out Receiver) error
	// Confirm lets the server discard its log up to a position. It does not block.
	Confirm(Position)
	// Close passes on the last confirmation and disconnects.
	Close()
}

// RowReader is a Log that can read a table as it is now. The Receiver calls it during the Append of the row.
type RowReader interface {
	// LookUp fills in an image's unlogged columns from the row that has its key, and marks them LookedUp. It leaves
	// those that it cannot have: the row or the column may be gone, or the key not logged.
	LookUp(ctx context.Context, b *Batch, table *Table, image []Value) error
}

// Lister is a Log that can describe its tables. The Receiver calls it during Attach.
type Lister interface {
	// List returns the captured tables, as far as it knows them, in versions that are only for checking options.
	List(ctx context.Context) ([]*Table, error)
}

// Evictor is a Log whose server lets only one process read for a feed.
type Evictor interface {
	// Evict ends the connections of an earlier process of the feed, which the caller has fenced.
	Evict(ctx context.Context) error
}

// Cursor is a source's place in its log: after the last transaction that ended, and before any that is open.
// The engine asks for it only now and then, so that no transaction pays for rendering a position.
type Cursor interface {
	Position() Position
	// Reached reports whether the cursor is at or past a position.
	Reached(Position) bool
}

// Receiver takes a source's changes, from one goroutine. Its methods block while the sink is behind.
type Receiver interface {
	// Attach comes first, once the log is open. The cursor is read only during later calls to the Receiver.
	Attach(Cursor) error
	// Begin opens a transaction. It copies id into txn.ID.
	Begin(txn Txn, id []byte) error
	// Batch returns the batch in which to build the next row's values.
	Batch() *Batch
	// Append adds a row to the open transaction.
	Append(Row) error
	// Commit ends the open transaction, if there is one. The cursor has moved past it, or past a stretch of log
	// that holds nothing to deliver.
	Commit() error
	// Flush says that the source is about to wait for its server.
	Flush() error
	// Remember sets an entry of the dictionary, or with nil removes it, as of the next Attach or Commit.
	// Keys that begin with "copy " or "shape " are the engine's.
	Remember(key string, value []byte)
	// Diverged may come at any time, before Attach too. What the source remembers after it is stored no earlier than
	// the engine's answer to it, so a crash makes the source notice again. An error must end the stream.
	Diverged(Divergence) error
}
