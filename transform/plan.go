package transform

import (
	"cmp"
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform/condition"
)

// Plan transforms the rows of one version of a table.
type Plan struct {
	transformer *Transformer
	source      *change.Table
	// keyed is the source with the key that messages have.
	keyed *change.Table
	// table and view are what rows become, with a step for each column. They are nil if only the key differs.
	table *change.Table
	view  *change.View
	steps []step
	// needed lists the source's columns that reach a message.
	needed []int

	// plain says that rows stay as they are, but for an update of a splitting column.
	plain     bool
	outbox    bool
	splitting []int
	// skipped is Debezium's list, and ignored TiCDC's.
	skipped, ignored operations
	// loud has an entry for each filter that ignores updates of some columns: the other columns.
	loud  [][]int
	tests []*condition.Test
}

// step makes one column's values from those of a column of the source.
type step struct {
	from int
	// edit is nil for values that stay as they are. It never sees one that is not logged.
	edit editor
	// null makes every value NULL, logged or not.
	null bool
}

type editor func(*change.Batch, change.Value) change.Value

// Plan plans a version of a table.
func (t *Transformer) Plan(source *change.Table) (*Plan, error) {
	if source == change.MessageTable {
		return &Plan{plain: true}, nil
	}
	keyed, fates := t.rekey(source), t.fatesOf(source)
	tests, err := t.testsOf(source)
	if err = cmp.Or(err, t.checkSelector(keyed)); err != nil {
		return nil, err
	}
	p := &Plan{transformer: t, source: source, keyed: keyed, skipped: operationsOf(t.config.Skipped...), tests: tests}
	p.outbox = t.config.Outbox != nil && t.config.Outbox(source.TableName)
	if tests != nil && len(change.Descendants(source.Cascades, source.TableName)) > 0 {
		t.logger.Warn("the target cannot cascade from the rows that the table's filter keeps out, so its child tables may drift until `tailrace verify --repair`", "table", source.TableName)
	}
	p.planSplit()
	if p.planEventFilters(); t.config.SkipUnchanged {
		p.planUnchanged(fates)
	}
	filters := p.skipped|p.ignored != 0 || p.loud != nil || tests != nil
	if p.plain = keyed == source && fates == nil && !t.config.Unlogged.checks() && !filters; p.plain {
		return p, nil
	}
	for i := range source.Columns {
		if fates == nil || !fates[i].dropped() && !fates[i].nulled || slices.Contains(keyed.Key, i) {
			p.needed = append(p.needed, i)
		}
	}
	if fates == nil {
		return p, nil
	}
	p.table, p.view = new(*source), new(change.View)
	p.table.Columns, p.table.Key, p.table.UniqueKeys = nil, nil, nil
	for i, f := range fates {
		if !f.dropped() {
			if err := p.show(i, f); err != nil {
				return nil, err
			}
		}
	}
	p.planKey(fates)
	return p, nil
}

func (t *Transformer) rekey(source *change.Table) *change.Table {
	for _, name := range t.namesOf(source) {
		var key []int
		for _, pattern := range t.config.Keys {
			for i, c := range source.Columns {
				if matches(pattern, c.Name, name) && !slices.Contains(key, i) {
					key = append(key, i)
				}
			}
		}
		if key != nil {
			keyed := *source
			keyed.Key = key
			return &keyed
		}
	}
	return source
}

// show adds one of the source's columns to the row.
func (p *Plan) show(from int, f fate) error {
	c, s := p.source.Columns[from], step{from: from}
	switch {
	case f.nulled:
		s.null, c.Nullable = true, true
	case f.mask != nil && !isText(&c):
		return change.Configf("column %s is of type %s, and a mask can only take the place of text: "+
			"leave it out with column.exclude.list, or narrow the mask's pattern", c.Name, c.SQLType)
	case f.mask != nil:
		s.edit, c = f.mask.editor(&c), withoutDefault(c)
	case f.truncateTo != nil:
		s.edit = truncator(&c, *f.truncateTo)
	}
	p.steps, p.table.Columns = append(p.steps, s), append(p.table.Columns, c)
	p.view.Shown = append(p.view.Shown, change.Treatment{Masked: f.mask != nil, TruncatedTo: f.truncateTo})
	return nil
}

// planKey gives the key its columns' true values, as Debezium does: others would merge rows or move them to another
// partition.
func (p *Plan) planKey(fates []fate) {
	for _, from := range p.keyed.Key {
		c := p.source.Columns[from]
		if fates[from].concealed() {
			p.transformer.logger.Warn("a masked or excluded column is in the key, and keys show its true value: "+
				"choose other columns with message.key.columns", "table", p.source.TableName, "column", c.Name)
		}
		if fates[from].excluded && p.transformer.postgres {
			// Debezium does not ask the catalog about such a column, and a key's schema is part of its bytes.
			c = withoutDefault(c)
			c.Nullable, c.DefaultIsCall = true, false
		}
		at := slices.IndexFunc(p.steps, func(s step) bool { return s.from == from && s.edit == nil && !s.null })
		if at < 0 {
			at, p.steps, p.table.Columns = len(p.steps), append(p.steps, step{from: from}), append(p.table.Columns, c)
		}
		p.table.Key = append(p.table.Key, at)
	}
}

// Apply appends to b.Rows what becomes of a row of the plan's table: one row, none, or two for an update that is split.
// After an error it has appended none. A row that is not for delivery is only to be counted, and may lack anything.
func (p *Plan) Apply(ctx context.Context, b *change.Batch, row *change.Row, deliver bool) error {
	unsent := p.outbox && (row.Op == change.Update || row.Op == change.Delete)
	if unsent && (p.skipped | p.ignored).has(row.Op) {
		return nil
	}
	if unsent || p.plain && (row.Op != change.Update || !b.Changed(row, p.splitting)) {
		b.Rows = append(b.Rows, *row)
		return nil
	}
	rows, err := p.sift(b, row, b.Rows)
	if err != nil && !deliver { // the run that delivered it had other filters
		return nil
	}
	for i := len(b.Rows); i < len(rows) && err == nil && deliver; i++ {
		err = p.mend(ctx, b, &rows[i])
	}
	if err != nil {
		return err
	}
	for i := len(b.Rows); i < len(rows); i++ {
		p.reshape(b, &rows[i])
	}
	b.Rows = rows
	return nil
}

func (p *Plan) reshape(b *change.Batch, row *change.Row) {
	if p.table == nil {
		row.Table = p.keyed
		return
	}
	row.Table, row.View = p.table, p.view
	row.Before, row.After, row.OtherKey = p.project(b, row.Before), p.project(b, row.After), p.project(b, row.OtherKey)
}

func (p *Plan) project(b *change.Batch, image change.Image) change.Image {
	source := b.Image(image)
	if source == nil {
		return image
	}
	image, values := b.NewImage(len(p.steps))
	for i, s := range p.steps {
		v := source[s.from]
		if values[i] = v; s.null {
			values[i] = change.Value{Kind: change.Null}
		} else if s.edit != nil && v.Kind != change.NotLogged {
			values[i] = s.edit(b, v)
			values[i].LookedUp = v.LookedUp
		}
	}
	return image
}
