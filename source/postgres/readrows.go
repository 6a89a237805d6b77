package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
)

// copiedColumn is how to read one of a query's columns.
type copiedColumn struct {
	field
	nullable, lookedUp bool
}

func (r *reader) page() *page {
	return &page{key: r.plan.key, from: r.plan.from(), conditions: r.conditions}
}

func (r *reader) Read(ctx context.Context, keys change.KeyRange, rows int, out change.RowWriter) (more bool, err error) {
	plan, page := r.plan, r.page()
	names := make([]string, len(plan.columns))
	for i, c := range plan.columns {
		names[i] = identifier(c.name)
	}
	sql := page.scan(strings.Join(names, ", "))
	if plan.key != nil {
		sql = page.rows(strings.Join(names, ", "), keys, rows+1, 0)
	}
	// After a failure the engine closes the connection, so the rest of the result is left unread.
	result := r.conn.ExecParams(ctx, sql, page.arguments, page.types, nil, plan.formats)
	// Its lock does not keep a table's schema from trading names with another.
	if fields := result.FieldDescriptions(); len(fields) > 0 && fields[0].TableOID != 0 && fields[0].TableOID != plan.facts.OID {
		return false, change.ErrStale
	}
	for count := 0; result.NextRow(); count++ {
		if more = count == rows && plan.key != nil; more {
			break
		}
		if err := r.append(result.Values(), out); errors.Is(err, change.ErrFull) {
			return true, r.abandon(ctx, result)
		} else if err != nil {
			return false, err
		}
	}
	_, err = result.Close()
	return more, r.explain(err)
}

func (r *reader) append(row [][]byte, out change.RowWriter) error {
	p, b := r.plan, out.Batch()
	if len(row) != len(p.columns) {
		return fmt.Errorf("the server sent a row of %d columns, in place of %d", len(row), len(p.columns))
	}
	image, values := b.NewImage(len(p.table.Columns))
	for i, data := range row {
		c, value, ok := &p.columns[i], change.Value{Kind: change.Null}, true
		if data != nil {
			value, ok = c.parse(b, data)
		}
		switch {
		case !ok:
			return fmt.Errorf("column %s holds %.60q, which is no %s", c.name, data, p.table.Columns[c.place].SQLType)
		case data == nil && !c.nullable:
			r.log.copies.nulls.Store(tableColumn{p.facts.OID, c.name}, true)
			return fmt.Errorf("%w: column %s holds NULL", change.ErrStale, c.name)
		case c.labels != nil && data != nil && !c.labels.cover(data):
			return fmt.Errorf("%w: column %s has a new label", change.ErrStale, c.name)
		}
		value.LookedUp = c.lookedUp
		values[c.place] = value
	}
	r.key = r.key[:0]
	for i := range p.key {
		r.key = appendKeyPart(r.key, row[p.key[i].selected])
	}
	return out.Append(image, r.key)
}

// mostDiscarded is how many bytes of unwanted rows cost about as much as a new connection.
const mostDiscarded = 8 << 20

// abandon ends a read whose rows have turned out large. What is still asked of its snapshot, a later one can answer.
func (r *reader) abandon(ctx context.Context, result *pgconn.ResultReader) error {
	for discarded := 0; result.NextRow(); {
		for _, data := range result.Values() {
			discarded += len(data)
		}
		if discarded > mostDiscarded {
			r.Close()
			if err := r.nudgeApart(ctx); err != nil {
				return err
			}
			return r.connect(ctx)
		}
	}
	_, err := result.Close()
	return r.explain(err)
}

func (r *reader) Last(ctx context.Context) (change.Key, error) {
	if r.conn.TxStatus() == 'I' {
		if _, err := r.awaitSight(ctx); err != nil {
			return nil, err
		}
	}
	p := r.page()
	return r.firstKey(ctx, p, "select "+p.keyList()+" from "+p.from+p.orderBy(true)+" limit 1", 1)
}

func (r *reader) Split(ctx context.Context, keys change.KeyRange, rows int) (change.Key, error) {
	p := r.page()
	return r.firstKey(ctx, p, p.rows(p.keyList(), keys, rows+1, rows-1), 2)
}

// firstKey returns that of a query's first row, unless it has fewer rows than it needs.
func (r *reader) firstKey(ctx context.Context, p *page, sql string, needed int) (key change.Key, _ error) {
	result := r.conn.ExecParams(ctx, sql, p.arguments, p.types, nil, nil).Read()
	if result.Err != nil || len(result.Rows) < needed {
		return nil, r.explain(result.Err)
	}
	for _, k := range p.key {
		i := slices.IndexFunc(result.FieldDescriptions, func(f pgconn.FieldDescription) bool { return f.Name == k.Name })
		key = appendKeyPart(key, result.Rows[0][i])
	}
	return key, nil
}
