package e2e

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// What may differ between the two: processing times, the version, the sequence, and how an emoji is escaped in a value.
var (
	variableText = regexp.MustCompile(`("op":"\w"),"ts_ms":\d+(?:,"ts_us":\d+,"ts_ns":\d+)?|"ts_ms":\d+,("databaseName")|"version":"[^"]+"|"sequence":"\[.*?\]"`)
	emoji        = regexp.MustCompile(`[\x{10000}-\x{10FFFF}]`)
)

func normalized(r record) string {
	value := emoji.ReplaceAllStringFunc(variableText.ReplaceAllString(string(r.Value), "$1$2"), func(text string) string {
		units := utf16.Encode([]rune(text))
		return fmt.Sprintf(`\u%X\u%X`, units[0], units[1])
	})
	return string(r.Key) + "\n" + value + "\n" + r.Headers["__debezium.newkey"] + " " + r.Headers["__debezium.oldkey"]
}

// compareWithDebezium has the real Debezium and Tailrace read the log of a script in testdata. On every topic their
// messages must agree byte for byte, and in order.
//
// Each of the script's statements ends its line with a semicolon. Those before the line "-- changes" run before either
// starts. An option is KEY=VALUE for both, or for one of them after "debezium:" or "tailrace:"; or a --flag=VALUE.
func compareWithDebezium(t *testing.T, server *testserver.Database, script string, options ...string) {
	t.Helper()
	got, want := readBesideDebezium(t, server, script, options...)
	expectSameMessages(t, got, want)
}

// readBesideDebezium returns Tailrace's messages and Debezium's, for a test that must first allow for a difference.
func readBesideDebezium(t *testing.T, server *testserver.Database, script string, options ...string) (got, want []record) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + script)
	must(t, err)
	tables, changes, _ := strings.Cut(string(text), "-- changes\n")
	db, broker := newDatabase(t, server), sharedKafka(t)
	db.exec(append(statementsOf(tables), "create table end_of_script (id int primary key)")...)

	ours := fileFeed(db, "--format", "debezium")
	theirs := testserver.Properties{"extended.headers.enabled": "false", "skipped.operations": "none", "slot.name": uniqueName("debezium")}
	for _, option := range options {
		if strings.HasPrefix(option, "--") {
			ours.flags = append(ours.flags, option)
			continue
		}
		if !strings.HasPrefix(option, "debezium:") {
			ours.flags = append(ours.flags, "--with", strings.TrimPrefix(option, "tailrace:"))
		}
		if key, value, _ := strings.Cut(strings.TrimPrefix(option, "debezium:"), "="); !strings.HasPrefix(key, "tailrace:") {
			theirs[key] = value
		}
	}
	ours.catchUp()
	debezium := own(testserver.StartDebezium(testserver.DebeziumOptions{Name: ours.name, Source: server, DB: db.name, Kafka: broker, Connector: theirs}))(t)
	defer debezium.Close()
	db.exec(append(statementsOf(changes), "insert into end_of_script values (1)", "delete from end_of_script")...)

	// Debezium describes the tables that it finds at its start, and has no schema changes for PostgreSQL.
	shared := func(records []record) []record {
		slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.Topic, b.Topic) })
		return slices.DeleteFunc(records, func(r record) bool {
			return r.Topic == ours.name && (db.isPostgres() || r.isTombstone() || string(r.envelope(t).Source["snapshot"]) != `"false"`)
		})
	}
	got = shared(ours.catchUp().allRecords())
	// The end of the script may overtake other topics' messages, but not by long.
	var ended time.Time
	eventually(t, "Debezium's messages", func() bool {
		must(t, debezium.Err())
		want = shared(readTopics(t, broker.Addr(), ours.name+"."))
		if ended.IsZero() && slices.ContainsFunc(want, func(r record) bool { return strings.HasSuffix(r.Topic, ".end_of_script") }) {
			ended = time.Now()
		}
		return !ended.IsZero() && (len(want) >= len(got) || time.Since(ended) > 5*time.Second)
	})
	return got, want
}

func statementsOf(script string) []string {
	return slices.DeleteFunc(strings.Split(script, ";\n"), func(statement string) bool { return strings.TrimSpace(statement) == "" })
}

func expectSameMessages(t *testing.T, got, want []record) {
	t.Helper()
	topics := map[string][2][]string{}
	for side, records := range [][]record{got, want} {
		for _, r := range records {
			sides := topics[r.Topic]
			sides[side] = append(sides[side], normalized(r))
			topics[r.Topic] = sides
		}
	}
	for topic, sides := range topics {
		if len(sides[0]) != len(sides[1]) {
			t.Errorf("%s has %d messages, and Debezium sends %d", topic, len(sides[0]), len(sides[1]))
		}
		for i := range min(len(sides[0]), len(sides[1])) {
			if got, want := sides[0][i], sides[1][i]; got != want {
				same := 0
				for same < min(len(got), len(want)) && got[same] == want[same] {
					same++
				}
				t.Errorf("message %d of %s differs after %s\n tailrace: %.200s\n debezium: %.200s", i, topic, got[max(0, same-100):same], got[same:], want[same:])
			}
		}
	}
}

func TestMessagesEqualDebeziums(t *testing.T) {
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQLGTID(t)} {
		t.Run(string(server.Kind), func(t *testing.T) { compareWithDebezium(t, server, "everyday."+string(server.Kind)+".sql") })
	}
}
