package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/avrotest"
)

func TestNothingIsLostWhileTheRegistryFails(t *testing.T) {
	t.Parallel()
	db, registry, broker := newDatabase(t, sharedPostgres(t)), avrotest.NewRegistry(t), sharedKafka(t).Addr()
	var status atomic.Int32
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		fails := status.Load() != 0 && strings.Contains(r.URL.Path, ".t-value")
		if fails {
			http.Error(w, `{"message":"not today"}`, int(status.Load()))
		}
		return fails
	})
	db.exec("create table t (id int primary key)", "create table u (id int primary key)")
	f := kafkaFeed(db, broker, inAvro(registry, "--format", "debezium", "--with", "basic.auth.user.info=me:hunter2")...).catchUp()

	status.Store(http.StatusServiceUnavailable)
	db.exec("insert into t values (0)")
	waiting := f.attempt().awaitLog("answers 503", 2)
	status.Store(0)
	waiting.exits(0)

	status.Store(http.StatusConflict)
	const versions, rowsOfEach = 8, 2000
	db.exec("insert into u values (1)")
	for n := range versions {
		db.exec(fmt.Sprintf("alter table t add c%d int", n), db.insertRange("t", n*rowsOfEach+1, (n+1)*rowsOfEach))
	}
	refused := f.attempt().exits(1, "public.t", "not today", "PUT /config/"+f.topic()+"-value")
	if log := waiting.stderr.String() + refused.stderr.String(); strings.Contains(log, "hunter2") {
		t.Errorf("the password is in the log:\n%s", log)
	}
	if before := readTopics(t, broker, f.name+".public.u."); len(before) != 1 {
		t.Errorf("%d messages of the change before the refusal", len(before))
	}

	status.Store(0)
	records := readTopics(t, broker, f.catchUp().topic()+".")
	for i, r := range records {
		if i%500 > 1 {
			continue
		}
		after := registry.Decode(r.Topic+"-value", r.Value)["after"].(map[string]any)
		if after["id"] != i || len(after) != 1+(i+rowsOfEach-1)/rowsOfEach {
			t.Fatalf("message %d has the row %v", i, after)
		}
	}
	schemas := registry.Versions(f.topic() + "-value")
	for version, schema := range schemas {
		if strings.Count(schema, `{"name":"c`)-strings.Count(schema, `{"name":"connector"`) != version {
			t.Errorf("version %d is %s", version+1, schema)
		}
	}
	if len(records) != versions*rowsOfEach+1 || len(schemas) != versions+1 {
		t.Errorf("%d messages and %d versions", len(records), len(schemas))
	}
}
