package snapshot

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
)

// Listener takes the rows of a survey, which is a copy that the feed does not deliver, store or hold back changes for.
type Listener interface {
	// Begin comes before the first read, and again whenever the table has been described anew.
	Begin(*change.Copy)
	// Take stands for Host.Emit. A table without an Order begins with a truncate, and ends with the changes that its read
	// has not seen, so its logged rows count only after End.
	Take(*change.Batch) error
	// End comes once, with nil if the table is whole.
	End(error)
}

// ErrDisplaced ends a survey of a table that is to be copied.
var ErrDisplaced = errors.New("the table is being copied")

// Survey reads a table that the Copier does not Lack.
func (c *Copier) Survey(table change.TableName, l Listener) {
	t := &task{saved: saved{Table: table, Touched: true, Ranges: []*span{{}}}, listener: l}
	c.tasks[table], c.waiting, c.caughtUp = t, append(c.waiting, t), ""
	c.source.Wake()
}

// EndSurvey gives one up, if it is under way. It must not be called by a Listener.
func (c *Copier) EndSurvey(table change.TableName, cause error) {
	if t := c.tasks[table]; t != nil && t.listener != nil {
		c.remove(t)
		t.listener.End(cause)
	}
}

// emit is Host.Emit for any task.
func (c *Copier) emit(t *task, b *change.Batch, seal func()) error {
	if t.listener == nil {
		return c.host.Emit(b, seal)
	}
	if err := t.listener.Take(b); err != nil {
		return err
	}
	b.Reset()
	seal()
	return nil
}
