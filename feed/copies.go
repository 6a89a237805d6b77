package feed

import (
	"cmp"
	"errors"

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

// unfinished reports whether a copy is under way, or is yet to begin.
func (c *copyState) unfinished() bool { return c.Unlisted || c.Copying != nil }

// hasAllRows reports whether every row of every table has been delivered by then.
func (c *copyState) hasAllRows() bool { return c.Whole && !c.unfinished() }

// resumeCopies takes the copies' entries out of the dictionary, and leaves the source's.
func (b *batcher) resumeCopies(state change.Dictionary) (err error) {
	if err := b.resumeMends(state); err != nil {
		return err
	}
	if b.source != nil {
		b.copier, err = snapshot.New(b.reading, b.config.Copy, b.source, (*copyHost)(b), state, b.config.Logger)
	} else if b.copies.unfinished() {
		err = change.Configf("the feed's copy is not whole, and %w: point --from at the server", errCannotCopy)
	}
	if err != nil {
		return err
	}
	return b.listen()
}

func (b *batcher) copying() bool {
	return b.copies.Unlisted || b.copier != nil && (b.copier.Busy() || b.owesCopies() || b.mender.busy()) || b.inbox.hasNews()
}

func (b *batcher) abandoned() error {
	if b.copier == nil {
		return nil
	}
	return b.copier.Abandoned()
}

// noteCopies returns their state for the checkpoint of the batch that is being cut.
func (b *batcher) noteCopies() copyState {
	if m := &b.mender; b.copier != nil && b.copier.Busy() && m.audit == nil {
		m.mendAfterCascades(&b.unit.batch)
	}
	if b.copies.Mending = len(b.mender.mends); b.copies.Mending > 0 {
		b.failure = cmp.Or(b.failure, b.mender.overhear(&b.unit.batch))
	}
	if b.copier != nil {
		b.copies.Begun += b.copier.Seal()
		b.copies.Copying = b.copier.Progress()
	}
	if report := b.config.OnProgress; report != nil {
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
	if err == nil && b.mender.busy() {
		err = b.mender.step()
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
	tables, err := b.source.Tables(b.reading)
	if err != nil {
		return err
	}
	snapshots := &b.config.Snapshots
	for _, table := range tables {
		if r, wanted := snapshots.first(table); wanted {
			r.Fresh = true
			b.copier.Add(r)
		}
	}
	b.copies.Unlisted, b.copies.Run, b.moved = false, snapshots.Run, true
	return nil
}
