package mysql

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

func (d *decoder) rowData(e *event) error {
	d.rowBytes = e.body()
	r := &d.rowBytes
	id := r.Little(6)
	d.unchecked = r.Little(2)&noForeignKeyChecksFlag != 0
	m := d.tables.get(id)
	switch {
	case e.kind != tableMapEvent:
		return d.rows(e, m, r)
	case m != nil && bytes.Equal(m.raw, r.Rest):
		return nil
	}
	m, err := d.parseTableMap(r)
	d.tables.byID[id], d.tables.last = m, nil
	return err
}

const noForeignKeyChecksFlag = 2

// packedInt reads MySQL's length-encoded integer.
func packedInt(r *wire.Reader) uint64 {
	switch first := r.Byte(); first {
	case 252:
		return r.Little(2)
	case 253:
		return r.Little(3)
	case 254:
		return r.Little(8)
	default:
		return uint64(first)
	}
}

// rowsForm is how a type of rows event is laid out.
type rowsForm struct {
	op                    change.Op
	hasExtras, compressed bool
}

var rowsForms = [256]rowsForm{
	writeRowsEvent:        {op: change.Insert, hasExtras: true},
	updateRowsEvent:       {op: change.Update, hasExtras: true},
	partialUpdateEvent:    {op: change.Update, hasExtras: true},
	deleteRowsEvent:       {op: change.Delete, hasExtras: true},
	writeRowsV1Event:      {op: change.Insert},
	updateRowsV1Event:     {op: change.Update},
	deleteRowsV1Event:     {op: change.Delete},
	compressedWriteEvent:  {op: change.Insert, compressed: true},
	compressedUpdateEvent: {op: change.Update, compressed: true},
	compressedDeleteEvent: {op: change.Delete, compressed: true},
}

func (d *decoder) rows(e *event, m *tableMap, r *wire.Reader) (err error) {
	switch {
	case m == nil:
		return fmt.Errorf("%w: its table has not been described", errMalformed)
	case m.table == nil:
		return nil
	}
	form := rowsForms[e.kind]
	if form.hasExtras {
		r.Take(int(r.Little(2)) - 2) // their size counts itself
	}
	fits := packedInt(r) == uint64(len(m.readers))
	before := readColumnSet(r, len(m.readers))
	after := before
	if form.op == change.Update {
		after = readColumnSet(r, len(m.readers))
	}
	if r.Failed || !fits {
		return fmt.Errorf("%w: it does not have the columns of %s", errMalformed, m.table.TableName)
	}
	if form.compressed {
		if r.Rest, err = d.inflate(r.Rest); err != nil {
			return err
		}
	}
	if before.count+after.count == 0 {
		return d.emptyRow(e, m, form.op, r)
	}
	oldReaders, newReaders, partial := m.readers, m.readers, e.kind == partialUpdateEvent
	if partial {
		oldReaders, newReaders = d.partial.readers(m)
	}
	for err = d.begin(); err == nil && len(r.Rest) > 0; {
		b, row := d.out.Batch(), d.nextRow(e, m, form.op)
		if form.op != change.Insert {
			row.Before, err = m.image(b, r, before, oldReaders)
		}
		if form.op != change.Delete && err == nil {
			if partial {
				d.partial.readMarks(r)
			}
			row.After, err = m.image(b, r, after, newReaders)
		}
		switch {
		case err == nil:
			err = d.out.Append(row)
		case !errors.Is(err, errMalformed): // which gets its position later
			err = fmt.Errorf("read the row at %s:%d: %w", d.file, e.offset, err)
		}
	}
	return err
}

func (d *decoder) nextRow(e *event, m *tableMap, op change.Op) change.Row {
	t := &d.txn
	if t.rowOffset != e.offset {
		t.rowOffset, t.nextRow = e.offset, 0
	}
	t.nextRow++
	return change.Row{Table: m.table, Op: op, Unchecked: d.unchecked, Offset: e.offset, Index: t.nextRow - 1}
}

// emptyRow takes an insert of nothing but defaults under a minimal row image. Such a row has no bytes, and MySQL fails a
// statement that would log a second one.
func (d *decoder) emptyRow(e *event, m *tableMap, op change.Op, r *wire.Reader) error {
	if op != change.Insert || len(r.Rest) > 0 {
		return fmt.Errorf("%w: its rows have no columns", errMalformed)
	}
	if err := d.begin(); err != nil {
		return err
	}
	row := d.nextRow(e, m, op)
	row.After, _ = d.out.Batch().NewImage(len(m.table.Columns))
	return d.out.Append(row)
}

// columnSet says which columns a rows event holds. With a minimal row image the others are absent, which is not NULL.
type columnSet struct {
	bitmap []byte
	count  int
}

func readColumnSet(r *wire.Reader, columns int) columnSet {
	s := columnSet{bitmap: r.Take((columns + 7) / 8)}
	for i, b := range s.bitmap {
		s.count += bits.OnesCount8(b & byte(1<<min(8, columns-8*i)-1))
	}
	return s
}

func hasBit(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }

func (m *tableMap) image(b *change.Batch, r *wire.Reader, present columnSet, readers []valueReader) (change.Image, error) {
	image, values := b.NewImage(len(m.table.Columns))
	nulls := r.Take((present.count + 7) / 8)
	if r.Failed {
		return image, fmt.Errorf("a row of %s: %w", m.table.TableName, errMalformed)
	}
	logged := 0
	for i, read := range readers {
		if !hasBit(present.bitmap, i) {
			continue
		}
		v, err := change.Value{Kind: change.Null}, error(nil)
		if !hasBit(nulls, logged) {
			if v, err = read(b, r); err != nil || r.Failed {
				return image, fmt.Errorf("column %s of %s: %w", m.columnName(i), m.table.TableName, cmp.Or(err, errMalformed))
			}
		}
		if i < len(values) { // the rest are hidden
			values[i] = v
		}
		logged++
	}
	return image, nil
}

func (m *tableMap) columnName(i int) string {
	if i < len(m.table.Columns) {
		return m.table.Columns[i].Name
	}
	return "(hidden)"
}
