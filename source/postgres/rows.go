package postgres

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

func (d *decoder) row(op change.Op, at lsn, r *wire.Reader) error {
	plan, err := d.planOf(at, r)
	// A partition that is published as its root is described after the root, ahead of its first change.
	if d.described[1] != nil {
		if d.described[0] == plan && plan != nil {
			plan.notePartition(&d.described[1].message)
		}
		d.described = [2]*tablePlan{}
	}
	if err != nil || plan.table == nil {
		return err
	}
	b, row := d.out.Batch(), change.Row{Op: op, Offset: uint64(at), Index: d.indexAt(at)}
	d.appending = rawRow{plan, r.Rest}
	tag := r.Byte()
	hasOld := op != change.Insert && (tag == 'K' || tag == 'O')
	if hasOld {
		if row.Before, err = d.tuple(plan, b, r, tag == 'K' || plan.mayHoldOnlyAKey(*r)); err != nil {
			return err
		}
	}
	if op != change.Delete {
		if hasOld {
			tag = r.Byte()
		}
		if tag != 'N' {
			return plan.misfit("lacks its new image")
		}
		if row.After, err = d.tuple(plan, b, r, false); err != nil {
			return err
		}
	} else if !hasOld {
		return plan.misfit("lacks its old image")
	}
	if len(r.Rest) > 0 {
		return plan.misfit("goes on after its last column")
	}
	row.Table = plan.table // only now, since a value can start a new version
	err = d.out.Append(row)
	d.appending.plan = nil
	return err
}

// notePartition takes the message of a partition whose changes bear this table's name.
func (p *tablePlan) notePartition(m *relationMessage) {
	if p.partitionKeys == nil {
		p.partitionKeys = map[string]map[uint32]bool{}
	}
	for name, partitions := range p.partitionKeys {
		if delete(partitions, m.oid); len(partitions) == 0 {
			delete(p.partitionKeys, name)
		}
	}
	for _, c := range m.columns {
		if !c.inIdentity || m.identity == fullIdentity {
			continue
		}
		if p.partitionKeys[c.name] == nil {
			p.partitionKeys[c.name] = map[uint32]bool{}
		}
		p.partitionKeys[c.name][m.oid] = true
	}
}

// mayHoldOnlyAKey takes an old image that is labelled as whole. The server labels it by the root's replica identity,
// which may have changed since its message, though the partition has logged it by its own.
func (p *tablePlan) mayHoldOnlyAKey(r wire.Reader) bool {
	if len(p.partitionKeys) == 0 {
		return false
	}
	r.Take(2)
	for i := range p.fields {
		if kind := r.Byte(); kind != 'n' && p.partitionKeys[p.fields[i].name] == nil {
			return false
		} else if kind == 't' {
			r.Take(int(r.Big(4)))
		}
	}
	return true
}

// indexAt counts the changes that share an LSN, as those of a COPY or of one TRUNCATE do.
func (d *decoder) indexAt(at lsn) uint32 {
	if d.rowsAtThisLSN++; at != d.previous {
		d.previous, d.rowsAtThisLSN = at, 0
	}
	return d.rowsAtThisLSN
}

// tuple reads a row image. In one that holds only the replica identity, the other columns look exactly like NULL.
func (d *decoder) tuple(p *tablePlan, b *change.Batch, r *wire.Reader, identityOnly bool) (change.Image, error) {
	if columns := int(r.Big(2)); columns != len(p.fields) || r.Failed {
		return change.Image{}, p.misfit("has %d columns, and the table %d", columns, len(p.fields))
	}
	image, values := b.NewImage(len(p.table.Columns))
	for i := range p.fields {
		f := &p.fields[i]
		switch kind := r.Byte(); kind {
		case 't':
			text, ok := r.Take(int(r.Big(4))), false
			if r.Failed {
				return image, p.misfit("ends inside column %s", f.name)
			}
			if values[f.place], ok = f.parse(b, text); !ok {
				return image, p.misfit("holds %.60q in column %s, which is no %s", text, f.name, p.table.Columns[f.place].SQLType)
			}
			if f.labels != nil && !f.labels.cover(text) {
				if err := d.planner.relabel(p, f, text, &d.txn); err != nil {
					return image, err
				}
			}
		case 'n':
			if !identityOnly {
				if values[f.place].Kind = change.Null; !p.table.Columns[f.place].Nullable {
					p.revise(f).Nullable = true // NOT NULL is read from the catalogue, and may be younger than the row
				}
			}
		case 'u': // a large value that the update left alone
		default:
			return image, p.misfit("has a value of the unknown kind %q in column %s", kind, f.name)
		}
	}
	return image, nil
}

func (p *tablePlan) misfit(format string, args ...any) error {
	return fmt.Errorf("%w: a row of %s %s", errMalformed, p.table.TableName, fmt.Sprintf(format, args...))
}

func (d *decoder) truncate(at lsn, r *wire.Reader) error {
	tables := r.Big(4)
	d.described = [2]*tablePlan{}
	if r.Byte(); r.Failed {
		return errMalformed
	}
	for range tables {
		plan, err := d.planOf(at, r)
		if err == nil && plan.table != nil {
			d.planner.truncate(plan.message.oid, d.txn.XID)
			d.out.Batch()
			err = d.out.Append(change.Row{Table: plan.table, Op: change.Truncate, Offset: uint64(at), Index: d.indexAt(at)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
