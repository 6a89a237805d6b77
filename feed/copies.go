package feed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

var errCannotCopy = errors.New("this source's tables cannot be copied")

// copyState is the checkpoint's part about copies. Each table's own place is an entry of the dictionary.
type copyState struct {
	// Whole says that the feed began with a copy, and Unlisted that it has yet to find out of which tables.
	Whole    bool `json:"whole,omitempty"`
	Unlisted bool `json:"unlisted,omitempty"`
	// Copying is nil when every copy is whole.
	Copying *snapshot.Progress `json:"copying,omitempty"`
	// Taken lists the requests that have become tasks and may still be in the store.
	Taken []string `json:"taken,omitempty"`
	// Failed has each table's last copy under a condition, if that was given up.
	Failed []snapshot.Failure `json:"failed,omitempty"`
	// Gap says that some of the log was passed over, and that the sink has yet to be mended. GapListed says that each
	// table's mend is in the dictionary.
	Gap       bool `json:"gap,omitempty"`
	GapListed bool `json:"gap_listed,omitempty"`
	// Mending counts the tables that are yet to be compared with the sink, and Begun all copies so far.
	Mending int `json:"mending,omitempty"`
	Begun   int `json:"begun,omitempty"`
	// Signals are those that have yet to become tasks. Run is the last Snapshots.Run for which the tables were copied.
	Signals []wish `json:"signals,omitempty"`
	Run     string `json:"run,omitempty"`
	// Heard is the place in Snapshots.Channel.
	Heard *int64 `json:"heard,omitempty"`
	// OnlyCopy marks a feed that ends with its copy, and Finished one that has.
	OnlyCopy bool `json:"only_copy,omitempty"`
	Finished bool `json:"finished,omitempty"`
}

// resumeCopies takes the copies' entries out of the dictionary, and leaves the source's.
func (b *batcher) resumeCopies(state change.Dictionary) (err error) {
	config := &b.pipeline.feed.config
	if err := b.resumeMends(state); err != nil {
		return err
	}
	if source, can := b.pipeline.log.(change.Copier); can {
		b.copier, err = snapshot.New(b.reading, config.Copy, source, (*copyHost)(b), state, config.Logger)
	} else if b.copies.Unlisted || b.copies.Copying != nil {
		err = change.Configf("the feed's copy is not whole, and %w: point --from at the server", errCannotCopy)
	}
	if err != nil {
		return err
	}
	return b.listen()
}

func (b *batcher) copying() bool {
	return b.copies.Unlisted || b.copier != nil && (b.copier.Busy() || b.owesCopies() || b.inbox.mender.busy()) || b.inbox.hasNews()
}

func (b *batcher) abandoned() error {
	if b.copier == nil {
		return nil
	}
	return b.copier.Abandoned()
}

// noteCopies returns their state for the checkpoint of the batch that is being cut.
func (b *batcher) noteCopies() copyState {
	if m := &b.inbox.mender; b.copier != nil && b.copier.Busy() && m.audit == nil {
		m.mendAfterCascades(&b.unit.batch)
	}
	if b.copies.Mending = len(b.inbox.mender.mends); b.copies.Mending > 0 {
		b.failure = cmp.Or(b.failure, b.inbox.mender.overhear(&b.unit.batch))
	}
	if b.copier != nil {
		b.copies.Begun += b.copier.Seal()
		b.copies.Copying = b.copier.Progress()
	}
	if report := b.pipeline.feed.config.OnProgress; report != nil {
		report(b.copies.Copying)
	}
	return b.copies
}

func (b *batcher) stepCopies() error {
	if err := b.listTables(); err != nil {
		return err
	}
	if err := b.obeySignals(); err != nil {
		return err
	}
	b.takeRequests()
	err := b.copier.Step()
	if err == nil && b.inbox.mender.busy() {
		err = b.inbox.mender.step()
	}
	if err != nil || !b.caughtUp() {
		return err
	}
	return b.arrive()
}

func (b *batcher) listTables() error {
	if !b.copies.Unlisted {
		return nil
	}
	tables, err := b.pipeline.log.(change.Copier).Tables(b.reading)
	if err != nil {
		return err
	}
	snapshots := &b.pipeline.feed.config.Snapshots
	for _, table := range tables {
		if r, wanted := snapshots.first(table); wanted {
			r.Fresh = true
			b.copier.Add(r)
		}
	}
	b.copies.Unlisted, b.copies.Run, b.moved = false, snapshots.Run, true
	return nil
}

// Policy says what to do about a table whose rows are not those that its events would give.
type Policy string

// The policies. The zero Policy is Auto.
const (
	// Auto copies the table, but for two cases. A restated table is only reported if the feed never had all its rows,
	// and the feed stops where it cannot tell which table has changed.
	Auto Policy = "auto"
	Copy Policy = "copy"
	Stop Policy = "stop"
	Warn Policy = "warn"
)

func (b *batcher) policyFor(d change.Divergence) Policy {
	config := &b.pipeline.feed.config
	policy := config.Drift
	if d.Kind == change.Joined {
		policy = config.NewTables
	}
	switch {
	case cmp.Or(policy, Auto) != Auto:
		return policy
	case d.Kind == change.Restated && config.Reshaping.Policy != "" && !d.Replace && d.Previous.Name == "":
		if config.Reshaping.Policy != Copy || b.copier == nil {
			return Warn
		}
	case d.Kind == change.Restated && !b.copies.Whole && (b.copier == nil || !b.copier.Lacks(d.Previous)):
		return Warn
	case d.Kind == change.Suspected || b.copier == nil:
		return Stop
	}
	return Copy
}

func (b *batcher) Diverged(d change.Divergence) error {
	if b.inbox.mender.audit != nil {
		if e := b.inbox.mender.mends[d.Table]; e != nil {
			b.inbox.mender.unsettle(e)
		}
		return nil
	}
	if d.Previous.Name != "" && b.transformer.Hides() {
		if err := b.transformer.CheckCapturedRename(b.reading, d.Previous, d.Table); err != nil {
			b.failure = err
			return err
		}
	}
	logger := b.pipeline.feed.config.Logger
	switch policy := b.policyFor(d); {
	case d.Kind == change.ParentRenamed:
	case b.copies.Unlisted: // every table is yet to be copied
	case policy == Warn:
		logger.Warn("the table's events do not give its rows; `tailrace recopy` mends that", "table", d.Table, "because", d.Cause)
	case policy == Copy && b.copier != nil:
		if b.copier.Add(snapshot.Request{Table: d.Table, Replace: d.Replace, Fresh: d.Kind == change.Joined && !d.Replace, Repair: true}) {
			logger.Info("copying", "table", d.Table, "because", d.Cause)
		} else {
			logger.Warn("the outbox may hold rows that have given no event", "table", d.Table, "because", d.Cause)
		}
	case b.copier == nil:
		b.failure = fmt.Errorf("table %s may differ from its events, because %s, and %w: run with --with drift=warn --with new.tables=now "+
			"to go on without those rows, or leave it out with --tables", d.Table, d.Cause, errCannotCopy)
	case d.Kind == change.Joined:
		b.failure = fmt.Errorf("table %s has rows that the feed lacks, because %s: run with --with new.tables=copy to copy them, "+
			"or new.tables=now to go on without them, or leave it out with --tables", d.Table, d.Cause)
	default:
		b.failure = fmt.Errorf("table %s may differ from its events, because %s: run with --with drift=copy to copy it again, "+
			"or drift=warn to go on without that, or leave it out with --tables", d.Table, d.Cause)
	}
	return b.failure
}

// copyHost is the batcher as a snapshot.Host.
type copyHost batcher

func (h *copyHost) Reached(p change.Position) bool { return h.progress.cursor.Reached(p) }
func (h *copyHost) BatchLimit() int                { return h.pipeline.batchLimit() }

func (h *copyHost) GaveUp(f snapshot.Failure) {
	h.copies.Failed = append(slices.Clip(h.copies.Failed), f)
}

func (h *copyHost) Save(key string, value []byte) {
	if h.moved = true; h.unit.dictionary == nil {
		h.unit.dictionary = change.Dictionary{}
	}
	h.unit.dictionary[key] = value
}

func (h *copyHost) Emit(batch *change.Batch, seal func()) error {
	b := (*batcher)(h)
	if len(batch.Rows) == 0 {
		seal()
		return nil
	}
	if first := &batch.Rows[0]; first.Op == change.Truncate && batch.Txns[0].Copied {
		if sweeps, err := b.inbox.mender.sweepsInstead(first); err != nil {
			return err
		} else if sweeps {
			seal()
			return nil
		}
	}
	b.noteCopiedShape(batch.Rows[0].Table)
	if err := b.transformCopied(batch); err != nil {
		return err
	}
	return b.handOnCopied(batch, seal)
}

// handOnCopied is Emit for rows that need no transform.
func (b *batcher) handOnCopied(batch *change.Batch, seal func()) error {
	if b.counter != nil { // the rows are members of no transaction
		batch.Counts = append(batch.Counts, make([]change.Count, len(batch.Rows))...)
	}
	if len(b.unit.batch.Txns) > 0 {
		if err := b.cut(); err != nil {
			return err
		}
	}
	for i := range batch.Txns {
		txn := &batch.Txns[i]
		b.progress.clock = max(b.progress.clock+1, txn.CommitTime)
		txn.Clock, txn.Begins, txn.Ends = b.progress.clock, true, true
	}
	b.unit.batch, *batch, b.unit.ticked, b.moved = *batch, b.unit.batch, true, true
	batch.Reset()
	seal()
	return b.cut()
}
