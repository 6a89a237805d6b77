package change

import (
	"errors"
	"fmt"
)

// Errors are sorted where they arise, from the server's own code. One that is neither of these stops the feed.
var (
	// ErrTransient matches a failure that reconnecting may cure.
	ErrTransient = errors.New("transient failure")
	// ErrConfig matches a fault in the feed's settings, or in those of a server or account that it uses.
	ErrConfig = errors.New("bad configuration")
)

type sortedError struct {
	error
	sort error
}

func (e sortedError) Is(target error) bool { return target == e.sort }
func (e sortedError) Unwrap() error        { return e.error }

// Transientf is fmt.Errorf for an error that matches ErrTransient.
func Transientf(format string, args ...any) error {
	return sortedError{fmt.Errorf(format, args...), ErrTransient}
}

// Configf is fmt.Errorf for an error that matches ErrConfig.
func Configf(format string, args ...any) error {
	return sortedError{fmt.Errorf(format, args...), ErrConfig}
}

// ErrOtherLog matches the failure of Log.Translate on a server that does not continue the log.
var ErrOtherLog = errors.New("its saved position means nothing there")

// ErrLogLost matches the failure of a Stream whose source no longer has the log after the feed's position.
var ErrLogLost = errors.New("the log is lost")

// LogLostf is fmt.Errorf for an error that matches ErrLogLost.
func LogLostf(format string, args ...any) error {
	return sortedError{fmt.Errorf(format, args...), ErrLogLost}
}

// StartAgain is the cure for a gap in the log.
const StartAgain = "go on from the log's end and mend the sink with `tailrace seek … now --repair`, " +
	"or run `tailrace drop` and start again, which skips the changes in the gap"
