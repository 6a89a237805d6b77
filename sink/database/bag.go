package database

import "github.com/tailrace-cdc/tailrace/change"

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
