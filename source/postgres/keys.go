package postgres

import (
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
)

// keying is the key under which a consumer holds a table's rows. Rows that it has under any other would stay for ever.
// It is apart from storage, which a partitioned table lacks.
type keying struct {
	// Known is false until a look or the log has shown the key.
	Known bool `json:"known,omitempty"`
	// Columns has their numbers, so that renaming one is no change. It is empty for a table without a key.
	Columns []int16 `json:"columns,omitempty"`
	// Stamp is the table's keyStamp at the last look, or empty if the log has spoken since.
	Stamp string `json:"stamp,omitempty"`
	// Reported is where the log ended at the last report of a change, which also covers the rows before that place.
	Reported lsn `json:"reported,omitempty"`
}

const keyChanged = "its key has changed"

// keyStamp changes with whatever the key is chosen from.
func (r *relation) keyStamp() string { return strconv.FormatInt(r.Stamp, 10) + " " + r.IndexStamp }

// keyNumbers returns the key that the table's next row would have. It fails if the table was gone, or changed while it was read.
func (d *description) keyNumbers() ([]int16, bool) {
	plan := tablePlan{message: d.message(d.replicaIdentity)}
	if d.oid == 0 || len(plan.message.columns) != len(d.Logged) {
		return nil, false
	}
	_ = plan.build(d, nil, nil) // the description has each of the message's columns
	return d.numbersOf(plan.keyNames()), true
}

// compareKeys reports the tables whose keys have changed since they had events. A table that has had none may yet get
// some under its old key, which reviewKey finds.
func (v *review) compareKeys() error {
	tables := only(v.listing.named(), func(r *relation) bool {
		t, known := v.known.tables[r.OID]
		return known && t.Keying.Stamp != r.keyStamp()
	})
	if len(tables) == 0 {
		return nil
	}
	if err := v.catalog.read(v.ctx, oidsOf(tables), nil); err != nil {
		return err
	}
	for _, r := range tables {
		now, was := v.catalog.tables[r.OID], v.entry(r.OID).Keying
		key, ok := now.keyNumbers()
		if !ok {
			continue
		}
		next := keying{Known: true, Columns: key, Stamp: r.keyStamp(), Reported: was.Reported}
		if was.Known && !slices.Equal(was.Columns, key) && v.known.holders[r.name()] != 0 {
			v.report(r, change.Restated, true, keyChanged)
			next.Reported = now.readAt.end
		}
		v.edit(r.OID, func(t *knownTable) { t.Keying = next })
	}
	return nil
}

// reviewKey reports a key that the log gives and no look has seen: one that is newer than the last, or that came and
// went between two. It returns the table's keying from there on.
func (p *planner) reviewKey(plan *tablePlan, was keying, hadEvents bool, txn *change.Txn) (keying, error) {
	now, names := plan.description, plan.keyNames()
	key := now.numbersOf(names)
	switch {
	case len(key) != len(names): // a column has been renamed, or dropped, which a look notices
		return was, nil
	case !was.Known:
		return keying{Known: true, Columns: key}, nil
	case slices.Equal(key, was.Columns), lsn(txn.Order) < was.Reported:
		return was, nil
	}
	r := p.listing.byOID[plan.message.oid]
	latest, ok := now.keyNumbers()
	if !ok || r == nil || r.name() != plan.message.name {
		return was, nil
	}
	if !hadEvents && slices.Equal(key, latest) {
		return keying{Known: true, Columns: key}, nil
	}
	v := p.newReview()
	v.report(r, change.Restated, true, keyChanged)
	return keying{Known: true, Columns: latest, Reported: now.readAt.end}, v.conclude()
}
