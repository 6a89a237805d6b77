package feed

import (
	"fmt"
	"maps"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/recent"
)

// progress follows the source through its log. It decides which rows were delivered by an earlier run or belong to
// a stopped table, and what checkpoint describes the rows let through so far.
type progress struct {
	source string
	cursor change.Cursor
	clock  int64
	since  int64

	// The open transaction. serial counts transactions, and is the stamp that tells a tally is current.
	open    bool
	txnID   []byte
	serial  uint64
	counted []*tally

	tallies recent.Map[change.TableName, tally]
	// main is the gate of every table without one of its own in behind.
	main   *gate
	behind map[string]*gate
	// rewind stays at or before the place of every stopped table.
	rewind *place
}

// gate holds back the rows up to a place that is already delivered.
type gate struct {
	place
	// reached says that the cursor has come to the place's position, and passed that it is beyond the whole place.
	reached, passed bool
	// stopped gates never open.
	stopped bool
}

// tally counts one table's rows in the open transaction.
type tally struct {
	name   change.TableName
	table  string
	gate   *gate
	serial uint64
	// Schema changes are counted apart, so that a row's ordinal does not depend on which of them a source reports.
	rows, ddl counter
	// events is what a change.Counter made of the rows.
	events uint64
	// The log and a copy may each have a version of the table.
	planned, plannedForCopy planned
	// shaped is the version whose columns were last compared with those before.
	shaped *change.Table
	// gone says that the table is dropped or renamed.
	gone bool
}

type counter struct {
	seen, skip uint64
}

func (t *tally) counterOf(op change.Op) *counter {
	if op == change.DDL {
		return &t.ddl
	}
	return &t.rows
}

func newProgress(saved *checkpoint) *progress {
	p := &progress{
		source: saved.Source,
		clock:  saved.resume().Clock,
		since:  saved.Since,
		main:   &gate{place: saved.place},
		behind: map[string]*gate{},
	}
	for table, at := range saved.Stopped {
		p.behind[table] = &gate{place: at}
	}
	return p
}

// move brings the gates up to the cursor. Rewound reading meets a gate's position exactly, since it is the same log.
func (p *progress) move() error {
	if p.main.passed && len(p.behind) == 0 {
		return nil
	}
	for _, g := range p.behind {
		if err := p.moveGate(g); err != nil {
			return err
		}
	}
	if err := p.moveGate(p.main); err != nil {
		return err
	}
	for table, g := range p.behind {
		if g.passed && p.main.passed {
			delete(p.behind, table)
		}
	}
	return nil
}

func (p *progress) moveGate(g *gate) error {
	if g.passed || g.stopped {
		return nil
	}
	g.reached = g.reached || p.cursor.Reached(g.Position)
	if g.reached && g.Txn != "" && p.open && g.Txn != string(p.txnID) {
		return fmt.Errorf("the log goes on with transaction %s, but transaction %s is only partly delivered: the log has changed under "+
			"the feed; point --from at the original server, or run `tailrace drop` and start again", p.txnID, g.Txn)
	}
	g.passed = g.reached && g.Txn == ""
	return nil
}

func (p *progress) begin(id []byte) error {
	for _, t := range p.counted {
		if t.gone {
			p.tallies.Delete(t.name)
		}
	}
	p.open, p.txnID, p.counted = true, append(p.txnID[:0], id...), p.counted[:0]
	p.serial++
	return p.move()
}

// commit ends the open transaction, if there is one, at a reading of the commit clock.
func (p *progress) commit(clock int64) error {
	if p.open {
		p.open, p.clock = false, clock
		p.main.finishTxn()
		for _, g := range p.behind {
			g.finishTxn()
		}
	}
	return p.move()
}

func (g *gate) finishTxn() {
	if g.open() {
		g.Txn, g.Rows, g.DDL, g.passed = "", nil, nil, true
	}
}

func (p *progress) tallyOf(name change.TableName) *tally {
	t := p.tallies.Get(name)
	if t == nil {
		t = &tally{name: name, table: name.String(), gate: p.behind[name.String()]}
		if t.gate == nil {
			t.gate = p.main
		}
		p.tallies.Put(name, t)
	}
	return t
}

// enter makes a tally part of the open transaction.
func (p *progress) enter(t *tally) {
	if t.serial != p.serial {
		t.serial, t.events = p.serial, 0
		t.rows, t.ddl = counter{skip: t.gate.Rows[t.table]}, counter{skip: t.gate.DDL[t.table]}
		p.counted = append(p.counted, t)
	}
}

// admit counts a row, and reports whether it is still to be delivered.
func (p *progress) admit(t *tally, row *change.Row) bool {
	p.enter(t)
	c := t.counterOf(row.Op)
	c.seen++
	row.Ordinal, t.gone = c.seen, false
	if row.Op == change.DDL {
		if name, ok := row.Gone(); ok {
			gone := p.tallyOf(name)
			p.enter(gone)
			gone.gone = true
		}
	}
	return t.gate.open() && c.seen > c.skip
}

// open reports whether the open transaction is being delivered, though it may be in part already.
func (g *gate) open() bool { return g.reached && !g.stopped }

// stop freezes a table's place. Every row admitted so far must be in a sealed batch.
func (p *progress) stop(name change.TableName) {
	t := p.tallyOf(name)
	if t.gate.stopped {
		return
	}
	if p.rewind == nil {
		p.rewind = &place{Position: p.cursor.Position(), Clock: p.clock}
	}
	t.gate = &gate{place: p.placeOf(t.gate), stopped: true}
	p.behind[t.table] = t.gate
}

// placeOf returns how far the tables of a gate are delivered, once the rows admitted so far are.
func (p *progress) placeOf(g *gate) place {
	if g.stopped || !g.reached || !g.passed && !p.open {
		return g.place
	}
	at := place{Position: p.cursor.Position(), Clock: p.clock}
	if p.open {
		at.Rows, at.DDL = map[string]uint64{}, map[string]uint64{}
		maps.Copy(at.Rows, g.Rows)
		maps.Copy(at.DDL, g.DDL)
		for _, t := range p.counted {
			if t.rows.seen > at.Rows[t.table] {
				at.Rows[t.table] = t.rows.seen
			}
			if t.ddl.seen > at.DDL[t.table] {
				at.DDL[t.table] = t.ddl.seen
			}
		}
		if len(at.Rows)+len(at.DDL) > 0 {
			at.Txn = string(p.txnID)
		}
	}
	return at
}

func (p *progress) checkpoint() *checkpoint {
	c := &checkpoint{Source: p.source, place: p.placeOf(p.main), Since: p.since, Rewind: p.rewind}
	if len(p.behind) == 0 {
		return c
	}
	if c.Rewind == nil {
		c.Rewind = &place{Position: p.cursor.Position(), Clock: p.clock}
	}
	c.Stopped = map[string]place{}
	for table, g := range p.behind {
		c.Stopped[table] = p.placeOf(g)
	}
	return c
}

// watermark is the clock up to which every table's changes have been admitted.
func (p *progress) watermark() int64 {
	if p.rewind != nil {
		return p.rewind.Clock
	}
	return p.clock
}
