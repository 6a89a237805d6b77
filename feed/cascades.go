package feed

import (
	"hash/maphash"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/verify"
)

// mendAfterCascades has a table compared once its copy is whole, if the sink is to cascade into it before then. A chunk that
// was read earlier may yet bring rows that the cascade has changed, and a row that the sink lacks hides those beneath it.
func (m *mender) mendAfterCascades(b *change.Batch) {
	for i := range b.Rows {
		row := &b.Rows[i]
		keys := row.Table.Cascades
		for k := range keys {
			if !b.SetsOff(row, &keys[k]) {
				continue
			}
			for _, table := range append(change.Descendants(keys, keys[k].Child), keys[k].Child) {
				if e := m.mends[table]; m.batcher.copier.Lacks(table) && (e == nil || e.turn == nil) { // a comparison reads it too
					m.mendRaced(append(change.Descendants(keys, table), table))
				}
			}
		}
	}
}

func (m *mender) mendRaced(tables []change.TableName) {
	// A feed that never had all rows is not to be given them.
	sweep := !m.batcher.copies.Whole
	for _, table := range tables {
		if e := m.mends[table]; e != nil && e.Where == "" && (sweep || !e.Sweep) {
			continue
		}
		switch warned, recopied := m.recopied[table]; {
		case !recopied:
			m.add(order{Table: table, Sweep: sweep})
		case !warned: // one more copy might be no luckier
			m.recopied[table] = true
			m.config.Logger.Warn("a foreign key may have changed the table while it was being copied: run `tailrace verify --repair` when it is quiet", "table", table)
		}
	}
}

// rowSet has the hashes of rows' names. One that has reached mostWrong may lack some.
type rowSet map[uint64]bool

const mostWrong = 1 << 18

var rowSeed = maphash.MakeSeed()

func (t *turn) noteWrong(d *verify.Difference) {
	if t.stillWrong == nil {
		t.stillWrong = rowSet{}
	}
	if row := maphash.Bytes(rowSeed, t.round.comparison.Name(d)); len(t.stillWrong) < mostWrong && (t.wrong == nil || t.wrong[row]) {
		t.stillWrong[row] = true
	}
}

// acquits takes back a table's differences if each of its rows has been right in some comparison. A cascade makes a row seem
// to differ only in the one that it falls in.
func (t *turn) acquits() bool {
	switch {
	case t.stillWrong == nil || len(t.stillWrong) == mostWrong:
		return false
	case len(t.stillWrong) > 0:
		t.wrong = t.stillWrong
		return false
	}
	t.table.Missing, t.table.Extra, t.table.Different, t.named = 0, 0, 0, nil
	return true
}
