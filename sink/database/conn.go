package database

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// server is what a URL names.
type server interface {
	// kind is change.Postgres or change.MySQL.
	kind() string
	database() string
	connect(ctx context.Context) (conn, error)
}

// conn is a session in one dialect. Its errors are explained, and one that is about the rows is a *fault.
type conn interface {
	session
	tableDialect
	rowDialect
}

type session interface {
	// query runs one or more statements and returns the rows of them all, with NULL as "".
	query(ctx context.Context, doing, sql string) ([][]string, error)
	// run returns the number of rows that the statement has found.
	run(ctx context.Context, s *statement) (int, error)
	// stamps returns, for each table, text that changes with the names and types of its columns.
	stamps(ctx context.Context, tables []change.TableName) ([]string, error)
	// close may run beside a call whose context has ended.
	close()

	// id is the server's name for the session.
	id() string
	// lock tries to take a lock that lasts as long as the session, and returns the id of the one that then has it, if any.
	lock(ctx context.Context, name string) (string, error)
	holder(ctx context.Context, name string) (string, error)
	// end ends another session.
	end(ctx context.Context, id string) error
	// mirrors returns text that a primary shares with its standbys, and whether this is one.
	mirrors(ctx context.Context) (origin string, standby bool, err error)
	// checkWritable reports why the state could not be kept in a table.
	checkWritable(ctx context.Context, state change.TableName, exists bool) error

	quote(name string) string
	text(value string) string
	blob(value []byte) string
	// hexOf is the SQL for a blob's hexadecimal digits.
	hexOf(column string) string
	// begin starts a transaction.
	begin() string
}

type tableDialect interface {
	exists(ctx context.Context, name change.TableName) (bool, error)
	// describe returns nil if there is no such table.
	describe(ctx context.Context, name change.TableName) (*layout, error)
	// declare gives each of a version's columns its type, and reports whether a unique index can hold the key.
	declare(ctx context.Context, v *version) (keyFits bool, err error)
	// isDeclared reports whether a column has the type that declare gave.
	isDeclared(c *column, declared string) bool
	createSchema(ctx context.Context, schema string) error
	createState(ctx context.Context, name change.TableName) error
	// create, alter and index are each one step in MySQL, which a crash does not cut in two.
	create(ctx context.Context, name change.TableName, v *version) error
	alter(ctx context.Context, l *layout, a *alteration) error
	// index adds a primary key over a version's key, or else a plain index.
	index(ctx context.Context, name change.TableName, v *version, primary bool) error
	rename(ctx context.Context, from, to change.TableName) error
}

// rowDialect builds statements. It does not use the connection, and so may run beside it.
type rowDialect interface {
	// bind chooses how a field is written, or fails if its column cannot take its type.
	bind(f *field) error
	// insert adds rows, and with replacing overwrites those that have their keys.
	insert(out *script, p *plan, rows []image, replacing bool)
	// update sets some fields of the rows that have these keys.
	update(out *script, p *plan, fields []*field, rows []image, onMiss miss)
	// remove deletes by key. So many of the rows should be there.
	remove(out *script, p *plan, keys []image, expected int)
	// appendLiteral takes a value that is not NULL.
	appendLiteral(dst []byte, f *field, row image) []byte
	// appendMatch is a condition that holds for that value and for no other, however the column compares.
	appendMatch(dst []byte, f *field, row image) []byte
	// oneRow is what goes around a condition in a DELETE that must take only one row.
	oneRow(p *plan) (before, after string)
	// cascading is what goes around statements on which the target's foreign keys are to act.
	cascading() (before, after string)
	// advance moves a column's sequence to a value that it has been given.
	advance(out *script, p *plan, f *field, value int64)
}

func quoteTable(c session, name change.TableName) string {
	return c.quote(name.Schema) + "." + c.quote(name.Name)
}

func quoteAll(c session, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = c.quote(name)
	}
	return strings.Join(quoted, ", ")
}

func execute(ctx context.Context, c session, doing, sql string) error {
	_, err := c.query(ctx, doing, sql)
	return err
}

// scalar returns the first column of the first row, or "".
func scalar(ctx context.Context, c session, doing, sql string) (string, error) {
	rows, err := c.query(ctx, doing, sql)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}

// fault is a refusal that is about the rows of a statement.
type fault struct {
	error
	duplicate bool
}

func faultf(format string, args ...any) *fault { return &fault{error: fmt.Errorf(format, args...)} }

func isFault(err error) bool { return errors.As(err, new(*fault)) }

// The fixes that both dialects give.
const (
	resolveDuplicate = "remove the other row from the target, or drop the unique index there"
	dropConstraint   = "drop or loosen that constraint in the target"
	alterByHand      = "mend that in the target, and run again"
)

// selectNothing returns a query for each table, whose answer describes its columns.
func selectNothing(c session, tables []change.TableName) string {
	queries := make([]string, len(tables))
	for i, name := range tables {
		queries[i] = "SELECT * FROM " + quoteTable(c, name) + " LIMIT 0"
	}
	return strings.Join(queries, "; ")
}

func notNull(nullable bool) string {
	if nullable {
		return " NULL"
	}
	return " NOT NULL"
}
