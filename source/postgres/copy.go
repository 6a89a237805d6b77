package postgres

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ change.Copier = (*log)(nil)

// copyPlan is how to read one version of a table. Readers share it, and never change it.
type copyPlan struct {
	tablePlan
	// key is empty for a table that cannot be paged.
	key []keyColumn
	// columns holds those that a read selects, and formats says which of them come in binary.
	columns []copiedColumn
	formats []int16
	facts   copyFacts
	// writers and horizon say which transactions a snapshot must see, besides those that the log has passed.
	writers []uint32
	horizon uint64
}

// IsReadPlan implements change.ReadPlan.
func (*copyPlan) IsReadPlan() {}

// from is the SQL for the table's own rows. A partitioned table has none but its partitions'.
func (p *copyPlan) from() string {
	if p.facts.Partitioned {
		return identifier(p.table.Schema, p.table.Name)
	}
	return "only " + identifier(p.table.Schema, p.table.Name)
}

// copyPlans makes them for the goroutine that reads the log. It reads ahead of the tables that are asked for, which
// spares a run of small ones several queries each. A reader notices a plan that has gone stale.
type copyPlans struct {
	ahead map[change.TableName]*copyPlan
	// reach is how many tables the next reading takes.
	reach int
	// given holds the tables that have been described since a listing was last followed.
	given map[change.TableName]bool
	// nulls holds each tableColumn in which a reader has met a NULL that its type rules out, as a domain's can be.
	nulls sync.Map
}

type tableColumn struct {
	table  uint32
	column string
}

const mostTablesAhead = 256

func (c *copyPlans) forget() { c.ahead, c.given = nil, nil }

func (l *log) Tables(context.Context) ([]change.TableName, error) {
	return tableNames(l.planner.listing.named()), nil
}

func (l *log) List(ctx context.Context) (tables []*change.Table, _ error) {
	named := l.planner.listing.named()
	if len(named) == 0 {
		return nil, nil
	}
	plans, err := l.planCopies(ctx, l.planner.listing, named[0].name(), len(named))
	for _, r := range named {
		if plan := plans[r.name()]; plan != nil {
			tables = append(tables, plan.table)
		}
	}
	return tables, err
}

func (l *log) Here() (change.Txn, uint64) {
	return change.Txn{Order: uint64(l.decoder.at)}, uint64(l.decoder.at)
}

func (l *log) Wake() {
	l.dozer.stir()
	l.socket.Wake()
}

func (l *log) Describe(ctx context.Context, name change.TableName) (*change.Copy, error) {
	c, s := &l.copies, l.planner.listing
	var err error
	// A table is asked for again because it has changed, and then the listing may be out of date.
	if !c.given[name] && c.ahead[name] == nil {
		c.reach = min(2*c.reach+1, mostTablesAhead)
		c.ahead, err = l.planCopies(ctx, s, name, c.reach)
	}
	plan := c.ahead[name]
	if plan == nil && err == nil {
		s, plan, err = l.planCopyAfresh(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	if delete(c.ahead, name); c.given == nil {
		c.given = map[change.TableName]bool{}
	}
	c.given[name] = true
	l.planner.beginCopy(s, plan)
	return &change.Copy{Table: plan.table, Order: plan.order(), Estimate: plan.facts.Estimate, Plan: plan}, nil
}

func (l *log) planCopyAfresh(ctx context.Context, name change.TableName) (*selection, *copyPlan, error) {
	s, err := l.look(ctx)
	if err != nil {
		return nil, nil, err
	}
	plans, err := l.planCopies(ctx, s, name, 1)
	switch r := s.byName(name); {
	case err != nil || plans[name] != nil:
		return s, plans[name], err
	case r == nil:
		return nil, nil, change.ErrGone
	case s.isNamed(r) || s.wanted[r.OID] != "" && !s.administered: // it is changing, or is yet to be published
		return nil, nil, change.ErrStale
	}
	return nil, nil, change.ErrLeftOut
}

// planCopies plans so many of a listing's tables from one on, but for those that have lost their names since.
func (l *log) planCopies(ctx context.Context, s *selection, first change.TableName, count int) (map[change.TableName]*copyPlan, error) {
	tables := s.named()
	i := slices.IndexFunc(tables, func(r *relation) bool { return r.name() == first })
	if i < 0 {
		return nil, nil
	}
	oids := oidsOf(tables[i:min(i+count, len(tables))])
	// The version is read first, so that a reader notices a change between the two readings.
	all, err := l.readCopyFacts(ctx, oids)
	if err != nil {
		return nil, err
	}
	catalog := newDescriptions(l)
	if err := catalog.read(ctx, oids, nil); err != nil {
		return nil, err
	}
	plans := make(map[change.TableName]*copyPlan, len(all))
	for _, facts := range all {
		if now := catalog.tables[facts.OID]; now.TableName == s.byOID[facts.OID].name() {
			plans[now.TableName] = l.planCopy(now, facts)
		}
	}
	return plans, nil
}

// planCopy builds the table as the log's next relation message would.
func (l *log) planCopy(now *description, facts copyFacts) *copyPlan {
	p := &copyPlan{tablePlan: tablePlan{message: now.message(facts.Identity[0])}, facts: facts}
	known := l.planner.known.tables[facts.OID]
	_ = p.build(now, known.Key, nil) // the description has each of the message's columns
	p.table.Ancestors = known.lineage(now.ancestors)
	selected := p.fields
	if l.config.LooksUpGenerated {
		selected = slices.Concat(p.fields, p.lacking)
	}
	for _, f := range selected {
		column := &p.table.Columns[f.place]
		_, metNull := l.copies.nulls.Load(tableColumn{facts.OID, f.name})
		column.Nullable = column.Nullable || metNull || slices.Contains(facts.Unchecked, f.name)
		c := copiedColumn{field: f, nullable: column.Nullable, lookedUp: column.Virtual}
		format := textFormat
		// A key's text is what finds the next chunk.
		if parse := binaryParser(now.baseOf(f.name), f.parse); parse != nil && !slices.Contains(p.table.Key, f.place) {
			c.parse, format = parse, binaryFormat
		}
		p.columns, p.formats = append(p.columns, c), append(p.formats, format)
	}
	p.key = p.chooseIndex()
	return p
}

// baseOf returns the OID of a column's type, or of the one beneath its domain.
func (t *catalogTable) baseOf(name string) uint32 {
	c := t.columns[slices.IndexFunc(t.columns, func(c catalogColumn) bool { return c.Name == name })]
	base := cmp.Or(c.Type, &catalogType{OID: c.TypeOID})
	for base.Base != nil {
		base = base.Base
	}
	return base.OID
}
