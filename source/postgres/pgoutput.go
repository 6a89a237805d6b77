package postgres

import (
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// epoch is the year 2000, from which PostgreSQL counts, in microseconds since 1970.
const epoch = 946684800 * change.Second

var errMalformed = errors.New("it is malformed")

// decoder reads version 1 of pgoutput's protocol, in which transactions come whole and in commit order.
// It is also the source's cursor.
type decoder struct {
	out  change.Receiver
	plan func(relationMessage) (*tablePlan, error)

	// at is where a restart would send the next undelivered transaction first: the end of the last commit record, a
	// keepalive's position, or, during a transaction, the start of its commit record.
	at            lsn
	target        change.Position
	targetLSN     lsn
	plans         map[uint32]*tablePlan
	txn           change.Txn
	open, begun   bool
	id            []byte
	previous      lsn
	rowsAtThisLSN uint32
}

func (d *decoder) Position() change.Position { return change.Position(d.at.String()) }

func (d *decoder) Reached(p change.Position) bool {
	if p != d.target {
		d.target, d.targetLSN = p, parseLSN(p)
	}
	return d.at >= d.targetLSN
}

// keepalive moves an idle feed on: everything that committed before end has been sent.
func (d *decoder) keepalive(end lsn) error {
	if d.open || end <= d.at {
		return nil
	}
	d.at = end
	return d.out.Commit()
}

func (d *decoder) message(at lsn, data []byte) error {
	r := wire.Reader{Rest: data}
	kind := r.Byte()
	err := d.dispatch(kind, at, &r)
	if errors.Is(err, errMalformed) {
		return fmt.Errorf("read the log's %q message at %s: %w", kind, at, err)
	}
	return err
}

func (d *decoder) dispatch(kind byte, at lsn, r *wire.Reader) error {
	switch kind {
	case 'B':
		txn := change.Txn{Order: r.Big(8), CommitTime: int64(r.Big(8)) + epoch, XID: uint32(r.Big(4))}
		if r.Failed || d.open {
			return errMalformed
		}
		d.txn, d.open, d.begun = txn, true, false
		return nil
	case 'O':
		d.txn.OriginLSN, d.txn.Origin = r.Big(8), r.CString()
	case 'C':
		r.Byte()
		start, end := r.Big(8), lsn(r.Big(8))
		r.Take(8) // the commit time again
		if r.Failed || !d.open || start != d.txn.Order {
			return errMalformed
		}
		d.at, d.open = max(d.at, end), false
		return d.out.Commit()
	case 'R':
		return d.relation(r)
	case 'Y': // a type's name; types are looked up by OID
	case 'I':
		return d.row(change.Insert, at, r)
	case 'U':
		return d.row(change.Update, at, r)
	case 'D':
		return d.row(change.Delete, at, r)
	case 'T':
		return d.truncate(at, r)
	default:
		return fmt.Errorf("the log has a message of the unknown kind %q at %s, which cannot be skipped safely: upgrade Tailrace", kind, at)
	}
	if r.Failed {
		return errMalformed
	}
	return nil
}

// begin opens the transaction at its first change, by when its origin is known.
func (d *decoder) begin() error {
	if !d.open {
		return errMalformed
	}
	if d.begun {
		return nil
	}
	commit := lsn(d.txn.Order)
	if commit < d.at {
		return fmt.Errorf("the server sent transaction %s after position %s: commits are out of order", commit, d.at)
	}
	d.at, d.begun, d.id, d.previous = commit, true, commit.append(d.id[:0]), 0
	return d.out.Begin(d.txn, d.id)
}

func (d *decoder) relation(r *wire.Reader) (err error) {
	m := relationMessage{oid: uint32(r.Big(4)), name: change.TableName{Schema: r.CString(), Name: r.CString()}, identity: r.Byte()}
	for n := r.Big(2); n > 0 && !r.Failed; n-- {
		m.inIdentity = append(m.inIdentity, r.Byte()&1 != 0)
		m.columns = append(m.columns, catalogColumn{Name: r.CString(), TypeOID: uint32(r.Big(4)), Modifier: int32(r.Big(4))})
	}
	if r.Failed {
		return errMalformed
	}
	d.plans[m.oid], err = d.plan(m)
	return err
}

func (d *decoder) planOf(r *wire.Reader) (*tablePlan, error) {
	plan := d.plans[uint32(r.Big(4))]
	if plan == nil || r.Failed {
		return nil, fmt.Errorf("%w: its table has not been described", errMalformed)
	}
	return plan, d.begin()
}

func (d *decoder) row(op change.Op, at lsn, r *wire.Reader) error {
	plan, err := d.planOf(r)
	if err != nil || plan.table == nil {
		return err
	}
	b, row := d.out.Batch(), change.Row{Op: op, Offset: uint64(at), Index: d.indexAt(at)}
	tag := r.Byte()
	if op != change.Insert && (tag == 'K' || tag == 'O') {
		if row.Before, err = plan.tuple(b, r, tag == 'K'); err != nil {
			return err
		}
		if op == change.Delete {
			row.Table = plan.table
			return d.out.Append(row)
		}
		tag = r.Byte()
	}
	if op == change.Delete || tag != 'N' {
		return errMalformed
	}
	if row.After, err = plan.tuple(b, r, false); err != nil {
		return err
	}
	row.Table = plan.table // only now, since a NULL can start a new version
	return d.out.Append(row)
}

// indexAt counts the changes that share an LSN, as those of a COPY or of one TRUNCATE do.
func (d *decoder) indexAt(at lsn) uint32 {
	if d.rowsAtThisLSN++; at != d.previous {
		d.previous, d.rowsAtThisLSN = at, 0
	}
	return d.rowsAtThisLSN
}

// tuple reads a row image. In one that holds only the replica identity, the other columns look exactly like NULL.
func (p *tablePlan) tuple(b *change.Batch, r *wire.Reader, identityOnly bool) (change.Image, error) {
	if int(r.Big(2)) != len(p.parsers) {
		return change.Image{}, fmt.Errorf("%w: the row does not have the %d columns of %s", errMalformed, len(p.parsers), p.table.TableName)
	}
	image, values := b.NewImage(len(p.parsers))
	for i, parse := range p.parsers {
		switch r.Byte() {
		case 't':
			text, ok := r.Take(int(r.Big(4))), false
			if values[i], ok = parse(b, text); !ok || r.Failed {
				column := &p.table.Columns[i]
				return image, fmt.Errorf("%w: column %s of %s holds %.60q, which is no %s", errMalformed, column.Name, p.table.TableName, text, column.SQLType)
			}
		case 'n':
			if !identityOnly || p.inIdentity[i] {
				if values[i].Kind = change.Null; !p.table.Columns[i].Nullable {
					p.allowNull(i)
				}
			}
		case 'u': // a large value that the update left alone
		default:
			return image, errMalformed
		}
	}
	return image, nil
}

func (d *decoder) truncate(at lsn, r *wire.Reader) error {
	tables := r.Big(4)
	if r.Byte(); r.Failed {
		return errMalformed
	}
	for range tables {
		plan, err := d.planOf(r)
		if err == nil && plan.table != nil {
			d.out.Batch()
			err = d.out.Append(change.Row{Table: plan.table, Op: change.Truncate, Offset: uint64(at), Index: d.indexAt(at)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
