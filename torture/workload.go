package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const maxTables = 6

// transactionsPerFault, and one DDL statement, keep a round's work in step with its faults and not with the clock. On a
// slow machine the feed could otherwise never catch up.
const transactionsPerFault = 100

// workload is a round's tables, and those who write and alter them.
type workload struct {
	history
	plan    *plan
	source  *source
	dialect dialect
	random  *rand.Rand
	log     func(format string, arguments ...any)
	// feedHasBegun reports whether the feed has its starting position.
	feedHasBegun func() bool

	writers []*writer
	// turn is shared by open transactions, and held alone for DDL or a failover.
	turn   sync.RWMutex
	stamps atomic.Int64
	// allowance is the transactions left until the next fault. Past it, the writers only trickle.
	allowance atomic.Int64
	mayAlter  atomic.Bool
	// inDoubt counts the commits whose answer was lost.
	inDoubt atomic.Int64
	ddl     int
}

func newWorkload(p *plan, from *source, log func(string, ...any), feedHasBegun func() bool) (*workload, error) {
	w := &workload{plan: p, source: from, dialect: dialectOf(from.primary.Load()), random: p.random("tables"), log: log, feedHasBegun: feedHasBegun}
	for n := range writers {
		w.writers = append(w.writers, &writer{workload: w, random: p.random(fmt.Sprint("writer ", n)), base: int64(n) * idsPerWriter, rows: map[*table]map[int64]row{}})
	}
	w.ledger = newTable("ledger", "id")
	w.ledger.partial = w.dialect == mysql && p.partialImages
	statements := []string{w.ledger.create(w.dialect)}
	if w.dialect == postgres {
		statements = append(statements, createMood)
	}
	for i := range 3 {
		t := w.nextTable(i == 0 && p.keyless)
		t.absorbing = t.key == "" && p.copies
		w.tables, statements = append(w.tables, t), append(statements, t.create(w.dialect))
	}
	return w, w.exec(statements...)
}

func (w *workload) renew() {
	w.allowance.Store(transactionsPerFault)
	w.mayAlter.Store(true)
}

func (w *workload) nextTable(keyless bool) *table {
	key := pick(w.random, []string{"id", "id", "id, tag", "tag, id", "tag"})
	if keyless {
		key = ""
	}
	t := randomTable(w.random, fmt.Sprint("t", len(w.tables)), key)
	t.partial = w.plan.partialImages && (w.dialect == mysql || !keyless)
	return t
}

func (w *workload) exec(statements ...string) error {
	w.log("%s", strings.Join(statements, "; "))
	// A frozen copy may hold a lock for as long as it likes.
	impatience := [...]string{postgres: "set lock_timeout = '1s'", mysql: "set lock_wait_timeout = 1"}[w.dialect]
	return w.source.primary.Load().Exec(databaseName, append([]string{impatience}, statements...)...)
}

// writeEverywhere has each writer commit a transaction that does something to every table.
func (w *workload) writeEverywhere(ctx context.Context, write func(*writer, *table)) error {
	for _, writer := range w.writers {
		for committed := false; !committed; {
			var err error
			committed, err = writer.transact(ctx, func() {
				for _, t := range w.tables {
					write(writer, t)
				}
			}, true)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// alter runs random DDL, whatever has become of the feed. It keeps clear of the database's own outages, and so always
// learns the outcome.
func (w *workload) alter() error {
	if !w.mayAlter.Swap(false) {
		return nil
	}
	w.source.steady.Lock()
	defer w.source.steady.Unlock()
	w.turn.Lock()
	defer w.turn.Unlock()
	statement, done := w.randomDDL()
	err := w.exec(statement)
	if err == nil {
		done()
		w.ddl++
	} else if lockFailure.MatchString(err.Error()) {
		w.log("that met a lock, and was given up")
		return nil
	}
	return err
}

// lockFailure matches either dialect's error for a statement that has lost a wait for a lock.
var lockFailure = regexp.MustCompile(`(?i)deadlock|lock (wait )?timeout`)

// randomDDL returns a statement, and what to do to the oracle once it has run.
func (w *workload) randomDDL() (statement string, done func()) {
	t := pick(w.random, w.tables)
	next := slices.Clone(t.layout())
	i := fixedColumns + w.random.IntN(len(next)-fixedColumns)
	f, clause := next[i], ""
	switch choice := w.random.IntN(10); {
	case choice == 0 && w.plan.truncates:
		return "truncate table " + t.name, func() {
			for _, writer := range w.writers {
				writer.truncated(t)
			}
		}
	case choice == 1 && len(w.tables) < maxTables:
		t = w.nextTable(false)
		t.absorbing = w.dialect == postgres // which publishes it a moment later, and copies it
		return t.create(w.dialect), func() { w.tables = append(w.tables, t) }
	case choice == 2:
		return fmt.Sprintf("create index %s_%s on %[1]s (stamp)", t.name, t.newName()), func() {}
	case choice <= 4 && f.kind.wider[w.dialect] != "":
		clause = fmt.Sprintf([...]string{postgres: "alter %s type %s", mysql: "modify %s %s"}[w.dialect], f.name, f.kind.wider[w.dialect])
	case choice == 5:
		next[i].name = t.newName()
		clause = "rename column " + f.name + " to " + next[i].name
	case choice <= 7 && i > fixedColumns:
		next, clause = slices.Delete(next, i, i+1), "drop column "+f.name
	default:
		f = t.newField(pick(w.random, kinds))
		if clause = "add column " + f.name + " " + f.kind.declared[w.dialect]; f.kind.takesDefault && oneIn(w.random, 2) {
			f.fill = f.kind.random(w.random)
			for f.kind == varchar && strings.ContainsRune(f.fill, '🌊') { // MySQL's catalogue cannot show it
				f.fill = f.kind.random(w.random)
			}
			clause += " default " + f.kind.literal(f.fill, w.dialect)
		}
		if w.dialect == postgres {
			i = len(next) - 1
		} else {
			clause += " after " + next[i].name
		}
		next = slices.Insert(next, i+1, f)
	}
	return "alter table " + t.name + " " + clause, func() { t.layouts = append(t.layouts, next) }
}
