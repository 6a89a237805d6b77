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

// KeyChanged reports whether an update is known to have changed its row's key.
func (b *Batch) KeyChanged(update *Row) bool { return b.Changed(update, update.Table.Key) }

// Changed reports whether an update is known to have changed any of the columns.
func (b *Batch) Changed(update *Row, columns []int) bool {
	before, after := b.Image(update.Before), b.Image(update.After)
	if before == nil || after == nil {
		return false
	}
	for _, i := range columns {
		if before[i].Kind != NotLogged && !after[i].LookedUp && !b.Equal(before[i], after[i]) {
			return true
		}
	}
	return false
}
