package snapshot

import (
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
)

// Failure is a copy under a condition that was given up part way.
type Failure struct {
	Table string `json:"table"`
	Where string `json:"where"`
	Cause string `json:"cause"`
}

func (f Failure) Error() string {
	return fmt.Sprintf("the copy of table %s where %s was given up (%s): all else is delivered; ask again with `tailrace recopy`", f.Table, f.Where, f.Cause)
}

// fail returns the error that ends the stream, unless the task is a survey or has a condition. That may fail on some row in every
// run, and the feed is whole without such a copy: it sends no truncate event, and holds back no change.
func (c *Copier) fail(t *task, cause error) error {
	if t.Where == "" && t.listener == nil || errors.Is(cause, change.ErrTransient) || c.ctx.Err() != nil {
		return fmt.Errorf("copy table %s: %w", t.Table, cause)
	} else if t.listener != nil {
		c.EndSurvey(t.Table, cause)
		return nil
	}
	failure := Failure{t.Table.String(), t.Where, cause.Error()}
	c.logger.Error("the copy under a condition is given up, and the feed goes on; ask again with `tailrace recopy`",
		"table", t.Table, "where", t.Where, "rows", t.Rows, "cause", cause)
	c.remove(t)
	c.failed = append(c.failed, failure)
	c.host.GaveUp(failure)
	return nil
}
