package takeover

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/offsets"
)

// share is a connector's offset and history. The feed signs each offset that it writes, and so knows one that it has not.
//
// Neither can be fenced. So a process that finds that another of the feed's has written there connects again before it
// writes: the sink then shuts out one that was replaced, and the owner puts its own offset back.
type share struct {
	*Connector
	log    offsets.Log
	survey *survey
	// namesake describes the offset of another connector that has the topic prefix.
	namesake string

	offsets, history store
	entry            entry
	offset           offsets.Offset
	statements       []offsets.Statement
	follower         offsets.Follower
	// lastRecord is the connector's latest in the history, as it was found or written.
	lastRecord []byte
	// settled is set by the first Move. Until then a process that this one has replaced may be making its last writes.
	settled bool
}

func (s *share) Place() string { return s.offsets.String() }

func (s *share) Leads() bool { return s.offset.Feed != s.Feed }

func (s *share) Close() {
	for _, open := range []store{s.offsets, s.history} {
		if open != nil {
			open.close()
		}
	}
}

// stopPatience is how long a worker or a server may take to show that the connector has stopped.
const stopPatience = 5 * time.Second

func (s *share) CheckStopped(ctx context.Context) error {
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		sign, sure, err := s.findRunning(ctx)
		switch {
		case err != nil:
			return err
		case sign == "":
			return s.checkUnmoved(ctx, change.Transientf("connector %s has only just stopped: try again", s.entry.connector))
		case time.Since(began) < stopPatience:
		case sure:
			return change.Configf("connector %s is running, since %s: stop it first; pausing is not enough", s.entry.connector, sign)
		default:
			return change.Configf("connector %s may be running, since %s: stop it first; or, if it is stopped, give --with connector.stopped", s.entry.connector, sign)
		}
	}
}

func (s *share) findRunning(ctx context.Context) (sign string, sure bool, err error) {
	rival, sure, err := s.log.Rival(ctx)
	if err != nil || rival != "" && sure || s.Stopped {
		if !sure {
			rival = ""
		}
		return rival, sure, err
	}
	var known bool
	var where string
	if t, inKafka := s.offsets.(*topic); inKafka {
		known, where, err = s.survey.status(ctx, s.entry.connector, t.name)
	}
	switch {
	case err != nil:
		return "", false, err
	case where != "" && (s.survey.working || !s.survey.seen): // a worker that was killed has not said so
		return where, rival != "", nil
	case !known && s.Leads():
		return rival, false, nil
	}
	return "", false, nil
}

// checkUnmoved fails if the offset is no longer the one that was found, or one of the feed's.
func (s *share) checkUnmoved(ctx context.Context, failure error) error {
	now := s.entry.value
	err := s.offsets.read(ctx, func(p pair) error {
		if p.has(s.entry.key) {
			now = p.value
		}
		return nil
	})
	var offset offsets.Offset
	switch {
	case err != nil || bytes.Equal(now, s.entry.value):
		return err
	case json.Unmarshal(unwrap(now), &offset) == nil && offset.Feed == s.Feed:
		return s.giveWay(s.offsets)
	}
	return failure
}

// giveWay answers a write by another process of the feed.
func (s *share) giveWay(to store) error {
	if !s.settled {
		return nil
	}
	return change.Transientf("another process of feed %s has written to %s", s.Feed, to)
}

// checkAlone comes before each write.
func (s *share) checkAlone(ctx context.Context) error {
	return s.checkUnmoved(ctx, fmt.Errorf("something else has written the offset of connector %s in %s, so the connector seems to be running too: "+
		"stop one of the two", s.entry.connector, s.offsets))
}

func (s *share) Resume(ctx context.Context) (change.Handover, error) {
	h, err := s.log.Resume(ctx, s.offset, s.statements, s.isOneMessage)
	h.Copying = s.offset.Copying()
	switch {
	case errors.Is(err, change.ErrLogLost) && h.Copying:
		return change.Handover{Copying: true}, nil
	case errors.Is(err, change.ErrLogLost):
		return h, change.Configf("cannot go on from the offset of connector %s in %s without a gap: %s; or, to begin anew, give %s%s",
			s.entry.connector, s.offsets, err.Error(), orAfresh, s.withOtherSlot(ctx))
	}
	h.Recopy = unfinishedTables(s.offset.Incremental)
	return h, err
}

// isOneMessage reports whether a row's offset proves it sent. A delete and its tombstone share one offset, as do the
// three messages of a key's change, and a connector may have stopped between them.
func (s *share) isOneMessage(b *change.Batch, row *change.Row) bool {
	if row.Op == change.Update {
		b.Complete(row)
		return !s.Rekeyed && !b.Changed(row, row.Table.Key)
	}
	return row.Op == change.Insert || row.Op == change.Emit
}

// unfinishedTables reads an incremental snapshot's list, which before Debezium 2 was only the names.
func unfinishedTables(list string) (tables []change.TableName) {
	var collections []struct {
		ID string `json:"incremental_snapshot_collections_id"`
	}
	var names []string
	if json.Unmarshal([]byte(list), &collections) != nil {
		names = strings.Split(list, ",")
	}
	for _, c := range collections {
		names = append(names, c.ID)
	}
	for _, name := range names {
		if schema, table, qualified := strings.Cut(strings.NewReplacer(`"`, "", "`", "").Replace(name), "."); qualified {
			tables = append(tables, change.TableName{Schema: schema, Name: table})
		}
	}
	return tables
}

func (s *share) Claim(ctx context.Context) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(unwrap(s.entry.value), &fields); err != nil {
		return err
	}
	fields["tailrace"], _ = json.Marshal(s.Feed) // a string cannot fail
	value, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return s.store(ctx, value)
}

func (s *share) Forget(ctx context.Context) error {
	return s.offsets.write(ctx, pair{key: s.entry.key})
}

// store writes an offset in the form that the worker has used.
func (s *share) store(ctx context.Context, value []byte) error {
	if !bytes.Equal(unwrap(s.entry.value), s.entry.value) {
		value = fmt.Appendf(nil, `{"schema":null,"payload":%s}`, value)
	}
	err := s.checkAlone(ctx)
	if err == nil {
		s.entry.value = value
		err = s.offsets.write(ctx, pair{s.entry.key, value})
	}
	return err
}

func (s *share) Move(ctx context.Context, to change.Position, redefined, copying bool) error {
	defer func() { s.settled = true }()
	if s.follower == nil {
		s.follower, s.statements = s.log.Follow(s.offset, s.statements), nil
	}
	added, next, err := s.follower.Advance(ctx, to, redefined)
	if err == nil && len(added) > 0 {
		err = s.record(ctx, added)
	}
	// While the first copy is unfinished the offset stays as it is, so that the connector would take a snapshot again.
	if err != nil || next == nil || copying && s.offset.Copying() || s.isAt(next) {
		return err
	}
	next.Feed = s.Feed
	value, err := json.Marshal(next)
	if err != nil {
		return err
	}
	s.offset = *next
	return s.store(ctx, value)
}

// isAt keeps an offset inside a transaction from being moved back to that one's start.
func (s *share) isAt(next *offsets.Offset) bool {
	o := &s.offset
	return !o.Copying() && next.File == o.File && next.GTIDs == o.GTIDs && next.Pos <= o.Pos && next.LSN <= o.LSN
}

func (s *share) record(ctx context.Context, statements []offsets.Statement) (err error) {
	records := make([]pair, len(statements))
	for i, statement := range statements {
		statement.Source.Server, statement.Position.Feed = s.Prefix, s.Feed
		if records[i].value, err = json.Marshal(statement); err != nil {
			return err
		}
	}
	// The connector replays its history in order, so a statement that came again after later ones would undo those.
	if err := s.checkAlone(ctx); err != nil {
		return err
	}
	known := s.lastRecord
	if err = s.scanHistory(ctx, func(offsets.Statement) {}); err == nil && !bytes.Equal(s.lastRecord, known) {
		err = s.giveWay(s.history)
	}
	if err != nil {
		return err
	}
	s.lastRecord = records[len(records)-1].value
	return s.history.write(ctx, records...)
}

// Rehearsal is a change.Partner for a feed that begins at a running connector's offset, and changes nothing of its.
type Rehearsal struct{ *Connector }

// Find implements change.Partner. Where there is no offset to begin at, the feed begins as it would without.
func (r Rehearsal) Find(ctx context.Context, log change.Log, begun bool, _ string) (change.Share, error) {
	if begun {
		return nil, nil
	}
	s, err := r.open(ctx, log, true, "")
	if s == nil {
		if err == nil {
			r.Logger.Warn("the connector's offset is not found, so the comparison begins now, with the catalogue's schemas; a takeover would need it: " + sayWhere)
		}
		return nil, err
	}
	return rehearsed{s}, nil
}

type rehearsed struct{ *share }

func (rehearsed) CheckStopped(context.Context) error                      { return nil }
func (rehearsed) Claim(context.Context) error                             { return nil }
func (rehearsed) Move(context.Context, change.Position, bool, bool) error { return nil }

func (r rehearsed) Resume(ctx context.Context) (change.Handover, error) {
	h, err := r.share.Resume(ctx)
	return change.Handover{Start: h.Start}, err
}
