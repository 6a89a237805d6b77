package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// cloudEvent has the CloudEvents SDK read a record. Kafka's binding differs from HTTP's only in the headers' prefix,
// and the SDK's packages for it would bring in another Kafka client.
func (r record) cloudEvent(t *testing.T) *event.Event {
	t.Helper()
	headers := map[string][]string{"Content-Type": {r.Headers["content-type"]}}
	for name, value := range r.Headers {
		if attribute, is := strings.CutPrefix(name, "ce_"); is {
			headers["Ce-"+strings.ToUpper(attribute[:1])+attribute[1:]] = []string{value}
		}
	}
	e, err := binding.ToEvent(t.Context(), cehttp.NewMessage(headers, io.NopCloser(bytes.NewReader(r.Value))))
	must(t, err)
	must(t, e.Validate())
	return e
}

func TestTheCloudEventsSDKReadsBothModes(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQL(t)} {
		db, broker := newDatabase(t, server), sharedKafka(t).Addr()
		db.exec("create table hive (id int primary key, name varchar(20))")
		var feeds []*feed
		for _, mode := range []string{"structured", "binary"} {
			feeds = append(feeds, kafkaFeed(db, broker, "--format", "cloudevents", "--with", "content.mode="+mode,
				"--with", "schemas.enable=false", "--with", "provide.transaction.metadata").catchUp())
		}
		db.exec("insert into hive values (1, 'elm'), (2, 'oak')", "update hive set id = 3 where id = 1", "alter table hive add kg int", "insert into hive values (4, 'ash', 9)")
		var idsOfFirst []string
		for _, f := range feeds {
			types, tombstones, ops := map[string]int{}, 0, ""
			var ids []string
			for _, r := range readTopics(t, broker, f.catchUp().name+".") {
				if r.isTombstone() {
					tombstones++
					continue
				}
				e := r.cloudEvent(t)
				ids = append(ids, strings.TrimPrefix(e.ID(), "name:"+f.name))
				types[e.Type()[strings.LastIndex(e.Type(), ".")+1:]]++
				if op, has := e.Extensions()["iodebeziumop"].(string); has {
					var data struct{ After struct{ Name string } }
					must(t, e.DataAs(&data))
					ops += op + ":" + data.After.Name + " "
				}
			}
			slices.Sort(ids)
			if ops != "c:elm c:oak d: c:elm c:ash " || tombstones != 1 || len(slices.Compact(slices.Clone(ids))) != len(ids) ||
				!maps.Equal(types, map[string]int{"DataChangeEvent": 5, "TransactionEvent": 6, "SchemaChangeEvent": 1}) {
				t.Errorf("%v gives %s, %v and %d tombstones, with the ids %q", f.flags, ops, types, tombstones, ids)
			}
			if idsOfFirst != nil && !slices.Equal(ids, idsOfFirst) {
				t.Errorf("a second reading of the log has the ids %q, and the first %q", ids, idsOfFirst)
			}
			idsOfFirst = ids
		}
	}
}

// What the format's page lists, and the version and sequence, which differ in any format.
var (
	cloudEventDifferences = regexp.MustCompile(`;change:[^"]+|;sequence:\[.*?\]|"iodebezium(version|sequence)":"(\\.|[^"])*"`)
	binlogPositionInID    = regexp.MustCompile(`;file:[^;]+;pos:\d+`)
)

// It runs alone, since Debezium reports the transactions of a server's other databases too.
func TestCloudEventsEqualDebeziums(t *testing.T) {
	for server, schemas := range map[*testserver.Database]string{sharedPostgres(t): "true", sharedMySQLGTID(t): "false", sharedMariaDB(t): "true"} {
		t.Run(string(server.Kind), func(t *testing.T) {
			script := "everyday.mysql.sql"
			if server.Kind == testserver.Postgres {
				script = "everyday.postgres.sql"
			}
			got, want := readBesideDebezium(t, server, script, "--format=cloudevents", "provide.transaction.metadata=true",
				"debezium:value.converter=io.debezium.converters.CloudEventsConverter",
				"debezium:value.converter.json.schemas.enable="+schemas, "tailrace:json.schemas.enable="+schemas)
			alike := func(records []record) []record {
				for i, r := range records {
					value := cloudEventDifferences.ReplaceAll(bytes.Replace(r.Value, []byte("iodebeziumtxId"), []byte("iodebeziumsourcetxid"), 1), nil)
					if server.Kind != testserver.Postgres {
						value = binlogPositionInID.ReplaceAll(value, nil)
					}
					if records[i].Value = value; strings.HasSuffix(r.Topic, ".transaction") {
						records[i].Value = json.RawMessage("null")
					}
				}
				return records
			}
			expectSameMessages(t, alike(got), alike(want))
		})
	}
}
