package database

import (
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
)

// compiler reduces changes to a net change for each key, and has a dialect write those. A change that cannot be put in
// such terms is written by itself, after what came before it.
type compiler struct {
	dialect rowDialect
	caution caution
	out     *script
	// nets has the tables in the order of their first changes.
	nets    []*netChanges
	byTable map[*table]*netChanges
	// merged holds the bytes of the rows that are put together from several.
	merged change.Batch
}

// netChanges is the net changes to one version of a table.
type netChanges struct {
	plan    *plan
	entries []entry
	// places has each entry's by the hash of its key, or by the next free number. Without a key it has those of the rows.
	places     map[uint64]int32
	mostPlaces int
	// hashed is the number of entries without a key that are in places. They need to be only once a delete comes.
	hashed int
	// inserts is room for flush.
	inserts []image
}

// entry is what becomes of one key: a delete, a row, or the one and then the other.
type entry struct {
	key, row image
	// deletes says that the target's row goes first, and existed that it should have one.
	deletes, existed bool
	// inserted says that the first change was a logged insert.
	inserted bool
	// partial says that the row lacks columns, and so can only change one that is there.
	partial bool
	// twin counts, from 1, to the last earlier row of a bag that has the same hash.
	twin int32
}

func compile(d rowDialect, changes []rowChange, level caution, whole bool) *script {
	c := &compiler{dialect: d, caution: level, out: &script{whole: whole}, byTable: map[*table]*netChanges{}}
	var n *netChanges
	for _, next := range changes {
		if n == nil || n.plan != next.plan {
			n = c.netOf(next.plan)
		}
		b := next.delivery.Batch
		row := &b.Rows[next.index]
		if next.plan.links == nil {
			c.add(n, b, row)
		} else {
			c.addParent(n, b, row)
		}
		if c.out.fault != nil {
			return c.out
		}
	}
	c.flushAll()
	for _, done := range c.nets {
		spareNets.Put(done)
	}
	return c.out
}

var spareNets = sync.Pool{New: func() any { return &netChanges{places: map[uint64]int32{}} }}

func (c *compiler) netOf(p *plan) *netChanges {
	n := c.byTable[p.table]
	if n == nil {
		n = spareNets.Get().(*netChanges)
		c.nets, c.byTable[p.table] = append(c.nets, n), n
	} else if n.plan != p {
		c.flush(n)
	}
	n.plan = p
	return n
}

func (c *compiler) refuse(p *plan, reason string) {
	if c.out.fault == nil {
		c.out.fault = faultf("%s: %s", p.doing, reason)
	}
}

func (c *compiler) add(n *netChanges, b *change.Batch, row *change.Row) {
	p := n.plan
	before, after := image{b, b.Image(row.Before)}, image{b, b.Image(row.After)}
	switch {
	case row.Op == change.Truncate:
		n.reset()
		s := c.out.add(p)
		s.sql = append(append(s.sql, "DELETE FROM "...), p.target...) // TRUNCATE would show readers an empty table
		return
	case row.Op == change.Insert, row.Op == change.Read:
		before, after = image{}, c.withDefaults(p, after, row.Op == change.Insert)
	case p.bag:
		after = c.withDefaults(p, after, false)
	case row.Op == change.Update && (!before.present() || lacks(before, p.key)):
		before = after
	}
	if p.bag {
		c.addToBag(n, row.Op, before, after)
		return
	}
	for _, key := range [...]image{before, after} {
		if key.present() && !hasValues(key, p.key) {
			c.refuse(p, "its key is NULL or is not logged: choose other columns with message.key.columns, or have the source log whole rows")
			return
		}
	}
	switch moves := row.Op == change.Update && !sameValues(before, after, p.key); {
	case p.cascades(b, row):
		c.flushAll()
		c.cascade(p, before, after)
	case row.Op == change.Delete:
		n.remove(before)
	case moves:
		c.move(n, before, c.withDefaults(p, after, false))
	case !lacks(after, p.written):
		n.put(after, row.Op)
	case row.Op == change.Update:
		c.patch(n, after)
	default:
		c.flush(n)
		c.updateOne(p, after, after, refuse)
	}
}

// withDefaults completes a new row as far as that invents nothing: MySQL may leave out of an insert the columns that took
// their defaults, and a column that is not stored has no value to lose.
func (c *compiler) withDefaults(p *plan, row image, inserted bool) image {
	if !row.present() || !lacks(row, p.written) {
		return row
	}
	defaults := image{&p.defaults, make([]change.Value, len(row.values))}
	for _, f := range p.written {
		if inserted || f.Virtual {
			defaults.values[f.place] = f.omitted
		}
	}
	return c.overlay(defaults, row)
}

// overlay returns a row with the logged values of another in the place of its own.
func (c *compiler) overlay(under, over image) image {
	if under.batch != &c.merged {
		under = c.overlay(image{&c.merged, make([]change.Value, len(under.values))}, under)
	}
	for i, v := range over.values {
		if v.Kind == change.Span {
			under.values[i] = c.merged.Add(over.batch.Bytes(v))
		} else if v.Kind != change.NotLogged {
			under.values[i] = v
		}
	}
	return under
}

// entryOf returns a key's entry, and whether it is new.
func (n *netChanges) entryOf(key image) (*entry, bool) {
	for hash := hashOf(key, n.plan.key); ; hash++ {
		place, taken := n.places[hash]
		if !taken {
			n.places[hash], n.entries = int32(len(n.entries)), append(n.entries, entry{key: key})
			return &n.entries[len(n.entries)-1], true
		}
		if e := &n.entries[place]; sameValues(e.key, key, n.plan.key) {
			return e, false
		}
	}
}

func (n *netChanges) put(row image, op change.Op) {
	e, isNew := n.entryOf(row)
	if isNew {
		e.existed, e.inserted = op == change.Update, op == change.Insert
	}
	e.row, e.partial = row, false
}

func (n *netChanges) remove(key image) {
	e, isNew := n.entryOf(key)
	e.row, e.partial, e.deletes, e.existed = image{}, false, true, e.existed || isNew
}

func (c *compiler) patch(n *netChanges, row image) {
	if e, isNew := n.entryOf(row); isNew {
		e.row, e.partial, e.existed = row, true, true
	} else if e.row.present() {
		e.row = c.overlay(e.row, row)
	}
}

// move updates in place a row that has values which the log does not give.
func (c *compiler) move(n *netChanges, from, to image) {
	p := n.plan
	whole := !lacks(to, p.written)
	if whole && (!p.hasOwnColumns || c.caution > trusting || !c.out.whole) {
		n.remove(from)
		n.put(to, change.Insert)
		return
	}
	onMiss := report
	if whole {
		onMiss = retry
	}
	c.flush(n)
	c.updateOne(p, from, to, onMiss)
}

func (c *compiler) updateOne(p *plan, key, row image, onMiss miss) {
	if c.fits(p, p.guardedKey, key) && c.fits(p, p.guarded, row) {
		c.out.updateOne(c.dialect, p, key, row, onMiss)
	}
}

// cascade has the target's foreign keys do what the source's did without logging it.
func (c *compiler) cascade(p *plan, before, after image) {
	on, off := c.dialect.cascading()
	s := c.out.add(p)
	if s.sql = append(s.sql, on...); after.present() {
		c.updateOne(p, before, after, report)
	} else if c.fits(p, p.guardedKey, before) {
		c.out.removeOne(c.dialect, p, p.key, before)
	}
	s = c.out.add(p)
	if s.sql = append(s.sql, off...); after.present() && !c.out.whole && !lacks(after, p.written) {
		c.byTable[p.table].put(after, change.Read) // it may have yet to be copied
	}
}

func (n *netChanges) reset() {
	// Clearing a map costs as much as it has ever held.
	if n.mostPlaces = max(n.mostPlaces, len(n.places)); len(n.places) > n.mostPlaces/16 {
		clear(n.places)
	} else if len(n.places) > 0 {
		n.places, n.mostPlaces = map[uint64]int32{}, 0
	}
	n.entries, n.hashed = n.entries[:0], 0
}

// fits checks the values that a column might not keep as they are.
func (c *compiler) fits(p *plan, fields []*field, row image) bool {
	for _, f := range fields {
		if reason := f.misfit(row); reason != "" {
			c.refuse(p, reason)
			return false
		}
	}
	return true
}
