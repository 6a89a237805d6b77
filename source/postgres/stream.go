package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/beat"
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
	watching.Go(func() { stop(panics.Catch(func() error { return l.watchTables(ctx) })) })

	frontend := l.replication.Frontend()
	frontend.SendQuery(&pgproto3.Query{String: fmt.Sprintf(`START_REPLICATION SLOT "%s" LOGICAL %s (proto_version '1', messages 'true', publication_names %s)`,
		l.slot, d.at, literal(s.publication.list()))})
	if err := frontend.Flush(); err != nil {
		return l.explain("start replication", err)
	}
	l.socket.Pace()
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
		return out.Flush()
	})()
	err = l.receive(frontend, d)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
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
		return d.message(at, r.Rest)
	case kind == 'k' && !r.Failed:
		l.pulse.Store(&pulse{at, time.Now()})
		return d.keepalive(at)
	}
	return errors.New("read the log: the server sent a replication message of an unknown kind: upgrade Tailrace")
}

// statusSender tells the server what is confirmed, and asks it to answer, from a goroutine of its own: the server
// must hear from us even while a slow sink keeps us from reading.
type statusSender struct {
	log        *log
	stop, done chan struct{}
}

func (l *log) startStatusSender() *statusSender {
	s := &statusSender{l, make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(s.done)
		for s.send() == nil { // the reader reports a broken connection
			select {
			case <-s.stop:
				return
			case <-beat.Next(min(time.Second, l.config.Timeout/4)):
			}
		}
	}()
	return s
}

func (s *statusSender) send() error {
	confirmed, update := s.log.confirmed.Load(), []byte{'r'}
	for _, field := range [...]uint64{confirmed, confirmed, confirmed, uint64(time.Now().UnixMicro() - epoch)} {
		update = binary.BigEndian.AppendUint64(update, field)
	}
	const replyRequested = 1
	return s.write(&pgproto3.CopyData{Data: append(update, replyRequested)})
}

func (s *statusSender) write(message pgproto3.FrontendMessage) error {
	conn := s.log.replication.Conn()
	encoded, err := message.Encode(nil)
	if err == nil {
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, err = conn.Write(encoded)
	}
	return err
}

// finish sends the last confirmation, and gives the server a moment to act on it and let go of the slot.
// If that fails the slot only keeps more log than it must, until the next run.
func (s *statusSender) finish() {
	close(s.stop)
	<-s.done
	if s.send() == nil && s.write(&pgproto3.Terminate{}) == nil {
		s.log.socket.AwaitClose(500 * time.Millisecond)
	}
}
