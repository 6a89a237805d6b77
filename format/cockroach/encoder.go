package cockroach

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/walk"
	"github.com/tailrace-cdc/tailrace/format/route"
)

var (
	errKeyless = errors.New("the table has no key, so no message can say which row has changed: name its unique columns " +
		"with --with message.key.columns, or send only its inserts with skipped.operations=u,d, or leave it out with --tables")
	errPartialBefore = errors.New("diff needs the whole old row, and the log lacks some of it: set REPLICA IDENTITY FULL or " +
		"binlog_row_image=FULL, and until the feed is past this change, use --with unlogged=lookup, which leaves those columns out of before")
)

type encoder struct {
	config     Config
	server     change.Server
	valuesOnly bool
	router     *route.Router
	plans      walk.Plans[plan]
	types      types
	coder      avro.Coder
	// resolved is nil for JSON.
	resolved *avro.Subject
	// warned says that a logical message has been passed over.
	warned bool

	// What the current row is encoded with.
	batch *change.Batch
	out   *change.Messages
	now   time.Time
	txn   *change.Txn
	plan  *plan
	notes connect.Notes

	// Memory that is only kept for reuse.
	image   []change.Value
	scratch []byte
	unused  connect.Notes
}

// event is a row with its images.
type event struct {
	row           *change.Row
	op            change.Op
	before, after []change.Value
	at            timestamp
	// key is as a value holds it.
	key []byte
}

func (e *encoder) Encode(b *change.Batch, out *change.Messages) error {
	e.batch, e.coder.Batch, e.out, e.now = b, b, out, time.Now()
	e.plans.Age(e.now)
	if err := walk.Batch(b, out, e); err != nil || !b.PublishWatermark {
		return err
	}
	values, err := e.appendResolved(out.Values, resolvedAt(b.Watermark))
	if err != nil {
		return err
	}
	m := change.Message{Partition: change.Partition{By: change.EveryTopic}, Value: out.ExtendValues(values), ValueForm: e.resolved.Form()}
	m.Headers.Start = len(out.Headers)
	e.addExtraHeaders()
	m.Headers.End = len(out.Headers)
	out.List, out.Topics = append(out.List, m), e.router.Topics(b.Tables)
	return nil
}

func (e *encoder) StartTxn(txn *change.Txn) { e.txn = txn }
func (e *encoder) FinishTxn(*change.Txn)    {}

func (e *encoder) EncodeRow(row *change.Row, _ int) (err error) {
	switch row.Op {
	case change.DDL, change.Emit, change.Truncate:
		return e.passOver(row)
	}
	if e.plan, err = e.plans.Of(row); err != nil {
		return err
	}
	return e.encodeEvent(&event{row: row, op: row.Op, before: e.batch.Image(row.Before), after: e.batch.Image(row.After), at: timestampOf(e.txn, row)})
}

// passOver deals with what a changefeed has no message for.
func (e *encoder) passOver(row *change.Row) error {
	const goOn = "remove its rows from the consumers, then run with --with skipped.operations=t until the feed is past this"
	switch logger := cmp.Or(e.config.Logger, slog.Default()); {
	case row.Op == change.DDL:
		if gone, ok := row.Gone(); ok {
			logger.Warn("the table was dropped or renamed, and no message tells its consumers", "table", gone)
			e.plans.Forget(gone)
			e.router.Forget(gone)
		}
	case row.Op == change.Emit:
		if !e.warned {
			logger.Warn("logical messages are passed over, since a changefeed has only rows")
		}
		e.warned = true
	case e.txn.Copied:
		return errors.New("the copy replaces all the table's rows, which a changefeed cannot say: " + goOn)
	default:
		return fmt.Errorf("%q was truncated, which a changefeed cannot say: %s", row.Table.Name, goOn)
	}
	return nil
}

func (e *encoder) encodeEvent(ev *event) (err error) {
	p, out, keyed := e.plan, e.out, e.batch.Keyed(ev.row)
	if len(p.Key) == 0 && (ev.op == change.Update || ev.op == change.Delete) {
		return errKeyless
	}
	e.notes.Start(&p.Plan, ev.row, ev.after)
	m := change.Message{Topic: p.route.Topic, KeyForm: e.resolved.Form(), ValueForm: e.resolved.Form()}
	if m.Key, err = e.addKey(ev, keyed); err != nil {
		return err
	}
	if e.config.Envelope != KeyOnly && (e.config.Envelope != Row || ev.op != change.Delete) {
		values, err := e.appendValue(out.Values, ev)
		if err != nil {
			return err
		}
		m.Value = out.ExtendValues(values)
	}
	if !e.valuesOnly {
		if m.Partition, err = p.route.Partition(e.batch, e.txn, keyed, out.Key(m.Key)); err != nil {
			return err
		}
		if m.Headers, err = e.addHeaders(ev); err != nil {
			return err
		}
	}
	out.List = append(out.List, m)
	return nil
}
