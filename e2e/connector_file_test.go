package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// filedFeed is a connector's file, whose messages go to a cluster of their own.
type filedFeed struct {
	t                  *testing.T
	db                 *database
	name, file, broker string
	// seen counts each topic's messages that news has returned.
	seen map[string]int
}

func newFiledFeed(db *database, settings testserver.Properties) *filedFeed {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(1), kfake.AllowAutoTopicCreation())
	must(db.t, err)
	db.t.Cleanup(cluster.Close)
	f := &filedFeed{db.t, db, uniqueName("filed"), filepath.Join(db.t.TempDir(), "connector.json"), cluster.ListenAddrs()[0], map[string]int{}}
	config := testserver.Properties{
		"connector.class": "MySqlConnector", "topic.prefix": "p", "database.hostname": "127.0.0.1", "database.port": strconv.Itoa(db.server.Port),
		"database.user": "${env:CDC_USER}", "database.include.list": db.name, "include.schema.changes": "false", "max.batch.size": "10",
	}
	if db.isPostgres() {
		config = config.With(testserver.Properties{"connector.class": "PostgresConnector", "database.dbname": db.name, "slot.name": f.name})
	}
	content, err := json.Marshal(map[string]any{"name": f.name, "config": config.With(settings)})
	must(db.t, err)
	must(db.t, os.WriteFile(f.file, content, 0o600))
	return f
}

func (f *filedFeed) do(verb string, more ...string) *process {
	f.t.Helper()
	env := []string{"CDC_USER=" + f.db.server.User, "KAFKA_BROKERS=" + f.broker}
	return tailrace(f.t, env, slices.Concat([]string{verb, f.file, "--to", "kafka://" + f.broker}, more)...)
}

// news returns the changes since its last call, each as its table, operation and id.
func (f *filedFeed) news() string {
	var news []string
	count := map[string]int{}
	for _, r := range readTopics(f.t, f.broker, "p.") {
		if count[r.Topic]++; count[r.Topic] > f.seen[r.Topic] && !strings.HasSuffix(r.Topic, ".signals") {
			e := r.envelope(f.t)
			news = append(news, fmt.Sprintf("%s:%s%s", r.Topic[strings.LastIndex(r.Topic, ".")+1:], e.Op, e.After["id"]))
		}
	}
	f.seen = count
	return strings.Join(news, " ")
}

func (f *filedFeed) catchUp(want string) *process {
	f.t.Helper()
	p := f.do("run", "--until", "caught-up").exits(0)
	if got := f.news(); got != want {
		f.t.Fatalf("got %q, want %q:\n%s", got, want, &p.stderr)
	}
	return p
}

func filedTables(db *database) *database {
	for _, table := range []string{"a", "b", "other"} {
		db.exec("create table "+table+" (id int primary key)", "insert into "+table+" values (1), (2)")
	}
	return db
}

func TestEveryVerbTakesAConnectorsFileAndItsImport(t *testing.T) {
	t.Parallel()
	db := filedTables(newDatabase(t, sharedPostgres(t)))
	f := newFiledFeed(db, testserver.Properties{"table.include.list": `public\.[A-B]`})
	tailrace(t, nil, "run", f.file).exits(2, "give --to kafka://")
	tailrace(t, nil, "run", f.file, "--to", "kafka://"+f.broker).exits(2, "the variable CDC_USER is not set")
	f.do("run", "--with", "transforms=x").exits(2, "transforms.x.type")
	f.do("check").exits(0)
	if log := f.catchUp("a:r1 a:r2 b:r1 b:r2").stderr.String(); strings.Count(log, "max.batch.size") != 1 {
		t.Errorf("the ignored property is not listed once:\n%s", log)
	}

	imported := tailrace(t, nil, "import", f.file).exits(0).stdout.String()
	f.file = filepath.Join(t.TempDir(), "feed.yaml")
	must(t, os.WriteFile(f.file, []byte(imported), 0o600))
	db.exec("insert into a values (3)", "insert into other values (3)", "truncate b")
	f.catchUp("a:c3")
	f.do("recopy").exits(2, "<table>")
	f.do("recopy", "a", "--where", "id = 2").exits(0)
	f.catchUp("a:r2")
	f.do("verify", "a").exits(0)
	db.exec("insert into a values (4)")
	f.do("seek", "now").exits(0)
	f.catchUp("")
	if status := f.do("status").exits(0).stdout.String(); !strings.Contains(status, f.name) {
		t.Errorf("the status is %s", status)
	}
	f.do("drop").exits(0)
}

func TestAFaultInAConnectorsValueNamesItsProperty(t *testing.T) {
	t.Parallel()
	db := &database{t, &testserver.Database{Kind: testserver.MySQL, User: "u"}, "db"}
	for property, value := range map[string]string{"decimal.handling.mode": "exact", "table.include.list": "(?!a).*", "producer.override.compression.type": "rar"} {
		f := newFiledFeed(db, testserver.Properties{"database.port": "1", property: value})
		f.do("run").exits(2, "tailrace: "+property+": ")
		f.do("import").exits(2, "tailrace: "+property+": ")
	}
}

func TestSignalsAreObeyedOnce(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQL(t)} {
		db := filedTables(newDatabase(t, server))
		db.exec("create table signals (id varchar(42) primary key, type varchar(32), data varchar(2048))")
		in := db.schema() + "."
		f := newFiledFeed(db, testserver.Properties{
			"table.include.list": in + "a," + in + "b", "signal.data.collection": in + "signals", "snapshot.mode": "no_data", "signal.enabled.channels": "source,kafka",
		})
		f.catchUp("")
		db.exec(`insert into signals values ('1', 'execute-snapshot', '{"data-collections": ["`+in+`.*"], "additional-conditions": [{"data-collection": "`+in+`b", "filter": "id > 1"}]}')`,
			`insert into signals values ('2', 'execute-snapshot', 'not JSON'), ('3', 'execute-snapshot', '{"data-collections": ["`+in+`other"]}'), ('4', 'stop-snapshot', null)`)
		if log := f.catchUp("a:r1 a:r2 b:r2").stderr.String(); strings.Count(log, "a signal is passed over") != 3 {
			t.Errorf("three signals deserve a warning:\n%s", log)
		}

		client, err := kgo.NewClient(kgo.SeedBrokers(f.broker), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("p-signal"))
		must(t, err)
		t.Cleanup(client.Close)
		signal := func(prefix, table string) {
			must(t, client.ProduceSync(t.Context(), kgo.KeyStringRecord(prefix, `{"type": "execute-snapshot", "data": {"data-collections": ["`+in+table+`"]}}`)).FirstErr())
		}
		signal("another", "a")
		signal("p", "b")
		f.catchUp("b:r1 b:r2")
		running := f.do("run").awaitStreaming()
		signal("p", "a")
		var news string
		eventually(t, "the copy", func() bool {
			news = strings.TrimSpace(news + " " + f.news())
			return strings.HasSuffix(news, "a:r2")
		})
		running.kill()
		if f.catchUp(""); news != "a:r1 a:r2" {
			t.Errorf("got %q", news)
		}
	}
}

func TestSnapshotModeAlwaysCopiesAtEveryRun(t *testing.T) {
	t.Parallel()
	db := filedTables(newDatabase(t, sharedMariaDB(t)))
	f := newFiledFeed(db, testserver.Properties{"connector.class": "MariaDbConnector", "snapshot.mode": "always", "snapshot.include.collection.list": db.name + ".a"})
	f.catchUp("a:r1 a:r2")
	f.do("verify", "a").exits(0)
	db.exec("insert into b values (3)")
	f.catchUp("a:r1 a:r2 b:c3")
}
