// Package feed is the engine. It moves one source's changes through a format into a sink, and owns all that they
// have in common: batching, the memory budget, the order of acks, checkpoints, and reconnecting.
package feed

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/transform"
)

// Config describes a feed.
type Config struct {
	Source change.Source
	// Format may be nil for a sink that reads rows, not messages.
	Format    change.Format
	Sink      change.Sink
	Transform transform.Config
	// Partner, unless it is nil, takes turns with the feed.
	Partner change.Partner
	// DeadLetters, unless it is nil, takes what the sink rejects.
	DeadLetters *DeadLetters
	// LogCap, unless it is 0, is the most bytes of log that a change.Retainer may keep for the feed.
	LogCap int64
	// PassesLostLog has the feed go on from the log's end, and mend the sink, when its log is lost. So does a LogCap.
	PassesLostLog bool
	// RenamesChecked is the position after a jump for whose new columns and tables the user vouches.
	RenamesChecked string
	// Heartbeat, unless it is 0, is the time between two heartbeat batches.
	Heartbeat time.Duration
	// Throwaway says that the feed has no state, and so cannot read anything twice.
	Throwaway bool
	// Start is where a first run begins, by default StartSnapshot. Later runs resume.
	Start string
	// From is the point for StartAtPoint. Until, unless it is zero, ends the run before the first transaction at or past it.
	From, Until change.Waypoint
	Copy        snapshot.Config
	Snapshots   Snapshots
	// NewTables and Drift say what to do about a table that has joined the feed with rows, and one that has diverged.
	NewTables, Drift Policy
	Reshaping        Reshaping
	// OnlyCopy ends the feed for good once its copy is whole, and removes what it keeps at the source.
	OnlyCopy bool
	// OnProgress, if set, hears how far the copies are after each batch, and nil when there are none. It must not block.
	OnProgress func(*snapshot.Progress)
	// UntilCaughtUp ends the run once all that was committed at its start is delivered, and every copy is whole.
	UntilCaughtUp bool
	// Once makes a lost connection a failure, for a sink to which nothing may be delivered twice.
	Once bool
	// OnStreaming, if set, is called once, when the feed first reads the log.
	OnStreaming func()
	Logger      *slog.Logger
	// Observer, if set, follows the run.
	Observer Observer
	// Tenure, in a cluster, waits until that has confirmed that the feed is still this process's.
	Tenure func(context.Context) error
	// Budget, if set, is the memory that the feed shares with others.
	Budget *Budget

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
	// StartAtPoint is Config.From.
	StartAtPoint = "point"
)

// Feed is one run of a feed.
type Feed struct {
	config Config
	// goal is where an UntilCaughtUp run stops. Reconnecting does not move it.
	goal reading
	// last is the position of Config.Until, if that is one.
	last change.Position
	// streamed is set once the settings have proved right. Only after that is a lost connection retried.
	streamed bool
	// badRow is where a run stops that reads again up to a row that cannot be encoded.
	badRow *badRow
	// skipping is set for the run that a seek makes.
	skipping *skipping
	// lostLog says that the next connection is to begin at the log's end.
	lostLog       bool
	hasCheckpoint atomic.Bool
	stopped       atomic.Pointer[[]change.TableName]
}

// New returns a feed that is ready to Run.
func New(config Config) *Feed {
	config.Start = cmp.Or(config.Start, StartSnapshot)
	config.BatchBytes = cmp.Or(config.BatchBytes, 512<<10)
	config.InFlightBytes = cmp.Or(config.InFlightBytes, 6<<20)
	config.Encoders = cmp.Or(config.Encoders, min(runtime.GOMAXPROCS(0), 4))
	config.StopTimeout = cmp.Or(config.StopTimeout, 10*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.UntilCaughtUp = config.UntilCaughtUp || config.OnlyCopy
	config.PassesLostLog = config.PassesLostLog || config.LogCap > 0
	f := &Feed{config: config}
	f.stopped.Store(new([]change.TableName))
	return f
}

// readOnly returns the feed with a source that it cannot alter.
func (f *Feed) readOnly() *Feed {
	config := f.config
	if source, alters := config.Source.(change.Alterer); alters {
		config.Source = source.ReadOnly()
	}
	return New(config)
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

// HasCheckpoint reports whether the run has found or saved a position.
func (f *Feed) HasCheckpoint() bool { return f.hasCheckpoint.Load() }

// Run delivers changes until the feed has caught up, fails, or ctx ends. The end of ctx is a clean stop: what was
// read is delivered, the checkpoint is saved, and Run returns nil unless it was to catch up.
func (f *Feed) Run(ctx context.Context) error {
	proved := &f.streamed
	if f.config.Once {
		proved = new(false)
	}
	stopCapping := f.capLog(ctx)
	err := retry.WhileTransient(ctx, f.config.Logger, proved, func() error { return f.attempt(ctx) })
	stopCapping()
	switch {
	case err == nil && f.config.OnlyCopy && !f.config.Throwaway:
		return f.config.Source.Drop(ctx, true)
	case errors.Is(err, retry.ErrStopped) && !f.config.UntilCaughtUp && f.config.Until == (change.Waypoint{}):
		return nil
	}
	return err
}

// attempt runs the feed, and again at once after a failure that the next connection can get round, or get nearer to.
func (f *Feed) attempt(ctx context.Context) error {
	for {
		err := f.runOnce(ctx)
		switch bad, isBad := errors.AsType[*badRow](err); {
		case ctx.Err() != nil:
			return err
		case isBad && !bad.alone && (f.badRow == nil || !bad.same(f.badRow)):
			f.badRow = bad
		case errors.Is(err, change.ErrLogLost) && f.config.PassesLostLog && !f.lostLog:
			f.lostLog = true
		default:
			return err
		}
	}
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
		if err := f.findLast(ctx, log); err != nil {
			return err
		}
		sealed, err := f.config.Sink.Peek(ctx)
		if recent, unreadable := openCheckpoint(sealed); err == nil && unreadable == nil {
			err = recent.translate(ctx, log)
		}
		if err != nil {
			return err
		}
	}
	writer, state, err := f.openSink(ctx, log)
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
	share, err := f.meetPartner(ctx, log, writer, &saved)
	if err != nil {
		return err
	}
	defer share.close()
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
	if f.hasCheckpoint.Store(true); f.lostLog {
		if saved, err = f.passLostLog(ctx, log, writer, saved); err != nil {
			return err
		}
	}
	if f.config.UntilCaughtUp && f.goal.end == "" {
		f.goal.time = time.Now()
		if f.goal.end, err = log.End(ctx); err != nil {
			return err
		}
	}
	letters, err := f.openDeadLetters(ctx, log.Server())
	if err != nil {
		return err
	}
	defer letters.close()
	return share.run(ctx, newPipeline(f, log, writer, letters, saved))
}
