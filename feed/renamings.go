package feed

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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
	if err != nil || found == nil {
		return err
	}
	// What an earlier jump has left unchecked goes with a table to its next name.
	earlier := renamingsIn(dictionary)
	for _, next := range found {
		for i := 0; i < len(earlier) && next.Previous != nil; i++ {
			if r := &earlier[i]; slices.ContainsFunc(r.Names, func(name change.TableName) bool { return slices.Contains(next.Previous, name) }) {
				r.Names, r.Foreign = slices.Concat(r.Names, next.Names), true
			}
		}
	}
	dictionary[renamingsKey], err = json.Marshal(append(earlier, found...))
	return err
}

// checkNames takes the tables as they stand, since a rename may come before their next rows or have been jumped. It
// refuses one that may have been taken out of a rule, as a rename in the log would be refused.
func (b *batcher) checkNames(cursor change.Cursor) error {
	renamings := renamingsIn(b.shapes)
	if lister, can := b.pipeline.log.(change.Lister); can && (b.transformer.HidesColumns() || renamings != nil && b.transformer.Hides()) {
		tables, err := lister.List(b.reading)
		if err != nil {
			return err
		}
		if err := b.checkPreviousNames(tables, renamings); err != nil {
			return fmt.Errorf("the feed has passed over some of the log, in which it seems that %w", err)
		}
		if err := b.followListed(tables); err != nil {
			return err
		}
		if err := b.checkDoubts(tables, renamings, cursor.Position().Brief()); err != nil {
			return err
		}
	}
	if renamings != nil {
		b.save(renamingsKey, nil)
	}
	return nil
}

// checkDoubts refuses to send the columns that a jump leaves in doubt, until the user vouches for them. That is by
// position, so that an option which is left in place says nothing of a later jump.
func (b *batcher) checkDoubts(captured []*change.Table, renamings []change.Renaming, at string) error {
	doubts := map[change.TableName][]change.Renaming{}
	for _, r := range renamings {
		if r.Previous == nil && b.config.RenamesChecked != at {
			for _, name := range r.Names {
				doubts[name] = append(doubts[name], r)
			}
		}
	}
	var doubtful []string
	for _, table := range captured {
		if doubts[table.TableName] == nil {
			continue
		}
		hides := b.transformer.HidesColumnsOf(table)
		columns := slices.DeleteFunc(b.transformer.Revealed(table), func(column string) bool {
			return !slices.ContainsFunc(doubts[table.TableName], func(r change.Renaming) bool {
				return (r.Foreign || hides) && (r.Columns == nil || slices.Contains(r.Columns, column))
			})
		})
		if len(columns) > 0 {
			doubtful = append(doubtful, fmt.Sprintf("%s (%s)", table.TableName, strings.Join(columns, ", ")))
		}
	}
	if doubtful == nil {
		return nil
	}
	return fmt.Errorf("the feed has passed over some of the log, and cannot tell whether a rename there has put what its rules hide in %s: "+
		"make the rules cover any column that has such values, and run with --with renames.checked=%s to send the others; nothing is lost", strings.Join(doubtful, ", "), at)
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
