package mysql

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// The catalogue has only today's schemas. They are tied to a position without a lock: they are read after it, and then
// the log from there to its end shows which of them DDL has touched meanwhile. The others were the same all along.

// reading is what the catalogue said.
type reading struct {
	databases map[string]*schema.Database
	tables    []*schema.Table
}

// readCatalog reads the wanted tables, and every database's character set.
func (l *log) readCatalog(ctx context.Context, wanted func(name change.TableName, besideCaptured bool) bool) (*reading, error) {
	if l.offline {
		return new(reading), nil
	}
	rows, err := l.query(ctx, "list the databases", "select schema_name, default_character_set_name from information_schema.schemata")
	if err != nil {
		return nil, err
	}
	r := &reading{databases: map[string]*schema.Database{}}
	for _, row := range rows {
		r.databases[l.foldText(row[0])] = &schema.Database{Charset: row[1], Listed: l.selects(change.TableName{Schema: row[0]})}
	}
	names, err := l.listTables(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if d := r.databases[l.foldText(name.Schema)]; d != nil && !d.Listed {
			d.Listed = l.selects(name)
		}
	}
	r.tables, err = l.readTables(ctx, slices.DeleteFunc(names, func(name change.TableName) bool {
		d := r.databases[l.foldText(name.Schema)]
		return d == nil || !wanted(name, d.Listed)
	}))
	return r, err
}

// There is one more connection for each so many tables, up to a limit.
const tablesForAConnection, maxMoreConnections = 100, 3

// readTables leaves out those that are gone. Most of its time is the server's, which loads each table that is not in its
// cache, so more connections help where sending the queries together does not. information_schema would be faster, but
// does not wait for DDL.
func (l *log) readTables(ctx context.Context, names []change.TableName) ([]*schema.Table, error) {
	tables := make([]*schema.Table, len(names))
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	read := func(l *log) (err error) {
		for i := taken.Add(1); err == nil && i <= int64(len(names)); i = taken.Add(1) {
			tables[i-1], err = l.readTable(ctx, names[i-1])
		}
		return err
	}
	for range min(len(names)/tablesForAConnection, maxMoreConnections) {
		other := &log{Source: l.Source, variables: l.variables, tables: l.tables}
		group.Go(func() error {
			defer other.Close()
			if other.conn, _ = other.redial(ctx); other.conn == nil { // the first can do it all
				return nil
			}
			return panics.Catch(func() error { return read(other) })
		})
	}
	group.Go(func() error { return panics.Catch(func() error { return read(l) }) })
	err := group.Wait()
	time.AfterFunc(time.Minute, l.definitions.Clear)
	return slices.DeleteFunc(tables, func(t *schema.Table) bool { return t == nil }), err
}

func (l *log) listTables(ctx context.Context) (names []change.TableName, err error) {
	rows, err := l.query(ctx, "list the tables", "select table_schema, table_name from information_schema.tables where table_type not like '%VIEW'")
	for _, row := range rows {
		names = append(names, change.TableName{Schema: row[0], Name: row[1]})
	}
	return names, err
}

func (l *log) showCreateTable(ctx context.Context, name change.TableName) (string, error) {
	rows, err := l.query(ctx, "read the schema of "+name.String(), "show create table "+sqlliteral.MySQLTable(name))
	if err != nil {
		return "", err
	}
	return rows[0][1], nil
}

// readTable returns nil for a table that is gone. The server's answer waits for DDL that is already in the
// log and not yet in the catalogue.
func (l *log) readTable(ctx context.Context, name change.TableName) (*schema.Table, error) {
	unknown := &schema.Table{Database: name.Schema, Name: name.Name}
	sql, err := l.showCreateTable(ctx, name)
	_, refused := errors.AsType[*gomysql.MyError](err)
	switch {
	case hasCode(err, gomysql.ER_NO_SUCH_TABLE), hasCode(err, gomysql.ER_BAD_DB_ERROR):
		return nil, nil
	case refused && !errors.Is(err, change.ErrTransient) && !l.selects(name):
		return unknown, nil
	case err != nil:
		return nil, err
	}
	t, err := schema.FromCatalog(name, sql, l.isMariaDB())
	switch {
	case err == nil:
		l.definitions.Store(name, sql)
		return t, nil
	case !l.selects(name):
		return unknown, nil
	}
	return nil, change.Configf("read the schema of %s: %w: upgrade Tailrace, or leave the table out with %s", name, err, l.config.Tables.Without(name))
}

// mark enters the tables as unknown ones. DDL replaces an entry, so one that is still there after a scan is untouched.
func (r *reading) mark(known *dictionary) (marks map[*schema.Table]bool) {
	marks = make(map[*schema.Table]bool, len(r.tables))
	for name, d := range r.databases {
		known.SetDatabase(name, d)
	}
	for _, t := range r.tables {
		marks[known.Forget(t.TableName())] = true
	}
	return marks
}

func (r *reading) unmarked(known *dictionary, marks map[*schema.Table]bool) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(r.tables), func(t *schema.Table) bool { return !marks[known.Table(t.TableName())] })
}
