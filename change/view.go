package change

// View goes with a Table that a feed's column options have made of the source's, and says what they did.
type View struct {
	// Shown has an entry for each of the table's first columns, which are the row. Any after them belong only to the
	// key, which holds its columns' true values whatever is done to them in the row.
	Shown []Treatment
}

// Treatment is what was done to a column's values.
type Treatment struct {
	Masked bool
	// TruncatedTo is the length to which they were cut, if any could be longer.
	TruncatedTo *int
}
