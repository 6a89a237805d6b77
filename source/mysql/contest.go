package mysql

import (
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// contest has a feed that another process has displaced at the server reconnect, so that its sink says which of the two
// owns the feed. The server only knows which asked last, and that may be a frozen one that has just woken and is about to exit.
// If it soon happens again, the sink has not parted them.
func (s *Source) contest(err error) error {
	if !errors.Is(err, change.ErrFenced) || time.Since(s.displaced) < time.Minute {
		return err
	}
	s.displaced = time.Now()
	return change.Transientf("%s", err.Error())
}
