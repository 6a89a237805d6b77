package debezium

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (e *encoder) appendImage(dst []byte, image []change.Value, isNew bool, noted *[]byte) ([]byte, error) {
	*noted = (*noted)[:0]
	if image == nil {
		return append(dst, "null"...), nil
	}
	start := len(dst)
	for i, v := range image[:e.plan.shown] {
		f := &e.plan.fields[i]
		standIn := f.padding
		switch {
		case v.Kind == change.Null:
			dst = append(append(dst, f.label...), "null"...)
			continue
		case v.Kind != change.NotLogged:
			var err error
			if dst, err = f.write(append(dst, f.label...), e.batch, v); err == nil {
				continue
			}
			if errors.Is(err, errJSONNull) {
				standIn = "null"
			} else if !errors.Is(err, errZeroDate) {
				return dst, e.columnError(i, err)
			}
		case e.config.Readable:
			continue
		case isNew:
			dst, standIn = append(dst, f.label...), f.placeholder
		default:
			dst = append(dst, f.label...)
		}
		dst = append(dst, standIn...)
		*noted = append(append(*noted, ','), f.name()...)
	}
	return closeObject(dst, start), nil
}

// noteLookedUp lists the columns of a new image that were read from the table.
func (e *encoder) noteLookedUp(image []change.Value) {
	for i, v := range image {
		name := e.plan.fields[i].name()
		// A masked column that is in the key is there twice.
		if v.LookedUp && (i < e.plan.shown || !bytes.Contains(e.lookedUp, name)) {
			e.lookedUp = append(append(e.lookedUp, ','), name...)
		}
	}
}

// closeObject finishes members that each began with a comma.
func closeObject(dst []byte, start int) []byte {
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{'
	return append(dst, '}')
}

// addKey writes an image's key after start, which may hold a schema. A truncate, and a row of a table without a key, have none.
func (e *encoder) addKey(start []byte, image []change.Value) (change.Range, error) {
	if image == nil || len(e.plan.table.Key) == 0 {
		return change.Range{}, nil
	}
	first := len(e.out.Keys)
	dst := append(e.out.Keys, start...) //nolint:gocritic // stored below, once whole
	payload := len(dst)
	for _, i := range e.plan.table.Key {
		f := &e.plan.fields[i]
		dst = append(dst, f.label...)
		var err error
		switch image[i].Kind {
		case change.NotLogged:
			err = errors.New("it is part of the key, and the log leaves it out: set binlog_row_image=FULL or REPLICA IDENTITY FULL, " +
				"and until the feed is past this change, leave the table out of message.key.columns or of --tables")
		case change.Null:
			dst = append(dst, "null"...)
		default:
			dst, err = f.write(dst, e.batch, image[i])
		}
		switch {
		case err == nil:
		case errors.Is(err, errJSONNull):
			dst = append(dst, "null"...)
		case errors.Is(err, errNotBoolean): // the other key of a key change
			dst = jsonw.Int(dst, image[i].Int())
		case errors.Is(err, errZeroDate):
			dst = append(dst, f.padding...)
		default:
			return change.Range{}, e.columnError(i, err)
		}
	}
	if e.out.Keys = jsonw.EscapeSurrogates(closeObject(dst, payload), payload); start != nil {
		e.out.Keys = e.close(e.out.Keys)
	}
	return change.Range{Start: first, End: len(e.out.Keys)}, nil
}

func (e *encoder) columnError(column int, err error) error {
	return fmt.Errorf("column %s: %w", e.plan.table.Columns[column].Name, err)
}
