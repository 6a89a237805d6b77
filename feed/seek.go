package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	// countPatience bounds the reading of what a seek skips. Past it the feed jumps, and the count is a lower bound.
	countPatience = 10 * time.Second
	seeksKept     = 10
)

// Destination is where a seek goes: past the next transaction that has changes, to the log's end, or else to the point.
type Destination struct {
	Next, End bool
	Point     change.Waypoint
}

// SeekOptions says how to seek.
type SeekOptions struct {
	// DryRun changes nothing.
	DryRun bool
	// Repair makes the next run mend the sink.
	Repair bool
	// OtherServer allows a source that does not continue the feed's log.
	OtherServer bool
}

// Seek is the record of a move.
type Seek struct {
	Time time.Time `json:"time"`
	From string    `json:"from"`
	To   string    `json:"to"`
	// Back says that changes are delivered again.
	Back bool `json:"back,omitempty"`
	Skipped
	// Uncounted, unless it is empty, is why more may be skipped than is counted.
	Uncounted string `json:"uncounted,omitempty"`
	// Mendable says that the source has tables from which to mend the sink.
	Mendable bool `json:"-"`
}

// Moves reports whether the feed is anywhere else than it was.
func (s Seek) Moves() bool { return s.Back || s.Transactions > 0 || s.Uncounted != "" }

// seeker is one seek. It works on a draft of the state, which it commits at the end.
type seeker struct {
	*Feed
	SeekOptions
	to     Destination
	draft  draft
	record Seek
	// landing is the start to jump to, where the log cannot be read up to the destination.
	landing change.Start
}

// Seek moves a stopped feed.
func (f *Feed) Seek(ctx context.Context, to Destination, options SeekOptions) (Seek, error) {
	if options.DryRun {
		f = f.readOnly()
	} else if err := f.TakeTurn(ctx); err != nil {
		return Seek{}, err
	}
	seen, err := f.look(ctx)
	if err == nil && options.DryRun {
		err = f.foreseeTurn(ctx, &seen)
	}
	switch {
	case err != nil:
		return Seek{}, err
	case !seen.started():
		return Seek{}, change.Configf("the feed has no checkpoint: begin it with --start, or give the --name, --to and --state that it runs with")
	case seen.checkpoint.Finished:
		return Seek{}, change.Configf("the feed has ended with its copy, and will not run again")
	case to.Point.Time.After(time.Now()):
		return Seek{}, change.Configf("%s is in the future: seek to now, or to an earlier time", to.Point)
	}
	s := &seeker{Feed: f, SeekOptions: options, to: to, draft: maps.Clone(draft(seen.State))}
	s.record = Seek{Time: time.Now().UTC(), From: seen.checkpoint.Position.Brief()}
	jumps, err := s.plan(ctx, seen)
	if err == nil && !jumps {
		jumps, err = s.readThrough(ctx)
	}
	if err != nil {
		return Seek{}, err
	}
	moved, err := loadState(change.State(s.draft))
	if err != nil {
		return Seek{}, err
	}
	if s.record.To = moved.checkpoint.Position.Brief(); jumps {
		s.record.To = cmp.Or(s.landing.Position.Brief(), "the log's end")
	}
	if s.DryRun || !s.record.Moves() && !s.Repair {
		return s.record, nil
	}
	if err := s.commit(ctx, seen, moved, jumps); err != nil {
		return Seek{}, err
	}
	if !jumps {
		_ = s.skipWith(ctx, &skipping{saved: true}) // it only lets the server discard the log before the next run does
	}
	return s.record, nil
}

var (
	errRunning      = errors.New("the feed is running: stop it first")
	errRanMeanwhile = errors.New("the feed was running meanwhile: make sure that it is stopped, and seek again")
)

// plan finds a point's landing, and reports whether the way there cannot be read.
func (s *seeker) plan(ctx context.Context, seen seen) (jumps bool, err error) {
	log, err := s.config.Source.Connect(ctx)
	if err != nil {
		return false, err
	}
	defer log.Close()
	if _, s.record.Mendable = log.(change.Copier); s.Repair && !s.record.Mendable {
		return false, change.Configf("%w, so the sink cannot be mended: leave out --repair", errCannotCopy)
	}
	if surveyor, can := log.(change.Surveyor); can && seen.Running == nil {
		survey, _ := surveyor.Survey(ctx) // the commit notices a running feed too
		seen.Running = survey.Running
	}
	if seen.Running != nil && *seen.Running {
		return false, errRunning
	}
	at, _ := openCheckpoint(seen.sealed()) // a copy, since translating changes it
	switch err := at.translate(ctx, log); {
	case errors.Is(err, change.ErrOtherLog) && !s.OtherServer:
		return false, fmt.Errorf("%w; or move the feed to this server with --other-server", err)
	case err != nil && (s.to.Next || errors.Is(err, change.ErrTransient)):
		return false, err
	case err != nil:
		jumps, s.record.Uncounted = true, "the source does not have the log after the feed's position"
	}
	mover, moves := log.(change.Mover)
	switch finder, finds := log.(change.Seeker); {
	case s.to.Next || s.to.End:
	case moves && !jumps:
		s.landing, err = mover.Move(ctx, change.Start{Position: at.Position, Dictionary: seen.sourceDictionary()}, s.to.Point)
		jumps, s.record.Uncounted = true, "whatever lies between the two is skipped, or delivered again"
	case finds:
		if err = finder.CheckStart(ctx, s.to.Point, change.Waypoint{}); err == nil {
			s.landing, err = finder.CreateAt(ctx, s.to.Point, change.Waypoint{})
		}
	default:
		err = change.Configf("this source has no positions: seek to now or next")
	}
	return jumps, err
}

// readThrough moves the draft by reading the log, or else reports that the feed must jump.
func (s *seeker) readThrough(ctx context.Context) (jumps bool, _ error) {
	skip, limited := &skipping{one: s.to.Next, Skipped: Skipped{Tables: map[string]int64{}}}, ctx
	if s.landing.Since == 0 {
		skip.upTo = s.landing.Position
	}
	if !s.to.Next {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, countPatience)
		defer cancel()
	}
	err := s.skipWith(limited, skip)
	switch s.record.Skipped = skip.Skipped; {
	case err == nil:
		return false, nil
	case errors.Is(err, errBehind):
		at, _ := openCheckpoint(s.draft[change.CheckpointKey])
		s.record.Back = s.landing.Position.Brief() != at.Position.Brief() || at.Txn != ""
		return s.record.Back, nil
	case ctx.Err() != nil, skip.refusal != nil:
		return false, err
	case limited.Err() != nil:
		s.record.Uncounted = fmt.Sprintf("the rest would take more than %s to read", countPatience)
	case errors.Is(err, change.ErrTransient), errors.Is(err, change.ErrConfig):
		return false, err
	case s.to.Next:
		return false, fmt.Errorf("the next transaction cannot be read, so seek to a position, to a time or to now: %w", err)
	default:
		s.config.Logger.Warn("the log cannot be read up to there", "cause", err)
		s.record.Uncounted = "the rest cannot be read"
	}
	return true, nil
}

// skipWith runs the feed on the draft.
func (s *seeker) skipWith(ctx context.Context, skip *skipping) error {
	config := s.config
	config.Sink, config.Format, config.DeadLetters, config.OnProgress, config.OnStreaming = s.draft, nil, nil, nil, nil
	config.UntilCaughtUp, config.Until, config.Logger = true, change.Waypoint{}, slog.New(slog.DiscardHandler)
	if s.landing.Since != 0 {
		config.Until.Time = time.UnixMicro(s.landing.Since)
	}
	run := New(config)
	run.skipping = skip
	return run.runOnce(ctx)
}

func (s *seeker) commit(ctx context.Context, seen seen, moved stored, jumps bool) error {
	writer, state, err := s.config.Sink.Open(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	if !bytes.Equal(state[change.CheckpointKey], seen.sealed()) {
		return errRanMeanwhile
	}
	c, dictionary := moved.checkpoint, moved.layers.dictionary()
	if jumps {
		log, err := s.config.Source.Connect(ctx)
		if err != nil {
			return err
		}
		defer log.Close()
		if s.to.End {
			if s.landing, err = s.startAnew(ctx, log); err != nil {
				return err
			}
		}
		c, dictionary = jump(moved, log.Server(), s.landing)
		if err := noteRenamings(log, moved.sourceDictionary(), s.landing.Dictionary, dictionary); err != nil {
			return err
		}
	}
	if s.record.To = c.Position.Brief(); s.Repair {
		c.Gap, c.GapListed = true, false
	}
	_, err = s.saveMove(ctx, writer, seen.stored, c, dictionary, s.record)
	return err
}
