// Package offsets has a place in a log, and a table's past, as Debezium writes them down. A source translates them.
package offsets

import (
	"context"
	"encoding/json"

	"github.com/tailrace-cdc/tailrace/change"
)

// Offset is a connector's source offset.
type Offset struct {
	Binlog
	WAL
	// Snapshot is the kind that is under way or, before Debezium 3, true.
	Snapshot          json.RawMessage `json:"snapshot,omitempty"`
	SnapshotCompleted bool            `json:"snapshot_completed,omitempty"`
	LastOfSnapshot    bool            `json:"last_snapshot_record,omitempty"`
	// Incremental lists, in JSON, the tables that an incremental snapshot has yet to finish.
	Incremental string `json:"incremental_snapshot_collections,omitempty"`
	// Feed names the feed that wrote it. Debezium ignores the field, and leaves it out of its next offset.
	Feed string `json:"tailrace,omitempty"`
	// After has, in a feed's record of a statement, the GTIDs from before it.
	After string `json:"tailrace_after,omitempty"`
}

// Binlog is the part for MySQL and MariaDB. Inside a transaction it names the start, and counts the events that are done
// and the rows of the next one.
type Binlog struct {
	File    string `json:"file,omitempty"`
	Pos     uint64 `json:"pos,omitempty"`
	Event   int    `json:"event,omitempty"`
	Row     uint32 `json:"row,omitempty"`
	GTIDs   string `json:"gtids,omitempty"`
	Seconds int64  `json:"ts_sec,omitempty"`
}

// WAL is the part for PostgreSQL.
type WAL struct {
	// LSN is that of the last message, of which AtLSN have been sent. Commit ends the last whole transaction.
	LSN       uint64 `json:"lsn,omitempty"`
	AtLSN     uint32 `json:"lsn_events_processed,omitempty"`
	Processed uint64 `json:"lsn_proc,omitempty"`
	Commit    uint64 `json:"lsn_commit,omitempty"`
	XID       uint64 `json:"txId,omitempty"`
	Message   string `json:"messageType,omitempty"`
	Micros    int64  `json:"ts_usec,omitempty"`
}

// InitialSnapshot is the Snapshot that makes Debezium take one.
var InitialSnapshot = json.RawMessage(`"INITIAL"`)

// InSnapshot reports whether it was written during a snapshot, or just after one.
func (o Offset) InSnapshot() bool {
	kind := string(o.Snapshot)
	return kind != "" && kind != "false" && kind != `"false"` && kind != `"INCREMENTAL"`
}

// Copying reports whether a snapshot is unfinished.
func (o Offset) Copying() bool { return o.InSnapshot() && !o.SnapshotCompleted && !o.LastOfSnapshot }

// Statement is a record of the schema history.
type Statement struct {
	Source   Partition `json:"source"`
	Position Offset    `json:"position"`
	Millis   int64     `json:"ts_ms"`
	Database string    `json:"databaseName"`
	DDL      string    `json:"ddl"`
}

// Partition says whose an offset or a statement is. Server is the topic prefix.
type Partition struct {
	Server string `json:"server"`
}

// Log is a change.Log that can go on from an offset.
type Log interface {
	// Resume fails with change.ErrLogLost if the log no longer reaches back to the offset. It changes nothing.
	// Delivered is true of the very last row only if whole is, since that one may have been sent in part.
	Resume(ctx context.Context, from Offset, history []Statement, whole func(*change.Batch, *change.Row) bool) (change.Handover, error)
	// Rival describes a connection that is reading the log as the connector would, if there is one. Unless sure, it may
	// be another connector's.
	Rival(ctx context.Context) (what string, sure bool, err error)
	// Trace names what a connector has left on the server, if anything.
	Trace(ctx context.Context) (string, error)
	// Follow returns a Follower for a connector that has this offset and history.
	Follow(from Offset, history []Statement) Follower
}

// Follower turns a feed's positions into offsets. It may run beside the log's Stream.
type Follower interface {
	// Advance returns what to add to the history, and then the latest offset up to a position from which the connector
	// would miss nothing, or nil. Unless redefined, the dictionary is as it was at the last call.
	Advance(ctx context.Context, to change.Position, redefined bool) ([]Statement, *Offset, error)
}
