package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

var truncated = []string{"t null"}

func TestRecopyReachesAStoppedFeedAndARunningOne(t *testing.T) {
	forEachFeed(t, func(t *testing.T, f *feed) {
		f.db.exec(f.db.insertRange("t", 1, 20))
		f.do("recopy", "t").exits(2, "has no checkpoint")
		f.catchUp().do("recopy", f.db.schema()+".t").exits(0)
		if s := f.status(0); len(s.Requests) != 1 || !slices.Equal(s.Requests[0].Tables, []string{f.db.schema() + ".t"}) {
			t.Errorf("the requests are %+v", s.Requests)
		}
		want := slices.Concat(truncated, copied(1, 20))
		f.catchUp().catchUp().expect(want...)

		run := f.start().awaitStreaming()
		f.do("recopy", "t", "--where", "id > 17 or id < 0 -- the newest").exits(0)
		want = append(want, copied(18, 20)...)
		f.awaitRecords(len(want))
		f.db.exec("insert into t values (21)")
		f.awaitRecords(len(want) + 1)
		eventually(t, "the request to be gone", func() bool { return len(f.status(0).Requests) == 0 })
		if !run.running() || strings.Contains(run.stderr.String(), "reconnecting") {
			t.Errorf("the feed was disturbed:\n%s", &run.stderr)
		}
		run.signal(os.Interrupt)
		run.exits(0)
		want = append(want, inserted(21, 21)...)

		// A feed of the same name does not inherit a request.
		f.do("recopy", "t").exits(0)
		f.drop().exits(0)
		f.catchUp().expect(want...)
	})
}

func TestRecopyRefusesAtOnceWhatTheFeedCouldNotDo(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec(pgTable, "create table other (id int primary key)", "create table keyless (id int)", "insert into t values (1)")
		if db.isPostgres() {
			db.exec("alter table keyless replica identity full")
		}
		f := fileFeed(db).catchUp("--tables", db.schema()+".*,!*.other")
		for want, arguments := range map[string][]string{
			"did you mean " + db.schema() + ".keyless?": {"keyles"},
			"does not capture table":                    {"other"},
			"has no key":                                {"keyless", "--where", "id = 1"},
			"--where is empty":                          {"t", "--where", ""},
			"nothing":                                   {"t", "--where", "nothing = 1"},
			"nowhere":                                   {"t", "--where", "id in (select id from " + db.schema() + ".nowhere)"},
			"true) or (true":                            {"t", "--where", "true) or (true"},
			"delete from t":                             {"t", "--where", "true; delete from t"},
			"order by":                                  {"t", "--where", "true order by 1"},
			"id = ?":                                    {"t", "--where", "id = ?"},
			"id = $1":                                   {"t", "--where", "id = $1"},
		} {
			f.do("recopy", arguments...).exits(2, want)
		}
		if s := f.status(0); len(s.Requests) > 0 || db.value("select count(*) from t") != "1" {
			t.Errorf("a refused request has had an effect: %+v", s.Requests)
		}
	})
}

func TestRecopyNeedsToReadTheTableAndTakesAPartitionedOneWhole(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key) partition by range (id)", "create table low partition of t for values from (0) to (2)",
		"create table high partition of t default", "insert into t values (1), (2), (3)", "create publication p for table t")
	role := pgRole(db, "replication")
	f := fileFeed(db, "--with", "publication.name=p", "--with", "snapshot.max.threads=1")
	f.from = pgURLAs(db, role+":s3cret%2Fpw")
	f.catchUp().do("recopy", "t").exits(2, `GRANT SELECT ON "public"."high"`)
	db.exec("grant select on low, high to " + role)
	f.do("recopy", "t", "--where", "id <> 2").exits(0)
	f.catchUp().expect(`r {"id":3}`, `r {"id":1}`)
}

func TestAConditionThatFailsOnARowIsGivenUpAndTheFeedGoesOn(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec(pgTable, db.insertRange("t", 1, 3))
		f := fileFeed(db).catchUp()
		f.do("recopy", "t", "--where", "1 = (select 1 from "+db.schema()+".t u where u.id <= t.id)").exits(0)
		db.exec("insert into t values (4)")
		f.attempt().exits(1, "was given up", "more than", "all else is delivered")
		f.catchUp().expect(inserted(4, 4)...)
		if s := f.status(0); len(s.Failed) != 1 || s.Copying != nil {
			t.Errorf("the status is %+v", s)
		}
		f.do("recopy", "t", "--where", "id = 1").exits(0)
		f.catchUp().expect(`c {"id":4}`, `r {"id":1}`)
		if s := f.status(0); len(s.Failed) > 0 {
			t.Errorf("the failure is still shown: %+v", s.Failed)
		}
	})
}

func TestARequestOfAnotherVersionIsLeftAndNamed(t *testing.T) {
	f := fileFeed(pgDatabase(t, pgTable, "insert into t values (1)")).catchUp()
	must(t, os.WriteFile(filepath.Join(f.state, f.name, "request-1"), []byte(`{"version":3}`), 0o600))
	f.do("recopy", "t").exits(0)
	f.attempt().exits(0).awaitLog("request-1 is damaged, or not in format version 1", 1)
	f.expect("t null", `r {"id":1}`)
	if s := f.status(0); len(s.Problems) != 1 {
		t.Errorf("the status is %+v", s)
	}
}

// A killed feed leaves a transaction open, which hides all after it from a read-committed consumer.
func TestARequestShowsBehindAnOpenKafkaTransaction(t *testing.T) {
	f := kafkaFeed(pgDatabase(t, pgTable, "insert into t values (1)"), sharedKafka(t).Addr()).catchUp()
	before := f.status(0).Position
	client := kafkaClient(t, f.broker, kgo.TransactionalID("tailrace-"+f.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "_tailrace." + f.name, Key: []byte("checkpoint"), Value: []byte("never committed")}).FirstErr())
	f.do("recopy", "t").exits(0)
	if s := f.status(0); len(s.Requests) != 1 || s.Position != before {
		t.Errorf("the status is %+v", s)
	}
	f.catchUp().expect("t null", `r {"id":1}`)
	if s := f.status(0); len(s.Requests) > 0 {
		t.Errorf("the status is %+v", s)
	}
}

func TestAChangefeedThatHasDeliveredRowsCanBeCheckedAndRecopied(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := changefeedToFile(db).catchUp()
	db.exec("insert into t values (1)")
	f.catchUp().do("check").exits(0)
	f.do("recopy", "t", "--where", "id = 1").exits(0)
	f.catchUp().expectAfters(`[1] {"id": 1}`, `[1] {"id": 1}`)
}

func TestRecopySaysWhetherATruncateIsSentAndRefusesOneThatWouldStopTheFeed(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec(pgTable, "insert into t values (1)")
		const sent, unsent = "after a truncate event", "no truncate event"
		for _, c := range []struct {
			flags   []string
			says    string
			records int
		}{
			{nil, sent, 2},
			{with("skipped.operations=t"), unsent, 1},
			{with(`event-filters={matcher = ["*.t"], ignore-event = ["all ddl"]}`), unsent, 1},
			{with(`event-filters={matcher = ["*.u"], ignore-event = ["all ddl"]}`), sent, 2},
			{with("flatten", "skipped.operations=t"), unsent, 1},
			{with("flatten", "delete.tombstone.handling.mode=drop"), unsent, 1},
			{with("flatten"), "", 1},
			{[]string{"--format", "cockroach"}, "", 1},
		} {
			f := fileFeed(db, c.flags...).catchUp()
			if c.says != "" {
				f.do("recopy", "t").exits(0).expectSaid(c.says)
			} else {
				f.do("recopy", "t").exits(2, "would stop the feed", "--where true")
				f.do("recopy", "t", "--where", "true").exits(0)
			}
			if got := f.catchUp().records(); len(got) != c.records {
				t.Errorf("with %v got %d records, want %d", c.flags, len(got), c.records)
			}
		}
	})
}

func TestRecopyKnowsThatAParentsFilterDropsItsPartitionsTruncates(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key) partition by range (id)", "create table leaf partition of t default", "insert into t values (1)")
	f := fileFeed(db, with(`event-filters={matcher = ["*.t"], ignore-event = ["truncate table"]}`)...).catchUp()
	f.do("recopy", "leaf").exits(0).expectSaid("no truncate event")
	f.catchUp().expect(`r {"id":1}`)
}
