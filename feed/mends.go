package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/verify"
)

const (
	mendPrefix  = "copy mend "
	mendVersion = 1
	// tablesToARound share the waiting for the sink, and the reading of a topic. A crash repeats only one round.
	tablesToARound = 64
)

func mendKey(table change.TableName) string {
	return mendPrefix + table.Quoted()
}

// order is a mend as the dictionary holds it.
type order struct {
	Version int              `json:"version"`
	Table   change.TableName `json:"table"`
	// Sweep only removes rows, after a copy that has sent the others. Where is that copy's condition.
	Sweep bool   `json:"sweep,omitempty"`
	Where string `json:"where,omitempty"`
}

// mend is one table that is to be compared with the sink.
type mend struct {
	order
	// need is the place that the sink must reach first, unless the table has changed since the last step.
	need    change.Position
	changed bool
	tries   int
	// wrong has, in an audit that cascades have disturbed, the rows that every comparison so far has found to differ.
	wrong rowSet
	// turn is nil outside a round.
	turn *turn
}

// mender compares tables with the sink while their changes flow, and sends what differs. It belongs to the goroutine
// that reads the log. In an audit it only reports.
type mender struct {
	batcher *batcher
	config  *Config
	audit   *audit
	mends   map[change.TableName]*mend
	changed []*mend
	round   *round
	// recopied has the tables that a copy has had to mend, and whether a cascade during one has been reported.
	recopied map[change.TableName]bool
}

// resumeMends takes their entries out of the dictionary.
func (b *batcher) resumeMends(state change.Dictionary) error {
	m := &b.mender
	m.batcher, m.config, m.mends, m.recopied = b, b.config, map[change.TableName]*mend{}, map[change.TableName]bool{}
	m.audit, _ = b.config.Sink.(*audit)
	for key, value := range state {
		if !strings.HasPrefix(key, mendPrefix) {
			continue
		}
		e := new(mend)
		if json.Unmarshal(value, &e.order) != nil || e.Version != mendVersion {
			return fmt.Errorf("the state of a table's repair is not in format version %d: run the Tailrace that wrote it, or a newer one", mendVersion)
		}
		m.mends[e.Table] = e
		m.touch(e)
		delete(state, key)
	}
	return nil
}

func (m *mender) busy() bool {
	return len(m.mends) > 0 || m.batcher.copies.Gap || m.audit != nil && !m.audit.enlisted
}

func (m *mender) close() {
	if m.round != nil {
		m.round.close()
		m.round = nil
	}
}

// readable reports why the sink cannot be compared.
func (m *mender) readable() error {
	return verify.Readable(m.config.Sink, m.config.Format, m.batcher.pipeline.log.Server())
}

// add covers an earlier order for the table too.
func (m *mender) add(o order) {
	e := m.mends[o.Table]
	if e == nil {
		e = new(mend)
		m.mends[o.Table] = e
	} else {
		o.Sweep, o.Where = o.Sweep && e.Sweep, snapshot.Either(e.Where, o.Where)
	}
	e.order, e.Version = o, mendVersion
	value, _ := json.Marshal(e.order) // strings and numbers cannot fail
	m.batcher.save(mendKey(o.Table), value)
	m.unsettle(e)
}

// mend repairs a table in the way that the sink allows.
func (m *mender) mend(table change.TableName, because string) {
	if why := m.readable(); why != nil {
		m.recopy(table, why)
		return
	}
	m.config.Logger.Info("comparing the sink with the source, to mend it", "table", table, "because", because)
	m.add(order{Table: table})
}

// recopy is the repair of a table whose difference cannot be found, or cannot be sent.
func (m *mender) recopy(table change.TableName, why error) {
	b, logger := m.batcher, m.config.Logger
	clears := m.clears(table)
	if !b.copier.Add(snapshot.Request{Table: table, Replace: clears, Repair: true}) {
		return
	}
	m.recopied[table] = false
	if logger.Info("copying, to mend the sink", "table", table, "because", why); !clears {
		logger.Warn("no truncate event is sent, so consumers keep any rows that the table has lost", "table", table)
	}
}

func (m *mender) touch(e *mend) {
	if !e.changed {
		e.changed, m.changed = true, append(m.changed, e)
	}
}

var errUnsettled = errors.New("it keeps being altered, truncated or copied")

// unsettle makes a table's comparison start again, if one is under way.
func (m *mender) unsettle(e *mend) {
	if m.touch(e); e.turn != nil {
		e.turn.unsettle()
	}
}

// overhear takes each batch that goes to the sink.
func (m *mender) overhear(b *change.Batch) error {
	var version *change.Table
	var e *mend
	r := m.round
	noting := r != nil && !r.judged
	tableOf := func(row *change.Row) *verify.Table {
		if row.Table != version {
			version, e = row.Table, m.mends[row.Table.TableName]
		}
		if noting && (row.Op == change.Update || row.Op == change.Delete) {
			r.stirred = true
		}
		if e == nil || row.Op == change.DDL && row.Schema.Kind == change.OtherStatement {
			return nil
		}
		if m.touch(e); !noting || e.turn == nil || e.turn.table == nil || row.Op == change.Delete && b.Txns[row.Txn].Copied {
			return nil
		}
		if row.Op == change.DDL || row.Op == change.Truncate || row.Op == change.Read || !e.turn.table.Fits(row.Table) {
			e.turn.unsettle()
		}
		if e.turn.reading && !e.turn.paged {
			return nil
		}
		return e.turn.table
	}
	if noting {
		return r.comparison.Note(b, tableOf)
	}
	for i := range b.Rows {
		tableOf(&b.Rows[i])
	}
	return nil
}

// flush hands on the logged rows so far.
func (m *mender) flush() error {
	if b := m.batcher; len(b.unit.batch.Txns) > 0 {
		if err := b.cut(); err != nil {
			return err
		}
	}
	return m.batcher.failure
}

// step does what can be done at this place in the log, which is between two transactions.
func (m *mender) step() error {
	b := m.batcher
	if err := cmp.Or(m.flush(), m.listGap()); err != nil {
		return err
	}
	if m.audit != nil && !m.audit.enlisted {
		if err := m.audit.enlist(m); err != nil {
			return err
		}
	}
	if len(m.changed) > 0 {
		here := b.progress.cursor.Position()
		for _, e := range m.changed {
			e.need, e.changed = here, false
		}
		m.changed = m.changed[:0]
	}
	if m.round != nil {
		if over, err := m.round.step(); err != nil || !over {
			return err
		}
		m.close()
	}
	switch {
	case b.copier.Busy():
	case len(m.mends) > 0:
		return m.beginRound()
	case b.copies.Gap:
		m.config.Logger.Info("the sink is mended")
		b.copies.Gap, b.copies.GapListed, b.moved = false, false, true
	}
	return nil
}

func (m *mender) listGap() error {
	b := m.batcher
	if !b.copies.Gap || b.copies.GapListed {
		return nil
	}
	tables, err := b.source.Tables(b.reading)
	if err != nil {
		return err
	}
	for _, table := range tables {
		m.mend(table, "some of the log was passed over")
	}
	b.copies.GapListed, b.moved = true, true
	return nil
}

func (m *mender) beginRound() (err error) {
	names := slices.SortedFunc(maps.Keys(m.mends), change.TableName.Compare)
	m.round, err = newRound(m, names[:min(len(names), tablesToARound)])
	return err
}

func (m *mender) forget(e *mend) {
	delete(m.mends, e.Table)
	m.batcher.save(mendKey(e.Table), nil)
}

// settle ends a mend whose turn is over, in the way that is left to it.
func (m *mender) settle(e *mend, t *turn) {
	logger, refusal := m.config.Logger, t.refusal()
	m.forget(e)
	switch {
	case errors.Is(refusal, change.ErrGone), errors.Is(refusal, change.ErrLeftOut), errors.Is(refusal, errNothingToSweep):
	case e.Sweep && refusal != nil:
		logger.Warn("the sink keeps any rows that the table has lost", "table", e.Table, "because", refusal)
		if e.Where != "" && errors.Is(refusal, change.ErrConfig) {
			(*copyHost)(m.batcher).GaveUp(snapshot.Failure{Table: e.Table.String(), Where: e.Where, Cause: refusal.Error()})
		}
	case e.Sweep:
		logger.Info("removed the rows that the table has lost", "table", e.Table, "rows", t.removed)
	case refusal == nil && (t.paged || !t.table.Differs()):
		logger.Info("mended", "table", e.Table, "missing", t.table.Missing, "extra", t.removed, "different", t.table.Different, "sent", t.sent)
	case t.keyless && !m.clears(e.Table):
		logger.Warn("the table cannot be mended: it has no key, and without a truncate event a copy would double its rows", "table", e.Table)
	default:
		m.recopy(e.Table, cmp.Or(refusal, errors.New("it differs, and has no key by which to read it")))
	}
	if t.unnamed > 0 {
		logger.Warn("the sink keeps extra rows whose keys no delete can name", "table", e.Table, "rows", t.unnamed)
	}
}

// clears reports whether a table's truncate reaches the sink.
func (m *mender) clears(table change.TableName) bool {
	return !m.batcher.transformer.DropsTruncates(&change.Table{TableName: table}) && change.TruncatesOf(m.config.Format, table) == change.TruncateSent
}

// sweepsInstead reports whether a copy's truncate would stop the feed, and has been replaced with a sweep.
func (m *mender) sweepsInstead(row *change.Row) (bool, error) {
	b, name := m.batcher, row.Table.TableName
	stops, err := truncateStops(b.reading, m.config, b.pipeline.log.Server(), name, change.TruncatesOf(m.config.Format, name))
	if !stops || b.transformer.DropsTruncates(row.Table) {
		return false, err
	}
	plan, err := b.transformer.Plan(row.Table)
	if err != nil {
		return false, err
	}
	if outline, _ := plan.Outline(); len(outline.Table.Key) == 0 {
		return false, nil
	}
	m.add(order{Table: name, Sweep: true})
	return true, nil
}
