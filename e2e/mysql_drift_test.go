package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const myPairs = " (id int primary key, v int)"

func TestMySQLRowsThatMoveWithoutBeingLoggedAreCopied(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(_ *testing.T, db *database) {
		db.exec("create table parts"+myPairs+" partition by range (id) (partition a values less than (10), partition b values less than (20), "+
			"partition c values less than (30), partition d values less than (40))", "create table spare"+myPairs, "create table next"+myPairs, "create table twice"+myPairs)
		f := mySelect(fileFeed(db), "!*.next").catchUp()
		db.exec(db.insertRange("parts", 1, 39, "i"), "insert into spare values (25, 0)", "insert into next values (7, 7)", "insert into twice values (1, 1), (2, 1)")
		steps := []string{
			"alter table parts drop partition a", "alter table parts truncate partition b", "alter table parts exchange partition c with table spare",
			"rename table spare to old, next to spare",
			"rename table spare to next; rename table old to spare",
			"drop table spare; rename table next to spare",
		}
		if db.isMariaDB() {
			steps = append(steps, "alter ignore table twice add unique (v)", "drop table spare; alter table parts convert partition d to table spare",
				"alter table parts convert table spare to partition d values less than (40); create table spare"+myPairs+"; truncate spare")
		}
		for _, step := range steps {
			db.exec(step)
			f.catchUp()
			for _, table := range []string{"parts", "spare", "twice"} {
				myExpectRebuilt(f, table, "id, v")
			}
		}
	})
}

func TestMySQLImportedTablespaceIsCopied(t *testing.T) {
	t.Parallel()
	db := myDatabase(t, "create table t"+myPairs, "create table u like t", "insert into u values (2, 2)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1, 1)", "alter table t discard tablespace")
	f.catchUp()
	exporter, folder := db.connect(), filepath.Join(db.value("select @@datadir"), db.name)
	must(t, exporter.Exec("flush tables u for export"))
	data, err := os.ReadFile(filepath.Join(folder, "u.ibd"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "t.ibd"), data, 0o600))
	must(t, exporter.Exec("unlock tables"))
	db.exec("alter table t import tablespace")
	myExpectRebuilt(f.catchUp(), "t", "id, v")
}

func TestMySQLTableThatJoinsAFeedIsCopied(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(_ *testing.T, db *database) {
		far := newDatabase(db.t, db.server)
		for _, table := range []string{"t", "added", "tmp", "tmp2", far.name + ".far"} {
			db.exec("create table "+table+myPairs, db.insertRange(table, 1, 3, "i"))
		}
		f := mySelect(fileFeed(db), "!*.added,!*.tmp*").catchUp()
		db.exec("create table later"+myPairs, "insert into later values (1, 1)", "insert into t values (4, 4)")
		mySelect(f, "!*.tmp*,!*.t").attempt("--with", "new.tables=stop").exits(1, db.name+".added", "new.tables=copy")
		myExpectOps(f.catchUp(), "added:r=3 later:c=1")

		// Only a table that has had events needs a truncate, and only one that has rows needs a copy.
		db.exec("delete from added where id = 1", "rename table tmp to passing", "rename table passing to renamed", "rename table "+far.name+".far to near",
			"create table tmp3"+myPairs, "rename table tmp3 to unused", "insert into unused values (1, 1)", "rename table tmp2 to brief", "drop table brief")
		mySelect(f, "!*.tmp*,!*.added").catchUp()
		mySelect(f, "!*.tmp*").catchUp()
		myExpectOps(f.catchUp(), "added:r=5 added:t=1 later:c=1 near:r=3 renamed:r=3 t:r=4 t:t=1 unused:c=1")
	})
}

func TestMySQLValuesThatDDLRewritesAreCopiedOnlyByAFeedThatHasThemAll(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(_ *testing.T, db *database) {
		for _, table := range []string{"widened", "narrowed", "generated_", "rekeyed", "renamed", "ghosted", "haunted"} {
			db.exec("create table "+table+" (id int primary key, v decimal(4,1) not null)", "insert into "+table+" values (1, 1.5), (2, 2.5)")
		}
		whole, partial := myCopyFeed(db).catchUp(), fileFeed(db).catchUp()
		db.exec("alter table widened modify v decimal(9,1), add w int default 7, add index (v)", "alter table narrowed modify v int",
			"alter table generated_ add w int as (id * 2) stored", "alter table rekeyed drop primary key, add primary key (v)", "rename table renamed to moved")
		for table, clause := range map[string]string{"ghosted": "add w int", "haunted": "modify v int"} {
			db.exec(fmt.Sprintf("create table _%s_gho like %[1]s; alter table _%[1]s_gho %s; insert into _%[1]s_gho (id, v) select * from %[1]s; "+
				"rename table %[1]s to _%[1]s_del, _%[1]s_gho to %[1]s", table, clause))
		}
		myExpectOps(whole.catchUp(), "generated_:r=4 ghosted:r=2 haunted:r=4 moved:r=2 narrowed:r=4 rekeyed:r=4 rekeyed:t=1 renamed:r=2 widened:r=2")
		for table, columns := range map[string]string{"narrowed": "id, v", "generated_": "id, v, w", "rekeyed": "id, v", "haunted": "id, v"} {
			myExpectRebuilt(whole, table, columns)
		}
		partial.attempt().awaitLog("its column v has gone from decimal(4,1) to int", 2).exits(0)
		myExpectOps(partial, "")
	})
}

func TestMySQLTablesThatAStatementMayHaveWrittenCanBeCopied(t *testing.T) {
	for _, db := range []*database{myOwn(t), mariaOwn(t)} {
		db.exec("create table u like t", "create trigger g after insert on u for each row delete from t where id = new.id")
		f := fileFeed(db).catchUp()
		db.exec("insert into t values (1), (2)", "set binlog_format = statement", "insert into u values (1)", "set binlog_format = row", "insert into u values (3)")
		f.attempt().exits(1, "table "+db.name+".u", "drift=copy", "!"+db.name+".u")
		f.catchUp("--with", "drift=copy")
		myExpectRebuilt(f, "t", "id")
		myExpectRebuilt(f, "u", "id")
	}
}
