package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

func namesWhere(tables []*schema.Table, keep func(*schema.Table) bool) (names []change.TableName) {
	for _, t := range tables {
		if keep(t) {
			names = append(names, t.TableName())
		}
	}
	return names
}

// checkStarting reports why a new feed could not capture the tables.
func (l *log) checkStarting(known *dictionary) change.Problems {
	if len(l.capturedIn(known)) == 0 && l.tables.NamesTables() {
		return change.Problems{l.noTablesError()}
	}
	return l.checkTables(known)
}

// checkTables reports what is wrong with this run's choice of tables.
func (l *log) checkTables(known *dictionary) (found change.Problems) {
	found.Add(l.refuseVersioned(l.capturedIn(known)...))
	return append(found, l.review(known)...)
}

// checkReading reports the tables that the user can see and not read. Unless that is needed, it is a warning.
func (l *log) checkReading(ctx context.Context, tables []*schema.Table, needed bool) error {
	p := &change.Problem{Kind: "privilege", Warning: !needed}
	for _, t := range tables {
		name := t.TableName()
		if _, err := l.query(ctx, "read table "+name.String(), "select * from "+sqlliteral.MySQLTable(name)+" limit 0"); isDenied(err) {
			p.Tables = append(p.Tables, name)
		} else if err != nil && !hasCode(err, gomysql.ER_NO_SUCH_TABLE) {
			return err
		}
	}
	if p.Tables == nil {
		return nil
	}
	account := l.account(ctx)
	for _, name := range p.Tables {
		p.SQL = append(p.SQL, "GRANT SELECT ON "+sqlliteral.MySQLTable(name)+" TO "+account)
	}
	p.Cause = "user " + l.user + " may not read " + change.Subject(p.Tables) + ", so it cannot be copied"
	return p
}

func isKeyless(t *schema.Table) bool { return t.Role == "" && t.Key() == nil }

func (*log) checkKeys(tables []*schema.Table) error {
	names := namesWhere(tables, isKeyless)
	if names == nil {
		return nil
	}
	p := change.KeylessWarning(names)
	p.Advice = "or make a key of the columns that it has; either rebuilds the table"
	for _, name := range names {
		p.SQL = append(p.SQL, "ALTER TABLE "+sqlliteral.MySQLTable(name)+" ADD COLUMN my_row_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")
	}
	return p
}

// checkCascades returns nil unless a foreign key changes a table's rows and neither the log nor the sink has that.
func (l *log) checkCascades(tables []*schema.Table) *change.Problem {
	names := namesWhere(tables, l.drifts)
	if names == nil {
		return nil
	}
	advice := "have the application change those rows itself"
	if slices.ContainsFunc(tables, func(t *schema.Table) bool { return len(t.Cascades) > 0 }) && l.config.Cascades {
		advice = "run once with --with dictionary=reread, so that the feed knows the keys and does their work in the target"
	} else if l.config.Cascades {
		advice = "add the tables that the keys refer to to --tables, so that the feed does their work in the target"
	}
	return &change.Problem{
		Kind: "cascade", Warning: true, Tables: names, Advice: advice,
		Cause: "the server does not log the rows that a foreign key's CASCADE or SET NULL changes, so copies of " + change.Subject(names) + " will drift",
	}
}

// foreignKey matches one in SHOW CREATE TABLE, with the groups: its name, what it joins, and its actions.
var foreignKey = regexp.MustCompile(strings.ReplaceAll(
	`\n  CONSTRAINT (NAME) (FOREIGN KEY \(NAME(?:, ?NAME)*\) REFERENCES (?:NAME\.)?NAME \(NAME(?:, ?NAME)*\))([A-Z ]*)`, "NAME", "`(?:[^`]|``)*`"))

// cureCascades is checkCascades with the statements that make each such key an ordinary one.
func (l *log) cureCascades(ctx context.Context, tables []*schema.Table) error {
	p := l.checkCascades(tables)
	if p == nil {
		return nil
	} else if l.config.Cascades {
		return p
	}
	p.Cause += " until the application changes those rows itself"
	p.Advice = "or keep the keys and use `tailrace recopy`, since after this a change that would have cascaded is refused"
	for _, name := range p.Tables {
		sql, err := l.showCreateTable(ctx, name)
		if err != nil {
			return err
		}
		for _, key := range foreignKey.FindAllStringSubmatch(sql, -1) {
			if strings.Contains(key[3], "CASCADE") || strings.Contains(key[3], "SET NULL") {
				p.SQL = append(p.SQL, "ALTER TABLE "+sqlliteral.MySQLTable(name)+" DROP FOREIGN KEY "+key[1]+", ADD "+key[2])
			}
		}
	}
	return p
}

// CheckCopy implements change.Surveyor.
func (l *log) CheckCopy(ctx context.Context, entries change.Dictionary, table, where string) ([]change.TableName, error) {
	known, err := l.decodeDictionary(entries)
	if err != nil {
		return nil, err
	}
	all, err := l.listTables(ctx)
	if err != nil {
		return nil, err
	}
	var captured []change.TableName
	last := l.lastRun(known)
	for _, name := range all {
		if l.selects(name) && last.selects(name) {
			captured = append(captured, l.fold(name))
		}
	}
	name, err := suggest.Table(l.foldText(table), captured)
	meant := func(t change.TableName) bool {
		return l.foldText(t.String()) == l.foldText(table) || l.foldText(t.Name) == l.foldText(table)
	}
	if err != nil && !slices.ContainsFunc(captured, meant) && slices.ContainsFunc(all, meant) {
		return nil, change.Configf("the feed does not capture table %s: give the --tables that it runs with; "+
			"a table that joins a feed is copied without being asked for", table)
	} else if err != nil {
		return nil, err
	}
	t, err := l.readTable(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return nil, change.Configf("table %s has just been dropped or renamed: ask for another", name)
	case where != "" && isKeyless(t):
		return nil, change.KeylessConditionError(name)
	}
	if err = l.checkReading(ctx, []*schema.Table{t}, true); err == nil && where != "" {
		if err = l.checkPaging(ctx, t); err == nil {
			err = l.compile(ctx, name, where)
		}
	}
	return []change.TableName{name}, err
}

// checkPaging refuses a condition on a table that is read as one without a key. The feed would send a truncate event
// and every row.
func (l *log) checkPaging(ctx context.Context, t *schema.Table) error {
	table, err := l.tableOf(t)
	if err != nil {
		return err
	}
	sql, err := l.showCreateTable(ctx, table.TableName)
	if err == nil && newPaging(&capturedTable{t, table}, schema.LayoutOf(sql, l.isMariaDB(), t.Key())) == nil {
		return change.Configf("the server cannot seek a range in the key of table %s, so it is only copied whole: leave out --where", table.TableName)
	}
	return err
}

// compile runs a condition as a copy would, on no rows.
func (l *log) compile(ctx context.Context, table change.TableName, where string) error {
	r := &tableReader{log: &log{Source: l.Source, variables: l.variables}, copy: &change.Copy{Table: &change.Table{TableName: table}, Where: where}}
	if !schema.IsEnclosed(where, l.isMariaDB()) {
		return badCondition(r.copy, errNotEnclosed)
	}
	defer r.Close()
	if err := r.connect(ctx); err != nil {
		return err
	}
	defer r.link.bound(ctx)()
	err := r.link.execute("select 1 from " + sqlliteral.MySQLTable(table) + " where true and (" + where + "\n) limit 0")
	if myErr, _ := errors.AsType[*gomysql.MyError](err); hasCode(err, gomysql.ER_NO_SUCH_TABLE) || hasCode(err, gomysql.ER_NO_DB_ERROR) {
		return badCondition(r.copy, fmt.Errorf("%s: name any other table with its database", myErr.Message))
	}
	return r.refusal(ctx, err)
}
