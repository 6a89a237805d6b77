package verify

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/maphash"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// tablesAtOnce is how many of a sink's are read together.
const tablesAtOnce = 2

// rows is the notation of a sink that has tables. A key is its values, each as its Kind and then a Scalar's bits, or a
// Span's size and bytes.
type rows struct {
	sink change.RowMirror
	ours rowReader
}

func (*rows) plan(*Table) error { return nil }

func (n *rows) describe(b *change.Batch, tables []*Table, use func(int, fact) error) (err error) {
	r := &n.ours
	for i, t := range tables {
		if t == nil {
			continue
		}
		row := &b.Rows[i]
		leaves, arrives := remove, [...]verb{change.Insert: put, change.Update: merge, change.Delete: 0, change.Read: read}[row.Op]
		moves := row.Op == change.Update && b.KeyChanged(row)
		if t.Keyless() {
			leaves, arrives, moves = decrease, increase, row.Op == change.Update
		} else if moves {
			arrives = put
		}
		if moves || row.Op == change.Delete {
			err = use(i, r.factOf(t, leaves, b, b.Image(row.Before)))
		}
		if err == nil && row.Op != change.Delete {
			err = use(i, r.factOf(t, arrives, b, b.Image(row.After)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *rows) readSink(ctx context.Context, tables []*Table, early bool, use func(fact) error) error {
	if early {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	for _, t := range tables {
		group.Go(func() (failure error) {
			defer panics.Recover(func(err error) { failure = err })
			r, v := rowReader{unknown: foreign}, put
			if t.Keyless() {
				v = increase
			}
			var stored error
			err := n.sink.ReadRows(ctx, t.Table, t.View, t.Where, func(b *change.Batch, row []change.Value) error {
				stored = use(r.factOf(t, v, b, row))
				return stored
			})
			if t.Cascades = t.Table.IsCascadedInto(); err == nil && !t.Cascades {
				t.Cascades, err = n.sink.Cascades(ctx, t.Table.TableName)
			}
			if err == nil || stored != nil || errors.Is(err, change.ErrTransient) || ctx.Err() != nil {
				return err
			}
			t.Refuse(err)
			return nil
		})
	}
	return group.Wait()
}

// rowReader turns one side's rows into facts.
type rowReader struct {
	// unknown is the cell of a value that is NotLogged.
	unknown cell
	fact    fact
	text    []byte
	json    documentHasher
}

func (r *rowReader) factOf(t *Table, v verb, b *change.Batch, row []change.Value) fact {
	f := newFact(r.fact, t, v)
	for _, i := range t.Table.Key {
		f = r.appendValue(f, b, &t.Table.Columns[i], row[i])
	}
	if !t.Keyless() {
		f = f.endKey()
	}
	for _, i := range t.compared {
		if c := &t.Table.Columns[i]; t.Keyless() {
			f = r.appendShort(f, b, c, row[i])
		} else if v != remove {
			f = f.with(r.cellOf(b, c, row[i]))
		}
	}
	if t.Keyless() {
		f = f.endKey()
	}
	r.fact = f.end()
	return r.fact
}

func (r *rowReader) appendValue(dst fact, b *change.Batch, c *change.Column, v change.Value) fact {
	switch {
	case v.Kind == change.Span:
		return appendSpan(dst, bytesOf(b, c, v))
	case v.Kind != change.Scalar:
		return append(dst, byte(v.Kind))
	case c.Type == change.Decimal: // which may come as either
		r.text = jsonw.Decimal(r.text[:0], v.Int(), c.Scale)
		return appendSpan(dst, r.text)
	}
	return binary.LittleEndian.AppendUint64(append(dst, byte(change.Scalar)), bitsOf(c, v))
}

// bytesOf returns a Span's. A timestamp that is not in the calendar has as many digits as its column.
func bytesOf(b *change.Batch, c *change.Column, v change.Value) []byte {
	if text := b.Bytes(v); c.Type != change.Timestamp && c.Type != change.TimestampTZ {
		return text
	}
	return jsonw.TrimFraction(b.Bytes(v))
}

func appendSpan(dst fact, data []byte) fact {
	return append(binary.LittleEndian.AppendUint32(append(dst, byte(change.Span)), uint32(len(data))), data...)
}

// bitsOf has one zero and one NaN.
func bitsOf(c *change.Column, v change.Value) uint64 {
	switch f := v.Float(); {
	case c.Type != change.Float:
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.Float64bits(math.NaN())
	}
	return v.Uint()
}

// digestKind stands for a value's Kind before its digest.
const digestKind = 0xFF

// appendShort adds a value to a row that has no key.
func (r *rowReader) appendShort(dst fact, b *change.Batch, c *change.Column, v change.Value) fact {
	switch {
	case v.Kind < change.Scalar:
	case c.Type == change.Decimal && len(r.number(b, c, v)) <= longestShown:
		return appendSpan(dst, r.text)
	case v.Kind == change.Span && (c.Type == change.JSON || len(b.Bytes(v)) > longestShown):
		return binary.LittleEndian.AppendUint64(append(dst, digestKind), r.hash(b, c, v))
	}
	return r.appendValue(dst, b, c, v)
}

// number returns a Decimal without the zeros that a column of another scale would add.
func (r *rowReader) number(b *change.Batch, c *change.Column, v change.Value) []byte {
	r.text = jsonw.TrimFraction(sqlliteral.Text(r.text[:0], b, c, v))
	return r.text
}

func (r *rowReader) hash(b *change.Batch, c *change.Column, v change.Value) uint64 {
	switch {
	case c.Type == change.Decimal:
		return maphash.Bytes(seed, r.number(b, c, v))
	case v.Kind == change.Scalar:
		return maphash.Comparable(seed, bitsOf(c, v))
	case c.Type == change.JSON:
		return r.json.hash(b.Bytes(v))
	}
	return maphash.Bytes(seed, bytesOf(b, c, v))
}

func (r *rowReader) cellOf(b *change.Batch, c *change.Column, v change.Value) cell {
	switch v.Kind {
	case change.NotLogged:
		return r.unknown
	case change.Null:
		return null
	}
	return max(cell(r.hash(b, c, v)), firstDigest)
}

// takeValue undoes appendValue. A digest is NotLogged.
func takeValue(key *wire.Reader, b *change.Batch) change.Value {
	switch kind := change.Kind(key.Byte()); kind {
	case change.Span:
		return b.Add(key.Take(int(key.Little(4))))
	case change.Scalar:
		return change.UintValue(key.Little(8))
	case digestKind:
		key.Take(8)
		return change.Value{}
	default:
		return change.Value{Kind: kind}
	}
}

func (*rows) name(t *Table, key []byte) []byte {
	columns := t.Table.Key
	if t.Keyless() {
		columns = t.compared
	}
	var b change.Batch
	name, r := []byte("{"), wire.Reader{Rest: key}
	for n, i := range columns {
		c, v := &t.Table.Columns[i], takeValue(&r, &b)
		switch name = append(jsonw.Name(jsonw.Comma(name, n), c.Name), ':'); {
		case v.Kind == change.Null:
			name = append(name, "null"...)
		case v.Kind == change.NotLogged:
			name = append(name, `"…"`...)
		case slices.Contains([]change.Type{change.Bool, change.Int, change.Uint, change.Year}, c.Type):
			name = sqlliteral.Text(name, &b, c, v)
		default:
			text := sqlliteral.Text(nil, &b, c, v)
			if quoted, valid := jsonw.String(name, text); valid {
				name = quoted
			} else {
				name = append(hex.AppendEncode(append(name, `"\\x`...), text), '"')
			}
		}
	}
	return append(name, '}')
}

func (*rows) remove(d *Difference, b *change.Batch, _ *change.Messages) bool {
	t, r := d.Table, wire.Reader{Rest: d.key}
	image, values := b.NewImage(len(t.Table.Columns))
	for _, i := range t.Table.Key {
		if values[i] = takeValue(&r, b); values[i].Kind == change.NotLogged {
			return false
		}
	}
	b.Rows = append(b.Rows, change.Row{Table: t.Table, View: t.View, Op: change.Delete, Before: image})
	return true
}
