package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/tailrace-cdc/tailrace/outbox"
)

// outboxTable is the least that the router needs.
const outboxTable = "create table outbox (id int primary key, aggregatetype varchar(40), aggregateid varchar(40), payload varchar(40))"

func (db *database) insertEvents(first, last int) {
	db.t.Helper()
	db.exec(db.insertRange("outbox", first, last, "'order'", "'key'", "'{}'"))
}

// expectEvents gives each record as its topic, without the feed's name, and any id.
func (f *feed) expectEvents(want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.records() {
		got = append(got, strings.TrimSpace(strings.TrimPrefix(r.Topic, f.name+"."+f.db.schema()+".")+" "+r.Headers["id"]))
	}
	expectLines(f.t, got, want)
}

func (db *database) open() (*sql.DB, outbox.Dialect) {
	if db.isPostgres() {
		return own(sql.Open("pgx", db.url()))(db.t), outbox.Postgres
	}
	return own(sql.Open("mysql", db.server.User+"@tcp("+db.server.Addr()+")/"+db.name+"?loc=Local"))(db.t), outbox.MySQL
}

func TestOutboxPublishesWhatAnApplicationCommits(t *testing.T) {
	t.Parallel()
	const traceparent, payload = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", `{"z":0.10000000000000000001,"a":"<\u0000🐝>","none":null}`
	trace := func(context.Context) map[string]string {
		return map[string]string{"traceparent": traceparent, "tracestate": "a=1,b=c:2"}
	}
	event := outbox.Event{
		AggregateType: "order", AggregateID: "o'1", Type: "Placed", Payload: json.RawMessage(payload), Additional: map[string]any{`ten"an` + "`t": "acme"},
		Time: time.Date(2020, 1, 2, 4, 4, 5, 678e6, time.FixedZone("", 3600)),
	}
	forEachSource(t, func(t *testing.T, db *database) {
		pool, dialect := db.open()
		table := outbox.Table{Dialect: dialect, Additional: []outbox.Column{{Name: `ten"an` + "`t", Type: "varchar(10)"}}, Trace: trace}
		db.exec(table.DDL(), table.DDL())
		f := kafkaFeed(db, sharedKafka(t).Addr(), "--with", "outbox=outboxevent", "--with", "table.field.event.timestamp=timestamp",
			"--with", `table.fields.additional.placement=ten"an`+"`t:header:tenant")
		f.flags = append(f.flags, "--with", "route.topic.replacement="+f.name+".event.${routedByValue}")
		keeping := table
		keeping.KeepRows = true
		publishers := []func(context.Context, outbox.Tx, outbox.Event) (string, error){table.Publish, keeping.Publish}
		if db.isPostgres() {
			f.flags, publishers = append(f.flags, "--with", "outbox.prefix=outbox"), append(publishers, outbox.Log{Trace: trace}.Publish)
		}
		f.catchUp()

		var ids []string
		for _, publish := range publishers {
			for _, commits := range []bool{false, true} {
				tx, err := pool.Begin()
				must(t, err)
				id, err := publish(t.Context(), outbox.SQL(tx), event)
				if must(t, err); commits {
					ids = append(ids, id)
					must(t, tx.Commit())
				}
				_ = tx.Rollback()
			}
			if db.isPostgres() {
				conn, err := pgx.Connect(t.Context(), db.url())
				must(t, err)
				must(t, pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
					id, err := publish(t.Context(), outbox.Pgx(tx), event)
					ids = append(ids, id)
					return err
				}))
				must(t, conn.Close(t.Context()))
			}
		}

		var got []string
		for _, raw := range readKafka(t, f.catchUp().broker, f.name+".event.") {
			r := recordOf(raw)
			if got = append(got, r.Headers["id"]); r.Topic != f.name+".event.order" || string(r.Key) != `"o'1"` || string(r.Value) != payload || !raw.Timestamp.Equal(event.Time) ||
				r.Headers["traceparent"] != traceparent || r.Headers["tracestate"] != "a=1,b=c:2" || r.Headers["tenant"] != "acme" {
				t.Errorf("%s has %s: %s, %v at %s", r.Topic, r.Key, r.Value, r.Headers, raw.Timestamp)
			}
		}
		if kept := db.value("select count(*) from outboxevent"); !slices.Equal(got, ids) || kept != fmt.Sprint(len(ids)/len(publishers)) {
			t.Errorf("got %q, want %q, and %s rows are kept", got, ids, kept)
		}
	})
}

func TestOutboxFlowsBesideOtherTablesAndStopsAtABadRow(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(_ *testing.T, db *database) {
		idTable(db).exec(outboxTable)
		alone := fileFeed(db, "--with", "outbox=outbox", "--with", "outbox.dead.letter.topic=unrouted").catchUp()
		f := fileFeed(db, "--with", "outbox=outbox", "--tables", db.schema()+".t", "--with", "provide.transaction.metadata=true").catchUp()
		db.exec("begin", "insert into outbox values (1, 'order', 'k', '{}')", "insert into t (id) values (1)", "insert into outbox values (2, 'order', 'k', '{}')",
			"delete from outbox where id = 1", "insert into t (id) values (2)", "insert into outbox values (3, 'order', 'k', '{}')", "commit", "truncate outbox",
			"insert into outbox values (4, 'order', 'k', '{}'), (5, 'no topic', 'k', '{}'), (6, 'order', 'k', '{}')", "update outbox set id = id + 10")

		const order = "outbox.event.order "
		alone.catchUp().expectEvents(order+"1", order+"2", order+"3", order+"4", "unrouted", order+"6")
		before := []string{order + "1", f.name + ".transaction", "t", order + "2", "t", order + "3", f.name + ".transaction", order + "4"}
		f.attempt().exits(1, "outbox", "column aggregatetype", `"outbox.event.no topic"`, "outbox.dead.letter.topic")
		f.expectEvents(before...)
		f.flags = append(f.flags, "--with", `route.topic.regex=(?<routedByValue>\w+).*`)
		f.attempt("--with", "table.op.invalid.behavior=fatal").exits(1, "was updated")
		f.attempt().exits(0).awaitLog("updates of the outbox's rows give no event", 1)
		f.expectEvents(append(before, "outbox.event.no 5", order+"6")...)
	})
}

func TestOutboxCopyGivesEachEventOnceAroundAKill(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec(outboxTable)
		db.insertEvents(1, 200)
		db.insertEvents(1000, 1000)
		f := fileFeed(db, "--with", "outbox=outbox", "--start", "snapshot")
		slow := f.start("--with", "snapshot.rows.per.second=10").awaitStreaming()
		// These lie among the keys that the copy has yet to read.
		db.insertEvents(201, 300)
		db.exec("begin", "insert into outbox values (301, 'order', 'k', '{}')", "delete from outbox where id = 301", "commit")
		f.awaitRecords(105)
		slow.kill()
		db.insertEvents(302, 400)

		seen := map[string]int{}
		records := f.catchUp().records()
		for _, r := range records {
			seen[r.Headers["id"]]++
		}
		if len(records) != 401 || len(seen) != 401 {
			t.Errorf("%d events, of which %d differ; want 401", len(records), len(seen))
		}
	})
}

func TestOutboxIsCopiedAgainOnlyOnRequest(t *testing.T) {
	t.Parallel()
	db := idTable(newDatabase(t, sharedMySQL(t)))
	db.exec(outboxTable, "insert into t values (1, '')", "create table keyless as select * from outbox")
	db.insertEvents(1, 1)
	start := func(flags ...string) *feed { return fileFeed(db, append(flags, "--start", "snapshot")...) }
	once, always := start("--with", "outbox=outbox").catchUp(), start("--with", "outbox=outbox", "--with", "outbox.copy=always").catchUp()
	start("--with", "outbox=outbox", "--with", "outbox.copy=never", "--tables", db.name+".t").catchUp().expectEvents("t")
	keyless := start("--with", "outbox=keyless")
	keyless.attempt().exits(1, "has no key", "outbox.copy=never")
	keyless.catchUp("--with", "outbox.copy=never")

	db.exec("create table next like outbox", "insert into next select * from outbox", "drop table outbox", "rename table next to outbox")
	once.attempt().exits(0).awaitLog("the outbox is not copied again", 1)
	once.expectEvents("outbox.event.order 1")
	tailrace(t, nil, once.arguments("recopy", db.name+".outbox")...).exits(0)
	once.catchUp().expectEvents("outbox.event.order 1", "outbox.event.order 1")
	always.catchUp().expectEvents("outbox.event.order 1", "outbox.event.order 1")
}

func TestOutboxOnPostgresWithPartitionsOrNoTable(t *testing.T) {
	t.Parallel()
	db := idTable(newDatabase(t, sharedPostgres(t)))
	db.exec(outboxTable+" partition by range (id)", "create table early partition of outbox for values from (1) to (10)")
	partitioned, tableless := fileFeed(db, "--with", "outbox=outbox").catchUp(), fileFeed(db, "--with", "outbox.prefix=shop-.*").catchUp()
	db.insertEvents(1, 1)
	const content = `{"id":"m","aggregatetype":"order","aggregateid":"k","payload":null}`
	db.exec("insert into t values (1)", "select pg_logical_emit_message(true, 'shop-1', '"+content+"')", pgEmit(true, "other"))
	partitioned.catchUp("--with", "message.prefix.exclude.list=.*").expectEvents("outbox.event.order 1")
	tableless.catchUp().expectEvents("outbox.event.order m", tableless.name+".message")
	db.exec("select pg_logical_emit_message(false, 'shop-1', '"+content+"')", "insert into t values (2)")
	tableless.attempt().exits(1, "not transactional")
	fileFeed(db, "--with", "route.by.field=kind").attempt().exits(2, "route.by.field applies only to an outbox")
}

func TestOutboxPackageLeavesTheEngineOut(t *testing.T) {
	t.Parallel()
	imported, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "../outbox").Output()
	if must(t, err); len(strings.Fields(string(imported))) != 2 {
		t.Errorf("it takes more than itself and uuid:\n%s", imported)
	}
}

func TestOutboxExample(t *testing.T) {
	t.Parallel()
	db, broker, programs := newDatabase(t, sharedPostgres(t)), sharedKafka(t).Addr(), t.TempDir()
	if output, err := exec.Command("go", "build", "-o", programs, "../examples/outbox/...").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	orders := startProcess(t, exec.Command(filepath.Join(programs, "orders"), "-database", db.url(), "-listen", "127.0.0.1:0")).awaitLog("/orders", 1)
	f := kafkaFeed(db, broker, "--start", "snapshot",
		"--with", "outbox=outboxevent", "--with", "key.converter=string", "--with", "table.fields.additional.placement=type:header").catchUp()
	response, err := http.Post(regexp.MustCompile(`http://\S+`).FindString(orders.stderr.String()), "application/json", strings.NewReader(`{"item":"kettle","quantity":2}`))
	must(t, err)
	must(t, response.Body.Close())
	f.catchUp()
	consumer := startProcess(t, exec.Command(filepath.Join(programs, "consumer"), "-broker", broker))
	eventually(t, "the consumer to print the order", func() bool { return consumer.stdout.String() == "order 1: ship 2 × kettle\n" })
}
