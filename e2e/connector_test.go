package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// twin is one configuration, which Debezium and Tailrace run side by side into two clusters.
type twin struct {
	*turns
	title, broker string
}

// connectorTwins reads testdata/connectors.txt.
func connectorTwins(t *testing.T, databases map[string]*database, broker string) (twins []twin) {
	text, err := os.ReadFile("testdata/connectors.txt")
	must(t, err)
	for _, paragraph := range strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:] {
		lines := strings.Split(paragraph, "\n")
		heading := strings.Fields(lines[0])
		for _, server := range heading[1:] {
			db, prefix := databases[server], uniqueName("prefix")
			blanks := strings.NewReplacer("SCHEMA", db.schema(), "PREFIX", prefix, "kafka:", "org.apache.kafka.connect.transforms.", "debezium:", "io.debezium.transforms.")
			settings := testserver.Properties{"topic.prefix": prefix, "snapshot.mode": "no_data", "extended.headers.enabled": "false"}
			for _, line := range lines[1:] {
				key, value, _ := strings.Cut(blanks.Replace(line), "=")
				settings[key] = value
			}
			twins = append(twins, twin{newTurns(db, settings), heading[0] + " on " + server, broker})
		}
	}
	return twins
}

func (c twin) catchUp(t *testing.T) {
	t.Helper()
	flags := []string{"run", c.file, "--to", "kafka://" + c.broker, "--until", "caught-up"}
	if c.db.isPostgres() {
		flags = append(flags, "--with", "slot.name="+c.name+"_twin")
	}
	tailrace(t, nil, flags...).exits(0)
}

var processingTimes = regexp.MustCompile(`"ts_ms":\d+,"ts_us":\d+,"ts_ns":\d+`)

// messages leaves out Debezium's descriptions of the tables that it finds at its start.
func (c twin) messages(t *testing.T, broker string) (messages []record) {
	for _, r := range readKafka(t, broker, c.config["topic.prefix"]+".") {
		if bytes.Contains(r.Value, []byte(`"ddl":`)) && !bytes.Contains(r.Value, []byte(`"snapshot":"false"`)) {
			continue
		}
		m := recordOf(r)
		m.Topic, m.Value = fmt.Sprint(r.Topic, " partition ", r.Partition), processingTimes.ReplaceAll(m.Value, nil)
		maps.DeleteFunc(m.Headers, func(name, _ string) bool { return strings.HasPrefix(name, "__tailrace.") })
		m.Key = fmt.Appendf(nil, "%s null=%t %v", m.Key, r.Key == nil, m.Headers)
		// A listed difference: a flattened delete is a tombstone, and not a null with a schema.
		if bytes.HasSuffix(m.Value, []byte(`"payload":null}`)) {
			m.Value = []byte("null")
		}
		messages = append(messages, m)
	}
	return messages
}

// topicShapes has each topic's partitions, and the settings that the configurations give.
func topicShapes(t *testing.T, broker string, topics []string) map[string]string {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker))
	must(t, err)
	defer client.Close()
	details, err := kadm.NewClient(client).ListTopics(t.Context(), topics...)
	must(t, err)
	configs, err := kadm.NewClient(client).DescribeTopicConfigs(t.Context(), topics...)
	must(t, err)
	shapes := map[string]string{}
	for _, topic := range configs {
		settings := map[string]string{}
		for _, c := range topic.Configs {
			settings[c.Key] = c.MaybeValue()
		}
		shapes[topic.Name] = fmt.Sprint(len(details[topic.Name].Partitions), settings["cleanup.policy"] == "compact", settings["retention.ms"] == "86400000")
	}
	return shapes
}

func TestConnectorFilesGiveDebeziumsMessages(t *testing.T) {
	script, err := os.ReadFile("testdata/connector.sql")
	must(t, err)
	tables, changes, _ := strings.Cut(string(script), "-- changes\n")
	databases := map[string]*database{"postgres": newDatabase(t, sharedPostgres(t)), "mysql": newDatabase(t, sharedMySQLGTID(t)), "mariadb": newDatabase(t, sharedMariaDB(t))}
	for _, db := range databases {
		db.exec(statementsOf(tables)...)
	}
	databases["postgres"].exec("create publication dbz_publication for all tables", "alter table pets replica identity full")
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	defer cluster.Close()

	worker := sharedConnect(t)
	streams := func() int {
		return strings.Count(worker.Log(), "Processing messages") + strings.Count(worker.Log(), "Keepalive thread is running")
	}
	twins, before := connectorTwins(t, databases, cluster.ListenAddrs()[0]), streams()
	for _, c := range twins {
		c.create()
	}
	for _, c := range twins {
		c.catchUp(t)
		c.await(c.title+" to start", func(_ string, tasks int) bool { return tasks > 0 })
	}
	eventually(t, "every connector to read the log", func() bool { return streams() >= before+len(twins) })
	for _, db := range databases {
		db.exec(statementsOf(changes)...)
	}

	sent := map[string][]record{}
	for _, c := range twins {
		c.catchUp(t)
		sent[c.name] = c.messages(t, c.broker)
		began := time.Now()
		c.await("Debezium's messages", func(string, int) bool { // with too few, the comparison says which are missing
			return len(c.messages(t, worker.Kafka.Addr())) >= len(sent[c.name]) || time.Since(began) > patience*2/3
		})
		c.call("PUT", "/stop", nil, nil) // which delivers anything more that it has
	}
	for _, c := range twins {
		c.stop()
		t.Run(c.title, func(t *testing.T) {
			want := c.messages(t, worker.Kafka.Addr())
			if len(want) < 3 {
				t.Fatalf("Debezium has sent only %d messages", len(want))
			}
			expectSameMessages(t, sent[c.name], want)
			var topics []string
			for _, m := range want {
				topics = append(topics, strings.Fields(m.Topic)[0])
			}
			topics = slices.Compact(topics)
			if got, want := topicShapes(t, c.broker, topics), topicShapes(t, worker.Kafka.Addr(), topics); !maps.Equal(got, want) {
				t.Errorf("the topics are made as %v, and Debezium's as %v", got, want)
			}
		})
	}
}
