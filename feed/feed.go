// Package feed is the engine. It moves one source's changes through a format into a sink, and owns all that they
// have in common: batching, the memory budget, the order of acks, checkpoints, and reconnecting.
package feed

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/transform"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// Config describes a feed.
type Config struct {
	Source change.Source
	// Format may be nil for a sink that reads rows, not messages.
	Format    change.Format
	Sink      change.Sink
	Transform transform.Config
	// Heartbeat, unless it is 0, is the time between two heartbeat batches.
	Heartbeat time.Duration
	// Throwaway says that the feed has no state, and so cannot read anything twice.
	Throwaway bool
	// Start is where a first run begins. Later runs resume.
	Start string
	Copy  snapshot.Config
	// NewTables and Drift say what to do about a table that has joined the feed with rows, and one that has diverged.
	NewTables, Drift Policy
	Reshaping        Reshaping
	// OnlyCopy ends the feed for good once its copy is whole, and removes what it keeps at the source.
	OnlyCopy bool
	// OnProgress, if set, hears how far the copies are after each batch, and nil when there are none. It must not block.
	OnProgress func(*snapshot.Progress)
	// UntilCaughtUp ends the run once all that was committed at its start is delivered, and every copy is whole.
	UntilCaughtUp bool
	// OnStreaming, if set, is called once, when the feed first reads the log.
	OnStreaming func()
	Logger      *slog.Logger

	// Tuning, which never changes the result. Zero picks the default.
	BatchBytes    int           // encoded bytes to a batch
	InFlightBytes int           // bytes not yet acknowledged, of rows and again of messages
	Encoders      int           // goroutines that encode
	StopTimeout   time.Duration // how long a stop waits for the sink
}

// The places at which a feed can begin.
const (
	// StartNow is the end of the log.
	StartNow = "now"
	// StartSnapshot is the same, with a copy of every table.
	StartSnapshot = "snapshot"
)

// Feed is one run of a feed.
type Feed struct {
	config Config
	// goal is where an UntilCaughtUp run stops. Reconnecting does not move it.
	goal reading
	// streamed is set once the settings have proved right. Only after that is a lost connection retried.
	streamed bool
	// badRow is where a run stops that reads again up to a row that cannot be encoded.
	badRow  *badRow
	stopped atomic.Pointer[[]change.TableName]
}

// New returns a feed that is ready to Run.
func New(config Config) *Feed {
	config.BatchBytes = cmp.Or(config.BatchBytes, 512<<10)
	config.InFlightBytes = cmp.Or(config.InFlightBytes, 6<<20)
	config.Encoders = cmp.Or(config.Encoders, min(runtime.GOMAXPROCS(0), 4))
	config.StopTimeout = cmp.Or(config.StopTimeout, 10*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.UntilCaughtUp = config.UntilCaughtUp || config.OnlyCopy
	f := &Feed{config: config}
	f.stopped.Store(new([]change.TableName))
	return f
}

// StopTable stops one table for the rest of this run while the others flow. Its checkpoint is frozen after the
// changes already on their way, and only then are its changes dropped. The source keeps its log from there, and
// the next run delivers them. It may be called from any goroutine, and takes effect between two batches.
func (f *Feed) StopTable(table change.TableName) {
	for {
		old := f.stopped.Load()
		tables := append(slices.Clone(*old), table)
		if f.stopped.CompareAndSwap(old, &tables) {
			return
		}
	}
}

// Run delivers changes until the feed has caught up, fails, or ctx ends. The end of ctx is a clean stop: what was
// read is delivered, the checkpoint is saved, and Run returns nil unless it was to catch up.
func (f *Feed) Run(ctx context.Context) error {
	backoff := firstBackoff
	for {
		began := time.Now()
		err := f.runOnce(ctx)
		if bad, ok := errors.AsType[*badRow](err); ok && !bad.alone && f.badRow == nil && ctx.Err() == nil {
			f.badRow = bad
			continue
		}
		if err == nil && f.config.OnlyCopy && !f.config.Throwaway {
			return f.config.Source.Drop(ctx, true)
		}
		transient := errors.Is(err, change.ErrTransient)
		if ctx.Err() != nil && (transient || errors.Is(err, context.Canceled)) {
			return f.stopResult()
		}
		if !transient || !f.streamed {
			return err
		}
		if time.Since(began) > 2*maxBackoff {
			backoff = firstBackoff
		}
		wait := backoff/2 + rand.N(backoff/2)
		f.config.Logger.Warn("reconnecting", "in", wait.Round(time.Millisecond), "cause", err)
		select {
		case <-ctx.Done():
			return f.stopResult()
		case <-time.After(wait):
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// stopResult keeps a script from taking an interrupted run for one that has caught up.
func (f *Feed) stopResult() error {
	if f.config.UntilCaughtUp {
		return errors.New("stopped before catching up: run it again to deliver the rest")
	}
	return nil
}

// runOnce runs one pair of connections. Each pair starts from the sink's own state, so that the outcome of a commit
// that was cut short is read back, never guessed.
func (f *Feed) runOnce(ctx context.Context) (err error) {
	// The source comes first, so that a process with a wrong URL, password or database does not fence a healthy one.
	log, err := f.config.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	if !f.streamed {
		sealed, err := f.config.Sink.Peek(ctx)
		if recent, unreadable := openCheckpoint(sealed); err == nil && unreadable == nil {
			err = recent.translate(ctx, log)
		}
		if err != nil {
			return err
		}
	}
	writer, state, err := f.config.Sink.Open(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := writer.Close(); err == nil {
			err = closeErr
		}
	}()

	saved, err := loadState(state)
	if err != nil {
		return err
	}
	if saved.checkpoint == nil && f.streamed {
		return errors.New("the feed's state was removed while it ran: restore it, or run the feed again to start anew")
	}
	if saved.checkpoint == nil || saved.checkpoint.Position == "" {
		if saved, err = f.begin(ctx, log, writer, saved.checkpoint); err != nil {
			return err
		}
	}
	if err := f.checkMode(saved.checkpoint); err != nil {
		return err
	}
	if saved.checkpoint.Finished {
		f.config.Logger.Info("the feed has already ended with its copy")
		return nil
	}
	if err := saved.checkpoint.translate(ctx, log); err != nil {
		return err
	}
	if f.config.UntilCaughtUp && f.goal.end == "" {
		f.goal.time = time.Now()
		if f.goal.end, err = log.End(ctx); err != nil {
			return err
		}
	}
	return newPipeline(f, log, writer, saved).run(ctx)
}

// begin sets up a new feed. It saves a checkpoint without a position before it touches the source: after a crash,
// that tells a slot made by this feed from one that belongs to something else.
func (f *Feed) begin(ctx context.Context, log change.Log, writer change.Writer, unfinished *checkpoint) (stored, error) {
	if err := f.checkStart(); err != nil {
		return stored{}, err
	}
	copies := f.config.Start == StartSnapshot
	if _, can := log.(change.Copier); copies && !can {
		return stored{}, change.Configf("%w: use --start now", errCannotCopy)
	}
	intent := &checkpoint{Source: log.Server().Identity}
	if unfinished == nil || unfinished.Source != intent.Source {
		if err := log.Check(ctx); err != nil {
			return stored{}, err
		}
		if err := writer.Commit(ctx, change.Mark{}, []change.Entry{intent.entry()}); err != nil {
			return stored{}, err
		}
	}
	start, err := log.Create(ctx)
	if err != nil {
		return stored{}, err
	}
	if copies {
		f.config.Logger.Info("starting a new feed, with a copy of its tables")
	} else {
		f.config.Logger.Info("starting a new feed: earlier changes and existing rows are not delivered")
	}
	state := copyState{Whole: copies, Unlisted: copies, OnlyCopy: f.config.OnlyCopy}
	first, entries := stored{}.next(&checkpoint{Source: intent.Source, place: place{Position: start.Position}, copyState: state}, start.Dictionary)
	return first, writer.Commit(ctx, change.Mark{}, entries)
}
