package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// with turns options into flags.
func with(options ...string) (flags []string) {
	for _, option := range options {
		flags = append(flags, "--with", option)
	}
	return flags
}

// withOptions turns space-separated options into flags.
func withOptions(options string) []string { return with(strings.Fields(options)...) }

func TestOptionsEqualDebeziums(t *testing.T) {
	columns := []string{
		`column.exclude.list=.*\.people\.secret,.*\.orders\.SHOP`, `column.mask.with.5.chars=.*\.people\.pin,.*\.logins\.name`,
		`column.mask.hash.SHA-256.with.salt.pep.per=.*\.people\.(email|phone|bio)`, `column.mask.hash.v2.MD5.with.salt.sel=.*\.logins\.token`,
		`column.truncate.to.4.chars=.*\.people\.(note|code|photo|born)`, `message.key.columns=.*\.orders:ref,shop`,
		`column.propagate.source.type=.*\.people\.(id|pin|height)`, `datatype.propagate.source.type=.*\.orders\.varchar`,
		"schema.name.adjustment.mode=avro", "field.name.adjustment.mode=avro_unicode", "provide.transaction.metadata=true",
	}
	others := []string{
		`column.include.list=.*\.(id|name|photo|total|1st|with space|a\.b)`, "schema.name.adjustment.mode=avro_unicode", "field.name.adjustment.mode=avro",
		"skipped.operations=d", "binary.handling.mode=base64", `column.truncate.to.5.chars=.*\.photo`,
		"provide.transaction.metadata=true", "topic.transaction=bounds",
	}
	for _, c := range []struct {
		name, script string
		server       func(*testing.T) *testserver.Database
		options      []string
	}{
		{"postgres columns", "postgres", sharedPostgres, append([]string{"message.prefix.include.list=audit.*"}, columns...)},
		{"postgres others", "postgres", sharedPostgres, others},
		{"mysql columns", "mysql", sharedMySQLGTID, columns},
		{"mariadb others", "mysql", sharedMariaDB, others},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, want := readBesideDebezium(t, c.server(t), "options."+c.script+".sql", c.options...)
			expectSameMessages(t, withoutIncidentals(got), withoutIncidentals(want))
		})
	}
}

// withoutIncidentals removes what only Debezium's way of working gives: transactions without events, and the time of
// the transaction before, on a logical message outside any and on MariaDB's BEGIN.
func withoutIncidentals(records []record) (kept []record) {
	for _, r := range records {
		if bytes.Contains(r.Value, []byte(`"event_count":0,"data_collections":[]`)) {
			kept = kept[:len(kept)-1]
			continue
		}
		if strings.HasSuffix(r.Topic, ".message") || mariaDBBegin.Match(r.Value) {
			r.Value = anyTime.ReplaceAll(r.Value, []byte(`"time":0`))
		}
		kept = append(kept, r)
	}
	return kept
}

var (
	anyTime      = regexp.MustCompile(`"ts_[mun]s":\d+`)
	mariaDBBegin = regexp.MustCompile(`"BEGIN","id":"\d+-\d+-\d+"`)
)

func TestConcealedColumnsShowNowhere(t *testing.T) {
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQL(t)} {
		for _, format := range []string{"json", "debezium"} {
			db := newDatabase(t, server)
			db.exec("create table t (id int primary key, gone varchar(20) default 'secret1', starred varchar(20) not null default 'secret2')")
			f := fileFeed(db, append(with(`column.exclude.list=.*\.gone`, `column.mask.with.3.chars=.*\.starred`,
				// Debezium would let either of these take the place of the mask.
				`column.truncate.to.7.chars=.*\.hashed`, `column.propagate.source.type=.*`,
				`column.mask.hash.v2.SHA-1.with.salt.secret=3=.*\.hashed`), "--format", format)...).catchUp()
			db.exec("insert into t (id) values (1)", "alter table t add hashed varchar(9) default 'secret4'",
				"update t set id = 2, gone = 'secret5', starred = 'secret6', hashed = 'secret7'", "delete from t")
			run := f.attempt().exits(0)
			written, err := os.ReadFile(f.file)
			must(t, err)
			if at := strings.Index(string(written)+run.stderr.String(), "secret"); at >= 0 {
				t.Errorf("%s, %s: %.300s", server.Kind, format, (string(written) + run.stderr.String())[max(0, at-200):])
			}
			records := f.records()
			if after := records[3].envelope(t).After; len(records) != 6 || len(f.allRecords()) == 6 || len(after) != 3 ||
				string(after["starred"]) != `"***"` || string(after["hashed"]) != `"6f99e8bc4"` {
				t.Errorf("%s, %s: %d records, with %s", server.Kind, format, len(records), after)
			}
		}
	}
}

func TestAMaskThatCannotApplyStopsTheFeed(t *testing.T) {
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table u (id int primary key)", "create table t (id int primary key, pin int)")
	f := fileFeed(db).catchUp()
	db.exec("begin", "insert into u values (1)", "insert into t values (2, 1234)", "commit")
	f.attempt(with(`column.mask.with.4.chars=.*\.pin`)...).exits(2, "public.t in transaction", "column pin is of type", "column.exclude.list")
	f.expect(`c {"id":1}`)
	f.attempt(with(`column.exclude.list=public\.t\..*`)...).exits(0).awaitLog("keys show its true value", 1)
	f.expect(`c {"id":1}`, `c {"id":2}`)
	if after := f.records()[1].envelope(t).After; len(after) != 0 {
		t.Errorf("got %s", after)
	}
}

func TestBadColumnOptionsAreRefusedWithoutTheirSalt(t *testing.T) {
	for options, want := range map[string]string{
		"column.mask.hash.SHA-9.with.salt.pepper=a":                 "ALGORITHM must be",
		"column.mask.hash.SHA-256.with.salt.pepper=a(?=b)(":         "RE2",
		"column.mask.hash.SHA-256.with.salt.pepper":                 "has a value that it cannot take",
		"column.mask.hash.SHA-256.with.salt.pepper=":                "has a value that it cannot take",
		"column.mask.hash.SHA-256.with.slat.pepper=a":               "is not an option",
		"colum.msk.hash.SHA-256.with.salt.pepper=a":                 "is not an option",
		"column.mask.with.99999999.chars=a":                         "N can be",
		"column.exclude.list=a)|(b":                                 "RE2",
		"column.include.list=a column.exclude.list=b":               "give only one",
		"message.key.columns=public.t":                              "TABLE:COLUMN",
		"provide.transaction.metadata topic.transaction=message":    "choose another",
		"heartbeat.interval.ms=-1":                                  "MILLISECONDS",
		"extended.headers.enabled=true":                             "write extended.headers.enabled=false",
		"enable_output_virtual_generated_column=2 unlogged=perhaps": "true|false",
	} {
		arguments := append([]string{"run", "--from", sharedPostgres(t).URL("postgres")}, with(strings.Fields(options)...)...)
		if said := tailrace(t, nil, arguments...).exits(2, want).stderr.String(); strings.Contains(said, "pepper") {
			t.Errorf("the salt shows in %s", said)
		}
	}
}

func TestNamesThatWouldCollideStopTheFeed(t *testing.T) {
	db := newDatabase(t, sharedPostgres(t))
	db.exec(`create table t (id int primary key, "a b" int, "a-b" int)`)
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1, 2, 3)")
	f.attempt(with("field.name.adjustment.mode=avro")...).exits(1, "public.t", "columns a b and a-b would both be the field a_b")
	f.attempt(with("provide.transaction.metadata", "topic.transaction=public.t")...).exits(1, "public.t", "would share the topic")
	f.catchUp(with("field.name.adjustment.mode=avro_unicode")...).expect(`c {"id":1}`)
}

func TestVirtualColumnsCanBeSwitched(t *testing.T) {
	for _, c := range []struct {
		server           *testserver.Database
		byDefault, shown string
	}{
		{sharedPostgres(t), `{"id":1}`, `{"id":1,"twice":null} ["twice"]`},
		{sharedMySQL(t), `{"id":1,"twice":2}`, `{"id":1,"twice":2}`},
		{sharedMariaDB(t), `{"id":1,"twice":2}`, `{"id":1,"twice":2}`},
	} {
		db := newDatabase(t, c.server)
		db.exec("create table t (id int primary key, twice int generated always as (id * 2) virtual)")
		feeds := map[*feed]string{
			fileFeed(db): c.byDefault,
			fileFeed(db, with("enable_output_virtual_generated_column=1")...):     c.shown,
			fileFeed(db, with("enable_output_virtual_generated_column=false")...): `{"id":1}`,
		}
		for f := range feeds {
			f.catchUp()
		}
		db.exec("insert into t (id) values (1)")
		for f, want := range feeds {
			r := f.catchUp("--format", "debezium").records()[0]
			after, err := json.Marshal(r.envelope(t).After)
			must(t, err)
			if got := strings.TrimSpace(string(after) + " " + r.Headers["__tailrace.padding.after"]); got != want {
				t.Errorf("%s with %q: got %s, want %s", c.server.Kind, f.flags, got, want)
			}
		}
	}
}

func TestAnIdleFeedSendsHeartbeats(t *testing.T) {
	db := idTable(newDatabase(t, sharedMySQL(t)))
	f := kafkaFeed(db, sharedKafka(t).Addr(), append(with("heartbeat.interval.ms=100", "topic.creation.default.partitions=5"), "--format", "debezium")...)
	began, running := time.Now(), f.start().awaitStreaming()
	var beats []record
	eventually(t, "heartbeats", func() bool {
		beats = readTopics(t, f.broker, "__debezium-heartbeat."+f.name+".")
		return len(beats) >= 5
	})
	if most := int(time.Since(began) / (100 * time.Millisecond)); len(beats) > most || slices.ContainsFunc(beats, func(r record) bool { return r.Partition != 0 }) {
		t.Errorf("got %d heartbeats in time for %d, or some outside the first partition", len(beats), most)
	}
	const key = `{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"serverName"}],"optional":false,` +
		`"name":"io.debezium.connector.common.ServerNameKey","version":1},"payload":{"serverName":"NAME"}}`
	const value = `{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"ts_ms"}],"optional":false,` +
		`"name":"io.debezium.connector.common.Heartbeat","version":1},"payload":{TIME}}`
	if r := beats[0]; string(r.Key) != strings.Replace(key, "NAME", f.name, 1) || anyTime.ReplaceAllString(string(r.Value), "TIME") != value {
		t.Errorf("got %s %s", r.Key, r.Value)
	}
	db.insertIDs(1, 3)
	f.awaitRecords(3)
	running.kill()
	if records := f.catchUp().records(); len(records) != 3 {
		t.Errorf("after a restart there are %d records of 3 rows", len(records))
	}
}
