package feed

import (
	"encoding/json"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
)

// renamingsKey holds what may have been renamed in a part of the log that was jumped, until a run has checked it.
const renamingsKey = shapePrefix + "renamings"

func renamingsIn(dictionary change.Dictionary) (renamings []change.Renaming) {
	_ = json.Unmarshal(dictionary[renamingsKey], &renamings) // there may be none, and the state's hashes rule out damage
	return renamings
}

// noteRenamings adds those of a jump to the dictionary that follows it.
func noteRenamings(log change.Log, before, after, dictionary change.Dictionary) error {
	finder, can := log.(change.RenameFinder)
	if !can {
		return nil
	}
	found, err := finder.Renamings(before, after)
	if err == nil && found != nil {
		dictionary[renamingsKey], err = json.Marshal(append(renamingsIn(dictionary), found...))
	}
	return err
}

// checkRenamings refuses a captured table that a jump may have taken out of a rule, as a rename in the log would be refused.
func (b *batcher) checkRenamings() error {
	renamings := renamingsIn(b.shapes)
	if renamings == nil {
		return nil
	}
	if lister, can := b.pipeline.log.(change.Lister); can && b.transformer.Hides() {
		tables, err := lister.List(b.reading)
		if err != nil {
			return err
		}
		if err := b.checkPreviousNames(tables, renamings); err != nil {
			return fmt.Errorf("the feed has passed over some of the log, in which it seems that %w", err)
		}
	}
	b.save(renamingsKey, nil)
	return nil
}

func (b *batcher) checkPreviousNames(captured []*change.Table, renamings []change.Renaming) (err error) {
	tables, parents := map[change.TableName]*change.Table{}, map[change.TableName]bool{}
	for _, table := range captured {
		tables[table.TableName] = table
		for _, above := range table.Ancestors {
			parents[above] = true
		}
	}
	for _, r := range renamings {
		for _, name := range r.Names {
			for _, previous := range r.Previous {
				if table := tables[name]; table != nil {
					err = b.transformer.CheckRename(previous, table)
				} else if parents[name] {
					err = b.transformer.CheckCapturedRename(b.reading, previous, name)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkRename refuses a schema change that takes a captured table, or a column, out of a rule.
func (b *batcher) checkRename(row *change.Row) error {
	if err := b.checkTableRename(row); err != nil {
		return err
	}
	return b.followColumns(row.Table, row.Schema)
}
