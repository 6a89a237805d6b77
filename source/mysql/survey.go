package mysql

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// CheckPosition implements change.Surveyor.
func (l *log) CheckPosition(ctx context.Context, at change.Position) error {
	_, err := l.attach(ctx, at)
	return err
}

// attach opens the log at a position as Stream does, and returns the place in it, which may be past purged files.
func (l *log) attach(ctx context.Context, at change.Position) (*decoder, error) {
	d, err := l.newDecoder(ctx, at, l.newDictionary(), &scanner{end: at})
	if err != nil {
		return nil, err
	}
	if err := l.dump(ctx, d, passerby); !errors.Is(err, errScanned) {
		return nil, err
	}
	return d, nil
}

// Survey implements change.Surveyor. The server does not say which of its readers is the feed.
func (l *log) Survey(ctx context.Context) (survey change.Survey, err error) {
	files, err := l.listFiles(ctx)
	if err != nil {
		return survey, err
	}
	survey.Bytes = bytesAfter(position{}, files)
	b, err := l.surveyBound(ctx, files)
	survey.Earliest, survey.Since, survey.Limit = b.at, b.since, b.limit
	return survey, err
}

func (l *log) birthOf(ctx context.Context, file string) (born time.Time, err error) {
	err = l.walk(ctx, position{file: file, offset: firstEventOffset}, func(_ *eventReader, e *event) error {
		born = time.Unix(int64(e.seconds), 0)
		return errEndOfLog
	})
	return born, err
}

// Lag implements change.Surveyor. It counts every transaction, since the feed must read those that it passes over too.
func (l *log) Lag(ctx context.Context, from change.Position) (lag change.Lag, err error) {
	d, err := l.attach(ctx, from)
	if err != nil {
		return lag, err
	}
	var oldest *int64
	err = l.walk(ctx, d.at, func(_ *eventReader, e *event) error {
		if !e.isGTID() {
			return nil
		}
		oldest = new(int64(e.seconds))
		return errEndOfLog
	})
	if err != nil || oldest == nil {
		return lag, err
	}
	files, err := l.listFiles(ctx)
	if err != nil {
		return lag, err
	}
	lag.Bytes = max(1, bytesAfter(d.at, files))
	if l.offline {
		lag.Time = max(0, time.Since(time.Unix(*oldest, 0)))
		return lag, nil
	}
	clock, err := l.query(ctx, "read the server's clock", "select unix_timestamp()")
	if err != nil {
		return lag, err
	}
	now, err := strconv.ParseInt(clock[0][0], 10, 64)
	lag.Time = time.Duration(max(0, now-*oldest)) * time.Second
	return lag, err
}
