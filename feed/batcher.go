package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/transform"
)

// maxSchemaChanges ends a batch, whose size says nothing of theirs: each describes a whole table.
const maxSchemaChanges = 64

// txnsToAStep gives copies and watermarks their turn under a flood of transactions that fill no batch.
const txnsToAStep = 256

var errCaughtUp = errors.New("caught up")

// batcher is the change.Receiver: it cuts the source's rows into batches, each with the checkpoint that holds once
// it and all before it are delivered. A cut falls between two source rows, so the several messages of one key change
// share a batch and a fate.
type batcher struct {
	pipeline *pipeline
	config   *Config
	progress *progress
	unit     *unit
	// limit is the size at which the batch is cut.
	limit         int
	schemaChanges int

	// reading ends with the source's stream.
	reading     context.Context
	transformer *transform.Transformer
	// counter is nil unless the format needs the open transaction's members and events counted.
	counter         change.Counter
	members, events uint64
	firstOffset     uint64
	// row is the one being appended. It is kept here since its address goes to interfaces, which would allocate it.
	row       change.Row
	spareRows []change.Row

	txn change.Txn
	// listed says that the open transaction is in the batch's Txns, and delivering that it is in an earlier batch's.
	listed, delivering bool
	// moved says that the checkpoint has changed since the last cut.
	moved bool
	// rowStart is the batch's extent before the row being built, to which a dropped row cuts it back.
	rowStart struct{ values, data int }

	// remembered holds the changes to the dictionary that the cursor has yet to pass.
	remembered change.Dictionary

	// source and copier are nil if the log's tables cannot be copied.
	source     change.Copier
	copier     *snapshot.Copier
	mender     mender
	copies     copyState
	inbox      inbox
	signalling signalling
	watermarks watermarks
	untilAlarm *time.Timer
	shapes     change.Dictionary
	// unstepped counts the transactions since the last step.
	unstepped int
	// failure is why a step has ended the stream. A source may take it for a failure of its own connection.
	failure error

	// handedOn counts the rows of all batches so far.
	handedOn int

	table *change.Table
	tally *tally
	stops *[]change.TableName
}

func newBatcher(reading context.Context, p *pipeline) *batcher {
	config := &p.feed.config
	b := &batcher{
		pipeline: p, config: config, progress: newProgress(p.committer.saved.checkpoint), unit: p.spares.take(), limit: p.batchLimit(),
		copies: p.committer.saved.checkpoint.copyState, reading: reading, transformer: transform.New(config.Transform, p.log, config.Logger),
	}
	b.source, _ = p.log.(change.Copier)
	if format, counts := config.Format.(change.CountingFormat); counts {
		b.counter = format.NewCounter(p.log.Server())
	}
	if format, publishes := config.Format.(change.WatermarkFormat); publishes {
		b.watermarks.interval = format.WatermarkInterval()
	}
	return b
}

func (b *batcher) Attach(cursor change.Cursor) error {
	f := b.pipeline.feed
	if !f.streamed {
		if b.failure = b.transformer.Review(b.reading); b.failure != nil {
			return b.failure
		}
	}
	if b.failure = b.checkNames(cursor); b.failure != nil {
		return b.failure
	}
	if !f.streamed && f.config.OnStreaming != nil {
		f.config.OnStreaming()
	}
	f.streamed = true
	f.config.Logger.Info("streaming", "from", cursor.Position().Brief())
	b.progress.cursor = cursor
	if f.skipping != nil && f.skipping.isBehind(cursor) {
		b.failure = errBehind
		return b.failure
	}
	b.applyStops()
	if b.failure = b.watchRequests(); b.failure != nil {
		return b.failure
	}
	if err := b.advance(); err != nil {
		return err
	}
	return b.step()
}

func (b *batcher) Begin(txn change.Txn, id []byte) error {
	switch {
	case b.progress.open:
		return fmt.Errorf("transaction %s begins inside transaction %s: the log is damaged", id, b.progress.txnID)
	case txn.Order <= b.txn.Order:
		return fmt.Errorf("transaction %s is out of order: the log has it after %s, which committed later", id, b.progress.txnID)
	case b.caughtUp() || b.isPastUntil(&txn):
		b.moved = true
		return b.arrive()
	}
	if bad := b.pipeline.feed.badRow; bad != nil && b.pipeline.traits.WholeTransactions && bad.txn == string(id) {
		b.moved = true
		return bad
	}
	if cut := b.pipeline.traits.CutBefore; cut != "" && cut == string(id) {
		if err := b.cut(); err != nil {
			return err
		}
	}
	if txn.CommitTime >= b.progress.since {
		b.progress.since = 0
	}
	txn.Clock = max(b.progress.clock+1, txn.CommitTime)
	b.txn, b.listed, b.delivering, b.members, b.events, b.firstOffset = txn, false, false, 0, 0, 0
	if b.tally != nil && b.tally.gone {
		b.table = nil
	}
	return b.progress.begin(id)
}

func (b *batcher) Batch() *change.Batch {
	batch := &b.unit.batch
	b.rowStart.values, b.rowStart.data = len(batch.Values), len(batch.Data)
	return batch
}

func (b *batcher) Append(appended change.Row) error {
	b.row = appended
	row := &b.row
	if !b.progress.open {
		return fmt.Errorf("a change to %s is outside any transaction: the log is damaged", row.Table.TableName)
	}
	if b.progress.since != 0 {
		b.dropRow()
		return nil
	}
	if row.Table != b.table {
		b.table, b.tally = row.Table, b.progress.tallyOf(row.Table.TableName)
	}
	if b.pipeline.traits.AltersTables && (row.Table != b.tally.shaped || row.Op == change.DDL) {
		if err := b.cutBefore(row); err != nil {
			return err
		}
	}
	batch, deliver := &b.unit.batch, b.progress.admit(b.tally, row)
	if bad := b.pipeline.feed.badRow; bad != nil && deliver && bad.is(row, b.progress.txnID) {
		return b.refuse(row, bad)
	}
	if skipping := b.pipeline.feed.skipping; skipping != nil {
		return b.skip(skipping, row, deliver)
	}
	if deliver && row.Table != b.tally.shaped {
		if err := b.noteShape(row); err != nil {
			return err
		}
	}
	first := len(batch.Rows)
	if deliver || b.counter != nil && b.tally.gate.open() {
		if err := b.prepare(row, deliver); err != nil {
			return b.refuse(row, fmt.Errorf("a change to %s in transaction %s: %w", row.Table.TableName, b.progress.txnID, err))
		}
	}
	for i := first; b.counter != nil && i < len(batch.Rows); i++ {
		if count := b.count(&batch.Rows[i]); deliver {
			batch.Counts = append(batch.Counts, count)
		}
	}
	if !deliver || len(batch.Rows) == first {
		batch.Rows = batch.Rows[:first]
		b.dropRow()
		return nil
	}
	b.listTxn()
	for i := first; i < len(batch.Rows); i++ {
		batch.Rows[i].Txn = uint32(len(batch.Txns) - 1)
	}
	b.moved = true
	if row.Op == change.DDL { // the events of one statement refer to each other, so no cut parts them
		b.schemaChanges++
		return nil
	}
	// Past the limit a small transaction is still let finish, since a cut between two costs the sink less.
	if b.Batch().Size() >= b.limit+b.limit/4 {
		return b.cut()
	}
	return nil
}

func (b *batcher) dropRow() {
	batch := &b.unit.batch
	batch.Values, batch.Data = batch.Values[:b.rowStart.values], batch.Data[:b.rowStart.data]
}

// refuse takes back a row that was admitted, so that the checkpoint stays just before it.
func (b *batcher) refuse(row *change.Row, cause error) error {
	b.tally.counterOf(row.Op).seen--
	b.dropRow()
	return cause
}

func (b *batcher) listTxn() {
	if !b.listed {
		batch, txn := &b.unit.batch, b.txn
		txn.ID, txn.Begins = batch.Add(b.progress.txnID), !b.delivering
		batch.Txns = append(batch.Txns, txn)
		b.listed, b.delivering = true, true
	}
}

func (b *batcher) Commit() error {
	if b.progress.open && (b.delivering || b.members > 0) {
		b.listTxn()
		txn := &b.unit.batch.Txns[len(b.unit.batch.Txns)-1]
		// A run of large transactions might otherwise never give such a sink a batch after which it can commit.
		if txn.Ends = true; !txn.Begins && b.pipeline.traits.WholeTransactions {
			b.limit = 0
		}
		if b.members > 0 {
			b.total(txn)
		}
	}
	b.moved = true
	return b.advance()
}

func (b *batcher) advance() error {
	// Behind a stopped table the next run reads the log again, and needs the dictionary as it was there.
	if b.remembered != nil && b.progress.rewind == nil {
		b.unit.dictionary, b.remembered, b.moved = overlay(b.unit.dictionary, b.remembered), nil, true
	}
	if err := b.progress.commit(b.txn.Clock); err != nil {
		return err
	}
	if b.caughtUp() {
		return b.arrive()
	}
	if b.unstepped++; b.unit.batch.Size() >= b.limit || b.schemaChanges >= maxSchemaChanges {
		return b.Flush()
	} else if b.unstepped >= txnsToAStep {
		return b.step()
	}
	return nil
}

func (b *batcher) Remember(key string, value []byte) {
	if b.remembered == nil {
		b.remembered = change.Dictionary{}
	}
	b.remembered[key] = value
}

// save sets one of the engine's own entries of the dictionary, or with nil removes it, along with the batch.
func (b *batcher) save(key string, value []byte) {
	if b.moved = true; b.unit.dictionary == nil {
		b.unit.dictionary = change.Dictionary{}
	}
	b.unit.dictionary[key] = value
}

func (b *batcher) Flush() error {
	if b.progress.cursor == nil {
		return nil
	}
	if err := b.step(); err != nil {
		return err
	}
	return b.cut()
}

// settled reports whether the cursor is between two transactions, and past all that earlier runs delivered.
func (b *batcher) settled() bool {
	p := b.progress
	return !p.open && p.main.passed && len(p.behind) == 0
}

// step does the work that is not the log's own.
func (b *batcher) step() error {
	if b.failure != nil || !b.settled() || b.pipeline.feed.skipping != nil {
		return b.failure
	}
	if b.unstepped = 0; b.copying() {
		b.failure = b.stepCopies()
	}
	if b.failure == nil {
		b.failure = b.awaitUntil()
	}
	if b.failure == nil && b.watermarks.interval > 0 && !b.copying() {
		b.failure = b.stepWatermarks()
	}
	return b.failure
}

// end hands on the last batch of a stream that has ended, and returns why it did.
func (b *batcher) end(sourceErr error) error {
	cause := cmp.Or(b.failure, sourceErr)
	if errors.Is(cause, change.ErrEndOfLog) {
		cause = b.exhaust()
	}
	b.mender.close()
	if b.inbox.close(); b.copier != nil {
		b.copier.Close()
	}
	for _, alarm := range []*time.Timer{b.watermarks.alarm, b.untilAlarm} {
		if alarm != nil {
			alarm.Stop()
		}
	}
	if b.copies.OnlyCopy && b.config.OnlyCopy && errors.Is(cause, errCaughtUp) {
		b.copies.Finished, b.moved = true, true
	}
	if b.progress.cursor != nil {
		_ = b.cut() // it fails only with the pipeline, which reports that
	}
	return cause
}
