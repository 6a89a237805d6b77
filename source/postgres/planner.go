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
}

func newPlanner(ctx context.Context, l *log, known *dictionary) *planner {
	p := &planner{ctx: ctx, log: l, known: known, catalog: newDescriptions(l), plans: map[uint32]*tablePlan{}}
	p.catalog.all = func() []uint32 { return slices.Collect(maps.Keys(known.tables)) }
	return p
}

// assume takes the tables that the feed has at its start from the catalogue, and stores the whole dictionary.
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
			t.Key, t.Ancestors = now.key(), now.ancestors
		}
		if t.Assumed = now.readAt.end; now.oid != 0 {
			t.Shape = now.shape()
		}
		p.known.tables[oid] = t
	}
	for _, r := range captured {
		t := p.known.tables[r.OID]
		t.Standing = s.standingOf(r)
		p.known.tables[r.OID] = t
	}
	p.known.storeAll()
	return nil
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
		t.Ancestors = ancestors
	}
	if p.log.selects(m.name, t.Ancestors) {
		return true
	}
	_, seen := p.known.tables[m.oid]
	// The feed's own publication can hold a table that the feed never saw only as a partition of a selected one.
	t.Orphan = t.Orphan || !seen && t.Ancestors == nil && !p.listing.administered
	renamed := seen && !t.Left
	return (renamed || t.Orphan) && !p.log.config.Tables.Excludes(m.name)
}

func (p *planner) plan(plan *tablePlan, txn *change.Txn) (*change.SchemaChange, error) {
	m := &plan.message
	t := p.known.tables[m.oid]
	now, err := p.describe(m, &t, txn)
	switch now {
	case nil:
		plan.table = nil
		return nil, err
	case plan.description:
		plan.table = plan.built
		return nil, nil
	}
	err = plan.build(now, t.Key, func(c loggedColumn) (catalogColumn, error) { return p.catalog.column(p.ctx, c, txn) })
	if err != nil {
		return nil, err
	}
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

// beginCopy completes a plan that is about to be used.
func (p *planner) beginCopy(s *selection, plan *copyPlan) {
	for oid, xids := range p.writers {
		if r := s.byOID[oid]; r != nil && (oid == plan.facts.OID || slices.Contains(r.Ancestors, plan.facts.OID)) {
			plan.writers = append(plan.writers, xids...)
		}
	}
}
