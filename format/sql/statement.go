package sql

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

func (e *encoder) encodeChange(p *plan, updates bool, before, after []change.Value, suffix string) (err error) {
	dst, start := e.out.Values, len(e.out.Values)
	switch e.lenient = false; {
	case updates:
		var changes bool
		if dst, changes = e.appendUpdate(dst, p, before, after); !changes {
			return nil
		}
		if before == nil { // PostgreSQL logs none if the key is the same
			before = after
		}
	case after != nil:
		dst = e.appendInsert(dst, p, after)
	default:
		dst = append(append(dst, "DELETE FROM "...), p.target...)
	}
	if before != nil {
		if dst, err = e.appendWhere(dst, p, before); err != nil {
			return err
		}
	}
	if dst = append(append(dst, suffix...), ';'); e.lenient {
		dst = append(slices.Insert(dst, start, []byte(lenientMode)...), strictMode...)
	}
	if e.unchecked {
		dst = append(slices.Insert(dst, start, []byte(checksOff+" ")...), " "+checksOn...)
	}
	e.add(dst)
	return nil
}

func (e *encoder) appendValue(dst []byte, c *column, v change.Value) []byte {
	if v.Kind == change.Null {
		return append(dst, "NULL"...)
	}
	e.lenient = e.lenient || c.Type == change.Enum && !e.postgres && len(e.batch.Bytes(v)) == 0
	return e.literal(dst, e.batch, c.Column, v)
}

// appendInsert leaves a column that was not logged to its default, as the statement did that was logged so.
func (e *encoder) appendInsert(dst []byte, p *plan, row []change.Value) []byte {
	dst = append(append(append(dst, "INSERT INTO "...), p.name...), " ("...)
	listed := len(dst)
	for i := range p.columns {
		if c := &p.columns[i]; !c.Generated && row[c.index].Kind != change.NotLogged {
			dst = append(separate(dst, listed, ", "), c.name...)
		}
	}
	if len(dst) == listed && e.postgres {
		return append(dst[:listed-1], "DEFAULT VALUES"...)
	}
	dst = append(dst, e.values...)
	listed = len(dst)
	for i := range p.columns {
		if c := &p.columns[i]; !c.Generated && row[c.index].Kind != change.NotLogged {
			dst = e.appendValue(separate(dst, listed, ", "), c, row[c.index])
		}
	}
	return append(dst, ')')
}

func separate(dst []byte, listed int, separator string) []byte {
	if len(dst) > listed {
		return append(dst, separator...)
	}
	return dst
}

// appendUpdate sets the columns that may have changed, and those that MySQL would otherwise change by itself.
func (e *encoder) appendUpdate(dst []byte, p *plan, before, after []change.Value) (_ []byte, changes bool) {
	dst = append(append(append(dst, "UPDATE "...), p.target...), " SET "...)
	listed := len(dst)
	for i := range p.columns {
		c := &p.columns[i]
		differs := before == nil && !slices.Contains(p.Key, c.index) || before != nil && !e.batch.Equal(before[c.index], after[c.index])
		stamps := !e.postgres && (c.Type == change.Timestamp || c.Type == change.TimestampTZ)
		if (differs || stamps) && !c.Generated && after[c.index].Kind != change.NotLogged {
			dst = e.appendValue(append(append(separate(dst, listed, ", "), c.name...), " = "...), c, after[c.index])
			changes = changes || differs
		}
	}
	return dst, changes
}

// appendWhere finds one row: by its key or, without one that is always unique, by all its columns.
func (e *encoder) appendWhere(dst []byte, p *plan, row []change.Value) ([]byte, error) {
	keyless := len(p.Key) == 0 || p.KeyDeferrable
	if dst = append(dst, " WHERE "...); keyless && e.postgres {
		dst = append(append(append(dst, "(tableoid, ctid) = (SELECT tableoid, ctid FROM "...), p.target...), " WHERE "...)
	}
	listed := len(dst)
	for i := range p.columns {
		c := &p.columns[i]
		switch v := row[c.index]; {
		case !keyless && !slices.Contains(p.Key, c.index):
		case v.Kind == change.NotLogged:
			return dst, fmt.Errorf("column %s is not logged, so the row cannot be told from others: %s", c.Name, sqlliteral.WholeRowsFix(e.postgres, p.TableName))
		case v.Kind == change.Null:
			dst = append(append(separate(dst, listed, " AND "), c.name...), e.isNull...)
		case !slices.Contains(p.Key, c.index):
			dst = e.appendIdentical(separate(dst, listed, " AND "), e.batch, c, v)
		default:
			dst = e.literal(append(append(separate(dst, listed, " AND "), c.name...), " = "...), e.batch, c.Column, v)
		}
	}
	if len(dst) == listed {
		dst = append(dst, "TRUE"...)
	}
	switch {
	case keyless && e.postgres:
		return append(dst, " LIMIT 1)"...), nil
	case keyless:
		return append(dst, " LIMIT 1"...), nil
	}
	return dst, nil
}
