package database

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

func (c *compiler) flushAll() {
	for _, n := range c.nets {
		c.flush(n)
	}
}

// flush writes deletes before updates and inserts, which is right since each key has only its net change.
func (c *compiler) flush(n *netChanges) {
	if len(n.entries) == 0 {
		return
	}
	defer n.reset()
	p, whole := n.plan, c.out.whole
	replaces := !p.bag && (!p.upserts || c.caution == replacing && !p.hasOwnColumns)
	var deletes, updates, upserts, patches []image
	n.inserts = slices.Grow(n.inserts[:0], len(n.entries))
	inserts := n.inserts
	expected, unheardOf := 0, whole && c.caution == trusting
	for i := range n.entries {
		e := &n.entries[i]
		goes := e.deletes && (!e.inserted || !whole || c.caution > trusting)
		switch {
		case !e.row.present():
		case !c.fits(p, p.guarded, e.row):
			return
		case e.partial:
			patches = append(patches, e.row)
		case p.bag, goes:
			inserts, unheardOf = append(inserts, e.row), unheardOf && !p.bag
		case e.existed && whole && c.caution == trusting && p.updates:
			updates = append(updates, e.row)
		case replaces:
			inserts, goes = append(inserts, e.row), true
		case e.existed || c.caution > trusting:
			upserts = append(upserts, e.row)
		default:
			inserts, unheardOf = append(inserts, e.row), unheardOf && e.inserted
		}
		switch {
		case !goes:
		case p.bag && e.existed:
			if c.fits(p, p.guarded, e.key) {
				c.out.removeOne(c.dialect, p, p.stored, e.key)
			}
		case c.fits(p, p.guardedKey, e.key):
			if deletes = append(deletes, e.key); e.existed {
				expected++
			}
		}
	}
	c.dialect.remove(c.out, p, deletes, expected)
	c.flushPatches(p, patches)
	c.dialect.update(c.out, p, p.written, updates, retry)
	c.dialect.insert(c.out, p, upserts, true)
	first := len(c.out.statements)
	c.dialect.insert(c.out, p, inserts, false)
	for _, s := range c.out.statements[first:] {
		s.unheardOf = unheardOf
	}
	c.advanceSequences(n)
}

// flushPatches groups rows by the columns that they have.
func (c *compiler) flushPatches(p *plan, rows []image) {
	compare := func(a, b image) int {
		for _, f := range p.written {
			if x, y := a.values[f.place].Kind == change.NotLogged, b.values[f.place].Kind == change.NotLogged; x && !y {
				return -1
			} else if x != y {
				return 1
			}
		}
		return 0
	}
	for slices.SortStableFunc(rows, compare); len(rows) > 0; {
		end := 1
		for end < len(rows) && compare(rows[0], rows[end]) == 0 {
			end++
		}
		logged := slices.DeleteFunc(slices.Clone(p.written), func(f *field) bool { return rows[0].values[f.place].Kind == change.NotLogged })
		if slices.ContainsFunc(logged, (*field).isSet) {
			c.dialect.update(c.out, p, logged, rows[:end], report)
		}
		rows = rows[end:]
	}
}

// advanceSequences also counts the keys of deleted rows, which the source will not give out again either.
func (c *compiler) advanceSequences(n *netChanges) {
	for _, f := range n.plan.sequenced {
		var greatest int64
		for i := range n.entries {
			for _, row := range [...]image{n.entries[i].key, n.entries[i].row} {
				if row.present() && row.values[f.place].Kind == change.Scalar {
					greatest = max(greatest, row.values[f.place].Int())
				}
			}
		}
		if greatest > 0 {
			c.dialect.advance(c.out, n.plan, f, greatest)
		}
	}
}
