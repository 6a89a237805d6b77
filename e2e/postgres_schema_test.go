package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pgTimeline gives each record as its operation and table, and each schema change as: ALTER t [key] [columns] was previous.
func pgTimeline(f *feed) (lines []string) {
	f.t.Helper()
	plain := strings.NewReplacer(`"public".`, "", `"`, "")
	for _, r := range f.allRecords() {
		if r.isTombstone() {
			continue
		}
		if e := r.envelope(f.t); r.Topic != f.name {
			lines = append(lines, e.Op+" "+plain.Replace(string(e.Source["table"])))
			continue
		}
		var value struct {
			TableChanges []struct {
				Type, ID, PreviousID string
				Table                struct {
					PrimaryKeyColumnNames []string
					Columns               []struct{ Name string }
				}
			}
		}
		must(f.t, json.Unmarshal(r.Value, &value))
		c := value.TableChanges[0]
		var columns []string
		for _, column := range c.Table.Columns {
			columns = append(columns, column.Name)
		}
		line := fmt.Sprint(c.Type, " ", c.ID, " ", c.Table.PrimaryKeyColumnNames, " ", columns, " was ", c.PreviousID)
		lines = append(lines, plain.Replace(strings.TrimSuffix(line, " was ")))
	}
	return lines
}

func pgExpectTimeline(f *feed, want ...string) {
	f.t.Helper()
	expectLines(f.t, pgTimeline(f), want)
}

const pgSchemaChanges = "--with=include.schema.changes=true"

func TestPostgresReportsEachSchemaChangeOnceHoweverFarBehindItIs(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, v varchar(5) not null default 'v')", "create publication p for all tables")
	newFeed := func() *feed {
		return fileFeed(db, pgSchemaChanges, "--with", "publication.name=p", "--with", "drift=warn")
	}
	behind, restarted, running := newFeed().catchUp(), newFeed().catchUp(), newFeed()
	running.start().awaitStreaming()
	var want []string
	for _, step := range [][]string{
		{"alter table t add a int; insert into t values (1)", "ALTER t [id] [id v a]", "c t"},
		{"analyze t; create index on t (a); alter table t alter a set default 1; insert into t values (2)", "c t"},
		{"alter table t alter v type varchar(9)"},
		{"delete from t where id = 1", "ALTER t [id] [id v a]", "d t"},
		{"alter table t replica identity full; insert into t values (3)", "c t"},
		{"alter table t replica identity default; truncate t", "t t"},
		{"alter table t drop constraint t_pkey, add primary key (v); insert into t values (4)", "ALTER t [v] [id v a]", "c t"},
		{"alter table t drop a; update t set id = 5; alter table t add a int; update t set id = 6", "ALTER t [v] [id v]", "u t", "ALTER t [v] [id v a]", "u t"},
		{"alter table t rename to u; truncate u", "ALTER u [v] [id v a] was t", "t u"},
		{"create table t (id int primary key)"},
		{"insert into t values (1), (2)", "CREATE t [id] [id]", "c t", "c t"},
		{"drop table t; create table t (id int primary key); insert into t values (1)", "CREATE t [id] [id]", "c t"},
	} {
		db.exec(step[0])
		want = append(want, step[1:]...)
		pgExpectTimeline(restarted.catchUp(), want...)
	}
	pgExpectTimeline(behind.catchUp(), want...)
	eventually(t, "the running feed", func() bool { return len(pgTimeline(running)) >= len(want) })
	pgExpectTimeline(running, want...)
}

func TestPostgresSchemaChangesSurviveAKillInsideTheirTransaction(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := fileFeed(db, pgSchemaChanges)
	pgKillInside(f, "insert into t values (1); alter table t add a int;"+db.insertRange("t", 2, 9_999)+"; alter table t drop a; insert into t values (10000)")
	pgExpectTimeline(f.catchUp(), slices.Concat([]string{"c t", "c t", "ALTER t [id] [id a]"}, slices.Repeat([]string{"c t"}, 9_998), []string{"ALTER t [id] [id]", "c t"})...)
	f.expect(inserted(0, 10_000)...)
}

// The feed must foresee, from the catalogue, just how the log will describe each kind of table.
func TestPostgresUnchangedTablesGiveNoSchemaChange(t *testing.T) {
	db := pgDatabase(t, "create domain code as varchar(3)", "create table a (gone int, id int, c code, n int, primary key (c, id) include (n))", "alter table a drop gone",
		"create table b (id int not null, g int generated always as (id) stored, v int generated always as (id) virtual)",
		"create unique index i on b (id)", "alter table b replica identity using index i",
		"create table c (id int primary key deferrable)", "create table d (id int primary key, hidden int)",
		"create table parent (id int primary key, x int) partition by list (id)", "create table p1 (x int, id int not null)", "alter table parent attach partition p1 default",
		"create publication p for table a, b, c, d (id), parent with (publish_via_partition_root)")
	own := fileFeed(db, pgSchemaChanges, "--with", "keyless.tables=inserts").catchUp()
	administered := fileFeed(db, pgSchemaChanges, "--with", "publication.name=p").catchUp()
	db.exec("insert into a values (1, 'x')", "insert into b values (1)", "insert into c values (1)", "insert into d values (1)", "insert into parent values (1)")
	pgExpectTimeline(own.catchUp(), "c a", "c b", "c c", "c d", "c p1")
	pgExpectTimeline(administered.catchUp(), "c a", "c b", "c c", "c d", "c parent")
}

func TestPostgresSchemaFollowsEnumLabelsAndDefaults(t *testing.T) {
	db := pgDatabase(t, "create type mood as enum ('calm', 'cross')", "create table t (id int primary key, m mood, n int default 1)", "create table many (id int primary key, m mood[])")
	behind, running := fileFeed(db, "--format", "debezium").catchUp(), fileFeed(db, "--format", "debezium")
	running.start().awaitStreaming()
	allowed := func(r record) string {
		return regexp.MustCompile(`"allowed":"([^"]*)"`).FindStringSubmatch(string(r.Value))[1]
	}
	written := 0
	write := func(statements ...string) record {
		db.exec(statements...)
		written++
		running.awaitRecords(written)
		return running.records()[written-1]
	}
	for _, step := range [][]string{
		{"calm,cross", "insert into t values (1, 'calm')"},
		{"calm,cross", "insert into many values (1, '{calm}')"},
		{"calm,glad,cross", "alter type mood add value 'glad' after 'calm'", "insert into t values (2, 'glad')"},
		{"calm,glad,cross", "insert into many values (2, '{calm,glad}')"},
		{"still,glad,cross", "alter type mood rename value 'calm' to 'still'", "insert into t values (3, 'still')"},
	} {
		if got := allowed(write(step[1:]...)); got != step[0] {
			t.Errorf("after %q the schema allows %s", step[1:], got)
		}
	}
	db.exec("alter type mood add value 'unused'")
	eventually(t, "a label that no row has", func() bool { return strings.HasSuffix(allowed(write("update t set n = 0 where id = 2")), "unused") })
	if r := write("alter table t alter n set default 7", "insert into t values (4)"); !strings.Contains(string(r.Value), `"default":7`) {
		t.Errorf("the schema lacks the new default: %s", r.Value)
	}
	if got := allowed(behind.catchUp().records()[0]); got != "still,glad,cross,unused,calm" {
		t.Errorf("a row from before a label's renaming has a schema that allows %s", got)
	}
}

func TestPostgresGeneratedColumnsThatTheLogLacksKeepTheirPlaces(t *testing.T) {
	db := pgDatabase(t, "create table t (v int generated always as (id + 1) virtual, id int primary key, s int generated always as (id + 2) stored, n int)",
		"create publication plain for table t", "create publication listed for table t (id, n)")
	shown := func(flags ...string) *feed {
		return fileFeed(db, append(flags, "--format", "debezium", "--with", "schemas.enable=false", "--with", "enable_output_virtual_generated_column=1")...)
	}
	want := map[*feed][2]string{
		fileFeed(db): {`{"id":1,"s":3,"n":null}`, ""},
		shown():      {`{"v":null,"id":1,"s":3,"n":null}`, `["v"]`},
		shown("--with", "publication.name=plain"):                              {`{"v":null,"id":1,"s":null,"n":null}`, `["v","s"]`},
		shown("--with", "publication.name=listed"):                             {`{"id":1,"n":null}`, ""},
		shown("--with", "publication.name=plain", "--with", "unlogged=lookup"): {`{"v":2,"id":1,"s":3,"n":null}`, ""},
	}
	for f := range want {
		f.catchUp()
	}
	db.exec("insert into t (id) values (1)")
	for f, want := range want {
		if r := f.catchUp().records()[0]; !strings.Contains(string(r.Value), `"after":`+want[0]) || r.Headers["__tailrace.padding.after"] != want[1] {
			t.Errorf("with %q: got %s and %v, want %q", f.flags, r.Value, r.Headers, want)
		}
	}
}
