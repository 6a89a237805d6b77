package mysql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

var systemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema"}

func (l *log) selects(name change.TableName) bool {
	name = l.fold(name)
	inScope := l.tables.NamesTables() || l.database == "" || name.Schema == l.foldText(l.database)
	return inScope && !slices.Contains(systemDatabases, name.Schema) && l.tables.Has(name)
}

// foldText gives a name the letter case in which the server compares it.
func (l *log) foldText(name string) string {
	if cmp.Or(l.variables["lower_case_table_names"], "0") == "0" {
		return name
	}
	return strings.ToLower(name)
}

func (l *log) fold(name change.TableName) change.TableName {
	return change.TableName{Schema: l.foldText(name.Schema), Name: l.foldText(name.Name)}
}

func (l *log) noTablesError() error {
	return l.config.Tables.Unmatched("that user "+l.user+" can see", "database.table", ", and GRANT SELECT on the tables")
}

// capturedIn returns the dictionary's selected tables, in the order of their names.
func (l *log) capturedIn(known *dictionary) []*schema.Table {
	tables := slices.DeleteFunc(known.Tables(), func(t *schema.Table) bool { return !l.selects(t.TableName()) })
	slices.SortFunc(tables, func(a, b *schema.Table) int { return a.TableName().Compare(b.TableName()) })
	return tables
}

// lastRun returns the log with the choice of tables that the dictionary was stored with.
func (l *log) lastRun(known *dictionary) *log {
	before := &log{Source: l.Source, variables: l.variables}
	before.tables, _ = change.ParseSelection(l.foldText(known.Selection)) // that run has parsed it
	return before
}

// review checks this run's choice of tables against those there are, and against the last run's.
func (l *log) review(known *dictionary) change.Problems {
	before := l.lastRun(known)
	var existing, leaving []change.TableName
	for _, t := range known.Tables() {
		name := l.fold(t.TableName())
		if existing = append(existing, name); before.selects(name) && !l.selects(name) {
			leaving = append(leaving, name)
		}
	}
	slices.SortFunc(leaving, func(a, b change.TableName) int { return cmp.Compare(a.String(), b.String()) })
	return l.tables.Review(existing, leaving)
}
