package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/transform"
	"github.com/tailrace-cdc/tailrace/verify"
)

const (
	// mostTries bounds the comparisons of a table that changes its shape during each.
	mostTries = 4
	// A feed that has changes to deliver saves its checkpoint every second. After so long without that it counts as stuck.
	stuckAfter = time.Minute
	// noticeTime is what a running feed needs to find a table that is new or rewritten, where the log does not say.
	noticeTime = 2500 * time.Millisecond
)

// audit is the sink of a throwaway feed that compares another feed's with the source, and delivers nothing.
type audit struct {
	draft
	feed    *Feed
	options VerifyOptions
	tables  []change.TableName
	// runsHere says that this process has started the feed.
	runsHere bool
	enlisted bool
	// source is the feed's without its hold on the log, and gap why the feed cannot go on, if it cannot.
	source   change.Source
	gap      error
	verdicts []Verdict

	// fromNow says that the log is not read from the feed's checkpoint, but from start.
	fromNow bool
	start   change.Position
	// quiet is whether the feed had nothing left to deliver after that start, once the source has been asked.
	quiet *bool
	// last is the feed's state as last seen, and moved when that changed.
	last  seen
	moved time.Time
	// began is when the tables were listed.
	began time.Time
}

func (a *audit) Traits() change.Traits {
	return change.Traits{Transactional: true, CommitPause: idlePause}
}

func (a *audit) Open(ctx context.Context) (change.Writer, change.State, error) {
	_, state, err := a.draft.Open(ctx)
	return a, state, err
}

func (a *audit) Write(_ context.Context, d change.Delivery) error {
	d.Ack(change.Mark{})
	return nil
}

func (f *Feed) newAudit(ctx context.Context, options VerifyOptions) (*audit, error) {
	if err := verify.Readable(f.config.Sink, f.config.Format, change.Server{}); err != nil {
		return nil, change.Configf("this feed cannot be verified: %w", err)
	}
	s, err := f.lookAtStarted(ctx)
	if err != nil {
		return nil, err
	}
	a := &audit{draft: draft{}, feed: f, options: options, last: s, moved: time.Now(), source: f.config.Source}
	if named, has := a.source.(change.Named); has {
		a.source = named.Throwaway()
	}
	log, at, err := f.connectAside(ctx, s)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if _, can := log.(change.Copier); !can {
		return nil, change.Configf("this feed cannot be verified: its source has no tables to read: point --from at the server")
	}
	for _, name := range options.Tables {
		tables, err := log.CheckCopy(ctx, s.sourceDictionary(), name, "")
		if err != nil {
			return nil, err
		}
		a.tables = append(a.tables, tables...)
	}
	if s.checkpoint.Finished {
		a.quiet = new(true)
	} else if a.gap = f.checkPosition(ctx, log, s, at); errors.Is(a.gap, change.ErrTransient) || errors.Is(a.gap, change.ErrConfig) {
		return nil, a.gap
	}
	return a, a.chooseStart(ctx, at)
}

// chooseStart takes the feed's checkpoint if the log can be read from there without the feed's own hold on it. The
// tables that have no changes left to deliver then show.
func (a *audit) chooseStart(ctx context.Context, at change.Position) error {
	if a.fromNow = true; a.gap != nil || a.last.checkpoint.Finished {
		return nil
	}
	log, err := a.source.Connect(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	if a.fromNow = log.(change.Surveyor).CheckPosition(ctx, at) != nil; a.fromNow {
		return nil
	}
	dictionary := a.last.sourceDictionary()
	if replica, is := log.(change.Replica); is {
		if dictionary, err = replica.Anonymize(dictionary); err != nil {
			return err
		}
	}
	_, entries := stored{}.next(&checkpoint{Source: log.Server().Identity, place: place{Position: at}, Since: a.last.checkpoint.Since}, dictionary)
	return a.Commit(ctx, change.Mark{}, entries)
}

func (a *audit) run(ctx context.Context) ([]Verdict, error) {
	own := a.feed.config
	own.Transform.Unlogged = transform.Mark // a value that is looked up is of no one moment
	err := New(Config{
		Source: a.source, Sink: a, Transform: own.Transform, Copy: snapshot.Config{Readers: own.Copy.Readers, RowsPerSecond: own.Copy.RowsPerSecond},
		Start: StartNow, Throwaway: true, UntilCaughtUp: true, Once: true, Logger: slog.New(slog.DiscardHandler),
	}).Run(ctx)
	slices.SortFunc(a.verdicts, compareVerdicts)
	return append([]Verdict{}, a.verdicts...), err
}

// enlist comes at the first step.
func (a *audit) enlist(m *mender) (err error) {
	b := m.batcher
	if a.enlisted = true; a.tables == nil {
		if a.tables, err = b.source.Tables(b.reading); err != nil {
			return err
		}
	}
	if a.began = time.Now(); a.fromNow {
		a.start = b.progress.cursor.Position()
	}
	for _, table := range a.tables {
		m.mends[table] = &mend{order: order{Table: table}, need: a.start}
	}
	a.feed.config.Logger.Info("comparing the sink with the source", "tables", len(m.mends))
	return nil
}

// hasWaited looks at the feed once, and reports whether it has delivered all that the tables need, or will not.
func (a *audit) hasWaited(ctx context.Context, log change.Log, needs []need) (bool, error) {
	s, err := a.feed.lookAtStarted(ctx)
	if err != nil {
		return false, err
	}
	if !bytes.Equal(s.sealed(), a.last.sealed()) {
		a.moved = time.Now()
	}
	a.last = s
	if a.quiet == nil && a.gap == nil && s.precedes(log, a.start) {
		if a.quiet, err = a.isQuiet(ctx, s); err != nil {
			return false, err
		}
	}
	state := s.layers.dictionary()
	lacks := func(n need) string {
		switch {
		case s.isCopying(state, n.table):
			return ", and its copy of the table is not whole"
		case a.gap == nil && !s.checkpoint.Finished && s.precedes(log, n.position) && (n.position != a.start || !*a.quiet):
			return ", with changes to deliver"
		}
		return ""
	}
	if !slices.ContainsFunc(needs, func(n need) bool { return lacks(n) != "" || s.isMending(state, n.table) }) {
		return true, nil
	}
	feed := "the feed is stopped"
	if !a.runsHere && (a.gap != nil || a.feed.isStopped(ctx, s)) {
		// It may have delivered more since it was looked at.
		if now, err := a.feed.look(ctx); err != nil || !bytes.Equal(now.sealed(), s.sealed()) {
			return false, err
		}
	} else if feed = "the feed is stuck"; time.Since(a.moved) < stuckAfter {
		return false, nil
	}
	for _, n := range needs {
		if lack := lacks(n); lack != "" {
			*n.behind = feed + lack
		}
	}
	return true, nil
}

func (a *audit) isQuiet(ctx context.Context, s seen) (*bool, error) {
	log, at, err := a.feed.connectAside(ctx, s)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	lag, err := log.Lag(ctx, at)
	return new(lag == change.Lag{}), err
}

func (a *audit) name(t *turn, d *verify.Difference) {
	if d.Kind != verify.Doubtful && t.table.Cascades {
		t.noteWrong(d)
	}
	if d.Kind != verify.Doubtful && len(t.named) < a.options.Named {
		t.named = append(t.named, NamedRow{d.Kind, t.round.comparison.Name(d), d.Count, d.Columns})
	}
}

func (a *audit) conclude(r *round) error {
	if err := a.unsettleCopied(r); err != nil {
		return err
	}
	for _, t := range r.turns {
		raced := r.stirred && t.refusal() == nil && t.table.Cascades && t.table.Differs() && t.behind == ""
		if raced && !t.again && t.acquits() {
			raced = false
		}
		if t.turn, t.tries = nil, t.tries+1; (t.again || raced) && t.tries < mostTries {
			continue
		} else if raced {
			t.behind = "foreign keys, whose changes are not logged, may have changed it during each comparison"
		}
		if r.forget(t.mend); !errors.Is(t.refusal(), change.ErrLeftOut) {
			a.verdicts = append(a.verdicts, t.verdict())
		}
	}
	if left := len(r.mends); left > 0 {
		a.feed.config.Logger.Info("verify progress", "compared", len(a.verdicts), "left", left)
	}
	return nil
}

func (t *turn) verdict() Verdict {
	v := Verdict{name: t.Table, Table: t.Table.String(), State: Equal, Named: []NamedRow{}}
	if refusal := t.refusal(); refusal != nil {
		v.State, v.Reason = Refused, refusal.Error()
		return v
	}
	v.Tally, v.Uncompared, v.Named = t.table.Tally, t.table.Uncompared, append(v.Named, t.named...)
	slices.SortFunc(v.Named, func(x, y NamedRow) int { return cmp.Or(len(x.Key)-len(y.Key), bytes.Compare(x.Key, y.Key)) })
	switch {
	case v.Differs() && t.behind != "":
		v.State, v.Reason = Behind, t.behind
	case v.Differs():
		v.State = Different
	case v.Doubtful > 0 || v.Uncompared != nil:
		v.State = Partial
	}
	return v
}

// unsettleCopied takes back the differences of tables that the feed has begun to copy since it was last looked at.
func (a *audit) unsettleCopied(r *round) error {
	differing := slices.DeleteFunc(slices.Clone(r.turns), func(t *turn) bool { return t.refusal() != nil || t.behind != "" || !t.table.Differs() })
	if len(differing) == 0 {
		return nil
	}
	if wait := noticeTime - time.Since(a.began); wait > 0 && a.fromNow && a.gap == nil && !a.feed.isStopped(r.ctx, a.last) {
		time.Sleep(wait)
	}
	s, err := a.feed.lookAtStarted(r.ctx)
	if err != nil {
		return fmt.Errorf("read the feed's state again: %w", err)
	}
	state := s.layers.dictionary()
	for _, t := range differing {
		if s.checkpoint.Begun != a.last.checkpoint.Begun || s.isCopying(state, t.Table) {
			t.unsettle()
		}
	}
	return nil
}
