package database

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

func (c *postgresConn) oidOf(ctx context.Context, name change.TableName) (string, error) {
	if max(len(name.Schema), len(name.Name)) > mostNameBytes {
		return "", change.Configf("table %s has a name of over %d bytes, which PostgreSQL would cut: rename it, or leave it out with --tables", name, mostNameBytes)
	}
	return scalar(ctx, c, "look for table "+name.String()+" in the target",
		"SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = "+c.text(name.Schema)+" AND relname = "+c.text(name.Name))
}

func (c *postgresConn) exists(ctx context.Context, name change.TableName) (bool, error) {
	oid, err := c.oidOf(ctx, name)
	return oid != "", err
}

// describeTable gives rows of four kinds. Types are spelled as the source spells them, with their schemas.
const describeTable = `SET search_path = pg_catalog;
	SELECT 'table', relkind, relpersistence FROM pg_class WHERE oid = $oid;

	SELECT 'column', attname, format_type(atttypid, atttypmod), format_type(b.oid, -1), b.typname, b.modifier, attnotnull,
	  atthasdef OR attidentity <> '', attgenerated <> '', attidentity = 'a', s.name, has_sequence_privilege(s.name, 'UPDATE') AND has_sequence_privilege(s.name, 'SELECT')
	FROM pg_attribute, LATERAL (
	  WITH RECURSIVE d(oid, modifier) AS (SELECT atttypid, atttypmod UNION ALL SELECT typbasetype, typtypmod FROM d JOIN pg_type t ON t.oid = d.oid AND typtype = 'd')
	  SELECT d.*, typname FROM d JOIN pg_type t ON t.oid = d.oid AND typtype <> 'd') b
	LEFT JOIN LATERAL (SELECT seqrelid::regclass::text AS name FROM pg_sequence
	  WHERE seqrelid = pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass AND seqincrement > 0) s ON true
	WHERE attrelid = $oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum;

	SELECT 'index', coalesce((SELECT conname FROM pg_constraint WHERE conindid = indexrelid AND contype = 'p'), relname), indisprimary, indisunique OR indisexclusion,
	  indisunique AND indimmediate AND indisvalid AND indpred IS NULL, (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = k.number)
	FROM pg_index JOIN pg_class c ON c.oid = indexrelid, unnest(indkey) WITH ORDINALITY k(number, place)
	WHERE indrelid = $oid AND place <= indnkeyatts ORDER BY indexrelid, place;

	SELECT 'reference', confdeltype IN ('c', 'n', 'd'), confupdtype IN ('c', 'n', 'd'), attname
	FROM pg_constraint JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey) WHERE confrelid = $oid;

	SELECT 'trigger' FROM pg_class c WHERE oid = $oid AND (relhasrules OR EXISTS (
	  SELECT FROM pg_trigger WHERE tgrelid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) AND tgenabled = 'O' AND tgfoid <> 'unique_key_recheck'::regproc));
	RESET search_path`

func (c *postgresConn) describe(ctx context.Context, name change.TableName) (*layout, error) {
	oid, err := c.oidOf(ctx, name)
	if oid == "" {
		return nil, err
	}
	stamps, err := c.stamps(ctx, []change.TableName{name})
	if err != nil {
		return nil, err
	}
	rows, err := c.query(ctx, "describe table "+name.String()+" in the target", strings.ReplaceAll(describeTable, "$oid", oid))
	if err != nil {
		return nil, err
	}
	l := &layout{name: name, stamp: stamps[0]}
	for _, row := range rows {
		switch row[0] {
		case "table":
			if row[1] == "r" {
				l.only = "ONLY "
			}
			if row[1] != "r" && row[1] != "p" || row[2] != "p" {
				l.obstacle = change.Configf("%s in the target is not a table that outlasts a crash: make it one, or give the feed another schema with --with schema.map=FROM:TO", name)
			}
		case "column":
			modifier, _ := strconv.Atoi(row[5])
			next := postgresColumn(row[4], modifier)
			next.Name, next.SQLType, next.base, next.Nullable = row[1], row[2], row[3], row[6] == "f"
			next.hasDefault, next.Generated, next.fixed, next.sequence = row[7] == "t", row[8] == "t", row[9] == "t", row[10]
			if l.columns = append(l.columns, next); row[11] == "f" {
				l.obstacle = c.grant("user "+c.config.User+" may not move sequence "+row[10]+" along with its table", "SELECT, UPDATE ON SEQUENCE "+row[10])
			}
		case "index":
			l.addIndexColumn(index{name: row[1], primary: row[2] == "t", unique: row[3] == "t", identifies: row[4] == "t"}, row[5])
		case "reference":
			if l.cascadesDeletes = l.cascadesDeletes || row[1] == "t"; row[2] == "t" {
				l.cascadesUpdates = append(l.cascadesUpdates, row[3])
			}
		case "trigger":
			if !c.replica {
				l.obstacle = c.grant("table "+name.String()+" in the target has triggers, rules or foreign keys, which would repeat or refuse the source's changes",
					"SET ON PARAMETER session_replication_role")
			}
		}
	}
	return l, nil
}

func (c *postgresConn) grant(cause, privilege string) error {
	return &change.Problem{Kind: "privilege", Cause: cause, SQL: []string{"GRANT " + privilege + " TO " + c.quote(c.config.User)}}
}

// createSchema looks first, since IF NOT EXISTS needs the privilege too.
func (c *postgresConn) createSchema(ctx context.Context, schema string) error {
	doing := "create schema " + schema + " in the target"
	if found, err := scalar(ctx, c, doing, "SELECT 1 FROM pg_namespace WHERE nspname = "+c.text(schema)); found != "" || err != nil {
		return err
	}
	return execute(ctx, c, doing, "CREATE SCHEMA "+c.quote(schema))
}

func (c *postgresConn) createState(ctx context.Context, name change.TableName) error {
	return execute(ctx, c, "create table "+name.String()+" in the target",
		"CREATE TABLE "+quoteTable(c, name)+" (feed text, name text, value bytea NOT NULL, saved bigint NOT NULL, PRIMARY KEY (feed, name))")
}

func (c *postgresConn) create(ctx context.Context, name change.TableName, v *version) error {
	var parts []string
	for _, to := range v.columns {
		parts = append(parts, c.quote(to.Name)+" "+to.declared+notNull(to.Nullable))
	}
	err := execute(ctx, c, "create table "+name.String()+" in the target", "CREATE TABLE "+quoteTable(c, name)+" ("+strings.Join(parts, ", ")+")")
	if err != nil || len(v.Key) == 0 {
		return err
	}
	return c.index(ctx, name, v, v.unique)
}

func (c *postgresConn) index(ctx context.Context, name change.TableName, v *version, primary bool) error {
	sql := "CREATE INDEX ON %s (%s)"
	if primary {
		sql = "ALTER TABLE %s ADD PRIMARY KEY (%s)"
	}
	return execute(ctx, c, "index the key of table "+name.String()+" in the target", fmt.Sprintf(sql, quoteTable(c, name), quoteAll(c, v.KeyNames())))
}

func (c *postgresConn) alter(ctx context.Context, l *layout, a *alteration) error {
	steps := []string{"SET CONSTRAINTS ALL IMMEDIATE"} // a table with checks pending cannot be altered
	add := func(clause ...string) {
		steps = append(steps, "ALTER TABLE "+quoteTable(c, l.name)+" "+strings.Join(clause, " "))
	}
	if i := a.dropsIndex; i != nil && i.primary {
		add("DROP CONSTRAINT", c.quote(i.name))
	} else if i != nil {
		steps = append(steps, "DROP INDEX "+quoteTable(c, change.TableName{Schema: l.name.Schema, Name: i.name}))
	}
	for _, gone := range a.drops {
		add("DROP COLUMN", c.quote(gone.Name))
	}
	for i, e := range a.edits {
		name := c.quote(e.Name)
		if e.nullable && !e.Nullable {
			add("ALTER COLUMN", name, "DROP NOT NULL")
		}
		if e.retyped != nil {
			add("ALTER COLUMN", name, "TYPE", e.retyped.declared+conversion(name, e))
		}
		if e.name != e.Name { // in two steps, since columns may exchange their names
			add("RENAME COLUMN", name, "TO", fmt.Sprint("tailrace_renaming_", i))
		}
	}
	for i, e := range a.edits {
		if e.name != e.Name {
			add("RENAME COLUMN", fmt.Sprint("tailrace_renaming_", i), "TO", c.quote(e.name))
		}
	}
	for _, to := range a.adds {
		like := &column{Column: to.Column, base: to.declared}
		filler, err := to.fillerLiteral(c, a.origin, like)
		switch name := c.quote(to.Name); {
		case err != nil:
			return fmt.Errorf("add column %s to table %s in the target: %w", to.Name, l.name, err)
		case filler == "":
			add("ADD COLUMN", name, to.declared)
		default:
			if add("ADD COLUMN", name, to.declared+notNull(to.Nullable), "DEFAULT", filler); !to.keepsFiller(a.origin) {
				add("ALTER COLUMN", name, "DROP DEFAULT")
			}
		}
	}
	return execute(ctx, c, "alter table "+l.name.String()+" in the target", strings.Join(append(steps, "SET CONSTRAINTS ALL DEFERRED"), "; "))
}

// conversion leaves to the server what it does without a rewrite, or with rounding as the source has. A cast to a type
// with a length would cut the values.
func conversion(name string, e edit) string {
	to := e.retyped.held.Type
	if to == change.Text && !strings.Contains(e.retyped.declared, ".") && (length(&e.retyped.held) > 0 || e.retyped.declared == "text") ||
		to == e.Type || isNumber(to) && isNumber(e.Type) || to.IsMoment() && e.Type.IsMoment() {
		return ""
	}
	return " USING " + name + "::text::" + e.retyped.declared
}

func (c *postgresConn) rename(ctx context.Context, from, to change.TableName) error {
	doing, sql := "rename table "+from.String()+" in the target", "ALTER TABLE "+quoteTable(c, from)
	if from.Schema != to.Schema {
		const interim = "tailrace_renaming"
		if err := c.renameClashes(ctx, doing, from, to.Schema); err != nil {
			return err
		}
		sql += fmt.Sprintf(" RENAME TO %s; ALTER TABLE %s.%[1]s SET SCHEMA %[3]s; ALTER TABLE %[3]s.%[1]s", interim, c.quote(from.Schema), c.quote(to.Schema))
	}
	return execute(ctx, c, doing, sql+" RENAME TO "+c.quote(to.Name))
}

// renameClashes gives other names to those of a table's indexes and sequences that could not move to a schema with it.
func (c *postgresConn) renameClashes(ctx context.Context, doing string, table change.TableName, schema string) error {
	oid, err := c.oidOf(ctx, table)
	if err != nil {
		return err
	}
	renames, err := c.query(ctx, doing, fmt.Sprintf(`select format('ALTER TABLE %%s RENAME TO %%I', c.oid::regclass, 'tailrace_' || c.oid) from pg_class c
		where c.oid in (select indexrelid from pg_index where indrelid = %s union
		                select objid from pg_depend where classid = 'pg_class'::regclass and refclassid = classid and refobjid = %[1]s and refobjsubid > 0)
		  and exists (select from pg_class o join pg_namespace n on n.oid = o.relnamespace where o.relname = c.relname and nspname = %s)`,
		oid, c.text(schema)))
	for _, row := range renames {
		if err := execute(ctx, c, doing, row[0]); err != nil {
			return err
		}
	}
	return err
}
