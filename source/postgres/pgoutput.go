package postgres

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// epoch is the year 2000, from which PostgreSQL counts, in microseconds since 1970.
const epoch = 946684800 * change.Second

// readCommitTime gives 0 for a transaction that has none. One with a replication origin bears the time that this gave it, if any.
func readCommitTime(r *wire.Reader) int64 {
	if sinceEpoch := int64(r.Big(8)); sinceEpoch != 0 {
		return sinceEpoch + epoch
	}
	return 0
}

var errMalformed = errors.New("it is malformed")

// decoder reads version 1 of pgoutput's protocol, in which transactions come whole and in commit order, a prepared
// one at its commit. It is also the source's cursor.
type decoder struct {
	out     change.Receiver
	planner tablePlanner
	// vouch, if set, is asked before the position moves.
	vouch func(lsn) error
	// targetOf returns the LSN at which a position is reached.
	targetOf func(change.Position) lsn

	position
	target        change.Position
	targetLSN     lsn
	plans         map[uint32]*tablePlan
	txn           change.Txn
	open, begun   bool
	id            []byte
	previous      lsn
	rowsAtThisLSN uint32
	appending     rawRow
	// described holds the tables of the last two relation messages, unless a change has come since.
	described [2]*tablePlan
}

// tablePlanner adds to the log what it does not say of a table, as of a transaction.
type tablePlanner interface {
	// plan completes a plan from its message, and returns the schema change that the message shows, if any.
	plan(p *tablePlan, txn *change.Txn) (*change.SchemaChange, error)
	// relabel starts a version of the table in which an enum column allows the labels in a value.
	relabel(p *tablePlan, f *field, value []byte, txn *change.Txn) error
	// begin and truncate hear what the log does, and advance that it is about to commit at a place.
	begin(xid uint32)
	truncate(table, xid uint32)
	advance(at lsn) error
	// bar returns the place short of to at which the stream must end, and why, if there is one.
	bar(to lsn) (lsn, error)
}

func (d *decoder) Position() change.Position { return d.encode() }

func (d *decoder) Reached(p change.Position) bool {
	if p != d.target {
		d.target, d.targetLSN = p, d.targetOf(p)
	}
	return d.at >= d.targetLSN
}

// mayPass is asked between transactions, when everything that committed before to has been sent.
func (d *decoder) mayPass(to lsn) error {
	if d.vouch != nil {
		if err := d.vouch(to); err != nil {
			return err
		}
	}
	end, barred := d.planner.bar(to)
	if barred == nil {
		return nil
	}
	return cmp.Or(d.commit(max(d.at, end)), barred)
}

// keepalive moves an idle feed on: everything that committed before end has been sent.
func (d *decoder) keepalive(end lsn) error {
	if d.open || end <= d.at {
		return nil
	}
	if err := d.mayPass(end); err != nil {
		return err
	}
	return d.commit(end)
}

// commit moves the position only once nothing can fail before the receiver hears of it. A checkpoint would otherwise
// be inside a transaction and past it, and no run could go on from there.
func (d *decoder) commit(end lsn) error {
	if err := d.planner.advance(end); err != nil {
		return err
	}
	d.at = end
	return d.out.Commit()
}

func (d *decoder) message(at lsn, data []byte) error {
	r := wire.Reader{Rest: data}
	kind := r.Byte()
	err := d.dispatch(kind, at, &r)
	if errors.Is(err, errMalformed) {
		return fmt.Errorf("read the log's %q message at %s: %w: run again, and if it stops here again, report it as a fault of Tailrace's", kind, at, err)
	}
	return err
}

func (d *decoder) dispatch(kind byte, at lsn, r *wire.Reader) error {
	switch kind {
	case 'B':
		txn := change.Txn{Order: r.Big(8), CommitTime: cmp.Or(readCommitTime(r), d.lastTime), XID: uint32(r.Big(4))}
		if r.Failed || d.open {
			return errMalformed
		}
		if err := d.mayPass(lsn(txn.Order + 1)); err != nil {
			return err
		}
		d.txn, d.open, d.begun = txn, true, false
	case 'O':
		d.txn.OriginLSN, d.txn.Origin = r.Big(8), r.CString()
	case 'C':
		r.Byte()
		start, end := r.Big(8), lsn(r.Big(8))
		r.Take(8) // the commit time again
		if r.Failed || !d.open || start != d.txn.Order {
			return errMalformed
		}
		d.lastTime, d.open = d.txn.CommitTime, false
		return d.commit(max(d.at, end))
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
	case 'M':
		return d.logicalMessage(r)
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
	d.planner.begin(d.txn.XID)
	return d.beginAt(lsn(d.txn.Order))
}

// beginAt opens d.txn, which a restart from the given place would send first.
func (d *decoder) beginAt(restart lsn) error {
	order := lsn(d.txn.Order)
	if order < d.at {
		return fmt.Errorf("the server sent transaction %s after position %s: commits are out of order", order, d.at)
	}
	d.at, d.begun, d.id, d.previous = restart, true, order.append(d.id[:0]), 0
	if err := d.out.Begin(d.txn, d.id); err != nil {
		return err
	}
	d.last = order
	return nil
}

// logicalMessage reads what pg_logical_emit_message wrote. One that is not transactional comes between two
// transactions, and is made one of its own. The log gives only the end of its record, where a commit record may start,
// so its order and id are the byte before.
func (d *decoder) logicalMessage(r *wire.Reader) error {
	transactional, end := r.Byte()&1 != 0, lsn(r.Big(8))
	prefix := r.Take(bytes.IndexByte(r.Rest, 0))
	r.Byte()
	content := r.Take(int(r.Big(4)))
	if r.Failed || transactional != d.open || end == 0 {
		return errMalformed
	}
	var err error
	if transactional {
		err = d.begin()
	} else if err = d.mayPass(end); err == nil {
		d.txn = change.Txn{Order: uint64(end - 1), CommitTime: d.lastTime}
		err = d.beginAt(d.at)
	}
	if err != nil {
		return err
	}
	b := d.out.Batch()
	image, values := b.NewImage(2)
	values[0], values[1] = b.Add(prefix), b.Add(content)
	if err := d.out.Append(change.Row{Table: change.MessageTable, Op: change.Emit, After: image, Offset: uint64(end)}); err != nil || transactional {
		return err
	}
	return d.commit(end)
}

// relation only notes the message. The server also describes tables for which no row follows.
func (d *decoder) relation(r *wire.Reader) error {
	raw, oid := r.Rest, uint32(r.Big(4))
	if plan := d.plans[oid]; plan != nil && plan.raw == string(raw) {
		plan.current, plan.describedIn, plan.laterNames = false, d.txn, nil
		d.described = [2]*tablePlan{d.described[1], plan}
		return nil
	}
	m := relationMessage{oid: oid, name: change.TableName{Schema: r.CString(), Name: r.CString()}, identity: r.Byte()}
	for n := r.Big(2); n > 0 && !r.Failed; n-- {
		m.columns = append(m.columns, loggedColumn{inIdentity: r.Byte()&1 != 0, name: r.CString(), columnType: columnType{uint32(r.Big(4)), int32(r.Big(4))}})
	}
	if r.Failed {
		return errMalformed
	}
	plan := &tablePlan{message: m, raw: string(raw), describedIn: d.txn}
	if last := d.plans[oid]; last != nil { // not every partition is described again along with its root
		plan.partitionKeys = last.partitionKeys
	}
	d.plans[oid], d.described = plan, [2]*tablePlan{d.described[1], plan}
	return nil
}

// planOf returns the plan for a change at an LSN, after reporting what is new about its table.
func (d *decoder) planOf(at lsn, r *wire.Reader) (*tablePlan, error) {
	plan := d.plans[uint32(r.Big(4))]
	if plan == nil || r.Failed {
		return nil, fmt.Errorf("%w: its table has not been described", errMalformed)
	}
	plan.takeName(&d.txn)
	if err := d.begin(); err != nil || plan.current {
		return plan, err
	}
	changed, err := d.planner.plan(plan, &d.txn)
	if plan.current = err == nil; changed != nil && err == nil {
		d.out.Batch()
		err = d.out.Append(change.Row{Table: plan.table, Op: change.DDL, Schema: changed, Offset: uint64(at)})
	}
	return plan, err
}
