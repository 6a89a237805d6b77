package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/server"
)

func TestAClusterTakesOverAConnectorAndMovesAndResetsItsOffset(t *testing.T) {
	forBothServers(t, func(t *testing.T, db *database) {
		c := settledInTransaction(db)
		c.stop()
		broker, at := c.worker.Kafka.Addr(), "/connectors/"+c.name
		s := newNodeGroup(t, broker).start("--to", "kafka://"+broker, "--with", "offset.storage.topic=connect-offsets")
		s.expect(201, "POST", "/connectors", map[string]any{"name": c.name, "config": c.config, "initial_state": "STOPPED"})
		runUntil := func(want ...int) {
			t.Helper()
			s.expect(202, "PUT", at+"/resume", nil)
			s.awaitState(c.name, server.Running)
			eventually(t, fmt.Sprint("rows ", want), func() bool { return len(c.idsByTailrace()) >= len(want) })
			s.expect(204, "PUT", at+"/stop", nil)
			s.awaitState(c.name, server.Stopped)
			c.expectFromTailrace(want...)
		}

		// The worker's setting is of no concern to a feed that takes over from no connector.
		native := map[string]string{"from": db.server.URL(db.name)}
		s.expect(201, "POST", "/connectors", map[string]any{"name": uniqueName("native"), "config": native, "initial_state": "STOPPED"})

		// Until the feed has taken its turn, it stands at the connector's offset.
		db.exec("insert into t values (10, 0)")
		var fields []string
		for key, value := range c.offset() {
			text, _ := json.Marshal(value)
			fields = append(fields, fmt.Sprintf("%q:%s", key, text))
		}
		s.expect(200, "GET", at+"/offsets", nil, fields...)
		if said := c.tailrace("seek", "now", "--dry-run").exits(0).stdout.String(); !strings.Contains(said, "skips 1 change in") || c.offset()["tailrace"] != nil {
			t.Fatalf("a dry run has left the offset %v, and says: %s", c.offset(), said)
		}
		if db.isPostgres() && db.value("select failover from pg_replication_slots where slot_name = '"+c.config["slot.name"]+"'") != "f" {
			t.Fatal("a dry run has made the connector's slot a failover slot")
		}
		s.expect(200, "PATCH", at+"/offsets", connectOffsets{[]connectOffset{{map[string]any{"server": c.config["topic.prefix"]}, map[string]any{"position": "now"}}}})
		db.exec("insert into t values (11, 0)")
		runUntil(11)

		db.exec("delete from t where id > 1")
		s.expect(200, "DELETE", at+"/offsets", nil)
		if offset := c.offset(); offset != nil {
			t.Fatalf("the connector still has the offset %v", offset)
		}
		runUntil(1, 11)

		// With its state gone, only the user can say that the topics are not those of a connector whose offset is elsewhere.
		s.expect(204, "DELETE", "/api/feeds/"+c.name+"?drop=true", nil)
		s.expect(201, "PUT", at+"/config", c.config)
		s.await(at+"/status", "FAILED", "takeover=false")
		s.expect(200, "PUT", at+"/config", c.config.With(testserver.Properties{"takeover": "false"}))
		runUntil(1, 1, 11)
		s.expect(204, "DELETE", "/api/feeds/"+c.name+"?drop=true", nil)
	})
}

func TestServeGivesASlotToOneFeed(t *testing.T) {
	t.Parallel()
	f := servedShop(newDatabase(t, sharedPostgres(t)))
	s := f.serve()
	s.expect(201, "POST", "/connectors", map[string]any{"name": "a-b", "config": f.servedConfig(), "initial_state": "STOPPED"})
	s.expect(400, "PUT", "/connectors/a.b/config", f.servedConfig(), "connector a-b already has replication slot a_b")
	s.expect(400, "PUT", "/connectors/c/config", f.servedConfig("slot.name", "a_b"), "connector a-b already has replication slot a_b")
}
