package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// planner joins the log's relation messages with the catalogue and the dictionary. It belongs to the goroutine that
// reads the log.
type planner struct {
	ctx     context.Context
	log     *log
	known   *dictionary
	catalog *descriptions
	// listing is the last that was followed.
	listing *selection
	// plans is the decoder's.
	plans map[uint32]*tablePlan
	// writers holds, by table, the transactions that its copy must wait for.
	writers map[uint32][]uint32

	diverged func(change.Divergence) error
	// renamed has, for a table whose rename has been reported, a place in the log after it.
	renamed map[uint32]lsn
	// passedOver is the last transaction in which the log has shown a table to be outside the feed.
	passedOver *change.Txn
	// refiled holds the tables whose new files the log has until due to explain.
	refiled map[uint32]*storage
	due     lsn
	// began is where the server's sender did, and renewAt, unless it is 0, where a new one must.
	began, renewAt lsn
}

func newPlanner(ctx context.Context, l *log, known *dictionary) *planner {
	p := &planner{ctx: ctx, log: l, known: known, catalog: newDescriptions(l), plans: map[uint32]*tablePlan{}}
	p.renamed, p.refiled = map[uint32]lsn{}, map[uint32]*storage{}
	p.catalog.all = func() []uint32 { return slices.Collect(maps.Keys(known.tables)) }
	return p
}

// assume takes the tables that the feed has at its start from the catalogue.
func (p *planner) assume(s *selection) error {
	captured := s.captured()
	oids := append(p.catalog.all(), oidsOf(captured)...)
	if err := p.catalog.read(p.ctx, slices.Clone(oids), nil); err != nil {
		return err
	}
	for _, oid := range oids {
		t, seen := p.known.tables[oid]
		now := p.catalog.tables[oid]
		if !seen {
			t.Key, t.Ancestors = now.key, now.ancestors
		}
		if t.Assumed = now.readAt.end; now.oid != 0 {
			if t.Shape = now.shape(); p.log.config.IdentifiesColumns {
				t.Columns = now.numbered()
			}
		}
		p.known.tables[oid] = t
	}
	for _, r := range captured {
		t := p.known.tables[r.OID]
		t.Standing.Published, t.Left = true, t.Left || !s.selected[r.OID]
		p.known.tables[r.OID] = t
	}
	return nil
}

// adopt fills in a dictionary that is new or of an earlier version, taking the tables as they stand, and stores it.
// Earlier versions let no table into the feed's own publication with rows that the user had not waived.
func (p *planner) adopt(s *selection) error {
	if p.known.Version < 2 {
		if err := p.assume(s); err != nil {
			return err
		}
	}
	if err := p.learn(s); err != nil {
		return err
	}
	for oid, t := range p.known.tables {
		if t.Shape != nil && p.known.Version > 0 && (s.byOID[oid] != nil || p.known.holders[t.Shape.TableName] == 0) {
			p.known.setHolder(t.Shape.TableName, oid)
		}
		if r := s.byOID[oid]; r != nil && s.captures(r) && (t.Standing.Published || !s.administered || !s.selected[oid]) {
			t.Standing = s.standingOf(r)
		} else {
			t.Standing = standing{Published: t.Standing.Published, Left: t.Left, Seen: t.Shape != nil}
		}
		p.known.tables[oid] = t
	}
	stores, err := p.log.readStorage(p.ctx, oidsOf(s.captured()))
	for oid, now := range stores {
		if t := p.known.tables[oid]; t.Standing.Published {
			t.Storage = now
			p.known.tables[oid] = t
		}
	}
	p.noteOthers(s)
	p.known.storeAll()
	return err
}

// describe returns the table as the catalogue had it after a transaction, or nil if it is not captured. It brings the
// table's entry up to date. A listing from after it spares the query for a table that is gone or not wanted.
func (p *planner) describe(m *relationMessage, t *knownTable, txn *change.Txn) (*description, error) {
	if p.listing.readAt.sees(txn) {
		switch r := p.listing.byOID[m.oid]; {
		case r == nil && p.captures(m, t, nil):
			return gone, nil
		case r == nil, !p.captures(m, t, p.listing.ancestorsOf(r)):
			return nil, nil
		}
	}
	now, err := p.catalog.table(p.ctx, m.oid, txn, len(p.known.tables))
	if err != nil || !p.captures(m, t, now.ancestors) {
		return nil, err
	}
	return now, nil
}

var gone = new(description)

// captures reports whether a table's rows are wanted, given the tables that are now above it.
func (p *planner) captures(m *relationMessage, t *knownTable, ancestors []change.TableName) bool {
	if ancestors != nil {
		t.Ancestors, t.Former = ancestors, t.lineage(ancestors)[len(ancestors):]
	}
	if p.log.selects(m.name, t.Ancestors) {
		return true
	}
	_, seen := p.known.tables[m.oid]
	// The feed's own publication can hold a table that the feed never saw only as a partition of a selected one.
	t.Orphan = t.Orphan || !seen && t.Ancestors == nil && !p.listing.administered
	// Without a shape there is no earlier name whose rules the new one could be checked against.
	renamed := !t.Left && t.Shape != nil
	return (renamed || t.Orphan) && !p.log.config.Tables.Excludes(m.name)
}

func (p *planner) plan(plan *tablePlan, txn *change.Txn) (*change.SchemaChange, error) {
	m := &plan.message
	if err := p.anticipate(m, txn); err != nil {
		return nil, err
	}
	p.foreseeName(plan)
	plan.takeName(txn)
	t, hadEvents := p.known.tables[m.oid], p.known.holders[m.name] != 0
	now, err := p.describe(m, &t, txn)
	if err == nil {
		err = p.reviewName(m, now != nil, txn)
	}
	if err != nil {
		return nil, err
	}
	switch now {
	case nil:
		plan.table = nil
		return nil, nil
	case plan.description:
		plan.table = plan.built
		return nil, nil
	}
	if err = p.guessParents(m, &t, now, txn); err == nil {
		err = plan.build(now, t.Key, func(c loggedColumn) (catalogColumn, error) { return p.catalog.column(p.ctx, c, txn) })
	}
	if err == nil {
		t.Keying, err = p.reviewKey(plan, t.Keying, hadEvents, txn)
	}
	if err == nil && p.log.config.IdentifiesColumns {
		t.Columns, err = p.identifyColumns(plan, t.Columns)
	}
	if err != nil {
		return nil, err
	}
	plan.table.Ancestors = t.lineage(now.ancestors)
	shape := m.shapeAfter(t.Shape)
	changed := shape.since(t.Shape)
	if lsn(txn.Order) < t.Assumed {
		changed, t.Assumed = nil, 0
	}
	t.Key, t.Shape = plan.keyNames(), shape
	p.known.set(m.oid, t)
	return changed, nil
}

func (p *planner) relabel(plan *tablePlan, f *field, value []byte, txn *change.Txn) error {
	c, err := p.catalog.column(p.ctx, f.loggedColumn, txn)
	if err == nil {
		plan.allow(f, columnOf(c), value)
	}
	return err
}

func (p *planner) begin(xid uint32) { p.log.visibility.pass(xid) }

func (p *planner) truncate(table, xid uint32) {
	if t := p.known.tables[table]; t.Storage == nil || t.Storage.Born {
		t.Truncated = xid
		p.known.set(table, t)
	}
}

// beginCopy completes a plan that is about to be used.
func (p *planner) beginCopy(s *selection, plan *copyPlan) {
	if name := plan.table.TableName; p.known.holders[name] == 0 {
		p.known.setHolder(name, plan.facts.OID)
	}
	plan.horizon = p.known.tables[plan.facts.OID].Horizon
	for oid, xids := range p.writers {
		if r := s.byOID[oid]; r != nil && (oid == plan.facts.OID || slices.Contains(r.Ancestors, plan.facts.OID)) {
			plan.writers = append(plan.writers, xids...)
		}
	}
}
