package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// HidesColumns reports whether any rule keeps a column's values, or a part of them, out of messages.
func (t *Transformer) HidesColumns() bool {
	c := &t.config
	return len(c.Selectors)+len(c.Masks)+len(c.Truncations)+len(c.Columns.Include)+len(c.Columns.Exclude) > 0
}

// HidesColumnsOf reports whether one does so for a table.
func (t *Transformer) HidesColumnsOf(table *change.Table) bool {
	return slices.ContainsFunc(t.fatesOf(table), func(f fate) bool { return f.concealed() || f.truncateTo != nil })
}

// Revealed names a table's columns of whose values some part is sent.
func (t *Transformer) Revealed(table *change.Table) (names []string) {
	fates := t.fatesOf(table)
	for i, c := range table.Columns {
		if fates == nil || !fates[i].concealed() {
			names = append(names, c.Name)
		}
	}
	return names
}

// CheckColumnRename is CheckRename for the column at a place, which had its previous name while the table had the owner's.
// Unless sure, it may instead be new, and the other dropped.
func (t *Transformer) CheckColumnRename(table *change.Table, place int, owner change.TableName, previous string, sure bool) error {
	old := *table
	old.Columns = slices.Clone(table.Columns)
	old.Columns[place].Name = previous
	lost := t.lostColumns(&old, table)
	if len(lost) == 0 && owner != table.TableName {
		// What the table's own rename loses is for CheckRename, which passes one that leaves the feed.
		others := t.lostColumns(renamed(table, owner), table)
		lost = slices.DeleteFunc(t.lostColumns(renamed(&old, owner), table), func(rule string) bool { return slices.Contains(others, rule) })
	}
	if len(lost) == 0 {
		return nil
	}
	was := "was"
	if !sure {
		was = "seems to have been"
	}
	return fmt.Errorf("column %s of %s %s renamed to %s, which takes it out of %s: make the rules cover both names; "+
		"to send the values of %[4]s, take %[1]s out of the rules; nothing is lost", previous, table.TableName, was, table.Columns[place].Name, strings.Join(lost, ", "))
}
