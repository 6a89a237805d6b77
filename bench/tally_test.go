package main

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// A benchmark whose check passes anything would reward an engine for being wrong.
func TestTallyNoticesDamage(t *testing.T) {
	const first = `{"id":1,"customer_id":7,"status":"open","quantity":2,"total":"AMg=","discount":0.0,"gift":false,` +
		`"email":"buyer1@example.com","note":"a \"b\", {c}","ship_by":null,"placed_at":99}`
	second := strings.Replace(first, "open", "late", 1)
	insert := `{"before":null,"after":` + first + `,"source":{},"op":"c"}`
	update := `{"before":` + first + `,"after":` + second + `,"source":{},"op":"u"}`
	table := digestRow([]string{"1", "7", "late", "2", "200", "0", "false", "buyer1@example.com", `a "b", {c}`, testserver.Null, "99"})
	check := func(messages ...string) error {
		var events tally
		for _, message := range messages {
			if err := events.add([]byte(message)); err != nil {
				return err
			}
		}
		return events.check(operations{inserts: 1, updates: 1}, table)
	}

	if err := check(insert, update); err != nil {
		t.Fatalf("sound events: %v", err)
	}
	if check(insert) == nil || check(insert, update, update) == nil {
		t.Error("a lost or repeated event passed")
	}
	counted := tally{countOnly: true}
	if err := counted.add([]byte(`{"before":null,"after":{"c0":"{\"op\":\"d\"}"},"source":{},"op":"c"}`)); err != nil {
		t.Fatalf("an event of another table: %v", err)
	}
	if counted.check(operations{inserts: 1}, 0) != nil || counted.check(operations{inserts: 2}, 0) == nil {
		t.Error("another table's events were miscounted")
	}
	if check(`{"schema":{},"payload":`+insert+`}`, update) == nil {
		t.Error("an unwanted schema passed")
	}
	for sound, damaged := range map[string]string{
		`"id":1`: `"id":"1"`, `:7`: `:8`, `open`: `paid`, `"quantity"`: `"amount"`, `AMg=`: `yA==`, `0.0`: `null`, `false`: `true`,
		`buyer1`: `buyer2`, `{c}`: `{d}`, `"ship_by":null`: `"ship_by":0`, `99}`: `99,"more":1}`, `"u"`: `"c"`,
	} {
		if check(insert, strings.Replace(update, sound, damaged, 1)) == nil {
			t.Errorf("%s in place of %s passed", damaged, sound)
		}
	}
}
