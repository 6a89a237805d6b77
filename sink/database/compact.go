package database

import (
	"hash/maphash"
	"slices"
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

func lacks(row image, fields []*field) bool {
	for _, f := range fields {
		if row.values[f.place].Kind == change.NotLogged {
			return true
		}
	}
	return false
}

func hasValues(row image, fields []*field) bool {
	for _, f := range fields {
		if row.values[f.place].Kind <= change.Null {
			return false
		}
	}
	return true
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

var seed = maphash.MakeSeed()

func hashOf(row image, fields []*field) (sum uint64) {
	for _, f := range fields {
		if v := row.values[f.place]; v.Kind == change.Span {
			sum += maphash.Bytes(seed, row.batch.Bytes(v))
		} else if v.Kind == change.Scalar {
			sum += v.Uint()
		}
		sum = (sum ^ sum>>29) * 0x9E3779B97F4A7C15
	}
	return sum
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

// addToBag takes a change to a table whose rows are told apart only by all their values.
func (c *compiler) addToBag(n *netChanges, op change.Op, before, after image) {
	p := n.plan
	switch {
	case op == change.Read && p.key != nil, op == change.Delete && p.key != nil && lacks(before, p.stored) && hasValues(before, p.key):
		// These come between two transactions, when a deferrable key is unique.
		key := after
		if op == change.Delete {
			key = before
		}
		n.cancel(key, p.key)
		n.entries = append(n.entries, entry{key: key, deletes: true})
	case op == change.Insert, op == change.Read:
	case !before.present() || lacks(before, p.stored):
		c.refuse(p, "the table has no key and the old row is not logged in full: name its key with message.key.columns, or have the source log whole rows")
		return
	case !n.cancel(before, p.stored):
		n.entries = append(n.entries, entry{key: before, deletes: true, existed: true})
	}
	if after.present() && lacks(after, p.written) {
		c.refuse(p, "the table has no key and the new row is not logged in full: have the source log whole rows")
	} else if after.present() {
		n.entries = append(n.entries, entry{row: after})
	}
}

// hashRows puts the rows of a bag in places, by its key if it has one.
func (n *netChanges) hashRows() (fields []*field) {
	if fields = n.plan.key; fields == nil {
		fields = n.plan.stored
	}
	for ; n.hashed < len(n.entries); n.hashed++ {
		if e := &n.entries[n.hashed]; e.row.present() {
			hash := hashOf(e.row, fields)
			if twin, taken := n.places[hash]; taken {
				e.twin = twin + 1
			}
			n.places[hash] = int32(n.hashed)
		}
	}
	return fields
}

// cancel takes out the last row of a bag that is yet to be inserted and has these fields, and reports whether there was one.
func (n *netChanges) cancel(row image, fields []*field) bool {
	hash := hashOf(row, n.hashRows())
	place, taken := n.places[hash]
	for later := (*entry)(nil); taken; {
		e := &n.entries[place]
		if !sameValues(e.row, row, fields) {
			later, place, taken = e, e.twin-1, e.twin != 0
			continue
		}
		switch e.row = (image{}); {
		case later != nil:
			later.twin = e.twin
		case e.twin != 0:
			n.places[hash] = e.twin - 1
		default:
			delete(n.places, hash)
		}
		return true
	}
	return false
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
