package change

import (
	"context"
	"time"
)

// Sink is a place that takes changes and keeps the feed's state.
type Sink interface {
	Traits() Traits
	// Open shuts out other processes of the same feed, or fails if it cannot; undoes what an earlier one wrote
	// without committing; and returns the state as last committed.
	Open(ctx context.Context) (Writer, State, error)
	// Peek returns a recent checkpoint, or nil if there is none, without disturbing a process that runs the feed.
	// It may be one that is never committed.
	Peek(ctx context.Context) ([]byte, error)
	// Drop removes the feed's state and leaves its events.
	Drop(ctx context.Context) error
}

// Traits is what the engine must know to drive a sink.
type Traits struct {
	// ValuesOnly says that keys, headers and tombstones are of no use to the sink.
	ValuesOnly bool
	// Transactional says that a commit covers everything written so far and makes it visible. The engine then waits
	// for every ack before a commit, and writes nothing during it.
	Transactional bool
	// WholeTransactions asks for commits only between source transactions, so that a Transactional sink never shows
	// part of one. It still gets a large one in several batches.
	WholeTransactions bool
	// AltersTables makes each schema change, and the first row of each version of a table, begin a batch.
	AltersTables bool
	// CutBefore is the ID of a transaction that must begin a batch, if there is one.
	CutBefore string
	// CommitPause is the least time between two commits.
	CommitPause time.Duration
}

// State is a feed's stored state, by key.
type State map[string][]byte

// Entry sets a key of the State. A nil Value removes it.
type Entry struct {
	Key   string
	Value []byte
}

// Apply does what a commit of the entries would, for a sink that keeps the state in memory.
func (s State) Apply(entries []Entry) {
	for _, entry := range entries {
		if entry.Value == nil {
			delete(s, entry.Key)
		} else {
			s[entry.Key] = entry.Value
		}
	}
}

const (
	// CheckpointKey is the key that every commit sets. Its value is one line of JSON. The entries before it in a
	// commit are harmless without it.
	CheckpointKey = "checkpoint"
	// DictionaryPrefix begins every other key but a request's.
	DictionaryPrefix = "dictionary-"
)

// Delivery is a batch on its way through a sink, which may read it until it calls Ack.
type Delivery struct {
	Batch    *Batch
	Messages *Messages
	// Ack says, from any goroutine and in any order, that a commit would now make the batch durable. The mark is
	// the sink's own, such as a file's length. A failed write is never acknowledged: the writer dies instead.
	Ack func(mark Mark)
	// Reject reports, from any goroutine and before the Ack, what the sink can never take. If it returns nil, the
	// engine has made a dead letter of it, and the writer goes on without it. Otherwise the writer must die with its error.
	Reject func(Rejection) error
	// CommitEarlier has every earlier delivery committed, even inside a source transaction. It is for a Transactional sink
	// whose DDL cannot be part of a transaction, which may call it during Write.
	CommitEarlier func() error
	// Whole says that the feed has delivered every row that the batch could change.
	Whole bool
}

// Rejection is a refusal that is about one row or message, and that no retry can cure. One that would meet every row
// alike, such as a missing privilege or a full disk, is an error instead.
type Rejection struct {
	// Row and Message count, from 1, to one of the delivery's. A sink sets the one that it reads.
	Row, Message int
	Reason       error
}

// Mark is a sink's note of how far it has written.
type Mark struct {
	Offset   int64
	Checksum uint32
}

// Writer is one connection to a sink. It never moves a position itself.
type Writer interface {
	// Write accepts a delivery that has messages, and may return before they are written. Calls come one at a time.
	Write(ctx context.Context, d Delivery) error
	// Commit makes durable the deliveries up to the one acknowledged with mark (the zero Mark if there is none yet),
	// and then the entries, in order. Unless the sink is Transactional, Write may run beside it.
	Commit(ctx context.Context, mark Mark, entries []Entry) error
	// Life ends, with the cause, when the writer has failed or is closed.
	Life() context.Context
	// Close may run during a write. It does not flush, and pending acks may never come.
	Close() error
}
