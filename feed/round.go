package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/verify"
)

// judgingSlice is how long the log waits while rows are judged.
const judgingSlice = 50 * time.Millisecond

// round compares some tables: it surveys them, has the sink read, follows the log past that, and judges. A repair's
// deletes go out at once, since the log has just shown that those keys are absent. Its rows come from a second reading,
// merged with the log as any copy is. So a repair never undoes a newer change.
type round struct {
	*mender
	comparison *verify.Comparison
	turns      []*turn
	// stage does what it can, and sets the next when it has ended.
	stage  func() error
	judged bool
	// stirred says that a row of any table has been updated or deleted.
	stirred bool

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// early and read each get the outcome of one reading of the sink.
	early, read chan error
	// end is past all that the sink can have had.
	end     change.Position
	deletes change.Batch
}

func newRound(m *mender, names []change.TableName) (*round, error) {
	b := m.batcher
	captured, err := b.source.Tables(b.reading)
	if err != nil {
		return nil, err
	}
	config := m.config
	if m.audit != nil {
		config = &m.audit.feed.config
	}
	comparison, err := verify.New(verify.Config{Sink: config.Sink, Format: config.Format, Server: b.pipeline.log.Server(), Captured: captured})
	if err != nil { // the format has been changed since they were asked for
		for _, name := range names {
			m.settle(m.mends[name], &turn{failure: err})
		}
		b.source.Wake()
		return nil, nil
	}
	r := &round{mender: m, comparison: comparison}
	r.stage = r.survey
	r.ctx, r.stop = context.WithCancel(b.reading)
	for _, name := range names {
		t := &turn{round: r, mend: m.mends[name], reading: true}
		t.turn, r.turns = t, append(r.turns, t)
		b.copier.Survey(name, t)
	}
	return r, nil
}

func (r *round) close() {
	r.stop()
	r.workers.Wait()
	r.comparison.Close()
}

func (r *round) wake() { r.batcher.source.Wake() }

func (r *round) step() (over bool, err error) {
	for _, t := range r.turns {
		if t.reading && t.refusal() != nil {
			r.batcher.copier.EndSurvey(t.Table, t.refusal())
		}
	}
	err = r.stage()
	return r.stage == nil, err
}

func (r *round) next(stage func() error) error {
	r.stage = stage
	return stage()
}

func (r *round) isReading() bool {
	return slices.ContainsFunc(r.turns, func(t *turn) bool { return t.reading })
}

// aside runs work beside the log.
func (r *round) aside(work func() error) chan error {
	outcome := make(chan error, 1)
	r.workers.Go(func() {
		outcome <- panics.Catch(work)
		r.wake()
	})
	return outcome
}

func (r *round) survey() error {
	if r.early == nil && !slices.ContainsFunc(r.turns, func(t *turn) bool { return t.reading && t.table == nil }) {
		r.early = r.aside(func() error { return r.comparison.ReadSink(r.ctx, true) })
	}
	if r.isReading() {
		return nil
	}
	r.comparison.OpenWindow()
	var needs []need
	for _, t := range r.turns {
		if t.refusal() == nil {
			needs = append(needs, need{t.Table, t.need, &t.behind})
		}
	}
	r.read = r.aside(func() error {
		if err := errors.Join(r.awaitSink(needs), <-r.early); err != nil {
			return err
		}
		return r.comparison.ReadSink(r.ctx, false)
	})
	r.stage = r.awaitReading
	return nil
}

func (r *round) awaitReading() (err error) {
	select {
	case err = <-r.read:
	default:
		return nil
	}
	if errors.Is(err, change.ErrTransient) || err != nil && (r.audit != nil || r.ctx.Err() != nil) {
		return err
	}
	for _, t := range r.turns {
		if err != nil {
			t.refuse(err)
		}
	}
	if r.end, err = r.batcher.pipeline.log.End(r.ctx); err != nil {
		return err
	}
	return r.next(r.judge)
}

func (r *round) judge() (err error) {
	if !r.batcher.progress.cursor.Reached(r.end) {
		return nil
	}
	turns := map[*verify.Table]*turn{}
	for _, t := range r.turns {
		turns[t.table] = t
	}
	report := func(d *verify.Difference) error { return turns[d.Table].report(d) }
	for began := time.Now(); !r.judged && err == nil && time.Since(began) < judgingSlice; {
		r.judged, err = r.comparison.JudgeNext(report)
	}
	if err == nil {
		err = r.sendDeletes()
	}
	if r.wake(); err != nil || !r.judged {
		return err
	}
	for _, t := range r.turns {
		switch {
		case r.audit != nil, !t.paged, t.refusal() != nil, !t.lacksRows():
		case r.batcher.copier.Lacks(t.Table):
			t.unsettle()
		default:
			t.reading = true
			r.batcher.copier.Survey(t.Table, t)
		}
	}
	return r.next(r.conclude)
}

func (r *round) sendDeletes() error {
	b := r.batcher
	if len(r.deletes.Rows)+len(b.unit.messages.List) == 0 {
		return nil
	}
	return b.handOnCopied(b.copier.Stamp(&r.deletes), func() {})
}

func (r *round) conclude() error {
	if r.isReading() {
		return nil
	}
	if r.stage = nil; r.audit != nil {
		return r.audit.conclude(r)
	}
	for _, t := range r.turns {
		if t.turn = nil; !t.again {
			r.settle(t.mend, t)
		}
	}
	return nil
}

// need is a place that the sink must reach before a table is read back.
type need struct {
	table    change.TableName
	position change.Position
	behind   *string
}

const lookPause = 100 * time.Millisecond

// awaitSink runs beside the log.
func (r *round) awaitSink(needs []need) error {
	log := r.batcher.pipeline.log
	for pause := lookPause / 8; len(needs) > 0; pause = min(2*pause, 5*lookPause) {
		var done bool
		if r.audit != nil {
			var err error
			if done, err = r.audit.hasWaited(r.ctx, log, needs); err != nil {
				return err
			}
		} else if s, err := r.batcher.pipeline.feed.look(r.ctx); err != nil {
			return err
		} else {
			done = s.started() && !slices.ContainsFunc(needs, func(n need) bool { return s.precedes(log, n.position) })
		}
		if done {
			break
		}
		if !retry.Pause(r.ctx, pause) {
			return r.ctx.Err()
		}
	}
	return nil
}
