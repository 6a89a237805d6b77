package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
)

// awaitDelivery wants the processes that have been through the faults to deliver what is written now. A fresh one would
// hide that they are stuck.
func (r *round) awaitDelivery(ctx context.Context) error {
	now := r.load.stamps.Load()
	r.log("the faults are over, at stamp %d", now)
	isNewer := func(stamp string) bool {
		n, _ := strconv.ParseInt(stamp, 10, 64) // what is no number is not newer
		return n > now
	}
	return expect(ctx, "the sink to get new changes", func() (bool, error) {
		if err := r.awaitStreaming(ctx); err != nil || r.to.replay != nil {
			return true, err
		}
		if r.to.target != nil {
			rows, err := r.to.target.Query(databaseName, "select max(stamp) from ledger")
			return err == nil && isNewer(rows[0][0]), nil
		}
		messages, _ := r.to.read(ctx) // a server that has just come back may fail, and the check reads it again
		for _, m := range slices.Backward(messages) {
			if !bytes.Contains(m.value, []byte(`"ledger"`)) {
				continue
			}
			if e, _ := decode(m, r.spelling()); e != nil && isNewer(e.after["stamp"]) {
				return true, nil
			}
		}
		return false, nil
	})
}

func (r *round) spelling() spelling {
	if r.watermarks {
		return byCockroach
	}
	return byJSON
}

// finish has all delivered. PostgreSQL logs a schema change only with the table's next row, so each table gets one.
func (r *round) finish(ctx context.Context) error {
	if err := r.load.writeEverywhere(ctx, (*writer).writeRow); err != nil {
		return err
	}
	for _, s := range r.to.stages {
		if err := s.stop(ctx); err != nil {
			return err
		}
		if err := s.catchUp(ctx); err != nil {
			return err
		}
	}
	if r.to.replay != nil {
		return r.to.replay.catchUp(ctx)
	}
	return nil
}

func (r *round) check(ctx context.Context) error {
	h := &r.load.history
	r.tally.transactions, r.tally.changes, r.tally.inDoubt, r.tally.ddl = h.transactions, h.changes, int(r.load.inDoubt.Load()), r.load.ddl
	for _, t := range h.tables {
		_, t.recopied = r.recopied.Load(t.name)
	}
	if err := h.checkTables(r.from.primary.Load()); err != nil {
		return errors.New("the source differs from the oracle, so the test itself is at fault: " + err.Error())
	}
	if r.to.target != nil {
		r.tally.glimpses = len(r.glimpses)
		return errors.Join(h.checkGlimpses(r.glimpses), h.checkTables(r.to.target))
	}
	messages, err := r.to.read(ctx)
	if err != nil {
		return fmt.Errorf("read the sink: %w", err)
	}
	if err = r.checkMessages(messages); err != nil {
		var dump []byte
		for _, m := range messages {
			dump = fmt.Appendf(dump, "%s\t%s\n", m.lane, bytes.TrimSpace(m.value))
		}
		err = errors.Join(err, os.WriteFile(r.path("delivered"), dump, 0o600))
	}
	return err
}

func (r *round) checkMessages(messages []message) (err error) {
	var events []*event
	for _, m := range messages {
		e, err := decode(m, r.spelling())
		if err != nil {
			return err
		}
		if e != nil {
			events = append(events, e)
		}
	}
	kind := sinkNamed(r.sink)
	r.tally.repeats, err = r.load.checkEvents(events, promise{exactlyOnce: kind.exactlyOnce, ordered: !kind.unordered, copies: r.copies, watermarks: r.watermarks})
	return err
}
