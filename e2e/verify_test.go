package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

type verifyTable struct {
	Table, State, Reason                      string
	Rows, Missing, Extra, Different, Doubtful int
	Differences                               []struct {
		Kind    string
		Key     json.RawMessage
		Count   int
		Columns []string
	}
}

type verifyReport struct {
	Equal  bool
	Gap    string
	Tables []verifyTable
	After  []verifyTable `json:"after_repair"`
}

func (f *feed) verify(code int, more ...string) (r verifyReport) {
	f.t.Helper()
	p := f.do("verify", append(more, "--json")...)
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Log(strings.Join(strings.Fields(p.stdout.String()), " "))
		}
	})
	p.exits(code)
	must(f.t, json.Unmarshal([]byte(p.stdout.String()), &r))
	return r
}

func (f *feed) verifyEqual(more ...string) {
	f.t.Helper()
	if r := f.verify(0, more...); !r.Equal {
		f.t.Fatalf("not equal: %+v", r)
	}
}

// expect takes a line for each table that is not equal, such as "t 1 2 3" for its missing, extra and different rows.
func (r verifyReport) expect(t *testing.T, want ...string) verifyReport {
	t.Helper()
	var got []string
	for _, table := range r.Tables {
		if _, name, _ := strings.Cut(table.Table, "."); table.State == "different" {
			got = append(got, fmt.Sprint(name, " ", table.Missing, table.Extra, table.Different))
		} else if table.State != "equal" {
			got = append(got, name+" "+table.State)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q: %+v", got, want, r)
	}
	return r
}

func (table verifyTable) named() (lines []string) {
	for _, d := range table.Differences {
		lines = append(lines, strings.TrimSpace(d.Kind+" "+strings.Join(strings.Fields(string(d.Key)), "")+" "+strings.Join(d.Columns, ",")))
	}
	return lines
}

// verifiedKafkaFeed begins with a copy.
func verifiedKafkaFeed(db *database, flags ...string) *feed {
	return kafkaFeed(db, sharedKafka(db.t).Addr(), append([]string{"--start", "snapshot"}, flags...)...)
}

// skipChanges makes changes that the feed never delivers.
func (f *feed) skipChanges(statements ...string) {
	f.t.Helper()
	f.db.exec(statements...)
	f.do("seek", "now").exits(0)
}

func TestVerifyFindsAndMendsATopicInEveryFormat(t *testing.T) {
	for name, flags := range map[string][]string{
		"json":        {"--with", "topic.creation.default.partitions=3"},
		"debezium":    {"--format", "debezium", "--with", "output-raw-change-event=true"},
		"flat":        {"--format", "debezium", "--with", "flatten"},
		"cloudevents": {"--format", "cloudevents"},
		"ticdc":       {"--format", "ticdc", "--with", "enable-tidb-extension=true"},
		"canal":       {"--format", "canal"},
		"cockroach":   {"--format", "cockroach"},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgDatabase(t, "create table t (id int primary key, v text, big text)", "alter table t alter big set storage external",
				"insert into t select i, 'a', repeat('x', 3000) from generate_series(1, 50) i",
				"create table u (s text, n numeric(6, 2), at timestamp, d date, b bytea, z timestamptz, v jsonb, primary key (z, b, d, at, n, s))",
				`insert into u select 'é"' || i, i - 2.5, '2024-03-01 10:00:00.5', '2024-03-01', '\x00ff', '2024-03-01 10:00:00.25Z', 'null' from generate_series(1, 3) i`)
			f := verifiedKafkaFeed(db, flags...).catchUp()
			db.exec("update t set v = 'b' where id <= 10", "delete from t where id = 50", "update t set id = 60, big = 'moved' where id = 49", "alter table t add later int, add filled int default 3")
			f.catchUp().skipChanges("delete from t where id = 1", "update t set big = 'y' where id = 2", "insert into t values (70)", "delete from u where n < 0")

			before := len(readKafka(t, f.broker, f.name+"."))
			r := f.verify(0, "--repair").expect(t, "t 1 1 1", "u 0 2 0")
			if want := []string{`extra {"id":1}`, `different {"id":2} big`, `missing {"id":70}`}; name == "json" && !slices.Equal(r.Tables[0].named(), want) {
				t.Errorf("named %q", r.Tables[0].named())
			}
			if !r.Equal || len(r.After) != 2 {
				t.Errorf("after the repair: %+v", r)
			}
			if name != "json" && name != "debezium" && name != "cloudevents" {
				return
			}
			sent := readKafka(t, f.broker, f.name+".")
			// Two rows, and three deletes with their tombstones.
			if len(sent)-before != 8 {
				t.Errorf("the repair sent %d records", len(sent)-before)
			}
		})
	}
}

// verifyLoad keeps a few rows changing, and changing back, until the test ends.
func verifyLoad(db *database) {
	ctx, stop := context.WithCancel(db.t.Context())
	var writing sync.WaitGroup
	conn := db.connect()
	db.t.Cleanup(func() { stop(); writing.Wait() })
	writing.Go(func() {
		for random := rand.New(rand.NewPCG(1, 2)); ctx.Err() == nil; {
			id := random.IntN(8) + 1
			if err := conn.Exec("begin", fmt.Sprintf("update t set n = 1 - n where id = %d", id),
				fmt.Sprintf("delete from t where id = %d", 10+id), fmt.Sprintf("delete from bag where n = %d", id), "commit",
				fmt.Sprintf("insert into t values (%d, 0, 'back')", 10+id), fmt.Sprintf("insert into bag values (%d), (%[1]d)", id),
				fmt.Sprintf("update t set id = %d - id, big = 'moved' where id in (%d, %d)", 100_000, 20+id, 100_000-20-id)); err != nil {
				db.t.Error(err)
				return
			}
		}
	})
}

// verifyTables makes those that verifyLoad writes to. Updates of t leave a column out of the log.
func verifyTables(db *database) *database {
	db.exec("create table t (id int primary key, n int, big text)", "create table bag (n int)", "insert into bag values (100), (100), (101)")
	if db.isPostgres() {
		db.exec("alter table t alter big set storage external", "alter table bag replica identity full")
	}
	db.exec(db.insertRange("t", 1, 900, "0", "repeat('x', 2500)"))
	return db
}

func TestVerifyRaisesNoFalseAlarmOnABusyTopic(t *testing.T) {
	for name, server := range map[string]func(*testing.T) *database{
		"postgres": func(t *testing.T) *database { return newDatabase(t, sharedPostgres(t)) },
		"mysql":    func(t *testing.T) *database { return newDatabase(t, sharedMySQL(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			db := verifyTables(server(t))
			f := verifiedKafkaFeed(db, "--format", "debezium", "--with", "topic.creation.default.partitions=2").catchUp()
			f.skipChanges("delete from t where id = 500", "update t set n = 7 where id = 501", "delete from bag where n = 100")
			running := f.start().awaitStreaming()
			verifyLoad(db)
			r := f.verify(0, "--repair").expect(t, "bag 0 2 0", "t 0 1 1")
			if named := r.Tables[0].named(); !slices.Equal(named, []string{`extra {"n":100}`}) || r.After[1].State != "equal" {
				t.Errorf("named %q: %+v", named, r)
			}
			running.awaitLog("missing=0 extra=1 different=1 sent=1", 1)
		})
	}
}

func TestVerifySaysWhatItCannotJudge(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table t (id int primary key, v text)", "create table quiet (id int primary key)", "create table bag (n int)",
		"create table people (mail varchar(50) primary key, secret text)", "insert into people values ('ann@example.com', 'hunter2')",
		"create table shared (id int primary key, owner int)", "insert into shared values (1, 7), (2, 7)")
	f := verifiedKafkaFeed(db, "--with", "delivery=at-least-once", "--with", "column.mask.with.3.chars=.*people.(mail|secret)",
		"--with", "message.key.columns=.*shared:owner", "--with", `row-filters={matcher = ["*.t"], where = "id < 10"}`)
	f.do("verify").exits(2, "no checkpoint")
	f.catchUp().skipChanges("insert into people values ('bob@example.com', 'swordfish')", "insert into t values (11, 'filtered')")
	f.verifyEqual("t", "quiet")
	db.insertIDs(1, 1)
	p := f.do("verify").exits(1, "differs from the source in 1 of 5 tables")
	for _, said := range []string{
		"bag: not compared, because it has no key", "quiet: equal, 0 rows", `missing   "hidden"`, "shared: not compared, because several of its rows have the same key",
		".t: not judged, because the feed is stopped, with changes to deliver",
	} {
		p.expectSaid(said)
	}
	if all := p.stdout.String() + p.stderr.String(); strings.Contains(all, "example.com") || strings.Contains(all, "swordfish") {
		t.Errorf("a masked value shows:\n%s", all)
	}
	f.do("verify", "bag").exits(2, "could not be compared")
	f.do("verify", "--with", "encoding=avro", "--with", "schema.registry.url=http://127.0.0.1:1", "--format", "debezium").exits(2, "Avro")
	fileFeed(db).do("verify").exits(2, "only a database or Kafka")
}

func TestVerifyRepairsAFeedThatHasLostItsSlot(t *testing.T) {
	t.Parallel()
	db := idTable(newDatabase(t, sharedPostgres(t)))
	db.insertIDs(1, 3)
	f := verifiedKafkaFeed(db).catchUp()
	eventually(t, "the slot to be dropped", func() bool { return db.server.Exec(db.name, "select pg_drop_replication_slot('"+f.name+"')") == nil })
	db.exec("delete from t where id = 1", "update t set v = 'new' where id = 2")
	forged := &kgo.Record{Topic: f.topic(), Key: []byte(`{"old":"key"}`), Value: []byte(`{"after":{"v":"x"},"op":"c"}`)}
	must(t, kafkaClient(t, f.broker).ProduceSync(t.Context(), forged).FirstErr())
	if r := f.verify(0, "--repair").expect(t, "t 0 2 1"); r.Gap == "" || !r.Equal {
		t.Errorf("%+v", r)
	}
	db.insertIDs(4, 4)
	got := f.catchUp().summary()[4:]
	slices.Sort(got)
	if want := []string{`c {"id":4}`, `d {"id":1}`, `r {"id":2}`, `tombstone {"id":1}`, `tombstone {"old":"key"}`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRecopyDeletesFromACompactedTopic(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table parent (id int primary key)", "insert into parent values (1), (2), (3)",
		"create table t (id int primary key, foreign key (id) references parent (id) on delete cascade)", "insert into t values (1), (2), (3)")
	f := verifiedKafkaFeed(db)
	f.createTopic(f.topic(), 1, map[string]*string{"cleanup.policy": new("compact")})
	f.catchUp()
	db.exec("delete from parent where id = 1")
	f.catchUp().verify(1).expect(t, "t 0 1 0")
	f.do("recopy", "t").exits(0).expectSaid("is removed from the sink")
	f.catchUp()
	db.exec("delete from parent where id = 2")
	f.do("recopy", "t", "--where", "id > 2").exits(0)
	f.catchUp()
	var got []string
	for _, r := range readTopics(t, f.broker, f.topic())[3:] {
		if !r.isTombstone() {
			got = append(got, r.envelope(t).Op+" "+string(r.Key))
		}
	}
	if want := []string{`r {"id":2}`, `r {"id":3}`, `d {"id":1}`, `r {"id":3}`, `d {"id":2}`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestVerifyFoldsMinimalImagesAndTruncates(t *testing.T) {
	for _, format := range []string{"debezium", "canal"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, sharedMySQL(t))
			db.exec("create table t (id int primary key, n int, v text, day date, j json)", db.insertRange("t", 1, 9, "0", "'old'", "null", "null"),
				"create table bag (n int)", "insert into bag values (1), (1)")
			f := verifiedKafkaFeed(db, "--format", format, "--with", "unlogged=mark").catchUp()
			db.exec("truncate t", "set sql_mode = ''", db.insertRange("t", 5, 12, "0", "'new'", "'0000-00-00'", "'null'"),
				"set binlog_row_image = minimal", "update t set n = 1", "delete from t where id = 6")
			db.exec("alter table bag add later int default 3", "insert into bag values (1, 4)")
			f.catchUp().verifyEqual()
			db.exec("set binlog_row_image = minimal", "update t set id = 20 where id = 12")
			if r := f.catchUp().verify(0, "--repair").expect(t, "t partial"); r.Tables[1].Doubtful != 1 || !r.Equal {
				t.Errorf("%+v", r)
			}
		})
	}
}
