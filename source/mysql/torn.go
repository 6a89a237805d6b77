package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/tailrace-cdc/tailrace/change"
)

// A crash can cut off the transaction that a server is logging. Both servers roll it back, but only MySQL takes it out of
// the file. MariaDB sends as much of it as there is, and fails the stream if that ends inside an event.
//
// After a crash that soon follows a rotation, MariaDB also begins its next file with the GTIDs of an earlier moment.

// tornError says that a file of MariaDB's stops inside an event or a transaction. The reader that meets it either goes on
// with the next file, under tornFlag, or returns the cause.
type tornError struct {
	cause error
	file  string
}

func (e *tornError) Error() string { return e.cause.Error() }

// tornEvent matches the server's error, which has no code of its own and is not translated.
var tornEvent = regexp.MustCompile(`binlog truncated in the middle of event.* last event read from '([^']+)'`)

// checkRestart returns the cause unless the server began the next file as it started up.
func (l *log) checkRestart(ctx context.Context, torn *tornError) error {
	restarted, err := l.beganAtStartUp(ctx, successor(torn.file))
	if restarted || errors.Is(err, change.ErrTransient) || ctx.Err() != nil {
		return err
	}
	return torn.cause
}

func (l *log) beganAtStartUp(ctx context.Context, file string) (restarted bool, err error) {
	seen := false
	err = l.walk(ctx, position{file: file, offset: firstEventOffset}, func(_ *eventReader, e *event) error {
		seen, restarted = true, e.kind == descriptionEvent && isFirstSinceStartUp(e)
		return errEndOfLog
	})
	if err == nil && !seen {
		err = errStreamCut
	}
	return restarted, err
}

// abandon drops the transaction in which a file stops. A damaged file stops early too, so the next must show that the
// server has committed nothing more. MariaDB's rows wait for their commit, so none has been delivered.
func (d *decoder) abandon(rotate *event) error {
	r := rotate.body()
	if r.Take(8); r.Failed {
		return errMalformed
	}
	end := position{file: d.file, offset: d.offset}
	logged, err := d.log.gtidsBefore(d.ctx, string(r.Rest))
	if err != nil {
		return err
	}
	if _, isMariaDB := logged.(*domainSet); !isMariaDB || !d.gtids.covers(logged) {
		return fmt.Errorf("the binary log is damaged or cut short after %s, and had transactions there (up to %s), so there is a gap: "+
			"restore the file, read a replica, or %s", end, logged, change.StartAgain)
	}
	if !d.onlyDDL {
		d.log.config.Logger.Warn("passed over a transaction that a crash of the server cut off: if its machine lost power and sync_binlog is not 1, "+
			"the log may lack committed changes, which `tailrace verify --repair` mends", "at", end)
	}
	// The receiver may have the statement of a CREATE TABLE … SELECT. The commit at the next file's start ends that.
	if d.held.clear(); d.txn.announced && d.txn.begun {
		d.at.open = gtid{}
	}
	d.txn.announced = false
	return nil
}
