package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/avrotest"
)

// A feed stands in for the connector, whose Avro TestAvroEqualsDebeziums shows to be the same.
func TestShadowComparesAvroAndRegistersNothing(t *testing.T) {
	t.Parallel()
	db, registry := newDatabase(t, sharedPostgres(t)), avrotest.NewRegistry(t)
	db.exec("create table t (id int primary key, price numeric(4,2))", "alter table t replica identity full")
	f := kafkaFeed(db, sharedKafka(t).Addr(), inAvro(registry, "--format", "debezium", "--with", "topic.creation.default.partitions=3")...).catchUp()
	slot := uniqueName("rehearsed")
	db.exec("select pg_copy_logical_replication_slot(slot_name, '" + slot + "') from pg_replication_slots where database = current_database()")
	db.exec(db.insertRange("t", 1, 20, "1.5"), "delete from t where id = 1")
	f.catchUp()

	var wrote, refuses atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet {
			wrote.Store(true)
		} else if refuses.Load() {
			http.Error(w, "{}", http.StatusUnauthorized)
			return true
		}
		return false
	})
	rehearse := func(more ...string) *process {
		return f.do("shadow", append(more, "--until", "caught-up", "--wait", "5m", "--with", "slot.name="+slot,
			"--with", "connector.publication="+db.value("select pubname from pg_publication"))...)
	}
	if report := rehearse().exits(0).stdout.String(); report != "The same on both sides: 22 messages.\n" {
		t.Fatal(report)
	}
	differing := rehearse("--with", "decimal.handling.mode=string").exits(1, "differences")
	differing.says(`after.price: Debezium has "AJY=", Tailrace has "1.50"`, "Different (value): 21.", "Different (schema)")
	if report := differing.stdout.String(); strings.Contains(report, "(partition)") || strings.Contains(report, "(key)") {
		t.Error(report)
	}
	if wrote.Load() {
		t.Error("the rehearsal has written to the registry")
	}
	refuses.Store(true)
	rehearse().exits(2, "answers 401", "--with basic.auth.user.info")
}
