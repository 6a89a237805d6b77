package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

var _ change.Copier = (*log)(nil)

// copyPlan is a change.Copy's Plan, which its readers share.
type copyPlan struct {
	*capturedTable
	storage
	// typedJSON is set once a document's text has not been enough, and unlocked once no writer has been seen to hold the table.
	typedJSON, unlocked atomic.Bool
	// stride is how far apart the integer keys of the last chunk were, or 0.
	stride atomic.Uint64
}

// IsReadPlan implements change.ReadPlan.
func (*copyPlan) IsReadPlan() {}

// storage is what a read depends on beyond the table's columns.
type storage struct {
	paging paging
	index  string
	// transactional says that a snapshot holds for the table.
	transactional bool
}

func (l *log) Tables(ctx context.Context) ([]change.TableName, error) {
	names := namesWhere(l.capturedIn(l.live.known), func(t *schema.Table) bool { return t.Role == "" })
	return names, l.checkSeesAll(ctx, l.live.known)
}

func (l *log) List(context.Context) (tables []*change.Table, _ error) {
	for _, t := range l.capturedIn(l.live.known) {
		if table, err := l.tableOf(t); err == nil && t.Role == "" && t.IsKnown() {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

// checkSeesAll refuses an account from which the catalogue may hide a selected table. Asked for a table that does not
// exist, the server says so only to one that could have read it, through whatever role or pattern.
func (l *log) checkSeesAll(ctx context.Context, known *dictionary) error {
	globs := l.config.Tables.Reach()
	if len(globs) == 0 {
		globs = []string{l.database + ".*"}
	}
	unused := strings.NewReplacer("*", "~", "?", "~")
	for _, glob := range globs {
		database, table, dotted := strings.Cut(strings.TrimSpace(glob), ".")
		if !dotted || database == "" {
			database, table = database+"*", "*"
		}
		name := change.TableName{Schema: unused.Replace(database), Name: unused.Replace(table)}
		if known.Table(name) != nil || l.tables.Excludes(l.fold(name)) {
			continue
		}
		switch _, err := l.query(ctx, "list the tables", "select 1 from "+sqlliteral.MySQLTable(name)+" limit 0"); {
		case hasCode(err, gomysql.ER_TABLEACCESS_DENIED_ERROR), hasCode(err, gomysql.ER_DBACCESS_DENIED_ERROR):
			scope := sqlliteral.MySQLName(database) + ".*"
			if name.Schema != database {
				scope = "*.*"
			}
			return &change.Problem{
				Kind: "privilege", Cause: fmt.Sprintf("user %s may not see every table of %s.%s, so a copy could lack some", l.user, database, table),
				SQL: []string{"GRANT SELECT ON " + scope + " TO " + l.account(ctx)}, Advice: "or have --tables name only the databases or tables that it can read",
			}
		case errors.Is(err, change.ErrTransient), ctx.Err() != nil:
			return err
		}
	}
	return nil
}

func (l *log) Describe(ctx context.Context, name change.TableName) (*change.Copy, error) {
	d := l.live
	switch t := d.known.Table(name); {
	case !l.selects(name), t != nil && (t.Role == schema.Shadow || t.Role == schema.Sequence):
		return nil, change.ErrLeftOut
	case t == nil:
		return nil, change.ErrGone
	}
	definition, err := l.definitionOf(ctx, name)
	if err != nil {
		return nil, l.staleIfGone(name, err)
	}
	if !d.known.Table(name).IsKnown() {
		if obstacle, err := d.learn(name); err != nil {
			return nil, err
		} else if obstacle != nil {
			return nil, fmt.Errorf("%w: its schema is not known, and %s", change.ErrStale, obstacle.Error())
		}
	}
	plan := new(copyPlan)
	if plan.capturedTable, err = d.capturedTable(name); plan.capturedTable == nil {
		return nil, cmp.Or(err, change.ErrLeftOut)
	}
	if plan.storage, err = l.storageOf(plan.capturedTable, definition); err != nil {
		return nil, err
	}
	plan.typedJSON.Store(plan.paging == nil) // such a read cannot go back
	estimate, err := l.estimate(ctx, plan.table.TableName)
	return &change.Copy{Table: plan.table, Order: plan.paging.String(), Estimate: estimate, Plan: plan}, err
}

// definitionOf may give an old one, but only once: each read checks it, and the table is described again if it has changed.
func (l *log) definitionOf(ctx context.Context, name change.TableName) (string, error) {
	if sql, kept := l.definitions.LoadAndDelete(name); kept {
		return sql.(string), nil
	}
	rows, err := l.query(ctx, "read its schema", "show create table "+sqlliteral.MySQLTable(name))
	if err != nil {
		return "", err
	}
	return rows[0][1], nil
}

// staleIfGone takes the error of a statement about a table. The log is yet to tell what has become of one that is gone.
func (l *log) staleIfGone(name change.TableName, err error) error {
	if hasCode(err, gomysql.ER_NO_SUCH_TABLE) || hasCode(err, gomysql.ER_BAD_DB_ERROR) || hasCode(err, gomysql.ER_TABLE_DEF_CHANGED) {
		return fmt.Errorf("%w: %w: if it was dropped under sql_log_bin=0, leave it out with %s", change.ErrStale, err, l.config.Tables.Without(name))
	}
	return err
}

// storageOf takes what SHOW CREATE TABLE says, and fails unless that has the columns of the version.
func (l *log) storageOf(t *capturedTable, sql string) (storage, error) {
	now, err := schema.FromCatalog(t.table.TableName, sql, l.isMariaDB())
	if err != nil || !slices.EqualFunc(now.Columns, t.schema.Columns, holdsSameValues) {
		return storage{}, fmt.Errorf("%w: the catalogue gives it other columns than the log does: "+
			"if it was altered under sql_log_bin=0, run once with --with dictionary=reread", change.ErrStale)
	}
	layout := schema.LayoutOf(sql, l.isMariaDB(), t.schema.Key())
	return storage{newPaging(t, layout), layout.Index, layout.Engine == "InnoDB"}, nil
}

// holdsSameValues passes over what a catalogue does not show as DDL gave it, such as a width or an emoji in a label.
func holdsSameValues(a, b schema.Column) bool {
	x, y := typeOf(a.Type), typeOf(b.Type)
	sized := x.kind != change.Int && x.kind != change.Uint && x.kind != change.Year
	return strings.EqualFold(a.Name, b.Name) && x.sqlType == y.sqlType && x.charsetOf(a.Charset) == y.charsetOf(b.Charset) &&
		(!sized || x.length == y.length && x.scale == y.scale) && len(schema.Labels(a.Type)) == len(schema.Labels(b.Type))
}

// estimate also asks about the tables that come next, since a query costs the server more than a small table's rows.
func (l *log) estimate(ctx context.Context, name change.TableName) (int64, error) {
	const together = 128
	if _, known := l.estimates[name]; !known {
		var names []string
		for t := range l.live.known.TablesIn(name.Schema) {
			if t.Name >= name.Name && l.selects(t.TableName()) {
				names = append(names, t.Name)
			}
		}
		slices.Sort(names)
		l.estimates = map[change.TableName]int64{}
		sql := sqlliteral.MySQLText([]byte("select table_name, table_rows from information_schema.tables where table_schema = "), []byte(name.Schema))
		sql = append(sql, " and table_name in (''"...)
		for _, table := range names[:min(len(names), together)] {
			sql, l.estimates[change.TableName{Schema: name.Schema, Name: table}] = sqlliteral.MySQLText(append(sql, ','), []byte(table)), 0
		}
		rows, err := l.query(ctx, "estimate its rows", string(sql)+")")
		if err != nil {
			return 0, err
		}
		for _, row := range rows {
			l.estimates[change.TableName{Schema: name.Schema, Name: row[0]}], _ = strconv.ParseInt(row[1], 10, 64) // 0 for NULL
		}
	}
	defer delete(l.estimates, name)
	return l.estimates[name], nil
}

func (l *log) Here() (change.Txn, uint64) {
	return change.Txn{Order: l.live.atOrder, File: l.live.at.file}, l.live.at.offset
}

func (l *log) Wake() {
	if socket := l.stream.Load(); socket != nil {
		socket.Wake()
	}
}
