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
	if err := p.catalog.read(p.ctx, slices.Clone(oids)); err != nil {
		return err
	}
	for _, oid := range oids {
		t, seen := p.known.tables[oid]
		now := p.catalog.tables[oid]
		if !seen {
			t.Key, t.Ancestors = now.key(), now.ancestors
		}
		if t.Assumed = now.readAt; now.oid != 0 {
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

func (p *planner) plan(plan *tablePlan, commit lsn) (*change.SchemaChange, error) {
	m, config := &plan.message, &p.log.config
	if config.Tables.Excludes(m.name) {
		return nil, nil
	}
	now, err := p.catalog.table(p.ctx, m.oid, commit, len(p.known.tables))
	if err != nil {
		return nil, err
	}
	if now == plan.description {
		plan.table = plan.built
		return nil, nil
	}
	t, seen := p.known.tables[m.oid]
	if now.ancestors != nil {
		t.Ancestors = now.ancestors
	}
	if !p.log.selects(append([]change.TableName{m.name}, t.Ancestors...)) {
		// The feed's own publication can hold a table that the feed never saw only as a partition of a selected one.
		t.Orphan = t.Orphan || !seen && t.Ancestors == nil && config.Publication == ""
		if renamed := seen && !t.Left; !renamed && !t.Orphan {
			plan.table, plan.built, plan.description = nil, nil, now
			return nil, nil
		}
	}
	err = plan.build(now, t.Key, func(c loggedColumn) (catalogColumn, error) { return p.catalog.column(p.ctx, c, commit) })
	if err != nil {
		return nil, err
	}
	shape := m.shapeAfter(t.Shape)
	changed := shape.since(t.Shape)
	if commit < t.Assumed {
		changed, t.Assumed = nil, 0
	}
	t.Key, t.Shape = plan.keyNames(), shape
	p.known.set(m.oid, t)
	return changed, nil
}

func (p *planner) relabel(plan *tablePlan, f *field, value []byte, commit lsn) error {
	c, err := p.catalog.column(p.ctx, f.loggedColumn, commit)
	if err == nil {
		now, _ := readerOf(c)
		plan.allow(f, now, value)
	}
	return err
}
