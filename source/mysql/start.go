package mysql

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// Create reads the schemas, and begins where the scan after them ends. A table that DDL has touched meanwhile is read
// again; one that will not keep still stays unknown until it has rows.
func (l *log) Create(ctx context.Context) (start change.Start, err error) {
	if l.offline {
		start, err = l.CreateAt(ctx, change.Waypoint{Time: endOfTime}, change.Waypoint{})
		start.Since = 0
		return start, err
	}
	known := l.newDictionary()
	if start.Position, err = l.End(ctx); err != nil {
		return start, err
	}
	for round, settled := 0, false; round < 10 && !settled; round++ {
		found, err := l.readCatalog(ctx, func(name change.TableName, besideCaptured bool) bool {
			return besideCaptured && !known.Table(name).IsKnown()
		})
		if err != nil {
			return start, err
		}
		marks := found.mark(known)
		if start.Position, err = l.scan(ctx, start.Position, "", known, nil); err != nil {
			return start, err
		}
		for _, t := range found.unmarked(known, marks) {
			known.Add(t)
		}
		settled = !slices.ContainsFunc(l.capturedIn(known), func(t *schema.Table) bool { return !t.IsKnown() })
	}
	start.Dictionary = known.entries()
	return start, l.checkStarting(known).Enforce(l.config.Logger)
}

func (l *log) Stream(ctx context.Context, from change.Start, out change.Receiver) error {
	known, err := l.decodeDictionary(from.Dictionary)
	if err != nil {
		return err
	}
	d, err := l.newDecoder(ctx, from.Position, known, out)
	if err != nil {
		return err
	}
	known.Changed, known.Missing = d.changed, d.missing
	l.live, d.passed = d, newPassed(d)
	old, migrating := from.Dictionary[change.WholeDictionary]
	if migrating {
		out.Remember(change.WholeDictionary, nil)
		if err := known.migrate(old); err != nil {
			return err
		}
	}
	if replace := migrating || l.config.Reread; replace || known.Selection != l.config.Tables.String() {
		if err := l.refresh(ctx, from.Position, known, replace); err != nil {
			return err
		}
		out.Remember(headerKey, marshal(&known.header))
	}
	if err := l.checkFilters(ctx, known); err != nil {
		return err
	}
	d.warnOfCascades(l.capturedIn(known)...)
	if err := l.checkArchive(); err != nil {
		l.config.Logger.Warn("the archive is of no use if the server purges what the feed needs", "cause", err)
	}
	if l.readOnly {
		return l.dump(ctx, d, l.newDictionary().ReplicaID)
	}
	return l.contest(l.dump(ctx, d, known.ReplicaID))
}

// refresh fits the dictionary to this run's choice of tables: it adds the schemas that it lacks, or with replace takes
// all that it can from the catalogue.
func (l *log) refresh(ctx context.Context, from change.Position, known *dictionary, replace bool) error {
	found, err := l.readCatalog(ctx, func(name change.TableName, besideCaptured bool) bool {
		return besideCaptured && (replace || !known.Table(name).IsKnown())
	})
	same := found
	if err == nil && len(found.tables) > 0 {
		same, err = l.untouched(ctx, found, from, 0)
	}
	if err != nil {
		return err
	}
	// Each table that was unknown is in found, if it exists. One that a listed database lacked comes later in the log.
	exists := map[change.TableName]bool{}
	for _, t := range found.tables {
		database := known.Database(t.Database)
		exists[l.fold(t.TableName())] = known.Table(t.TableName()) != nil || database != nil && !database.Listed
	}
	for name, d := range same.databases {
		if old := known.Database(name); old == nil || d.Listed && !old.Listed {
			known.SetDatabase(name, d)
		}
	}
	for _, t := range found.tables {
		if old := known.Table(t.TableName()); old == nil {
			known.Forget(t.TableName())
		} else if old.Charset == "" {
			// If it was another at the checkpoint, the rows of a column that takes it will not fit.
			old = old.Clone()
			old.Charset = t.Charset
			known.Put(old)
		}
	}
	for _, t := range same.tables {
		known.Add(t)
	}
	if err := l.checkTables(known).Enforce(l.config.Logger); err != nil {
		return err
	}
	before := l.lastRun(known)
	known.Selection = l.config.Tables.String()
	return l.live.reportSelection(before, func(t *schema.Table) bool { return !t.IsKnown() && !exists[l.fold(t.TableName())] })
}
