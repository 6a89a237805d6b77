package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// What may differ between the two: processing times, the version, the sequence, and how an emoji is escaped in a value.
var (
	variableText = regexp.MustCompile(`("op":"\w"),"ts_ms":\d+,"ts_us":\d+,"ts_ns":\d+|"version":"[^"]+"|"sequence":"\[.*?\]"`)
	emoji        = strings.NewReplacer(`\uD83D\uDE00`, "😀")
)

func normalized(r record) string {
	text := r.Topic + "\n" + string(r.Key) + "\n" + emoji.Replace(variableText.ReplaceAllString(string(r.Value), "$1"))
	return text + "\n" + r.Headers["__debezium.newkey"] + " " + r.Headers["__debezium.oldkey"]
}

// The real Debezium and Tailrace read the same log. Their messages must agree byte for byte, and in order.
func TestMessagesEqualDebeziums(t *testing.T) {
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQLGTID(t)} {
		t.Run(string(server.Kind), func(t *testing.T) {
			script, err := os.ReadFile("testdata/everyday." + string(server.Kind) + ".sql")
			must(t, err)
			tables, changes, _ := strings.Cut(string(script), "-- changes\n")
			db, broker := newDatabase(t, server), sharedKafka(t)
			db.exec(strings.Split(strings.TrimSuffix(tables, ";\n"), ";\n")...)

			ours := kafkaFeed(db, broker.Addr(), "--format", "debezium").catchUp()
			name := uniqueName("debezium")
			debezium := own(testserver.StartDebezium(testserver.DebeziumOptions{Name: name, Source: server, DB: db.name, Kafka: broker, Connector: testserver.Properties{
				"extended.headers.enabled": "false", "include.schema.changes": "false",
			}}))(t)
			db.exec(strings.Split(strings.TrimSuffix(changes, ";\n"), ";\n")...)

			got := ours.catchUp().records()
			var want []record
			eventually(t, "Debezium's messages", func() bool {
				must(t, debezium.Err())
				want = readTopics(t, broker.Addr(), name+".")
				return len(want) >= max(len(got), 27)
			})
			if len(got) != len(want) {
				t.Fatalf("got %d messages, and Debezium sends %d", len(got), len(want))
			}
			for i := range want {
				if got, want := normalized(got[i]), strings.ReplaceAll(normalized(want[i]), name, ours.name); got != want {
					same := 0
					for same < min(len(got), len(want)) && got[same] == want[same] {
						same++
					}
					t.Errorf("message %d differs after %s\n tailrace: %.200s\n debezium: %.200s", i, got[max(0, same-100):same], got[same:], want[same:])
				}
			}
		})
	}
}
