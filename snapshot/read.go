package snapshot

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// job is one snapshot's worth of work. A reader uses only its first group of fields.
type job struct {
	ctx  context.Context
	copy *change.Copy
	keys change.KeyRange
	rows int
	// split asks for a key at which to split the range, in place of rows.
	split bool
	// emitted lets the read of a table without a key go on to its next chunk.
	emitted chan struct{}

	cancel context.CancelFunc
	serial int
	task   *task
	span   *span
	// journal has the table's changes since before the snapshot.
	journal journal
	// tied says that the read of a table without a key has been checked against the log.
	tied bool
}

func (j *job) end() {
	j.cancel()
	j.journal.close()
}

// chunk is what a reader reports. Only a job on a table without a key has more than one.
type chunk struct {
	job      *job
	snapshot change.Snapshot
	pieces   []piece
	// bound is the key to split at or, after the first chunk of a range without an end, the table's greatest.
	bound       change.Key
	rows, size  int
	more, final bool
	err         error
}

// piece is a batch of a chunk, with the key of the last row that was read into it.
type piece struct {
	batch *change.Batch
	last  change.Key
}

func (c *Copier) hireReader() {
	if c.readers++; c.jobs == nil {
		c.jobs, c.crew = make(chan *job, c.config.Readers), new(atomic.Int32)
	}
	jobs, crew := c.jobs, c.crew
	crew.Add(1)
	c.workers.Go(func() {
		w := &worker{copier: c}
		defer w.disconnect()
		for w.stays(crew) {
			select {
			case <-c.ctx.Done():
				return
			case j, more := <-jobs:
				if !more {
					return
				}
				w.run(j)
			}
		}
	})
}

func (c *Copier) dismissReaders() {
	if c.jobs != nil {
		close(c.jobs)
		c.jobs, c.readers = nil, 0
	}
}

// worker is a reader's goroutine, and the change.RowWriter of its reads.
type worker struct {
	copier *Copier
	reader change.TableReader
	chunk  *chunk
	// batch is the last piece's, or nil if that is full.
	batch *change.Batch
	limit int
}

func (w *worker) connect(ctx context.Context) (err error) {
	if w.reader == nil {
		if w.reader, err = w.copier.source.NewReader(ctx); err != nil {
			w.disconnect()
		}
	}
	return err
}

// stays connects ahead of a job, and reports false if the worker should leave the jobs to the others. A server that has
// no connection to spare would refuse it again however often the feed started over. The last worker fails its job.
func (w *worker) stays(crew *atomic.Int32) bool {
	c := w.copier
	err := panics.Catch(func() error { return w.connect(c.ctx) })
	for errors.Is(err, change.ErrTransient) && c.ctx.Err() == nil {
		n := crew.Load()
		if n == 1 {
			break
		}
		if crew.CompareAndSwap(n, n-1) {
			c.logger.Warn("the copy goes on with one reader less; --with snapshot.max.threads sets how many it tries", "cause", err)
			return false
		}
	}
	return true
}

func (w *worker) disconnect() {
	if w.reader != nil {
		w.reader.Close()
		w.reader = nil
	}
}

func (w *worker) run(j *job) {
	w.chunk, w.batch = &chunk{job: j}, nil
	err := panics.Catch(func() error {
		if err := w.read(j); err != nil {
			return err
		}
		return errors.Join(w.reader.End(j.ctx), w.pace())
	})
	if err != nil {
		w.disconnect()
	}
	w.chunk.err, w.chunk.final = err, true
	w.report()
}

func (w *worker) read(j *job) (err error) {
	if err := w.connect(j.ctx); err != nil {
		return err
	}
	if w.chunk.snapshot, err = w.reader.Begin(j.ctx, j.copy); err != nil {
		return err
	}
	if j.split {
		w.chunk.bound, err = w.reader.Split(j.ctx, j.keys, splitChunks*j.rows)
		return err
	}
	more, err := w.reader.Read(j.ctx, j.keys, j.rows, w)
	if w.seal(); err != nil {
		return err
	}
	if w.chunk.more = more; more && j.keys.UpTo == nil {
		w.chunk.bound, err = w.reader.Last(j.ctx)
	}
	return err
}

func (w *worker) pace() error {
	return w.copier.limiter.WaitN(w.chunk.job.ctx, w.chunk.rows)
}

func (w *worker) report() {
	select {
	case w.copier.results <- w.chunk:
		w.copier.source.Wake()
	case <-w.copier.ctx.Done():
	}
}

func (w *worker) Batch() *change.Batch {
	if w.batch == nil {
		w.batch, w.limit = w.copier.newBatch(), w.copier.host.BatchLimit()
		w.chunk.pieces = append(w.chunk.pieces, piece{batch: w.batch})
	}
	return w.batch
}

func (w *worker) Moved(s change.Snapshot) { w.chunk.snapshot = s }

func (w *worker) seal() {
	if w.batch != nil {
		w.chunk.size += w.batch.Size()
		w.batch = nil
	}
}

func (w *worker) Append(row change.Image, key change.Key) error {
	k, c := w.chunk, w.copier
	w.batch.Rows = append(w.batch.Rows, change.Row{Table: k.job.copy.Table, Op: change.Read, After: row})
	last := &k.pieces[len(k.pieces)-1].last
	if *last, k.rows = append((*last)[:0], key...), k.rows+1; w.batch.Size() >= w.limit {
		w.seal()
	}
	switch keyless := k.job.copy.Order == ""; {
	case keyless && (k.size >= c.config.ChunkBytes || k.rows >= c.mostRows()):
		return w.handOver()
	case k.size >= 4*c.config.ChunkBytes: // the rows have grown far past those before them
		return change.ErrFull
	}
	return nil
}

// handOver reports part of a table without a key. The read goes on once the part before it is emitted.
func (w *worker) handOver() error {
	j := w.chunk.job
	if err := w.pace(); err != nil {
		return err
	}
	select {
	case j.emitted <- struct{}{}:
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
	w.seal()
	w.report()
	w.chunk = &chunk{job: j, snapshot: w.chunk.snapshot}
	return nil
}

func (c *Copier) newBatch() *change.Batch {
	select {
	case b := <-c.batches:
		return b
	default:
		return new(change.Batch)
	}
}

func (c *Copier) recycle(k *chunk) {
	for _, p := range k.pieces {
		if p.batch.Reset(); p.batch.Capacity() <= c.config.ChunkBytes {
			select {
			case c.batches <- p.batch:
			default:
			}
		}
	}
}
