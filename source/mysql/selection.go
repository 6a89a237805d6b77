package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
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
	return change.Configf("--tables '%s' matches no table that user %s can see: write the globs as database.table, and GRANT SELECT on them",
		l.config.Tables, l.user)
}

// reselect fits the dictionary to another choice of tables. Those that are added are captured from the checkpoint on.
func (l *log) reselect(ctx context.Context, from change.Position, known *dictionary) (widened bool, err error) {
	var leaving []change.TableName
	known.Tables = slices.DeleteFunc(known.Tables, func(t *tableSchema) bool {
		leaves := !l.selects(t.name())
		if leaves {
			leaving = append(leaving, l.fold(t.name()))
		}
		return leaves
	})
	kept := known.index(l.fold)
	widened, err = l.addTables(ctx, from, known, func(name change.TableName) bool { return l.selects(name) && kept[l.fold(name)] == nil })
	if err == nil {
		err = l.tables.Review(slices.AppendSeq(leaving, maps.Keys(known.index(l.fold))), leaving)
	}
	known.Selection = l.config.Tables.String()
	return widened, err
}

// addTables reads the schemas of the wanted tables into the dictionary, if they have not changed since a position.
func (l *log) addTables(ctx context.Context, from change.Position, known *dictionary, wanted func(change.TableName) bool) (bool, error) {
	tables, err := l.readTables(ctx, wanted)
	if err != nil || len(tables) == 0 {
		return false, err
	}
	added := &dictionary{ReplicaID: known.ReplicaID, Tables: tables}
	byName := added.index(l.fold)
	_, err = l.proveUnchanged(ctx, from, added, func(name change.TableName) bool { return byName[l.fold(name)] != nil })
	if changed, ok := errors.AsType[*schemaChangeError](err); ok {
		return false, fmt.Errorf("table %s cannot join the feed yet, since DDL at %s, which the feed has not reached, has changed it: "+
			"catch up with %s, and then add it", changed.tables[0], changed.at, changed.exclude)
	}
	known.Tables = append(known.Tables, tables...)
	return true, err
}

// unknownTableError is a change to a selected table that the dictionary lacks: the user could not see it when the
// schemas were read, or its CREATE was in the log by then and not yet in the catalogue.
type unknownTableError struct {
	table change.TableName
}

func (e *unknownTableError) Error() string { return fmt.Sprintf("table %s has no schema", e.table) }

// adopt reads such a table's schema. The stream must then begin again, since proving the schema has taken its place.
func (l *log) adopt(ctx context.Context, d *decoder, table change.TableName) error {
	added, err := l.addTables(ctx, d.Position(), d.known, func(name change.TableName) bool { return l.fold(name) == table })
	if err != nil {
		return err
	}
	if !added {
		return change.Configf("the log has changes to table %s, which user %s cannot see, or which is gone: GRANT SELECT on it, or leave it out with %s",
			table, l.user, l.config.Tables.Without(table))
	}
	d.out.Remember(change.WholeDictionary, d.known.encode())
	return change.Transientf("table %s is new to the feed, which has read its schema", table)
}
