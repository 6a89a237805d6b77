package feed

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// Reshaping says what to do when a table's messages gain or lose a column, for a format that has no message for that.
type Reshaping struct {
	// Policy is Copy, Stop, or Warn to do nothing. If it is empty, columns are not watched.
	Policy Policy
	// AnyColumn also counts a new column that is NULL in the rows so far.
	AnyColumn bool
	// Refusal is Stop's error, for a change at a reading of the commit clock. Those up to Accepted pass.
	Refusal  func(table change.TableName, clock int64) error
	Accepted int64
}

// shapePrefix begins the dictionary's entries that list the columns of each table's latest messages.
const shapePrefix = "shape "

func shapeKey(table change.TableName) string {
	return shapePrefix + table.Quoted()
}

// resumeShapes takes their entries out of the dictionary.
func (b *batcher) resumeShapes(state change.Dictionary) {
	b.shapes = maps.Clone(state)
	maps.DeleteFunc(b.shapes, func(key string, _ []byte) bool { return !strings.HasPrefix(key, shapePrefix) })
	maps.DeleteFunc(state, func(key string, _ []byte) bool { return b.shapes[key] != nil })
}

// saveShape stores a shape with the batch, and so with the row that has it and the copy that it causes.
func (b *batcher) saveShape(key string, columns []*change.Column) {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	shape, _ := json.Marshal(names) // strings cannot fail
	b.saveNote(key, shape)
}

// saveNote stores one of the entries under shapePrefix with the batch, or with nil removes it.
func (b *batcher) saveNote(key string, value []byte) {
	if !slices.Equal(value, b.shapes[key]) {
		b.shapes = overlay(b.shapes, change.Dictionary{key: value})
		b.save(key, value)
	}
}

// noteCopiedShape leaves a change of shape for the log to find.
func (b *batcher) noteCopiedShape(table *change.Table) {
	if key := shapeKey(table.TableName); b.config.Reshaping.Policy != "" && b.shapes[key] == nil {
		b.saveShape(key, b.transformer.Shown(table))
	}
}

// noteShape takes an admitted row of a version of a table. A name keeps its shape when its table is renamed, since an
// online migration then gives it to another.
func (b *batcher) noteShape(row *change.Row) error {
	config, table := b.config, row.Table
	if b.tally.shaped = table; config.Reshaping.Policy == "" {
		return nil
	}
	key, columns := shapeKey(table.TableName), b.transformer.Shown(table)
	var earlier []string
	known := json.Unmarshal(b.shapes[key], &earlier) == nil
	switch {
	case row.Op == change.DDL && row.Schema.Kind == change.DropTable && known:
		delete(b.shapes, key)
		b.save(key, nil)
		return nil
	case row.Op == change.Emit, len(table.Columns) == 0, row.Op == change.DDL && row.Schema.Kind != change.CreateTable && !known:
		return nil
	case !known || !config.Reshaping.counts(earlier, columns):
	case config.Reshaping.Policy == Stop && b.txn.Clock > config.Reshaping.Accepted:
		return b.stopAtShape(row)
	case config.Reshaping.Policy != Copy || b.copies.Unlisted:
	case len(table.Key) == 0:
		config.Logger.Warn("the table's columns have changed, and without a key its rows cannot be sent again", "table", table.TableName)
	default:
		if err := b.Diverged(change.Divergence{Table: table.TableName, Kind: change.Restated, Cause: "its columns have changed"}); err != nil {
			return b.refuse(row, err)
		}
	}
	b.saveShape(key, columns)
	return nil
}

// counts reports whether going from some columns to others is an event.
func (r *Reshaping) counts(earlier []string, columns []*change.Column) bool {
	kept := 0
	for _, c := range columns {
		if slices.Contains(earlier, c.Name) {
			kept++
		} else if r.AnyColumn || !c.Nullable || c.Computed || c.Declared.Default != nil && !strings.HasPrefix(*c.Declared.Default, "NULL::") {
			return true
		}
	}
	return kept < len(earlier)
}

// stopAtShape ends the stream just before a row, with a watermark just before its transaction. A replay gives that
// transaction the same clock.
func (b *batcher) stopAtShape(row *change.Row) error {
	refusal := b.refuse(row, b.config.Reshaping.Refusal(row.Table.TableName, b.txn.Clock))
	if b.watermarks.interval > 0 && !b.copying() && len(b.progress.behind) == 0 {
		// The source cannot list its tables inside a transaction.
		b.watermarks.tables, b.watermarks.listed = append(slices.Clip(b.watermarks.tables), row.Table.TableName), time.Now()
		if err := b.publishWatermark(b.txn.Clock - 1); err != nil {
			return err
		}
	}
	return refusal
}
