// Package snapshot copies a source's tables while its log flows, without locks, and can resume at any batch.
//
// A table is read in chunks, each in a snapshot of its own. From before that snapshot, which sees all that the log has
// passed, the table's logged changes are noted. Once the log is past all that the snapshot could see, the noted changes
// are applied to the chunk, by key. Its rows are then those of that very place in the log, where they are emitted.
//
// A table without a key is read in one snapshot, and the changes that this does not see are held back until its end.
package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/tailrace-cdc/tailrace/change"
)

// Config limits a copy. Zero picks the default.
type Config struct {
	// Readers is the most connections that read at once.
	Readers int
	// RowsPerSecond limits all readers together. The default is no limit.
	RowsPerSecond int
	// ChunkBytes is about how much one read holds in memory.
	ChunkBytes int
	Outbox     Outbox
	// AnnounceEmpty gives a table without rows a schema change that creates it, for a sink that makes tables.
	AnnounceEmpty bool
}

// Host is the engine, as a Copier sees it.
type Host interface {
	Reached(change.Position) bool
	// BatchLimit is the size at which to end a batch. It may be called from any goroutine.
	BatchLimit() int
	// Save sets an entry of the feed's state, or with nil removes it, along with the next batch.
	Save(key string, value []byte)
	// Emit hands on the rows so far, then calls seal, and hands on this batch with what seal has saved. It leaves an
	// empty batch in its place.
	Emit(b *change.Batch, seal func()) error
	// SaveFirst is for a sink that shows rows before it commits them: it calls seal, and has what that saves committed
	// before any later row goes out. For any other sink it does nothing.
	SaveFirst(seal func()) error
	// GaveUp comes along with the Save that removes the task.
	GaveUp(Failure)
}

// Copier runs the copies of one connection. Its methods belong to the goroutine that reads the log, so the log and
// the chunks merge without a lock.
type Copier struct {
	config Config
	ctx    context.Context
	source change.Copier
	host   Host
	logger *slog.Logger

	tasks map[change.TableName]*task
	// waiting and active are the tasks in the order of their turns.
	waiting, active []*task
	// caughtUp is where the log ended when a task was last added. Nothing is read before it is reached: an old change
	// would undo what a later, unlogged one has done to a chunk.
	caughtUp change.Position
	reached  bool
	// ready holds the chunks that have been read, in the order in which their jobs began.
	ready []*chunk
	tally
	added int
	// abandoned lists the tables that were gone before their copy was whole.
	abandoned []change.TableName
	// uncleared has those that were gone before the truncate event that they were owed.
	uncleared map[change.TableName]bool
	failed    []Failure

	jobs           chan *job
	results        chan *chunk
	readers, inUse int
	serial         int
	workers        sync.WaitGroup
	stop           context.CancelFunc
	limiter        *rate.Limiter
	batches        chan *change.Batch
	// crew counts the readers that still take jobs.
	crew *atomic.Int32
}

// New returns a Copier that goes on with the tasks in a feed's state, and takes their entries out of it.
func New(ctx context.Context, config Config, source change.Copier, host Host, state change.Dictionary, logger *slog.Logger) (*Copier, error) {
	config.Readers, config.ChunkBytes = cmp.Or(config.Readers, min(runtime.GOMAXPROCS(0), 4)), cmp.Or(config.ChunkBytes, 4<<20)
	c := &Copier{
		config: config, source: source, host: host, logger: logger, tasks: map[change.TableName]*task{}, uncleared: map[change.TableName]bool{},
		results: make(chan *chunk, config.Readers), batches: make(chan *change.Batch, 128), limiter: rate.NewLimiter(rate.Inf, 0),
	}
	if config.RowsPerSecond > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(config.RowsPerSecond), c.mostRows())
	}
	c.ctx, c.stop = context.WithCancel(ctx)
	return c, c.load(state)
}

// Close ends the reads.
func (c *Copier) Close() {
	c.stop()
	c.workers.Wait()
	for _, t := range c.active {
		t.forgetReads()
	}
}

// Busy reports whether any table has yet to be copied.
func (c *Copier) Busy() bool { return len(c.tasks) > 0 }

// Lacks reports whether a table has yet to be copied.
func (c *Copier) Lacks(table change.TableName) bool { return c.tasks[table] != nil }

// OwesTruncate reports whether a table's name has rows that a copy was to clear away, and has not.
func (c *Copier) OwesTruncate(table change.TableName) bool {
	return c.uncleared[table] || c.Lacks(table) && c.tasks[table].Replace
}

// Abandoned returns an error if a table was gone before its copy was whole, or a copy was given up.
func (c *Copier) Abandoned() error {
	if len(c.failed) > 0 {
		return c.failed[0]
	}
	if len(c.abandoned) == 0 {
		return nil
	}
	return fmt.Errorf("table %s was dropped or renamed before its copy was whole; all else is delivered, and the next run goes on", c.abandoned[0])
}

// Request asks for a table's rows.
type Request struct {
	Table change.TableName
	// Where is an SQL condition on them, or empty.
	Where string
	// Replace begins with a truncate event, since the table may have lost rows that its events gave it.
	Replace bool
	// Fresh says that the table has had no events.
	Fresh bool
	// Repair says that nobody has asked for it, so that nothing has failed if the table is gone before it begins.
	Repair bool
	// Asked says that a user has, and so wants an outbox's events again.
	Asked bool
}

// Add starts a table's copy. One that is under way starts again, and covers both requests.
// It reports false for an outbox that is not to be copied.
func (c *Copier) Add(r Request) bool {
	if c.declines(r) {
		return false
	}
	t := &task{saved: saved{Table: r.Table, Where: r.Where, Replace: r.Replace, Touched: !r.Fresh, Repair: r.Repair, Ranges: []*span{{}}}}
	c.EndSurvey(r.Table, ErrDisplaced)
	delete(c.uncleared, r.Table)
	c.added++
	if old := c.tasks[r.Table]; old != nil {
		t.Replace, t.Where = t.Replace || old.Replace, Either(old.Where, r.Where)
		t.Touched, t.Repair = t.Touched || old.Touched || old.Rows > 0, t.Repair && old.Repair && old.Rows == 0
		c.remove(old)
	}
	c.tasks[r.Table], c.waiting, c.caughtUp = t, append(c.waiting, t), ""
	if t.outbox = c.config.Outbox.has(r.Table); t.outbox { // its events wait for no other table
		c.waiting = slices.Insert(c.waiting[:len(c.waiting)-1], 0, t)
	}
	c.abandoned = slices.DeleteFunc(c.abandoned, func(name change.TableName) bool { return name == r.Table })
	c.failed = slices.DeleteFunc(c.failed, func(f Failure) bool { return f.Table == r.Table.String() })
	c.save(t)
	return true
}

// Either returns the condition for the rows that meet one of two. An empty one is met by all.
func Either(a, b string) string {
	if a == "" || b == "" {
		return ""
	}
	return "(" + a + "\n) or (" + b + "\n)"
}

func (c *Copier) remove(t *task) {
	t.forgetReads()
	same := func(other *task) bool { return other == t }
	if t.copy != nil {
		c.active = slices.DeleteFunc(c.active, same)
	} else {
		c.waiting = slices.DeleteFunc(c.waiting, same)
	}
	delete(c.tasks, t.Table)
	c.host.Save(entryKey(t.Table), nil)
	c.forgetGiven(t)
}

// Step does what can be done at this place in the log, which is between two transactions.
func (c *Copier) Step() (err error) {
	// After so many chunks the log has its turn.
	for range c.config.Readers + 1 {
		if c.Busy() && c.caughtUp == "" {
			if c.caughtUp, err = c.source.End(c.ctx); err != nil {
				return err
			}
			c.reached = false
		}
		if err := c.collect(); err != nil {
			return err
		}
		if err := c.dispatch(); err != nil {
			return err
		}
		if !c.Busy() {
			c.rest()
			return nil
		}
		if emitted, err := c.emitNext(); err != nil || !emitted {
			return err
		}
	}
	if !c.Busy() { // the run may end before another turn
		c.rest()
	}
	c.source.Wake()
	return nil
}

// rest lets go of all that only a copy needs.
func (c *Copier) rest() {
	if c.tables > 0 && c.Abandoned() == nil {
		c.logger.Info("the copy is whole", "tables", c.tables, "rows", c.rows)
	}
	c.tally, c.ready = tally{}, nil
	c.dismissReaders()
	for len(c.batches) > 0 {
		c.newBatch()
	}
}
