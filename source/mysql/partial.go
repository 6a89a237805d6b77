package mysql

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

const (
	partialJSONOption = 1
	jsonLengthSize    = 4
)

// partialUpdate reads updates whose new image may have, for a JSON column, the steps that lead there from the old one.
type partialUpdate struct {
	plans map[*tableMap]*partialPlan
	plan  *partialPlan
	typed bool
	// marks has a bit for each JSON column of the table, set if the new image has steps.
	marks []byte
}

// partialPlan is a table's readers, with those of its JSON columns wrapped.
type partialPlan struct {
	before, after []valueReader
	// documents holds the row's old documents in their binary form, and next the following row's.
	documents, next [][]byte
}

func (p *partialUpdate) readers(m *tableMap) (before, after []valueReader) {
	if p.plan = p.plans[m]; p.plan == nil {
		if p.plans == nil || len(p.plans) >= maxTableMaps {
			p.plans = map[*tableMap]*partialPlan{}
		}
		p.plan = p.newPlan(m)
		p.plans[m] = p.plan
	}
	return p.plan.before, p.plan.after
}

func (p *partialUpdate) newPlan(m *tableMap) *partialPlan {
	plan := &partialPlan{before: slices.Clone(m.readers), after: slices.Clone(m.readers)}
	for i, whole := range m.readers[:len(m.table.Columns)] {
		if m.table.Columns[i].Type != change.JSON {
			continue
		}
		n := len(plan.documents)
		plan.documents, plan.next = append(plan.documents, nil), append(plan.next, nil)
		plan.before[i] = func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			ahead := *r
			plan.next[n] = ahead.Take(int(ahead.Little(jsonLengthSize)))
			return whole(b, r)
		}
		plan.after[i] = func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			if p.marks == nil || !hasBit(p.marks, n) {
				return whole(b, r)
			}
			steps := r.Take(int(r.Little(jsonLengthSize)))
			if plan.documents[n] == nil || r.Failed {
				return change.Value{Kind: change.NotLogged}, nil
			}
			return applyJSONDiff(b, plan.documents[n], steps, p.typed)
		}
	}
	return plan
}

// readMarks reads what comes between a row's two images.
func (p *partialUpdate) readMarks(r *wire.Reader) {
	plan := p.plan
	plan.documents, plan.next = plan.next, plan.documents
	clear(plan.next)
	if p.marks = nil; packedInt(r)&partialJSONOption != 0 {
		p.marks = r.Take((len(plan.documents) + 7) / 8)
	}
}
