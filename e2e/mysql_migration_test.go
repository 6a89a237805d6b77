package e2e

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func expectUnbrokenStream(f *feed, last int) {
	f.t.Helper()
	f.catchUp().expect(inserted(1, last)...)
	if final := f.records()[last-1]; final.Topic != f.topic() || string(final.envelope(f.t).After["w"]) != "7" {
		f.t.Errorf("the last row is %s in %s", final.Value, final.Topic)
	}
}

func TestPtOnlineSchemaChangeKeepsTheTablesStream(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, db *database) {
		db.exec(myTable, db.insertRange("t", 100001, 105000))
		f := fileFeed(db).catchUp()
		tool, err := testserver.Tool("pt-online-schema-change")
		must(t, err)
		migration := startProcess(t, exec.Command(tool, "--no-version-check", "--recursion-method=none", "--alter=add w int default 7 first", "--execute",
			fmt.Sprintf("h=127.0.0.1,P=%d,u=root,D=%s,t=t", db.server.Port, db.name)))
		writer, last := db.connect(), 0
		for running := true; running; time.Sleep(5 * time.Millisecond) {
			running = migration.running()
			// The migration's triggers may deadlock with a write.
			if writer.Exec(fmt.Sprintf("insert into t (id) values (%d)", last+1)) == nil {
				last++
			}
		}
		migration.exits(0)
		expectUnbrokenStream(f, last)
	})
}

// These are the steps that gh-ost takes. A feed may begin before them or in their midst.
func TestGhostsStepsKeepTheTablesStream(t *testing.T) {
	for name, swap := range map[string][]string{
		"atomic":   {"create table _t_del (id int auto_increment primary key)", "drop table if exists _t_del", "rename /* gh-ost */ table t to _t_del, _t_gho to t"},
		"two-step": {"alter /* gh-ost */ table t rename _t_del", "alter /* gh-ost */ table _t_gho rename t"},
	} {
		t.Run(name, func(t *testing.T) {
			db := myDatabase(t, myTable, "insert into t values (0)")
			before := fileFeed(db).catchUp()
			db.exec("drop /* gh-ost */ table if exists _t_ghc", "create /* gh-ost */ table _t_ghc (hint varchar(64) charset ascii primary key)",
				"create /* gh-ost */ table _t_gho like t", "alter /* gh-ost */ table _t_gho add w int default 7 first")
			during := fileFeed(db).catchUp()
			db.exec("insert into _t_ghc values ('heartbeat')", "insert ignore into _t_gho (id) select id from t", "insert into t values (1)", "replace into _t_gho (id) values (1)")
			db.exec(swap...)
			db.exec("drop table _t_ghc, _t_del", "insert into t (id) values (2)")
			expectUnbrokenStream(before, 2)
			expectUnbrokenStream(during, 2)
		})
	}
}
