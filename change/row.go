package change

// Op is what a Row reports.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	Update
	Delete
	Truncate
	// Read is a row copied from the table, not taken from the log.
	Read
	// DDL is a schema change, which Row.Schema describes.
	DDL
	// Emit is a logical message: a row of MessageTable.
	Emit
)

// Image is a row's state before or after a change: one Value for each column. The zero Image is absent.
type Image struct {
	start, end uint32
}

// Row is one change.
type Row struct {
	Table *Table
	// View is nil unless column options have altered the table.
	View *View
	Op   Op
	// LookedUp says that values of the new image may be.
	LookedUp bool
	// Paired marks the insert of an update that was split, whose delete is the row before. The two share a fate.
	Paired bool
	// Unchecked says that a MySQL client made the change with foreign_key_checks off, so that nothing cascaded either.
	Unchecked bool
	Mark      CopyMark
	// Lag is a Counter's to set, for its format: how far the row's timestamp is behind its place in the transaction.
	Lag           uint32
	Before, After Image
	// OtherKey is set on the halves of an update that changed the key: the image whose key this one became or came from.
	OtherKey Image
	Schema   *SchemaChange
	// Offset is where the source logged the change: an LSN, or a binlog event's offset in its file.
	// Index tells apart the rows that share it.
	Offset uint64
	Index  uint32

	// Txn indexes the batch's Txns. The engine sets it.
	Txn uint32
	// Ordinal counts, from 1, the changes to this table in this transaction; schema changes have a count of their own.
	// The engine sets it. With the transaction's ID and the table's name it identifies the change across restarts.
	// The halves of an update share it, and differ in their Op.
	Ordinal uint64
}

// Gone returns the name of a table that a schema change drops or renames.
func (r *Row) Gone() (TableName, bool) {
	if r.Schema.Kind == DropTable {
		return r.Table.TableName, true
	}
	return r.Schema.Previous, r.Schema.Previous.Name != "" && r.Schema.Previous != r.Table.TableName
}

// Keyed returns the image that has a row's key: a delete's old one, and any other row's new one.
func (b *Batch) Keyed(row *Row) []Value {
	if row.Op == Delete {
		return b.Image(row.Before)
	}
	return b.Image(row.After)
}

// KeyChanged reports whether an update is known to have changed its row's key.
func (b *Batch) KeyChanged(update *Row) bool { return b.Changed(update, update.Table.Key) }

// Changed reports whether an update is known to have changed any of the columns.
func (b *Batch) Changed(update *Row, columns []int) bool {
	before, after := b.Image(update.Before), b.Image(update.After)
	if before == nil || after == nil {
		return false
	}
	for _, i := range columns {
		if before[i].Kind != NotLogged && !after[i].LookedUp && !b.Equal(before[i], after[i]) {
			return true
		}
	}
	return false
}

// Complete fills in what an update's new image lacks from its old one: a log leaves out only unchanged columns.
func (b *Batch) Complete(update *Row) {
	after := b.Image(update.After)
	for i, old := range b.Image(update.Before) {
		if after[i].Kind == NotLogged {
			after[i] = old
		}
	}
}

// Txn describes a source transaction. One that spans batches appears in each of them.
type Txn struct {
	// ID is a Span that names the transaction in its source's log for good: a commit LSN, a GTID, or file:offset.
	ID Value
	// Order rises strictly from one transaction to the next while a connection lasts.
	Order uint64
	// CommitTime is the source's clock, in microseconds since 1970. It can step back.
	CommitTime int64
	// Clock is the feed's commit clock, which rises strictly. The engine sets it.
	Clock int64
	// Begins and Ends say whether the batch holds the transaction's start and end. The engine sets them.
	Begins, Ends bool
	// Copied marks one that the engine has made up for rows that were read from a table. Its CommitTime is when.
	Copied bool
	// For a Counter, the engine sets these at the end of a transaction that has members: its part of the batch's
	// Totals, and a Span of the Brief position after it.
	Totals Range
	End    Value

	// Relayed marks a message from Kafka. File then names its topic and partition, ServerID is that partition, and
	// its rows' Offset is its own. Its Order may be another in a replay.
	Relayed bool

	// PostgreSQL only. XID is 0 for a logical message that was sent outside any transaction.
	XID       uint32
	Origin    string
	OriginLSN uint64

	// MySQL and MariaDB only. Thread is 0 where it is not known.
	File     string
	HasGTID  bool
	ServerID uint32
	Thread   uint32
	// BeginOffset is that of the event in File that says BEGIN, or 0 if none does.
	BeginOffset uint64
}
