package snapshot

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/spool"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// journal keeps a table's changes in log order, in bounded memory.
type journal struct {
	records spool.Buffer
	// The versions of the table, and the texts of transactions, that records refer to by their places.
	tables  []*change.Table
	texts   []string
	scratch []byte
}

func (j *journal) empty() bool { return j.tables == nil }

func (j *journal) close() { j.records.Reset() }

func placeIn[T comparable](list *[]T, item T) uint64 {
	i := slices.Index(*list, item)
	if i < 0 {
		i, *list = len(*list), append(*list, item)
	}
	return uint64(i)
}

func bit(on bool) uint64 {
	if on {
		return 1
	}
	return 0
}

func (j *journal) add(b *change.Batch, txn *change.Txn, id []byte, row *change.Row) error {
	record := j.scratch[:0]
	record = append(record, 0, 0, 0, 0)
	for _, n := range [...]uint64{
		placeIn(&j.tables, row.Table), uint64(row.Op), row.Offset, uint64(row.Index), row.Ordinal, bit(row.Unchecked),
		txn.Order, uint64(txn.CommitTime), uint64(txn.XID), placeIn(&j.texts, txn.Origin), txn.OriginLSN,
		placeIn(&j.texts, txn.File), bit(txn.HasGTID), uint64(txn.ServerID), uint64(txn.Thread), uint64(len(id)),
	} {
		record = binary.LittleEndian.AppendUint64(record, n)
	}
	record = appendImage(appendImage(append(record, id...), b, row.Before), b, row.After)
	binary.LittleEndian.PutUint32(record, uint32(len(record)-4))
	if j.scratch = record; len(record) > 1<<16 {
		j.scratch = nil
	}
	_, err := j.records.Write(record)
	return err
}

func appendImage(dst []byte, b *change.Batch, image change.Image) []byte {
	values := b.Image(image)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(values)))
	for _, v := range values {
		dst = appendValue(dst, b, v)
	}
	return dst
}

func appendValue(dst []byte, b *change.Batch, v change.Value) []byte {
	if dst = append(dst, byte(v.Kind)); v.Kind == change.Span {
		return append(binary.LittleEndian.AppendUint32(dst, uint32(len(b.Bytes(v)))), b.Bytes(v)...)
	}
	return binary.LittleEndian.AppendUint64(dst, v.Uint())
}

func readImage(r *wire.Reader, b *change.Batch) change.Image {
	count := int(r.Little(4))
	if count == 0 {
		return change.Image{}
	}
	image, values := b.NewImage(count)
	for i := range values {
		if kind := change.Kind(r.Byte()); kind == change.Span {
			values[i] = b.Add(r.Take(int(r.Little(4))))
		} else {
			values[i] = change.UintValue(r.Little(8))
			values[i].Kind = kind
		}
	}
	return image
}

// each reads the changes back, each into the batch that into returns, to whose Rows and Txns it adds nothing.
func (j *journal) each(into func() *change.Batch, use func(b *change.Batch, txn change.Txn, row change.Row) error) error {
	records := bufio.NewReader(j.records.Reader())
	for record := make([]byte, 4); ; {
		_, err := io.ReadFull(records, record[:4])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if size := int(binary.LittleEndian.Uint32(record)); err == nil {
			record = slices.Grow(record[:0], size)[:size]
			_, err = io.ReadFull(records, record)
		}
		if err != nil {
			return fmt.Errorf("read back the changes made during a copy: %w", err)
		}
		r, b := wire.Reader{Rest: record}, into()
		next := func() uint64 { return r.Little(8) }
		row := change.Row{Table: j.tables[next()], Op: change.Op(next()), Offset: next(), Index: uint32(next()), Ordinal: next(), Unchecked: next() != 0}
		txn := change.Txn{
			Order: next(), CommitTime: int64(next()), XID: uint32(next()), Origin: j.texts[next()], OriginLSN: next(),
			File: j.texts[next()], HasGTID: next() != 0, ServerID: uint32(next()), Thread: uint32(next()), ID: b.Add(r.Take(int(next()))),
		}
		row.Before, row.After = readImage(&r, b), readImage(&r, b)
		if err := use(b, txn, row); err != nil {
			return err
		}
	}
}

// visit is each for a reader that keeps nothing.
func (j *journal) visit(use func(b *change.Batch, txn change.Txn, row change.Row) error) error {
	var b change.Batch
	return j.each(func() *change.Batch { b.Reset(); return &b }, use)
}
