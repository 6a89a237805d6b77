package snapshot

// tally counts what this connection has copied since it was last idle.
type tally struct {
	tables int
	rows   int64
}

// Progress describes the copies that are not whole.
type Progress struct {
	// Left counts their tables, and Active describes those that are being read.
	Left   int             `json:"left"`
	Active []TableProgress `json:"active,omitempty"`
	// Done and Rows count the tables and rows that this connection has copied since it was last idle.
	Done int   `json:"done,omitempty"`
	Rows int64 `json:"rows,omitempty"`
}

// TableProgress says how far one table is.
type TableProgress struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	// Estimate is the server's guess at all its rows, or 0.
	Estimate int64 `json:"estimate,omitempty"`
}

// Progress returns nil when there is nothing to copy.
func (c *Copier) Progress() *Progress {
	if !c.Busy() {
		return nil
	}
	p := &Progress{Left: len(c.tasks), Done: c.tables, Rows: c.rows}
	for _, t := range c.active {
		p.Active = append(p.Active, TableProgress{t.Table.String(), t.Rows, t.copy.Estimate})
	}
	return p
}
