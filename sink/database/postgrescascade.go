package database

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ cascadeDialect = (*postgresConn)(nil)

func (c *postgresConn) ownKey(child, parent change.TableName, column string) string {
	return "SELECT (confdeltype NOT IN ('a', 'r'))::int, (confupdtype NOT IN ('a', 'r'))::int FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) " +
		"WHERE conrelid = to_regclass(" + c.text(quoteTable(c, child)) + ") AND confrelid = to_regclass(" + c.text(quoteTable(c, parent)) + ") AND attname = " + c.text(column)
}

// folders return what takes out of the SQL for a column, and for a literal, all that a collation overlooks.
func (c *postgresConn) folders(to *column, collation string) (ofColumn, ofValue func(string) string) {
	if to == nil || to.Type != change.Text {
		return asItIs, asItIs
	}
	ofASCII := func(sql string) string {
		if pads(collation) {
			sql = "rtrim(" + sql + ")"
		}
		if ignoresCase(collation) {
			sql = "lower(" + sql + ")"
		}
		return sql
	}
	if !ignoresCase(collation) || c.pg.ParameterStatus("server_encoding") != "UTF8" {
		return ofASCII, ofASCII
	}
	f := foldingOf(collation)
	letters := c.text(string(f.from)) + ", " + c.text(string(f.to))
	ofAny := func(sql string) string {
		if f.accented != "" {
			sql = "regexp_replace(normalize(" + sql + ", NFD), " + c.text(`([`+f.accented+`])[\u0300-\u036f]+`) + ", " + c.text(`\1`) + ", 'g')"
		}
		sql = ofASCII("translate(" + sql + ", " + letters + ")")
		for _, pair := range f.expansions {
			sql = "replace(" + sql + ", " + c.text(pair[0]) + ", " + c.text(pair[1]) + ")"
		}
		return sql
	}
	// Most text is ASCII, which is spared the long way.
	ofColumn = func(sql string) string {
		return "(CASE octet_length(" + sql + ") WHEN length(" + sql + ") THEN " + ofASCII(sql) + " ELSE " + ofAny(sql) + " END)"
	}
	return ofColumn, func(sql string) string {
		if utf8.RuneCountInString(sql) == len(sql) {
			return ofASCII(sql)
		}
		return ofAny(sql)
	}
}

func (c *postgresConn) comparer(_ context.Context, to *column, collation string) (ofColumn, ofValue func(string) string, _ error) {
	ofColumn, ofValue = c.folders(to, collation)
	return ofColumn, ofValue, nil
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
		fold, _ := c.folders(l.column(name), collations[i])
		parts = append(parts, fold(c.quote(name)))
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
