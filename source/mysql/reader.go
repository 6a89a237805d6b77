package mysql

import (
	"context"
	"errors"
	"fmt"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// tableReader is a change.TableReader. A chunk takes three round trips: to open its snapshot, to prepare and to execute.
type tableReader struct {
	// log is a copy of the feed's, whose own connection is for asking while link is in the midst of an answer.
	*log
	link   *exchange
	passed *passed
	// abandoned says that link was closed on rows that were not wanted.
	abandoned bool

	copy   *change.Copy
	plan   *copyPlan
	rows   *rowReader
	window window
}

// readerSettings lets a slow sink hold up a read for as long as the server allows, and a key name a date that does not exist.
const readerSettings = "set character_set_results = null, net_write_timeout = 31536000, sql_mode = 'ALLOW_INVALID_DATES', " +
	"group_concat_max_len = 4294967295, max_sort_length = 65536, sort_buffer_size = 16777216"

func (l *log) NewReader(ctx context.Context) (change.TableReader, error) {
	r := &tableReader{log: &log{Source: l.Source, variables: l.variables}, passed: l.live.passed}
	if err := r.connect(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *tableReader) connect(ctx context.Context) error {
	c, err := r.redial(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.close)()
	r.link, r.abandoned = newExchange(c), false
	_, err = r.link.ask(readerSettings, "set session transaction isolation level repeatable read, read only")
	return r.explain(ctx, "set up the session", err)
}

func (r *tableReader) failure(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, change.ErrStale) {
		return err
	}
	return r.staleIfGone(r.copy.Table.TableName, r.explain(ctx, "read its rows", err))
}

var errNotEnclosed = errors.New("it has a semicolon, a versioned comment, or a parenthesis, quote or comment without its other end")

func badCondition(c *change.Copy, cause error) error {
	return change.Configf("the condition %q is not one SQL expression about its rows: %w", c.Where, cause)
}

// refusal is failure for a query that has the user's condition, if there is one.
func (r *tableReader) refusal(ctx context.Context, cause error) error {
	if errors.Is(cause, errPlaceholder) {
		return badCondition(r.copy, cause)
	}
	err := r.failure(ctx, cause)
	if _, refused := errors.AsType[*gomysql.MyError](err); r.copy.Where != "" && refused && !errors.Is(err, change.ErrTransient) && !errors.Is(err, change.ErrStale) {
		return badCondition(r.copy, errors.New(err.Error()))
	}
	return err
}

func (r *tableReader) from(keys change.KeyRange) string {
	sql := " from " + sqlliteral.MySQLTable(r.copy.Table.TableName)
	if r.plan.paging != nil {
		sql += " force index (" + sqlliteral.MySQLName(r.plan.index) + ")"
	}
	return sql + " where " + r.plan.paging.within(keys)
}

func (r *tableReader) Read(ctx context.Context, keys change.KeyRange, rows int, out change.RowWriter) (more bool, err error) {
	defer context.AfterFunc(ctx, r.link.close)()
	r.rows.left, r.rows.key = rows, r.rows.key[:0]
	for _, c := range r.rows.columns {
		if c.document != nil {
			c.document.typed = r.config.TypedJSON
		}
	}
	defer func() {
		first, isNumber := r.plan.paging.number(keys.After)
		if last, read := r.plan.paging.number(r.rows.key); isNumber && read {
			r.plan.stride.Store((last - first) / uint64(rows-r.rows.left))
		}
	}()
	for rest := keys; ; {
		// A sort would go through all of the range for each chunk, so it gets only a chunk's worth.
		var bound change.Key
		if r.plan.paging.needsSort() {
			if bound, err = r.Split(ctx, change.KeyRange{After: rest.After, UpTo: keys.UpTo}, rows); err != nil {
				return false, err
			}
			if rest.UpTo = bound; bound == nil {
				rest.UpTo = keys.UpTo
			}
		}
		switch err := r.readRange(ctx, rest, out); {
		case errors.Is(err, errMoreRows):
			return true, nil
		case errors.Is(err, errDoubtfulJSON):
			if r.plan.typedJSON.Store(true); len(r.rows.key) > 0 {
				rest.After = append(change.Key(nil), r.rows.key...)
			}
		case err != nil:
			return false, err
		case bound == nil || len(r.rows.key) > 0:
			return bound != nil, nil
		default:
			rest.After = bound
		}
	}
}

// readRange runs one query.
func (r *tableReader) readRange(ctx context.Context, keys change.KeyRange, out change.RowWriter) error {
	sql := r.rows.selectList(r.plan.typedJSON.Load()) + r.from(keys)
	if r.copy.Where != "" {
		sql += " and (" + r.copy.Where + "\n)"
	}
	if r.plan.paging != nil {
		sql += fmt.Sprint(r.plan.paging.orderBy(false), " limit ", r.rows.left+1)
	} else if !r.plan.transactional {
		sql = "sql_buffer_result " + sql // or a slow sink would hold up its writers
	}
	if err := r.link.execute("select " + sql); err != nil {
		return r.refusal(ctx, err)
	}
	if !r.plan.transactional {
		if err := r.widen(ctx, out); err != nil {
			return err
		}
	}
	var stop error
	err := r.link.each(func(message []byte) error {
		if stop == nil {
			if stop = r.link.splitRow(message, r.rows.cells); stop == nil {
				stop = r.rows.append(out)
			}
		}
		if stop == nil || errors.Is(stop, errMoreRows) || errors.Is(stop, errDoubtfulJSON) {
			return nil
		}
		return stop
	})
	switch {
	case errors.Is(err, change.ErrFull): // the rest may be gigabytes
		r.link.close()
		r.abandoned = true
		return errMoreRows
	case err == nil || errors.Is(err, stop):
		return stop
	}
	return r.failure(ctx, err)
}

// Last may use a later snapshot, whose greatest key is as good a bound.
func (r *tableReader) Last(ctx context.Context) (change.Key, error) {
	if r.abandoned {
		if _, err := r.Begin(ctx, r.copy); err != nil {
			return nil, err
		}
	}
	return r.readKey(ctx, r.from(change.KeyRange{})+r.plan.paging.orderBy(true)+" limit 1")
}

// Split works out where integer keys would be, since counting rows costs the server a fifth of reading them.
func (r *tableReader) Split(ctx context.Context, keys change.KeyRange, rows int) (change.Key, error) {
	p, stride := r.plan.paging, r.plan.stride.Load()
	first, hasFirst := p.number(keys.After)
	if last, hasLast := p.number(keys.UpTo); hasFirst && hasLast && stride > 0 && last > first && (last-first)/stride > uint64(rows) {
		keys.After, rows = p.withNumber(keys.After, first+stride*uint64(rows)), 0
	}
	sql := r.from(keys)
	if !p.needsSort() { // any key of the range will do, and the index gives them in about their order
		sql += p.orderBy(false)
	}
	return r.readKey(ctx, fmt.Sprint(sql, " limit 1 offset ", rows))
}

func (r *tableReader) readKey(ctx context.Context, from string) (key change.Key, err error) {
	defer context.AfterFunc(ctx, r.link.close)()
	if err = r.link.execute("select " + r.plan.paging.selectList() + from); err == nil {
		cells := make([][]byte, len(r.plan.paging))
		err = r.link.each(func(message []byte) error {
			err := r.link.splitRow(message, cells)
			for _, cell := range cells {
				key = appendKeyCell(key, cell)
			}
			return err
		})
	}
	return key, r.failure(ctx, err)
}

func (r *tableReader) End(ctx context.Context) error {
	if r.abandoned {
		return nil
	}
	return r.explain(ctx, "end its snapshot", r.link.tell("rollback"))
}

func (r *tableReader) Close() {
	if r.log.Close(); r.link != nil {
		r.link.quit()
	}
}
