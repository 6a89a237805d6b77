package feed

import (
	"cmp"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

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
	policy := b.config.Drift
	if d.Kind == change.Joined {
		policy = b.config.NewTables
	}
	switch {
	case cmp.Or(policy, Auto) != Auto:
		return policy
	case d.Kind == change.Restated && b.config.Reshaping.Policy != "" && !d.Replace && d.Previous.Name == "":
		if b.config.Reshaping.Policy != Copy || b.copier == nil {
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
	if b.mender.audit != nil {
		if e := b.mender.mends[d.Table]; e != nil {
			b.mender.unsettle(e)
		}
		return nil
	}
	if d.Previous.Name != "" && b.transformer.Hides() {
		if err := b.transformer.CheckCapturedRename(b.reading, d.Previous, d.Table); err != nil {
			b.failure = err
			return err
		}
	}
	// A sink that follows a rename takes the old name's rows along, wrong ones too.
	if d.Kind != change.ParentRenamed && b.pipeline.traits.AltersTables && b.copier != nil && b.copier.OwesTruncate(d.Previous) {
		d.Kind, d.Replace = min(d.Kind, change.Missed), true
	}
	logger := b.config.Logger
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
