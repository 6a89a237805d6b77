package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// window is the stretch of the log in which a read began. The read has all that is before it, and nothing after it.
type window struct {
	start uint64
	end   position
	// exact is where in it MariaDB says that the snapshot is, or 0.
	exact uint64
}

// Begin waits for as long as the server keeps logged transactions from view.
func (r *tableReader) Begin(ctx context.Context, c *change.Copy) (change.Snapshot, error) {
	if r.copy != c {
		if c.Where != "" && !schema.IsEnclosed(c.Where, r.isMariaDB()) {
			return change.Snapshot{}, badCondition(c, errNotEnclosed)
		}
		r.copy, r.plan = c, c.Plan.(*copyPlan)
		r.rows = newRowReader(r.plan, r.isMariaDB())
	}
	if r.abandoned {
		if err := r.connect(ctx); err != nil {
			return change.Snapshot{}, err
		}
	}
	defer context.AfterFunc(ctx, r.link.close)()
	cursor, proofs := r.proofs(r.passed)
	const worthSaying = 10 * time.Second
	for pause, waited := time.Millisecond, time.Duration(0); ; pause = min(2*pause, 128*time.Millisecond) {
		if opened, err := r.open(cursor, proofs()); err != nil {
			return change.Snapshot{}, r.failure(ctx, err)
		} else if opened {
			r.passed.prove(cursor)
			r.plan.unlocked.Store(true)
			return r.snapshot(), nil
		}
		if waited < worthSaying && waited+pause >= worthSaying {
			r.config.Logger.Warn("the copy waits for logged changes to become visible: look for a commit that waits for a replica, "+
				"a session with gtid_next set, or a long statement on a table that is not InnoDB", "table", c.Table.TableName)
		}
		waited += pause
		time.Sleep(pause) // the end of ctx fails the next attempt
	}
}

// open makes one attempt, in one round trip.
func (r *tableReader) open(cursor uint64, probes []probe) (opened bool, err error) {
	var definition string
	table, plan := sqlliteral.MySQLTable(r.copy.Table.TableName), r.plan
	if r.window = (window{start: cursor}); !plan.transactional && (plan.paging == nil || !plan.unlocked.Load()) {
		probes = append(probes, r.unlockedProbe())
	}
	if plan.transactional && plan.paging == nil && !r.isMariaDB() {
		probes = append(probes, r.narrowing()...)
	}
	probes = append(probes, probe{sql: "start transaction with consistent snapshot, read only"})
	if r.isMariaDB() {
		probes = append(probes, probe{"show status like 'binlog\\_snapshot\\_%'", func(rows [][]string) bool {
			r.window.exact = positionAt(statusValue(rows, 0), statusValue(rows, 1)).order()
			return r.window.exact >= cursor
		}})
	}
	// From the first read on, DDL waits for the transaction. So any that it meets is before the window's end, where the
	// engine has heard of it, even a swap that leaves the columns as they were.
	probes = append(probes, probe{sql: "select 1 from " + table + " limit 0"}, r.endProbe(&r.window.end),
		probe{"show create table " + table, func(rows [][]string) bool { definition = statusValue(rows, 0); return true }})
	statements := make([]string, len(probes))
	for i, p := range probes {
		statements[i] = p.sql
	}
	answers, err := r.link.ask(statements...)
	if err != nil {
		return false, err
	}
	for i, p := range probes {
		if p.holds != nil && !p.holds(answers[i]) {
			return false, r.link.tell("rollback")
		}
	}
	now, err := r.storageOf(plan.capturedTable, definition)
	if err == nil && (now.index != plan.index || now.transactional != plan.transactional || now.paging.String() != r.copy.Order) {
		err = fmt.Errorf("%w: it has another key or engine", change.ErrStale)
	}
	return true, err
}

func positionAt(file, offset string) position {
	n, _ := strconv.ParseUint(offset, 10, 64) // the server gives digits
	return position{file: file, offset: n}
}

func (r *tableReader) endProbe(end *position) probe {
	sql := "show binary log status"
	if version := r.variables["version"]; r.isMariaDB() || strings.HasPrefix(version, "8.0.") || strings.HasPrefix(version, "8.1.") {
		sql = "show master status"
	}
	return probe{sql, func(rows [][]string) bool {
		if len(rows) == 1 {
			*end = positionAt(rows[0][0], rows[0][1])
		}
		return len(rows) == 1
	}}
}

// narrowing moves the window's start from the cursor to the log's end, if no commit is under way.
func (r *tableReader) narrowing() []probe {
	var end position
	anonymous, quiet := ongoingAtMost(0), false
	return []probe{
		r.endProbe(&end),
		{anonymous.sql, func(rows [][]string) bool { quiet = anonymous.holds(rows); return true }},
		{"select @@global.gtid_owned = ''", func(rows [][]string) bool {
			if quiet && isTrue(rows) {
				r.window.start = end.order()
			}
			return true
		}},
	}
}

// unlockedProbe is for MyISAM and Aria, which let a read overtake an insert until its statement lets go of the table.
// That is after it is logged. An insert that is logged after a keyed copy has begun needs no chunk to have it.
func (r *tableReader) unlockedProbe() probe {
	name := r.copy.Table.TableName
	return probe{"show open tables from " + sqlliteral.MySQLName(name.Schema) + " where In_use > 0", func(rows [][]string) bool {
		return !slices.ContainsFunc(rows, func(row []string) bool { return r.foldText(row[1]) == r.foldText(name.Name) })
	}}
}

// widen is for a table that has no snapshots, once its read holds it. A write that the read sees was logged before it
// let go of the table, so before now.
func (r *tableReader) widen(ctx context.Context, out change.RowWriter) error {
	status, err := r.readStatus(ctx)
	if err == nil {
		r.window.end, r.window.exact = positionAt(status.file, status.offset), 0
		out.Moved(r.snapshot())
	}
	return err
}

func (r *tableReader) snapshot() change.Snapshot {
	w, passed := r.window, r.passed
	end := w.end.order()
	return change.Snapshot{Past: w.end.encode(""), Sees: func(txn *change.Txn) (seen, known bool) {
		if w.exact != 0 {
			return txn.Order < w.exact, txn.Order < w.start || txn.Order >= w.exact || !passed.hasXASince(w.start)
		}
		return txn.Order < w.start, txn.Order < w.start || txn.Order >= end
	}}
}
