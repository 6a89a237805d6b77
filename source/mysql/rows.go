package mysql

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

func (d *decoder) rowData(e *event) error {
	d.rowBytes = e.body()
	r := &d.rowBytes
	id := r.Little(6)
	r.Take(2)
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

func (d *decoder) rows(e *event, m *tableMap, r *wire.Reader) error {
	switch {
	case m == nil:
		return fmt.Errorf("%w: its table has not been described", errMalformed)
	case m.table == nil:
		return nil
	case d.txn.isXA:
		return d.unsupported(e, m.table, "is in an XA transaction")
	case e.kind == partialUpdateEvent:
		return d.unsupported(e, m.table, "is a partial JSON update (binlog_row_value_options)")
	}
	if e.kind >= writeRowsEvent {
		r.Take(int(r.Little(2)) - 2) // extra data, whose size counts itself
	}
	fits := packedInt(r) == uint64(len(m.readers))
	first := readColumnSet(r, len(m.readers))
	second, op := first, change.Insert
	switch e.kind {
	case updateRowsEvent, updateRowsV1Event:
		second, op = readColumnSet(r, len(m.readers)), change.Update
	case deleteRowsEvent, deleteRowsV1Event:
		op = change.Delete
	}
	if r.Failed || !fits {
		return errMalformed
	}
	if first.count+second.count == 0 { // the log does not say how many such rows there are
		return d.unsupported(e, m.table, "is logged without any column (only defaults, under binlog_row_image=MINIMAL)")
	}
	err := d.begin()
	for index := uint32(0); err == nil && len(r.Rest) > 0; index++ {
		b, row := d.out.Batch(), change.Row{Table: m.table, Op: op, Offset: e.offset, Index: index}
		if op != change.Insert {
			row.Before, err = m.image(b, r, first)
		}
		if op != change.Delete && err == nil {
			row.After, err = m.image(b, r, second)
		}
		if err == nil {
			err = d.out.Append(row)
		}
	}
	return err
}

func (d *decoder) unsupported(e *event, table *change.Table, what string) error {
	return fmt.Errorf("the change to %s at %s:%d %s, which is not supported yet: leave the table out with %s, or %s",
		table.TableName, d.file, e.offset, what, d.log.config.Tables.Without(table.TableName), startAgain)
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

func (m *tableMap) image(b *change.Batch, r *wire.Reader, present columnSet) (change.Image, error) {
	image, values := b.NewImage(len(m.table.Columns))
	nulls := r.Take((present.count + 7) / 8)
	if r.Failed {
		return image, errMalformed
	}
	logged := 0
	for i, read := range m.readers {
		if !hasBit(present.bitmap, i) {
			continue
		}
		v, err := change.Value{Kind: change.Null}, error(nil)
		if !hasBit(nulls, logged) {
			if v, err = read(b, r); err != nil || r.Failed {
				return image, fmt.Errorf("column %s of %s: %w", m.table.Columns[i].Name, m.table.TableName, cmp.Or(err, errMalformed))
			}
		}
		values[i] = v
		logged++
	}
	return image, nil
}
