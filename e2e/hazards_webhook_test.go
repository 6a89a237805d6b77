package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAWebhookThatRefusesEverythingStopsAFeedThatHasDeadLetters(t *testing.T) {
	var broken atomic.Bool
	h := newHook(t, func(r hookRequest) int {
		if broken.Load() || strings.Contains(r.body, "poison") {
			return http.StatusBadRequest
		}
		return http.StatusNoContent
	})
	db, letters := pgDatabase(t, "create table t (id int primary key, v text)"), filepath.Join(t.TempDir(), "letters.jsonl")
	f := h.feed(db, with("dead-letter=file:"+letters, "webhook_parallelism=1")...).catchUp()
	db.exec(db.insertRange("t", 1, 220, "case when i % 2 = 0 then 'poison' end"))
	if f.catchUp(); len(h.events()) != 110 || len(readDeadLetters(t, letters)) != 110 {
		t.Fatalf("of every other row, %d are delivered and %d parked", len(h.events()), len(readDeadLetters(t, letters)))
	}

	broken.Store(true)
	db.exec(db.insertRange("t", 221, 720))
	f.attempt().exits(2, "400 Bad Request", "100 events before", "webhook_max_refusals")
	broken.Store(false)
	if f.catchUp(); len(h.events()) < 510 || len(h.events())+len(readDeadLetters(t, letters)) < 720 {
		t.Errorf("%d rows are delivered and %d parked", len(h.events()), len(readDeadLetters(t, letters)))
	}
}

func TestAKillBetweenTheEventsOfAKeyChangeLosesNoneOfThem(t *testing.T) {
	var asked atomic.Int64
	h := newHook(t, func(r hookRequest) int {
		if strings.Contains(r.body, `"op":"c"`) && asked.Load() >= 0 {
			asked.Add(1)
			return http.StatusServiceUnavailable
		}
		return http.StatusNoContent
	})
	db := pgDatabase(t, pgTable, "insert into t values (1)")
	f := h.feed(db, with("lines=records", `webhook_sink_config={"Flush":{"Messages":1}}`)...)
	run := f.start().awaitStreaming()
	db.exec("update t set id = 2")
	// The pauses between three attempts leave time for a commit.
	eventually(t, "the insert to be posted again", func() bool { return asked.Load() >= 3 })
	run.kill()
	if len(h.events()) != 2 {
		t.Fatalf("the kill came after %s", h.events())
	}
	asked.Store(-1 << 20)
	f.catchUp()
	var keys []string
	for _, event := range h.events() {
		var r record
		must(t, json.Unmarshal(event, &r))
		keys = append(keys, string(r.Key))
	}
	if !slices.Equal(keys, []string{`{"id":1}`, `{"id":1}`, `{"id":2}`}) {
		t.Errorf("got %s", h.events())
	}
}

func TestAWebhookThatActsAndThenTimesOutGetsTheSameRequestBeforeTheKeysNext(t *testing.T) {
	var first atomic.Pointer[hookRequest]
	release := make(chan struct{})
	defer close(release)
	h := newHook(t, func(r hookRequest) int {
		if first.CompareAndSwap(nil, &r) {
			<-release
			return http.StatusServiceUnavailable
		}
		return http.StatusNoContent
	})
	db := pgDatabase(t, "create table t (id int primary key, v int)")
	f := h.feed(db, with("webhook_client_timeout=1s", `webhook_sink_config={"Flush":{"Messages":1}}`)...).catchUp()
	db.exec("insert into t values (1, 1)", "update t set v = 2")
	f.catchUp()
	got, unanswered := h.requests(), first.Load()
	if len(h.events()) != 2 || !strings.Contains(got[0].body, `"op":"c"`) || got[0].body != unanswered.body || got[0].header.Get("Webhook-Id") != unanswered.header.Get("Webhook-Id") {
		t.Errorf("after %v came %v", *unanswered, got)
	}
}
