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

// TransientConfigf is fmt.Errorf for a fault in the settings that may pass, as while a secret is being replaced. It matches
// both, so it stops a feed that is starting, and one that has streamed tries again.
func TransientConfigf(format string, args ...any) error {
	return sortedError{Configf(format, args...), ErrTransient}
}

// TooNew refuses something stored whose format version is above the newest that this build reads.
func TooNew(what string, version, newest int) error {
	return fmt.Errorf("%s has format version %d and this Tailrace reads up to %d: run a newer Tailrace", what, version, newest)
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

// ErrFenced matches the failure of a feed that another process has taken over. It is final, unless a cluster says that the
// feed is still this process's.
var ErrFenced = errors.New("fenced")

// Fencedf is fmt.Errorf for an error that matches ErrFenced.
func Fencedf(format string, args ...any) error {
	return sortedError{fmt.Errorf(format, args...), ErrFenced}
}
