package change

// Renaming says that any of some tables may have had any of some previous names. Without those it is only a doubt: the
// tables have columns that may be new, or may be others under new names.
type Renaming struct {
	Previous []TableName `json:"previous"`
	Names    []TableName `json:"names"`
	// Columns limits a doubt to some. Foreign says that they may come from any table, and not just from their own.
	Columns []string `json:"columns,omitempty"`
	Foreign bool     `json:"foreign,omitempty"`
}

// RenameFinder is a Log that can tell what may have been renamed in a part of it that was never read.
type RenameFinder interface {
	// Renamings takes the dictionaries from each side of that part.
	Renamings(before, after Dictionary) ([]Renaming, error)
}
