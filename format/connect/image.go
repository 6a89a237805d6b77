package connect

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Field is one member of a row or key.
type Field struct {
	Column *change.Column
	// Index is the column's place in an image.
	Index int
	Write Writer
	// Padding is the JSON that stands in for a value that is not known. Placeholder does so in a new image.
	Padding, Placeholder string
	// Omit leaves an unlogged value out instead.
	Omit bool

	// label is a comma, the name as a JSON string, and a colon. Each of the two marks takes gap bytes.
	label []byte
	gap   uint8
}

// Name returns the field's name as a JSON string.
func (f *Field) Name() []byte { return f.label[f.gap : len(f.label)-int(f.gap)] }

// Renamed returns the field under another name.
func (f Field) Renamed(name string) Field {
	f.label, f.gap = append(jsonw.Name([]byte(","), name), ':'), 1
	return f
}

// appendLabel leaves out the comma if nothing has been written since start.
func (f *Field) appendLabel(dst []byte, start int) []byte {
	if len(dst) == start {
		return append(dst, f.label[f.gap:]...)
	}
	return append(dst, f.label...)
}

// Wrap names the column in an error.
func (f *Field) Wrap(err error) error { return fmt.Errorf("column %s: %w", f.Column.Name, err) }

// Fields is the members of a JSON object.
type Fields []Field

// Space puts a space after each comma and colon between the members.
func (fs Fields) Space() {
	for i := range fs {
		fs[i].label, fs[i].gap = slices.Concat([]byte(", "), fs[i].Name(), []byte(": ")), 2
	}
}

// AppendBefore appends an old image, or null for an absent one, and sets notes.Before.
func (fs Fields) AppendBefore(dst []byte, b *change.Batch, image []change.Value, notes *Notes) ([]byte, error) {
	return fs.appendImage(dst, b, image, false, &notes.Before)
}

// AppendAfter appends a new image, or null for an absent one, and sets notes.After.
func (fs Fields) AppendAfter(dst []byte, b *change.Batch, image []change.Value, notes *Notes) ([]byte, error) {
	return fs.appendImage(dst, b, image, true, &notes.After)
}

func (fs Fields) appendImage(dst []byte, b *change.Batch, image []change.Value, isNew bool, noted *Names) (_ []byte, err error) {
	*noted = (*noted)[:0]
	if image == nil {
		return append(dst, "null"...), nil
	}
	dst = append(dst, '{')
	start := len(dst)
	for i := range fs {
		f := &fs[i]
		v := image[f.Index]
		if v.Kind == change.NotLogged && f.Omit {
			continue
		}
		if dst, err = f.AppendValue(f.appendLabel(dst, start), b, v, isNew, noted); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// AppendValue appends one value of an old or a new image, or what stands in for it, which it notes.
func (f *Field) AppendValue(dst []byte, b *change.Batch, v change.Value, isNew bool, noted *Names) (_ []byte, err error) {
	standIn := f.Padding
	switch {
	case v.Kind == change.Null:
		return append(dst, "null"...), nil
	case v.Kind != change.NotLogged:
		if dst, err = f.Write(dst, b, v); err == nil {
			return dst, nil
		}
		if errors.Is(err, ErrJSONNull) {
			standIn = "null"
		} else if !errors.Is(err, ErrZeroDate) {
			return dst, f.Wrap(err)
		}
	case isNew:
		standIn = f.Placeholder
	}
	noted.Add(f)
	return append(dst, standIn...), nil
}

// ErrKeyNotLogged stops a feed, since a key is never padded.
var ErrKeyNotLogged = errors.New("it is part of the key, and the log leaves it out: set binlog_row_image=FULL or REPLICA IDENTITY FULL, " +
	"and until the feed is past this change, leave the table out of message.key.columns or of --tables")

// AppendKey appends an image's key as an object.
func (fs Fields) AppendKey(dst []byte, b *change.Batch, image []change.Value) (_ []byte, err error) {
	dst = append(dst, '{')
	start := len(dst)
	for i := range fs {
		if dst, err = fs[i].AppendKeyValue(fs[i].appendLabel(dst, start), b, image); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// AppendKeyValue appends one value of an image's key, without its name.
func (f *Field) AppendKeyValue(dst []byte, b *change.Batch, image []change.Value) ([]byte, error) {
	v := image[f.Index]
	switch v.Kind {
	case change.NotLogged:
		return dst, f.Wrap(ErrKeyNotLogged)
	case change.Null:
		return append(dst, "null"...), nil
	}
	switch dst, err := f.Write(dst, b, v); {
	case err == nil:
		return dst, nil
	case errors.Is(err, ErrJSONNull):
		return append(dst, "null"...), nil
	case errors.Is(err, ErrNotBoolean): // the other key of a key change
		return jsonw.Int(dst, v.Int()), nil
	case errors.Is(err, ErrZeroDate):
		return append(dst, f.Padding...), nil
	default:
		return dst, f.Wrap(err)
	}
}
