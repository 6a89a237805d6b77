package database

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ cascadeDialect = (*postgresConn)(nil)

func (c *postgresConn) ownKey(child, parent change.TableName, column string) string {
	return "SELECT (confdeltype NOT IN ('a', 'r'))::int, (confupdtype NOT IN ('a', 'r'))::int FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) " +
		"WHERE conrelid = to_regclass(" + c.text(quoteTable(c, child)) + ") AND confrelid = to_regclass(" + c.text(quoteTable(c, parent)) + ") AND attname = " + c.text(column)
}

// folding takes out of text what a collation overlooks: trailing spaces, letter case, and the accents of Latin letters.
func (c *postgresConn) folding(to *column, collation string) func(string) string {
	return func(sql string) string {
		if to == nil || to.Type != change.Text {
			return sql
		}
		if pads(collation) {
			sql = "rtrim(" + sql + ")"
		}
		if ignoresAccents(collation) && c.pg.ParameterStatus("server_encoding") == "UTF8" {
			sql = "regexp_replace(normalize(" + sql + ", NFD), " + c.text(`([A-Za-z])[\u0300-\u036f]+`) + ", " + c.text(`\1`) + ", 'g')"
		}
		if ignoresCase(collation) {
			sql = "lower(" + sql + ")"
		}
		return sql
	}
}

func (c *postgresConn) comparer(_ context.Context, to *column, collation string) (ofColumn, ofValue func(string) string, _ error) {
	return c.folding(to, collation), c.folding(to, collation), nil
}

func (c *postgresConn) literalOf(from *column) string {
	return "quote_literal(" + c.quote(from.Name) + ")"
}

// indexReferences knows an index over expressions by the start of its name.
func (c *postgresConn) indexReferences(ctx context.Context, l *layout, v *version, places []int, collations []string) func() error {
	var parts []string
	var folds bool
	for i, place := range places {
		name := v.Columns[place].Name
		parts = append(parts, c.folding(l.column(name), collations[i])(c.quote(name)))
		folds = folds || parts[i] != c.quote(name)
	}
	if !folds {
		return plainIndex(ctx, c, l, v, places)
	}
	list := strings.Join(parts, ", ")
	prefix := fmt.Sprintf("tailrace_cascade_%.6x_", sha256.Sum256([]byte(list)))
	if slices.ContainsFunc(l.indexes, func(i index) bool { return strings.HasPrefix(i.name, prefix) }) {
		return nil
	}
	return func() error {
		return execute(ctx, c, "index a foreign key of table "+l.name.String()+" in the target",
			"CREATE INDEX "+prefix+rand.Text()[:8]+" ON "+quoteTable(c, l.name)+" ("+list+")")
	}
}
