package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

func (c *mysqlConn) exists(ctx context.Context, name change.TableName) (bool, error) {
	found, err := scalar(ctx, c, "look for table "+name.String()+" in the target",
		"SELECT 1 FROM information_schema.tables WHERE table_schema = "+c.text(name.Schema)+" AND table_name = "+c.text(name.Name))
	return found != "", err
}

// describeMySQLTable gives rows of five kinds. Its arguments are the database and the table.
const describeMySQLTable = `
	SELECT 'table', coalesce(transactions, 'NO') FROM information_schema.tables LEFT JOIN information_schema.engines USING (engine)
	WHERE table_schema = %[1]s AND table_name = %[2]s;

	SELECT 'column', column_name, column_type, is_nullable, column_default IS NOT NULL, extra, character_set_name, collation_name
	FROM information_schema.columns WHERE table_schema = %[1]s AND table_name = %[2]s ORDER BY ordinal_position;

	SELECT 'index', index_name, non_unique, column_name FROM information_schema.statistics
	WHERE table_schema = %[1]s AND table_name = %[2]s ORDER BY index_name, seq_in_index;

	SELECT 'reference', unique_constraint_schema = %[1]s AND referenced_table_name = %[2]s, delete_rule, update_rule, constraint_schema, constraint_name
	FROM information_schema.referential_constraints WHERE constraint_schema = %[1]s AND %[2]s IN (table_name, referenced_table_name);

	SELECT 'trigger', trigger_name FROM information_schema.triggers
	WHERE event_object_schema = %[1]s AND event_object_table = %[2]s AND action_statement NOT LIKE '%%@tailrace%%'`

func (c *mysqlConn) describe(ctx context.Context, name change.TableName) (*layout, error) {
	if exists, err := c.exists(ctx, name); !exists {
		return nil, err
	}
	stamps, err := c.stamps(ctx, []change.TableName{name})
	if err != nil {
		return nil, err
	}
	doing := "describe table " + name.String() + " in the target"
	rows, err := c.query(ctx, doing, fmt.Sprintf(describeMySQLTable, c.text(name.Schema), c.text(name.Name)))
	if err != nil {
		return nil, err
	}
	l := &layout{name: name, stamp: stamps[0], foldsNames: true}
	acts := func(rule string) bool { return rule != "RESTRICT" && rule != "NO ACTION" }
	for _, row := range rows {
		switch row[0] {
		case "table":
			if row[1] != "YES" {
				l.obstacle = change.Configf("%s in the target is not a table with transactions: run ALTER TABLE %s ENGINE=InnoDB", name, quoteTable(c, name))
			}
		case "column":
			next, extra := mysqlColumn(row[2]), strings.ToLower(row[5])
			next.Name, next.Nullable, next.charset, next.collation = row[1], row[3] == "YES", row[6], row[7]
			next.counts, next.stamps = strings.Contains(extra, "auto_increment"), strings.Contains(extra, "on update")
			next.hasDefault, next.Generated = row[4] == "1" || next.counts, strings.Contains(extra, "l generated") || strings.Contains(extra, "d generated")
			l.columns = append(l.columns, next)
		case "index":
			l.addIndexColumn(index{name: row[1], primary: row[1] == "PRIMARY", unique: row[2] == "0", identifies: row[2] == "0"}, row[3])
		case "reference":
			l.related, l.cascadesDeletes = true, l.cascadesDeletes || row[1] == "1" && acts(row[2])
			if row[1] != "1" || !acts(row[3]) {
				continue
			}
			columns, err := c.query(ctx, doing, "SELECT referenced_column_name FROM information_schema.key_column_usage WHERE table_schema = "+
				c.text(row[4])+" AND constraint_name = "+c.text(row[5])+" AND referenced_column_name IS NOT NULL")
			if err != nil {
				return nil, err
			}
			l.cascadesUpdates = append(l.cascadesUpdates, slices.Concat(columns...)...)
		case "trigger":
			l.obstacle = change.Configf("table %s in the target has the trigger %s, which would repeat what the source's triggers have done: "+
				"drop it, or put its body in IF @tailrace IS NULL THEN … END IF", name, row[1])
		}
	}
	return l, nil
}

func (c *mysqlConn) createSchema(ctx context.Context, schema string) error {
	doing := "create database " + schema + " in the target"
	if found, err := scalar(ctx, c, doing, "SELECT 1 FROM information_schema.schemata WHERE schema_name = "+c.text(schema)); found != "" || err != nil {
		return err
	}
	return execute(ctx, c, doing, "CREATE DATABASE IF NOT EXISTS "+c.quote(schema)+utf8mb4)
}

const tableOptions = ") ENGINE=InnoDB DEFAULT" + utf8mb4

func (c *mysqlConn) createState(ctx context.Context, name change.TableName) error {
	return execute(ctx, c, "create table "+name.String()+" in the target", "CREATE TABLE IF NOT EXISTS "+quoteTable(c, name)+
		" (feed varbinary(64), name varbinary(255), value longblob NOT NULL, saved bigint NOT NULL, PRIMARY KEY (feed, name)"+tableOptions)
}

func (c *mysqlConn) create(ctx context.Context, name change.TableName, v *version) error {
	var parts []string
	for _, to := range v.columns {
		parts = append(parts, c.quote(to.Name)+" "+to.declared+notNull(to.Nullable))
	}
	if len(v.Key) > 0 {
		parts = append(parts, c.indexClause(v, v.unique))
	}
	return execute(ctx, c, "create table "+name.String()+" in the target", "CREATE TABLE "+quoteTable(c, name)+" ("+strings.Join(parts, ", ")+tableOptions)
}

// indexClause has a plain index cover the start of each long column.
func (c *mysqlConn) indexClause(v *version, primary bool) string {
	if primary {
		return "PRIMARY KEY (" + quoteAll(c, v.KeyNames()) + ")"
	}
	const mostParts = 16
	var parts []string
	key := v.Key[:min(len(v.Key), mostParts)]
	for _, i := range key {
		part, share := c.quote(v.columns[i].Name), min(mostKeyBytes/len(key), 252) // which a tinytext has room for
		if mysqlColumn(v.columns[i].declared).indexBytes() > share {
			part += fmt.Sprintf("(%d)", share/4)
		}
		parts = append(parts, part)
	}
	return "KEY (" + strings.Join(parts, ", ") + ")"
}

func (c *mysqlConn) index(ctx context.Context, name change.TableName, v *version, primary bool) error {
	return execute(ctx, c, "index the key of table "+name.String()+" in the target", "ALTER TABLE "+quoteTable(c, name)+" ADD "+c.indexClause(v, primary))
}

func (c *mysqlConn) alter(ctx context.Context, l *layout, a *alteration) error {
	var clauses, afterwards []string
	if i := a.dropsIndex; i != nil {
		clauses = append(clauses, "DROP INDEX "+c.quote(i.name))
		if first := l.column(i.columns[0]); i.primary && first.counts && !slices.Contains(a.drops, first) {
			clauses = append(clauses, "ADD KEY ("+c.quote(first.Name)+")")
		}
	}
	for _, gone := range a.drops {
		clauses = append(clauses, "DROP COLUMN "+c.quote(gone.Name))
	}
	for _, e := range a.edits {
		if e.retyped == nil && e.nullable == e.Nullable {
			clauses = append(clauses, "RENAME COLUMN "+c.quote(e.Name)+" TO "+c.quote(e.name))
		} else {
			clauses = append(clauses, "CHANGE COLUMN "+c.quote(e.Name)+" "+c.quote(e.name)+" "+c.redefinition(e, a.origin))
		}
	}
	for _, to := range a.adds {
		clause := "ADD COLUMN " + c.quote(to.Name) + " " + to.declared
		switch filler, err := c.defaultClause(to, a.origin); {
		case a.origin == change.MySQL && to.Default == nil && !to.Computed && !to.DefaultIsCall: // the server fills it in as the source's has
			clause += notNull(to.Nullable)
		case err != nil:
			return fmt.Errorf("add column %s to table %s in the target: %w", to.Name, l.name, err)
		case filler == "":
			clause += " NULL"
		default:
			if clause += notNull(to.Nullable) + filler; !to.keepsFiller(a.origin) {
				afterwards = append(afterwards, "ALTER COLUMN "+c.quote(to.Name)+" DROP DEFAULT")
			}
		}
		clauses = append(clauses, clause)
	}
	sql := "ALTER TABLE " + quoteTable(c, l.name) + " " + strings.Join(clauses, ", ")
	if afterwards != nil {
		sql += "; ALTER TABLE " + quoteTable(c, l.name) + " " + strings.Join(afterwards, ", ")
	}
	return execute(ctx, c, "alter table "+l.name.String()+" in the target", sql)
}

// defaultClause returns "" for a column without a filler. A type without a length takes only an expression.
func (c *mysqlConn) defaultClause(to *versionColumn, origin string) (string, error) {
	like := mysqlColumn(to.declared)
	like.Name, like.Nullable = to.Name, true
	filler, err := to.fillerLiteral(c, origin, like)
	switch {
	case filler == "":
		return "", err
	case like.indexBytes() <= mostKeyBytes || like.Length > 0:
		return " DEFAULT " + filler, nil
	case like.Type == change.Bytes:
		return " DEFAULT (" + c.blob([]byte(unquote(strings.TrimPrefix(filler, "_binary")))) + ")", nil
	}
	return " DEFAULT (CONVERT(" + c.blob([]byte(unquote(filler))) + " USING utf8mb4))", nil
}

// unquote undoes appendString. The server mangles the escapes in a default's expression.
func unquote(literal string) string { return labelEscapes.Replace(literal[1 : len(literal)-1]) }

// redefinition repeats what it can of a column, since MySQL changes only a whole definition.
func (c *mysqlConn) redefinition(e edit, origin string) string {
	definition := e.SQLType
	if e.retyped != nil {
		definition = e.retyped.declared
	}
	if kind := mysqlColumn(definition).Type; e.collation != "" && (e.retyped == nil || kind == change.Text && strings.HasSuffix(definition, " "+e.charset)) {
		definition += " COLLATE " + c.quote(e.collation)
	}
	if definition += notNull(e.nullable); e.counts && !e.nullable {
		definition += " AUTO_INCREMENT"
	} else if e.hasDefault && e.retyped != nil && e.retyped.keepsFiller(origin) {
		clause, _ := c.defaultClause(e.retyped, origin) // a default that does not fit is of no use
		definition += clause
	}
	return definition
}

func (c *mysqlConn) rename(ctx context.Context, from, to change.TableName) error {
	return execute(ctx, c, "rename table "+from.String()+" in the target", "RENAME TABLE "+quoteTable(c, from)+" TO "+quoteTable(c, to))
}
