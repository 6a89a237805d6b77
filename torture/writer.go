package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// Each writer has its own ids, so it knows the order of each one's changes without asking a log. The first few are
// written again and again, and the others by the range.
const (
	writers      = 3
	idsPerWriter = 1_000_000
	hotIDs       = 40
	bulkIDs      = 2000
)

func writerOf(id int64) int { return int(id / idsPerWriter) }

// writer makes random transactions on one connection.
type writer struct {
	*workload
	random *rand.Rand
	base   int64
	conn   *testserver.Conn
	// dialled is the source's count of outages when conn was opened.
	dialled int64
	// rows is the tables as this writer's connection sees them.
	rows map[*table]map[int64]row

	// The open transaction.
	statements []string
	steps      []*step
	stamp      int64
	due        bool
}

func (w *writer) randomTransaction(ctx context.Context) error {
	if w.allowance.Add(-1) < 0 && !oneIn(w.random, 16) {
		return nil
	}
	_, err := w.transact(ctx, w.randomStatements, !oneIn(w.random, 8))
	return err
}

func (w *writer) randomStatements() {
	savepoint := -1
	for range 1 + w.random.IntN(8) {
		switch t := pick(w.random, w.tables); {
		case oneIn(w.random, 300):
			first := w.base + hotIDs + w.random.Int64N(bulkIDs)
			w.writeRange(t, first, min(first+w.random.Int64N(bulkIDs), w.base+hotIDs+bulkIDs))
		case savepoint < 0 && oneIn(w.random, 10):
			savepoint, w.statements = len(w.steps), append(w.statements, "savepoint s")
		case savepoint >= 0 && oneIn(w.random, 3):
			w.undo(savepoint)
			w.statements = append(w.statements, "rollback to savepoint s")
		default:
			w.writeRow(t)
		}
	}
}

// transact runs the statements that write gives, and records them if they are committed.
func (w *writer) transact(ctx context.Context, write func(), commit bool) (committed bool, err error) {
	w.turn.RLock()
	defer w.turn.RUnlock()
	if err := w.connect(ctx); err != nil {
		return false, err
	}
	w.statements, w.steps, w.due = []string{"begin"}, nil, w.feedHasBegun()
	write()
	if w.rows[w.ledger][w.base] == nil {
		w.insert(w.ledger, w.base)
	} else {
		w.update(w.ledger, w.base, w.base, w.base)
	}
	end := "rollback"
	if commit {
		end = "commit"
	}
	if err = w.conn.Exec(w.statements...); err != nil {
		commit = false
	} else {
		err = w.conn.Exec(end)
	}
	if err != nil {
		if !w.source.wasDownSince(w.dialled) && !lockFailure.MatchString(err.Error()) {
			return false, err
		}
		if commit, err = w.learnOutcome(ctx, commit); err != nil {
			return false, err
		}
	}
	if commit {
		w.commit(w.steps)
	} else {
		w.undo(0)
	}
	return commit, nil
}

// learnOutcome asks the ledger what became of a transaction whose connection broke.
func (w *writer) learnOutcome(ctx context.Context, wasCommitting bool) (committed bool, err error) {
	var rows [][]string
	for asked := false; !asked; {
		w.disconnect()
		if err := w.connect(ctx); err != nil {
			return false, err
		}
		// The lock waits for the old session, should that still be committing.
		rows, err = w.conn.Query(fmt.Sprintf("select stamp from ledger where id = %d for update", w.base))
		if asked = err == nil; !asked && !w.source.wasDownSince(w.dialled) {
			return false, err
		}
	}
	last := w.steps[len(w.steps)-1]
	if wasCommitting {
		w.inDoubt.Add(1)
	}
	switch {
	case len(rows) == 0 && last.before == nil, len(rows) == 1 && rows[0][0] == last.before[stampColumn]:
		return false, nil
	case len(rows) == 1 && rows[0][0] == last.after[stampColumn] && wasCommitting:
		return true, nil
	}
	return false, fmt.Errorf("the database has lost a commit that it acknowledged: the ledger has %v, and had %s", rows, last.before[stampColumn])
}

func (w *writer) connect(ctx context.Context) error {
	if w.conn != nil {
		return nil
	}
	return await(ctx, "the database to take a writer", func() (bool, error) {
		w.dialled = w.source.outages.Load()
		conn, err := w.source.primary.Load().Connect(databaseName)
		w.conn = conn
		return err == nil, nil
	})
}

func (w *writer) disconnect() {
	if w.conn != nil {
		_ = w.conn.Close()
		w.conn = nil
	}
}

func (w *writer) writeRow(t *table) {
	id, other := w.base+w.random.Int64N(hotIDs), w.base+w.random.Int64N(hotIDs+bulkIDs)
	if oneIn(w.random, 3) {
		id, other = other, id
	}
	switch {
	case w.rows[t][id] == nil:
		w.insert(t, id)
	case oneIn(w.random, 6):
		w.delete(t, id, id)
	case oneIn(w.random, 6) && t.key != "" && w.rows[t][other] == nil:
		w.update(t, id, id, other)
	default:
		w.update(t, id, id, id)
	}
}

func (w *writer) writeRange(t *table, first, last int64) {
	switch w.random.IntN(5) {
	case 0:
		w.delete(t, first, last)
	case 1, 2:
		w.update(t, first, last, first)
	default:
		w.fill(t, first, last)
	}
}

// fill inserts the ids of a range that have no row.
func (w *writer) fill(t *table, first, last int64) {
	var absent []int64
	for id := first; id <= last; id++ {
		if w.rows[t][id] == nil {
			absent = append(absent, id)
		}
	}
	if len(absent) > 0 {
		w.insert(t, absent...)
	}
}

func (w *writer) value(f field, id int64) string {
	switch {
	case f.column == idColumn:
		return strconv.FormatInt(id, 10)
	case f.column == stampColumn:
		return strconv.FormatInt(w.stamp, 10)
	case f.column == tagColumn:
		return tagOf(id)
	case oneIn(w.random, 6):
		return null
	}
	return f.kind.random(w.random)
}

func (w *writer) insert(t *table, ids ...int64) {
	w.stamp = w.stamps.Add(1)
	var tuples []string
	for _, id := range ids {
		after, literals := row{}, []string(nil)
		for _, f := range t.layout() {
			after[f.column] = w.value(f, id)
			literals = append(literals, f.kind.literal(after[f.column], w.dialect))
		}
		tuples = append(tuples, "("+strings.Join(literals, ", ")+")")
		w.apply(&step{table: t, id: id, op: insert, after: after})
	}
	w.statements = append(w.statements, fmt.Sprintf("insert into %s (%s) values %s", t.name, strings.Join(t.layout().names(), ", "), strings.Join(tuples, ", ")))
}

// update sets some columns in a range of rows. If movedTo is not first, the range is one row, and that is its new id.
func (w *writer) update(t *table, first, last, movedTo int64) {
	w.stamp = w.stamps.Add(1)
	set, assignments, kept := row{}, []string(nil), []*column(nil)
	for i, f := range t.layout() {
		if f.column == stampColumn || i < fixedColumns && movedTo != first || i >= fixedColumns && oneIn(w.random, 3) {
			set[f.column] = w.value(f, movedTo)
			assignments = append(assignments, f.name+" = "+f.kind.literal(set[f.column], w.dialect))
		} else {
			kept = append(kept, f.column)
		}
	}
	for id := first; id <= last; id++ {
		before := w.rows[t][id]
		if before == nil {
			continue
		}
		after := maps.Clone(before)
		if maps.Copy(after, set); movedTo == first {
			w.apply(&step{table: t, id: id, op: update, after: after, kept: kept})
		} else {
			w.apply(&step{table: t, id: id, op: remove})
			w.apply(&step{table: t, id: movedTo, op: insert, after: after, kept: kept})
		}
	}
	w.statements = append(w.statements, fmt.Sprintf("update %s set %s where id between %d and %d", t.name, strings.Join(assignments, ", "), first, last))
}

func (w *writer) delete(t *table, first, last int64) {
	w.stamp = w.stamps.Add(1)
	for id := first; id <= last; id++ {
		if w.rows[t][id] != nil {
			w.apply(&step{table: t, id: id, op: remove})
		}
	}
	w.statements = append(w.statements, fmt.Sprintf("delete from %s where id between %d and %d", t.name, first, last))
}

// truncated records that a table has lost this writer's rows. It is called between two transactions.
func (w *writer) truncated(t *table) {
	w.steps, w.stamp, w.due = nil, w.stamps.Add(1), w.feedHasBegun()
	for id, r := range w.rows[t] {
		if r != nil {
			w.apply(&step{table: t, id: id, op: truncate})
		}
	}
	w.commit(w.steps)
}

func (w *writer) apply(s *step) {
	t := s.table
	if w.rows[t] == nil {
		w.rows[t] = map[int64]row{}
	}
	s.before, s.stamp, s.version, s.due = w.rows[t][s.id], w.stamp, len(t.layouts)-1, w.due
	w.rows[t][s.id], w.steps = s.after, append(w.steps, s)
}

// undo takes back all but so many of the open transaction's steps.
func (w *writer) undo(keep int) {
	for _, s := range slices.Backward(w.steps[keep:]) {
		w.rows[s.table][s.id] = s.before
	}
	w.steps = w.steps[:keep]
}
