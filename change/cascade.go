package change

import "slices"

// Cascade is a foreign key by which a MySQL server changes a child table's rows without logging them.
type Cascade struct {
	Parent, Child               TableName
	ParentColumns, ChildColumns []string
	// Collations has the one by which the server compares each column. It is "" for what is not text, or is not known.
	Collations         []string
	OnDelete, OnUpdate Action
}

// Action is what a foreign key does to the rows that refer to one that changes. It is empty if it does nothing.
type Action string

// The actions.
const (
	Follow  Action = "CASCADE"
	SetNull Action = "SET NULL"
)

// IsCascadedInto reports whether one of its Cascades changes the table's own rows.
func (t *Table) IsCascadedInto() bool {
	return slices.ContainsFunc(t.Cascades, func(c Cascade) bool { return c.Child == t.TableName })
}

// Descendants lists the tables that a change to one can reach through these keys.
func Descendants(keys []Cascade, parent TableName) []TableName {
	found := []TableName{parent}
	for i := 0; i < len(found); i++ {
		for _, key := range keys {
			if key.Parent == found[i] && !slices.Contains(found[1:], key.Child) {
				found = append(found, key.Child)
			}
		}
	}
	return found[1:]
}

// SetsOff reports whether a row made the server act on a key. A repair's rows are not the server's doing.
func (b *Batch) SetsOff(row *Row, key *Cascade) bool {
	switch {
	case row.Unchecked || key.Parent != row.Table.TableName || b.Txns[row.Txn].Copied:
		return false
	case row.Op != Update || key.OnUpdate == "":
		return row.Op == Delete && key.OnDelete != ""
	}
	before, after := b.Image(row.Before), b.Image(row.After)
	return before != nil && slices.ContainsFunc(key.ParentColumns, func(name string) bool {
		i := row.Table.Find(name)
		return i >= 0 && after[i].Kind != NotLogged && !after[i].LookedUp && !b.Equal(before[i], after[i])
	})
}
