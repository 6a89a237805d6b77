package database

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	// deepestCascade is InnoDB's limit.
	deepestCascade = 15
	// parentsToAStatement stays under the length at which MariaDB stops using an index for a list.
	parentsToAStatement = 500
)

// ripple is what has become of some rows that a link refers to.
type ripple struct {
	link *link
	// old has the literals of each one's referenced columns.
	old [][]string
	// now is nil if they are deleted. Otherwise it has the columns' new literals, with "" for one that is unchanged.
	now []string
	// own says that the target's foreign keys will see the change.
	own bool
	// unlogged says that the log lacks the old values.
	unlogged bool
}

// addParent is add for a table that has links. The target's own keys come last, since they remove the rows that lead further.
func (c *compiler) addParent(n *netChanges, b *change.Batch, row *change.Row) {
	if p := n.plan; !p.bag && p.cascades(b, row) {
		c.ripple(p, b, row, true)
		c.add(n, b, row)
	} else {
		c.add(n, b, row)
		c.ripple(p, b, row, false)
	}
}

// ripple has the children of a row changed as the source's server changed them, after all their earlier changes.
func (c *compiler) ripple(p *plan, b *change.Batch, row *change.Row, own bool) {
	before, after := image{b, b.Image(row.Before)}, image{b, b.Image(row.After)}
	for _, k := range p.links {
		if !b.SetsOff(row, k.Cascade) || slices.ContainsFunc(k.fields, func(f *field) bool { return before.values[f.place].Kind == change.Null }) {
			continue
		}
		for _, t := range p.reached {
			if n := c.byTable[t]; n != nil {
				c.flush(n)
			}
		}
		r := ripple{link: k.link, own: own, unlogged: lacks(before, k.fields)}
		if !r.unlogged {
			r.old = [][]string{make([]string, len(k.fields))}
			for i, f := range k.fields {
				if r.old[0][i] = string(c.dialect.appendLiteral(nil, f, before)); !after.present() {
					continue
				}
				if r.now = append(r.now, ""); !sameValue(before, after, f) {
					r.now[i] = string(appendValue(nil, c.dialect, f, after))
				}
			}
		}
		c.out.addRipple(p, r)
	}
}

// commutes reports whether it comes to the same before or after another of which that holds.
func (r ripple) commutes() bool { return r.now == nil && !r.link.detaches }

// addRipple joins deletes that have nothing between them, whose order makes no difference.
func (s *script) addRipple(p *plan, r ripple) {
	if n := len(s.statements); n == 0 || s.statements[n-1].ripples == nil {
		s.add(p)
	}
	last := s.statements[len(s.statements)-1]
	for i := len(last.ripples) - 1; i >= 0 && r.commutes() && last.ripples[i].commutes(); i-- {
		if earlier := &last.ripples[i]; earlier.link == r.link && earlier.own == r.own && earlier.unlogged == r.unlogged {
			earlier.old = append(earlier.old, r.old...)
			return
		}
	}
	last.ripples = append(last.ripples, r)
}

// run returns the number of rows that a statement has found.
func (w *writer) run(s *statement) (int, error) {
	if s.ripples == nil {
		return w.rows.run(w.life, s)
	}
	for _, r := range s.ripples {
		if r.unlogged && !r.isLeftToTarget() {
			w.warnOfCascade(r.link.Cascade, "the log lacks the columns that it refers to: set binlog_row_image=FULL")
		} else if err := w.spread(r, 1); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (r ripple) isLeftToTarget() bool {
	return r.own && (r.now == nil && r.link.ownDelete || r.now != nil && r.link.ownUpdate)
}

// spread changes the children, and then theirs. Where the target's own key is about to, it only looks for those.
func (w *writer) spread(r ripple, depth int) error {
	k := r.link
	action, values := k.OnUpdate, r.now
	if r.now == nil {
		action = k.OnDelete
	}
	if action == change.SetNull {
		values = k.nulls()
	}
	if action == "" || depth > deepestCascade {
		return nil
	}
	for parents := range slices.Chunk(r.old, parentsToAStatement) {
		where, onward := k.where(parents), k.onwardRipples(values, r.isLeftToTarget())
		for i := range onward {
			next := &onward[i]
			rows, err := w.rows.query(w.life, k.doing, "SELECT "+strings.Join(next.link.literals, ", ")+" FROM "+k.target+where)
			if err != nil {
				return err
			}
			next.old = slices.DeleteFunc(rows, func(row []string) bool { return slices.Contains(row, "") })
		}
		if !r.isLeftToTarget() {
			if _, err := w.rows.run(w.life, &statement{doing: k.doing, sql: []byte(k.change(values) + where)}); err != nil {
				return err
			}
		}
		for _, next := range onward {
			if err := w.spread(next, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *link) nulls() []string { return slices.Repeat([]string{"NULL"}, len(k.columns)) }

// onwardRipples returns, without their rows, those that come of giving the referring columns these values, or with nil of a delete.
func (k *link) onwardRipples(values []string, own bool) (ripples []ripple) {
	for _, next := range k.onward {
		r, acts := ripple{link: next, own: own}, values == nil && next.OnDelete != ""
		if values != nil {
			r.now = make([]string, len(next.ParentColumns))
		}
		for i := range r.now {
			if at := slices.IndexFunc(k.ChildColumns, func(name string) bool { return strings.EqualFold(name, next.ParentColumns[i]) }); at >= 0 && values[at] != "" {
				r.now[i], acts = values[at], next.OnUpdate != ""
			}
		}
		if acts {
			ripples = append(ripples, r)
		}
	}
	return ripples
}

// change begins the statement that gives the referring columns these values, or with nil deletes the rows.
func (k *link) change(values []string) string {
	if values == nil {
		return "DELETE FROM " + k.target
	}
	settings := slices.Clone(k.stamped)
	for i, value := range values {
		if value != "" {
			settings = append(settings, k.columns[i]+" = "+value)
		}
	}
	return "UPDATE " + k.target + " SET " + strings.Join(settings, ", ")
}

// where matches the children of some parents.
func (k *link) where(parents [][]string) string {
	terms := make([]string, len(parents))
	if len(k.compared) == 1 {
		for i, parent := range parents {
			terms[i] = k.ofValue[0](parent[0])
		}
		return " WHERE " + k.compared[0] + " IN (" + strings.Join(terms, ",") + ")"
	}
	parts := make([]string, len(k.compared))
	for i, parent := range parents {
		for j, value := range parent {
			parts[j] = k.compared[j] + " = " + k.ofValue[j](value)
		}
		terms[i] = strings.Join(parts, " AND ")
	}
	return " WHERE " + strings.Join(terms, " OR ")
}
