package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestShadowFindsNoDifferenceAndChangesNothing(t *testing.T) {
	for name, server := range map[string]func(*testing.T) *testserver.Database{"postgres": sharedPostgres, "mariadb": sharedMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, server(t))
			c := settledInTransaction(db)
			if c.stop(); db.isPostgres() { // or else a delete has a header that names its padding
				db.exec("alter table t replica identity full")
			}
			db.exec(db.insertRange("t", 10, 99, "i"), "update t set id = 100 where id = 10", "delete from t where id = 11")
			offset := c.offset()
			p := c.tailrace("shadow", "--until", "caught-up", "--wait", "5m").awaitLog("caught up", 1)
			if !maps.Equal(c.offset(), offset) || len(c.rows()) != 9 {
				t.Fatalf("the offset has gone from %v to %v, and the topic has %d rows", offset, c.offset(), len(c.rows()))
			}
			c.resume()
			// It has begun with the transaction of the offset.
			if report := p.exits(0).stdout.String(); report != "The same on both sides: 103 messages.\n" {
				t.Fatal(report)
			}
			topics, err := kadm.NewClient(kafkaClient(t, c.worker.Kafka.Addr())).ListTopics(t.Context())
			if must(t, err); topics.Has("_tailrace."+c.name) || c.idsByTailrace() != nil {
				t.Fatal("the rehearsal has written to Kafka")
			}
			if db.isPostgres() {
				eventually(t, "only Debezium's slot and publication", func() bool {
					return db.value("select count(*) from pg_replication_slots where database = current_database()") == "1" && db.value("select count(*) from pg_publication") == "1"
				})
			}
		})
	}
}

func TestShadowReportsEachDifference(t *testing.T) {
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table other (id int primary key)", "create table notes (id int primary key, note varchar(9) default 'none', price decimal(4,2))")
	c := settledInTransaction(db)
	offset := c.offset()
	// Debezium's records are timed in milliseconds, so each step waits for the one before.
	db.exec("insert into notes values (1, null, 1.5)", "insert into other values (1)")
	eventually(t, "the other table's row", func() bool {
		return len(readTopics(t, c.worker.Kafka.Addr(), c.config["topic.prefix"]+"."+db.name+".other.")) == 1
	})
	db.exec("insert into t values (10, 0)")
	c.rowWithID(10)
	c.stop()
	db.exec("insert into t values (11, 0)")
	c.setOffset(offset)
	p := c.tailrace("shadow", "--until", "caught-up", "--wait", "1s", "--with", "decimal.handling.mode=string",
		"--with", `event-filters=[{matcher=["*.other"], ignore-event=["insert"]}]`, "--with", "message.key.columns=.*notes:id,price")
	report := strings.Split(strings.ReplaceAll(p.exits(1, "differences").stdout.String(), c.config["topic.prefix"]+"."+db.name+".", ""), "\n")
	for _, want := range [][]string{
		{`missing: other {"id":1} at `, `"op":"c"`},
		{`extra: t {"id":11}: Debezium has nothing`},
		{`key: notes {"id":1}`, `payload.price: Debezium has nothing, Tailrace has "1.50"`},
		{`schema: notes`, `fields.after.fields.price.type: Debezium has "bytes", Tailrace has "string"`},
		{`value: notes`, `after.price: Debezium has "AJY=", Tailrace has "1.50"`},
		{`value: notes`, `after.note (known: NULL in a column that has a default): Debezium has "none", Tailrace has null`},
		{"The same on both sides: 9 messages."},
		{"Different (missing): 1."},
	} {
		if !slices.ContainsFunc(report, func(line string) bool {
			return strings.HasPrefix(line, want[0]) && strings.Contains(line, want[len(want)-1])
		}) {
			t.Errorf("no line has %q", want)
		}
	}
	if t.Failed() {
		t.Log(strings.Join(report, "\n"))
	}
}
