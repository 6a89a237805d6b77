package e2e

import (
	"bytes"
	"testing"
)

func TestAClaimChecksPointerIsStillACloudEvent(t *testing.T) {
	t.Parallel()
	db := idTable(newDatabase(t, sharedPostgres(t)))
	var feeds []*feed
	for _, mode := range []string{"structured", "binary"} {
		flags := append(claimCheck(t.TempDir()), "--format", "cloudevents", "--with", "content.mode="+mode, "--with", "claim-check-raw-value")
		feeds = append(feeds, kafkaFeed(db, sharedKafka(t).Addr(), flags...).catchUp())
	}
	db.exec("insert into t values (1, repeat('x', 2000000))")
	for _, f := range feeds {
		records := f.catchUp().records()
		if len(records) != 1 {
			t.Fatalf("got %d records", len(records))
		}
		r := records[0]
		e := r.cloudEvent(t)
		if string(e.Data()) != `{"claimCheckLocation":"`+r.Headers["__tailrace.claim_check"]+`"}` || e.Extensions()["iodebeziumop"] != "c" {
			t.Errorf("the pointer is %s", e)
		}
		if stored := claimed(t, r); !bytes.Contains(stored, bytes.Repeat([]byte("x"), 2000000)) {
			t.Errorf("stored %.200s", stored)
		}
	}
}
