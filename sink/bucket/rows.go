package bucket

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	fastutf8 "github.com/segmentio/asm/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// rowLayout is what the rows of a CSV or Parquet file look like: a table's columns, and then those about the change.
type rowLayout struct {
	columns []change.Column
	// shown is the number of the table's.
	shown int
	// doubts lists those whose values a file may be unable to hold.
	doubts []doubt
	rows   int
}

type doubt struct {
	column int
	fits   func(*change.Batch, change.Value) bool
}

// The columns about the change, in their order.
const (
	opColumn = iota
	idColumn
	timeColumn
	clockColumn
	stepColumn
	notLoggedColumn
	unfitColumn
)

var changeColumns = [...]change.Column{
	opColumn:        {Name: "op", Type: change.Text},
	idColumn:        {Name: "id", Type: change.Text},
	timeColumn:      {Name: "time", Type: change.TimestampTZ},
	clockColumn:     {Name: "clock", Type: change.Int, Bits: 64},
	stepColumn:      {Name: "step", Type: change.Int, Bits: 64},
	notLoggedColumn: {Name: "not_logged", Type: change.Text},
	unfitColumn:     {Name: "unfit", Type: change.Text},
}

func newRowLayout(row *change.Row, c *Config) *rowLayout {
	shown, own := shownColumns(row), changeColumns[:unfitColumn]
	if c.UnfitAside {
		own = changeColumns[:]
	}
	l := &rowLayout{columns: slices.Concat(shown, own), shown: len(shown)}
	prefix := "__"
	for slices.ContainsFunc(shown, func(theirs change.Column) bool {
		return slices.ContainsFunc(changeColumns[:], func(ours change.Column) bool { return strings.EqualFold(theirs.Name, prefix+ours.Name) })
	}) {
		prefix += "_"
	}
	for i := range l.columns {
		if column := &l.columns[i]; i >= l.shown {
			column.Name = prefix + column.Name
		} else if fits := fitsIn(c.FileFormat, column); fits != nil {
			l.doubts = append(l.doubts, doubt{i, fits})
		}
	}
	return l
}

// fitsIn returns nil for a column whose values all fit.
func fitsIn(format FileFormat, c *change.Column) func(*change.Batch, change.Value) bool {
	if format == Parquet {
		if fits := parquetTypeOf(c).fits; fits != nil {
			return fits
		}
	}
	switch c.Type {
	case change.Text, change.JSON, change.Enum, change.Set, change.Array, change.XML, change.LabelPath, change.Lexemes, change.Hstore, change.Opaque:
		return func(b *change.Batch, v change.Value) bool { return fastutf8.Valid(b.Bytes(v)) }
	}
	return nil
}

// rowWriter is the memory that writing rows reuses.
type rowWriter struct {
	// notes holds the values about the change.
	notes  change.Batch
	own    [len(changeColumns)]change.Value
	image  []change.Value
	halves [2]change.Row
}

func (w *writer) writeRows(d change.Delivery) error {
	b := d.Batch
	if len(b.Rows) == 0 && d.Messages != nil && len(d.Messages.List) > 0 {
		return change.Configf("%s files hold rows, and not messages such as dead letters: leave out file_format", w.config.FileFormat)
	}
	for first, end := 0, 0; first < len(b.Rows); first = end {
		row := &b.Rows[first]
		if end = first + 1; end < len(b.Rows) && b.Rows[end].Paired {
			end++
		}
		if row.Op == change.DDL {
			continue
		}
		rows := b.Rows[first:end] // which share a fate
		if halves := &w.rows.halves; needsSplit(b, row) {
			halves[0], halves[1] = *row, *row
			halves[0].Op, halves[1].Op, rows = change.Delete, change.Insert, halves[:]
		}
		f := w.files.of(row, "", b.Txns[row.Txn].Clock)
		if reason := w.refusal(f.layout, b, rows); reason != nil {
			for i := first; i < end; i++ {
				if err := d.Reject(change.Rejection{Row: i + 1, Reason: reason}); err != nil {
					return err
				}
			}
			continue
		}
		before := f.content.pending()
		for i := range rows {
			w.writeRow(f, b, &rows[i])
		}
		w.files.wrote(f, before)
	}
	return nil
}

// needsSplit reports whether an update's new row would not say which row it replaces.
func needsSplit(b *change.Batch, row *change.Row) bool {
	return row.Op == change.Update && (len(row.Table.Key) == 0 && row.Before != change.Image{} || b.KeyChanged(row))
}

func imageOf(b *change.Batch, row *change.Row) []change.Value {
	if row.Op == change.Delete {
		return b.Image(row.Before)
	}
	return b.Image(row.After)
}

// refusal returns why one of the rows cannot be written.
func (w *writer) refusal(l *rowLayout, b *change.Batch, rows []change.Row) error {
	for i := 0; i < len(rows) && !w.config.UnfitAside; i++ {
		image := imageOf(b, &rows[i])
		if at := l.nextUnfit(b, image, 0); at >= 0 {
			c, what := &l.columns[l.doubts[at].column], "text that is not UTF-8"
			if text := appendValue(nil, b, c, image[l.doubts[at].column]); utf8.Valid(text) {
				what = fmt.Sprintf("%.60s", text)
			}
			return fmt.Errorf("column %s holds %s, which a %s file cannot hold as %s: keep such values in a column of notes with --with unfit_values=aside",
				c.Name, what, w.config.FileFormat, c.SQLType)
		}
	}
	return nil
}

// nextUnfit returns the place among the doubts, from one on, of a value that does not fit; or -1.
func (l *rowLayout) nextUnfit(b *change.Batch, image []change.Value, from int) int {
	for i := from; i < len(l.doubts) && image != nil; i++ {
		if d := &l.doubts[i]; image[d.column].Kind >= change.Scalar && !d.fits(b, image[d.column]) {
			return i
		}
	}
	return -1
}

func (w *writer) writeRow(f *file, b *change.Batch, row *change.Row) {
	r, l, txn := &w.rows, f.layout, &b.Txns[row.Txn]
	notes, own := &r.notes, r.own[:len(l.columns)-l.shown]
	notes.Data = notes.Data[:0]
	own[opColumn] = notes.Extend(append(notes.Data, row.Op.Letter()...))
	own[idColumn] = notes.Extend(b.AppendRowID(notes.Data, row))
	own[timeColumn], own[clockColumn], own[stepColumn] = change.IntValue(txn.CommitTime), change.IntValue(txn.Clock), change.UintValue(2*row.Ordinal)
	if row.Op == change.Delete { // which comes first in a split update
		own[stepColumn] = change.UintValue(2*row.Ordinal - 1)
	}
	image := imageOf(b, row)
	if own[notLoggedColumn] = r.listNotLogged(l, image); w.config.UnfitAside {
		image, own[unfitColumn] = r.setAside(l, b, image)
	}
	if image == nil {
		r.image = append(r.image[:0], make([]change.Value, l.shown)...)
		image = r.image
	}
	if f.parquet != nil {
		f.parquet.append(0, b, image[:l.shown])
		f.parquet.append(l.shown, notes, own)
		f.parquet.rows++
	} else {
		if l.rows == 0 {
			f.text.raw = appendCSVHeader(f.text.raw, l.columns)
		}
		f.text.raw = endCSVLine(appendCSV(appendCSV(f.text.raw, b, l.columns, image[:l.shown]), notes, l.columns[l.shown:], own))
	}
	l.rows++
}

// listNotLogged returns a JSON list of names, or Null for none.
func (r *rowWriter) listNotLogged(l *rowLayout, image []change.Value) change.Value {
	dst, separator := r.notes.Data, byte('[')
	for i := range min(len(image), l.shown) {
		if image[i].Kind == change.NotLogged {
			dst, separator = jsonw.Name(append(dst, separator), l.columns[i].Name), ','
		}
	}
	if separator == '[' {
		return change.Value{Kind: change.Null}
	}
	return r.notes.Extend(append(dst, ']'))
}

// setAside returns an image without the values that do not fit, and a JSON object of their texts, or Null for none.
func (r *rowWriter) setAside(l *rowLayout, b *change.Batch, image []change.Value) ([]change.Value, change.Value) {
	at := l.nextUnfit(b, image, 0)
	if at < 0 {
		return image, change.Value{Kind: change.Null}
	}
	r.image = append(r.image[:0], image...)
	dst := r.notes.Data
	for separator := byte('{'); at >= 0; at, separator = l.nextUnfit(b, image, at+1), ',' {
		i := l.doubts[at].column
		text := appendValue(nil, b, &l.columns[i], image[i])
		if !utf8.Valid(text) {
			text = hex.AppendEncode([]byte(`\x`), text)
		}
		dst, _ = jsonw.String(append(jsonw.Name(append(dst, separator), l.columns[i].Name), ':'), text)
		r.image[i] = change.Value{Kind: change.Null}
	}
	return r.image, r.notes.Extend(append(dst, '}'))
}
