package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

// tablesToARequest keeps one well within a Kafka record.
const tablesToARequest = 1000

// repair has the feed mend what a verification has found, and returns how those tables compare afterwards. A feed that
// is stopped is run meanwhile, and one that has lost its log is first moved to the log's end.
func (f *Feed) repair(ctx context.Context, named int, found Verification) (after []Verdict, err error) {
	var tables []change.TableName
	for _, v := range found.Tables {
		if v.Differs() || v.Doubtful > 0 {
			tables = append(tables, v.name)
		}
	}
	if len(tables) == 0 && found.Gap == "" {
		return nil, nil
	}
	s, err := f.lookAtStarted(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.checkpoint.Finished:
		return nil, errFinished
	}
	if err := f.askForRepair(ctx, tables, found.Gap != ""); err != nil {
		return nil, err
	}
	err = f.awaitRepair(ctx, false)
	runsHere := errors.Is(err, errStopped)
	if runsHere {
		var stop func() error
		if ctx, stop, err = f.runMeanwhile(ctx); err != nil {
			return nil, err
		}
		defer func() { err = cmp.Or(stop(), err) }()
		err = f.awaitRepair(ctx, true)
	}
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	a, err := f.newAudit(ctx, VerifyOptions{Named: named})
	if err != nil {
		return nil, err
	}
	a.tables, a.runsHere = tables, runsHere
	return a.run(ctx)
}

func (f *Feed) askForRepair(ctx context.Context, tables []change.TableName, lostLog bool) error {
	if lostLog {
		err := f.checkRunnable(ctx)
		if err == nil {
			_, err = f.Seek(ctx, Destination{End: true}, SeekOptions{Repair: true})
		}
		return err
	}
	for some := range slices.Chunk(tables, tablesToARequest) {
		r := Request{Version: repairVersion, Tables: some, Repair: true, Asked: time.Now().UTC()}
		if err := f.config.Sink.(change.Store).Post(ctx, r.entry()); err != nil {
			return err
		}
	}
	return nil
}

// checkRunnable refuses to run the feed with fewer tables than it has, which would pass over the others' changes.
func (f *Feed) checkRunnable(ctx context.Context) error {
	for _, problem := range f.Check(ctx).Source {
		if p, is := errors.AsType[*change.Problem](problem); is && p.Kind == "leaving" {
			return change.Configf("--tables leaves out %s, which the feed captures: give the --tables that it runs with, and name the tables to repair as arguments", change.Subject(p.Tables))
		}
	}
	return nil
}

// runMeanwhile returns a context that ends if the feed fails.
func (f *Feed) runMeanwhile(ctx context.Context) (_ context.Context, stop func() error, _ error) {
	if err := f.checkRunnable(ctx); err != nil {
		return ctx, nil, err
	}
	f.config.Logger.Info("the feed is stopped, so it runs here until the repair is done")
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer cancel()
		ended <- panics.Catch(func() error { return New(f.config).Run(ctx) })
	}()
	return ctx, func() error {
		cancel()
		return <-ended
	}, nil
}

var errStopped = errors.New("the feed is stopped")

// awaitRepair waits until the feed has no request, mend or copy left.
func (f *Feed) awaitRepair(ctx context.Context, runsHere bool) error {
	var last []byte
	for moved, pause := time.Now(), lookPause/4; ; pause = min(pause*3/2, 5*lookPause) {
		s, err := f.lookAtStarted(ctx)
		if err != nil {
			return err
		}
		if now := s.sealed(); !bytes.Equal(now, last) {
			last, moved = now, time.Now()
		}
		var status Status
		status.describe(s)
		asked := slices.ContainsFunc(status.Requests, func(r Request) bool { return r.Repair })
		switch c := s.checkpoint; {
		case !asked && !c.Gap && c.Mending == 0 && c.Copying == nil:
			return nil
		case runsHere:
		case f.isStopped(ctx, s):
			return errStopped
		case asked && time.Since(moved) > stuckAfter:
			return errors.New("the feed has not taken the request to repair, which waits for it: see its log, or run it")
		}
		if !retry.Pause(ctx, pause) {
			return ctx.Err()
		}
	}
}
