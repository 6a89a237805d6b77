package change

// Renaming says that any of some tables may have had any of some previous names.
type Renaming struct {
	Previous []TableName `json:"previous"`
	Names    []TableName `json:"names"`
}

// RenameFinder is a Log that can tell what may have been renamed in a part of it that was never read.
type RenameFinder interface {
	// Renamings takes the dictionaries from each side of that part.
	Renamings(before, after Dictionary) ([]Renaming, error)
}
