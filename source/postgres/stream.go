package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// prepare makes sure that the server can give everything after a position, and brings the publications and the
// dictionary up to date.
func (l *log) prepare(ctx context.Context, p *planner, at lsn) (*selection, error) {
	slot, err := l.checkSlot(ctx, at, l.config.Timeout+5*time.Second)
	if err != nil {
		return nil, err
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return nil, err
	}
	if p.known.Version < dictionaryVersion {
		if err := p.adopt(s); err != nil {
			return nil, err
		}
	}
	if err := p.reviewSelection(s); err != nil {
		return nil, err
	}
	if s, err = l.withListing(ctx, s, l.syncPublications); err != nil {
		return nil, err
	}
	if err := l.enableFailover(ctx, slot); err != nil {
		return nil, err
	}
	if p.writers, err = l.readWriters(ctx); err != nil {
		return nil, err
	}
	p.began = at
	return s, p.follow(s, at, l.ended)
}

func (l *log) Stream(ctx context.Context, from change.Start, out change.Receiver) error {
	uncommitted := false
	known, err := openDictionary(from.Dictionary, func(key string, value []byte) {
		out.Remember(key, value)
		uncommitted = true
	})
	if err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	planner := newPlanner(ctx, l, known)
	d := &decoder{out: out, planner: planner, position: parsePosition(from.Position), plans: planner.plans}
	d.targetOf = func(p change.Position) lsn {
		at, err := l.targetOf(ctx, p)
		if err != nil {
			stop(err)
			return math.MaxUint64
		}
		return at
	}
	l.decoder, l.planner, l.checked, planner.diverged = d, planner, nil, out.Diverged
	s, err := l.prepare(ctx, planner, d.at)
	if err != nil {
		return err
	}
	if l.Standby {
		guard, err := l.guardTimeline(ctx)
		if err != nil {
			return err
		}
		defer guard.close()
		d.vouch = guard.vouch
	}
	defer streams.Join()()
	watching.Go(func() {
		err := panics.Catch(func() error { return l.watchTables(ctx) })
		// A server that shuts down ends the catalogue's connection first, and then waits for as long as this one answers
		// and has not confirmed everything. A sink that is stuck would keep it from ever going down.
		if stop(err); errors.Is(err, change.ErrTransient) && errors.Is(context.Cause(ctx), err) {
			_ = l.socket.Close()
		}
	})

	frontend := l.replication.Frontend()
	frontend.SendQuery(&pgproto3.Query{String: fmt.Sprintf(`START_REPLICATION SLOT "%s" LOGICAL %s (proto_version '1', messages 'true', publication_names %s)`,
		l.slot, d.at, literal(s.publication.list()))})
	if err := frontend.Flush(); err != nil {
		return l.explain("start replication", err)
	}
	l.socket.Pace()
	l.socket.IsBusy = func() bool { return l.isDecoding(ctx) }
	defer l.socket.Stream(ctx, func() error {
		err := planner.advance(d.at)
		// What is remembered is stored with a commit, and an idle server sends none.
		if err == nil && uncommitted && l.sender != nil && !d.open {
			uncommitted, err = false, out.Commit()
		}
		if err != nil {
			stop(err)
			return err
		}
		if err = out.Flush(); err == nil && l.dozer.isDrowsy() {
			l.socket.Doze(streams.Next(dozeFor))
		}
		return err
	})()
	err = l.receive(frontend, d)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// isDecoding reports whether the server's sender is at work, and not waiting for us or for more log. It sends no keepalive
// while it waits for a lock or, before version 16, reads past a table's rewrite, and a new connection would begin that again.
func (l *log) isDecoding(ctx context.Context) bool {
	busy, _ := query[struct{}](ctx, l, "look at the server's sender", // without an answer, the connection is lost
		"select from pg_stat_activity where pid = $1 and coalesce(wait_event_type, '') not in ('Client', 'Activity')", l.replication.PID())
	if len(busy) > 0 {
		l.config.Logger.Warn("the server is silent, but still decoding its log", "server process", l.replication.PID())
	}
	return len(busy) > 0
}

func (l *log) receive(frontend *pgproto3.Frontend, d *decoder) error {
	for {
		message, err := frontend.Receive()
		if err != nil {
			return l.explain(readingLog, err)
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			err = l.copyData(m.Data, d)
		case *pgproto3.CopyBothResponse:
			l.sender = l.startStatusSender()
			err = d.out.Attach(d)
		case *pgproto3.ErrorResponse:
			m.Message += " (after position " + d.at.String() + ")"
			err = l.explain(readingLog, pgconn.ErrorResponseToPgError(m))
		case *pgproto3.NoticeResponse:
			// From version 18 the server skips the changes of a publication that is missing, with only this to say so.
			if m.Code == "55000" && !strings.Contains(m.Message, "synchronized_standby_slots") {
				err = l.gapInPublicationError(m.Message)
			} else {
				l.warnOnce("the server warns", "warning", m.Message, "detail", m.Detail, "hint", m.Hint)
			}
		case *pgproto3.ParameterStatus:
		default:
			err = change.Transientf("read the log: the server has ended replication, as it does when it shuts down")
		}
		if err != nil {
			return err
		}
	}
}

func (l *log) copyData(data []byte, d *decoder) error {
	r := wire.Reader{Rest: data}
	switch kind, at := r.Byte(), lsn(r.Big(8)); {
	case kind == 'w' && r.Take(16) != nil:
		l.dozer.stir()
		return d.message(at, r.Rest)
	case kind == 'k' && !r.Failed:
		l.pulse.Store(&pulse{at, time.Now()})
		return d.keepalive(at)
	}
	return errors.New("read the log: the server sent a replication message of an unknown kind: upgrade Tailrace")
}
