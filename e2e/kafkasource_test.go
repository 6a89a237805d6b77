package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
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

// relay is a feed of one topic, whose messages the test writes.
type relay struct {
	*feed
	source   string
	producer *kgo.Client
	// clock is the next message's timestamp. It is in the past, so that no barrier waits.
	clock time.Time
}

func newRelay(t *testing.T, partitions int) *relay {
	t.Parallel()
	broker, topic := sharedKafka(t).Addr(), uniqueName("in")+"x"
	r := &relay{relayFeed(t, broker, topic+"*"), topic, kafkaClient(t, broker, kgo.RecordPartitioner(kgo.ManualPartitioner())), time.Now().Add(-time.Hour)}
	r.broker = broker
	r.createTopic(topic, partitions, nil)
	return r
}

// send writes messages, each of which is its key, a tab and its value.
func (r *relay) send(partition int32, messages ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, message := range messages {
		r.clock = r.clock.Add(time.Millisecond)
		record := &kgo.Record{Topic: r.source, Partition: partition, Timestamp: r.clock}
		key, value, _ := strings.Cut(message, "\t")
		if key != "" {
			record.Key = []byte(key)
		}
		if value != "" {
			record.Value = []byte(value)
		}
		records = append(records, record)
	}
	must(r.t, r.producer.ProduceSync(r.t.Context(), records...).FirstErr())
}

// changes gives each as its operation and its row, or as its statement.
func (r *relay) changes() (lines []string) {
	for _, record := range r.allRecords() {
		var v struct {
			Op, DDL       string
			Before, After json.RawMessage
		}
		if must(r.t, json.Unmarshal(record.Value, &v)); v.Op == "d" {
			v.After = v.Before
		}
		if !record.isTombstone() {
			lines = append(lines, cmp.Or(v.DDL, v.Op+" "+strings.ReplaceAll(string(v.After), `"`, "")))
		}
	}
	return lines
}

func (r *relay) gives(want ...string) {
	r.t.Helper()
	r.catchUp()
	expectLines(r.t, r.changes(), want)
}

// seekAsTold runs the command with which a failure ends.
func (r *relay) seekAsTold(p *process) {
	r.t.Helper()
	_, position, _ := strings.Cut(strings.TrimSpace(p.stderr.String()), "`tailrace seek … ")
	tailrace(r.t, nil, r.arguments("seek", strings.TrimSuffix(position, "`"))...).exits(0)
}

func relayedDebezium(op string, id, lsn int) string {
	key, before, after := fmt.Sprintf(`{"id":%d}`, id), "null", "null"
	switch op {
	case "t":
		key = ""
	case "d":
		before = key
	default:
		after = key
	}
	return fmt.Sprintf("%s\t"+`{"before":%s,"after":%s,"source":{"connector":"postgresql","name":"shop","ts_ms":1767225600000,"db":"shop","schema":"public","table":"t","lsn":%d},"op":%q}`,
		key, before, after, lsn, op)
}

func relayedTiCDC(table string, stamp int, rest string) string {
	return fmt.Sprintf(`{"payload":{"source":{"connector":"TiCDC","name":"default","ts_ms":1767225600000,"db":"zoo","table":%q,"commit_ts":%d},%s}}`, table, 463267587686400000+stamp, rest)
}

func relayedTiCDCRow(table string, stamp, id int) string {
	return fmt.Sprintf(`{"payload":{"id":%d}}`, id) + "\t" + relayedTiCDC(table, stamp, fmt.Sprintf(`"op":"c","before":null,"after":{"id":%d}`, id))
}

func TestKafkaSourceStopsAtAMalformedMessageUntilItIsSkipped(t *testing.T) {
	r := newRelay(t, 2)
	r.send(1, relayedDebezium("c", 1, 1))
	want := []string{"c {id:1}"}
	for i, c := range [][2]string{
		{"\t{\"before\":null,\"aft", "cut short"}, {"\t\x00\x00\x00\x00\x07\x02", "Avro"}, {"\t{\"id\":1}", "flattened"},
		{strings.Replace(relayedDebezium("c", 1, 1), `{"id":1}`, "Struct{id=1}", 1), "source.key.columns=public.t:"},
	} {
		r.send(0, c[0], relayedDebezium("c", 10+i, 10+i))
		p := r.attempt().exits(1, fmt.Sprintf("offset %d of partition 0 of topic %s", 2*i, r.source), c[1])
		if got := r.changes(); !slices.Equal(got, want) {
			t.Fatalf("before the fault came %v, want %v", got, want)
		}
		if i == 0 {
			tailrace(t, nil, "check", "--from", r.from).exits(2).says("cut short")
		}
		r.seekAsTold(p)
		want = append(want, fmt.Sprintf("c {id:%d}", 10+i))
	}
	r.gives(want...)
}

func TestKafkaSourceKeepsATruncateBetweenTheRowsOfOtherPartitions(t *testing.T) {
	r := newRelay(t, 3)
	// The producer has sent all within a moment, and then again after a restart.
	for range 2 {
		r.send(2, relayedDebezium("c", 4, 40))
		r.send(0, relayedDebezium("d", 1, 10), `{"id":1}`+"\t", relayedDebezium("t", 0, 30), relayedDebezium("c", 5, 50))
		r.send(1, relayedDebezium("c", 2, 20))
		r.clock = r.clock.Add(time.Minute)
	}
	once := []string{"d {id:1}", "c {id:2}", "t null", "c {id:4}", "c {id:5}"}
	r.gives(slices.Concat(once, once)...)
}

func TestKafkaSourceRestoresTheRowsThatOvertookATruncateOrADrop(t *testing.T) {
	r := newRelay(t, 3)
	r.send(1, relayedDebezium("c", 1, 10), relayedDebezium("c", 3, 30), relayedDebezium("u", 3, 31))
	want := []string{"c {id:1}", "c {id:3}", "u {id:3}"}
	r.gives(want...)
	r.send(0, relayedDebezium("t", 0, 20))
	want = append(want, "t null", "c {id:3}", "u {id:3}")
	r.gives(want...)

	// A truncate overtakes another, and the row between them stays removed.
	r.send(1, relayedDebezium("c", 5, 50), relayedDebezium("t", 0, 60), relayedDebezium("c", 7, 70))
	r.catchUp()
	r.send(2, relayedDebezium("t", 0, 40))
	want = append(want, "c {id:5}", "t null", "c {id:7}", "t null", "c {id:7}")
	r.gives(want...)

	// Schema changes have a topic of their own.
	r.send(1, relayedDebezium("c", 9, 90))
	r.catchUp()
	r.source += "ddl"
	r.createTopic(r.source, 1, nil)
	r.send(0, strings.Replace(relayedDebezium("t", 0, 80), `"op":"t"`, `"ddl":"DROP TABLE t","tableChanges":[{"type":"DROP","id":"\"public\".\"t\""}]`, 1))
	r.flags = append(r.flags, with("include.schema.changes=true")...)
	r.gives(append(want, "c {id:9}", "DROP TABLE t", "c {id:9}")...)
}

func TestKafkaSourceDeliversToEveryKindOfSinkAndPassesOverDeadLetters(t *testing.T) {
	r, server := newRelay(t, 2), sharedNATS(t)
	r.send(0, relayedDebezium("c", 1, 1), relayedDebezium("d", 1, 3))
	r.send(1, relayedDebezium("c", 2, 2))
	h := newHook(t, func(request hookRequest) int {
		if strings.Contains(request.body, `"after":{"id":2}`) {
			return http.StatusUnprocessableEntity
		}
		return http.StatusNoContent
	})
	posts, stream, lake := h.feed(r.db, with("dead-letter=kafka://"+r.broker)...), natsFeed(r.db, server.URL()), folderFeed(r.db, with("file_format=csv", "compression=none")...)
	posts.name = r.source // so that the glob takes in its dead letters
	for _, f := range []*feed{posts, stream, lake.feed} {
		f.from = r.from
		f.catchUp("--start", "earliest")
	}
	if events := h.events(); len(events) != 2 {
		t.Errorf("the webhook has %s", events)
	}
	if messages := stream.readNATS(server); len(messages) != 3 {
		t.Errorf("NATS has %d messages", len(messages))
	}
	var rows []byte
	for _, path := range lake.files("public/t") {
		rows = append(rows, fileContent(t, path)...)
	}
	if got := regexp.MustCompile(`(?m)^\d,"."`).FindAllString(string(rows), -1); !slices.Equal(got, []string{`1,"c"`, `2,"c"`, `1,"d"`}) {
		t.Errorf("the folder has %s", rows)
	}
	posts.do("status").exits(0).says("1 dead letter")
	posts.do("seek", "now", "--repair").exits(2, "cannot be mended")
}

func TestKafkaSourceTakesALoneTombstoneForItsDelete(t *testing.T) {
	r := newRelay(t, 1)
	r.send(0, `{"id":9}`+"\t", relayedDebezium("c", 1, 1), relayedDebezium("c", 2, 2), relayedDebezium("d", 1, 3))
	r.catchUp()
	r.send(0, `{"id":1}`+"\t", `{"id":2}`+"\t")
	r.gives("c {id:1}", "c {id:2}", "d {id:1}", "d {id:2}")
}

func TestKafkaSourceDeliversTiCDCsDDLOnceAndDropsWhatAWatermarkProves(t *testing.T) {
	r := newRelay(t, 3)
	truncate := "\t" + relayedTiCDC("a", 5, `"databaseName":"zoo","ddl":"TRUNCATE TABLE a","tableChanges":[]`)
	r.send(0, truncate, relayedTiCDCRow("a", 6, 6))
	r.send(1, relayedTiCDCRow("b", 9, 9), relayedTiCDCRow("a", 4, 4), truncate)
	want := []string{"c {id:9}", "c {id:4}", "t null", "c {id:6}"}
	r.gives(want...)

	// A restart of the changefeed finishes the broadcast, and repeats what came before it.
	r.send(2, truncate)
	r.send(1, relayedTiCDCRow("a", 4, 4), truncate, "\t"+relayedTiCDC("", 10, `"op":"m"`))
	r.gives(want...)
	r.send(1, relayedTiCDCRow("b", 9, 9), relayedTiCDCRow("b", 10, 10))
	r.send(2, relayedTiCDCRow("b", 8, 8)) // whose partition has had no watermark
	r.gives(append(want, "c {id:8}", "c {id:10}")...)
}

func TestKafkaSourceDropsAChangefeedsRepeatsAcrossRestarts(t *testing.T) {
	r := newRelay(t, 1)
	write := func(id, n, stamp int) string {
		return fmt.Sprintf("[%d]\t"+`{"after": {"id": %[1]d, "n": %d}, "updated": "176722560000000000%d.0000000000"}`, id, n, stamp)
	}
	r.send(0, write(1, 1, 1), write(1, 2, 2))
	want := []string{"r {id:1,n:1}", "r {id:1,n:2}"}
	r.gives(want...)
	r.send(0, write(1, 1, 1), "\t"+`{"resolved":"1767225600000000003.0000000000"}`)
	r.gives(want...)
	r.send(0, write(1, 2, 2), "[1]\t"+`{"after": null, "updated": "1767225600000000004.0000000000"}`)
	r.gives(append(want, "d {id:1}")...)

	// Going back asks for them again.
	tailrace(t, nil, r.arguments("seek", r.source+":0:4")...).exits(0)
	r.gives(append(want, "d {id:1}", "r {id:1,n:2}", "d {id:1}")...)
}

func TestKafkaSourceReadsOnlyWhatIsCommitted(t *testing.T) {
	r := newRelay(t, 1)
	r.send(0, relayedDebezium("c", 1, 1))
	open := openTransaction(t, r.broker, r.source, r.source, "key")
	r.send(0, relayedDebezium("c", 2, 2))
	r.gives("c {id:1}")
	must(t, open.EndTransaction(t.Context(), kgo.TryAbort))
	eventually(t, "the message behind the transaction", func() bool { r.catchUp(); return len(r.changes()) > 1 })
	r.gives("c {id:1}", "c {id:2}")
}

func TestKafkaSourceTakesUpNewPartitionsAndTopics(t *testing.T) {
	r := newRelay(t, 1)
	p := r.start().awaitStreaming()
	_, err := r.admin().UpdatePartitions(t.Context(), 2, r.source)
	must(t, err)
	r.awaitTopic(r.source, 2)
	r.send(1, relayedDebezium("c", 1, 1))
	r.source += "2"
	r.createTopic(r.source, 1, nil)
	r.send(0, relayedDebezium("c", 2, 2))
	r.awaitRecords(2)
	p.kill()
	r.gives("c {id:1}", "c {id:2}")
	// The topics were empty at the start, and the format has learned of their database all the same.
	if source := r.records()[0].envelope(t).Source; string(source["connector"]) != `"postgresql"` || string(source["db"]) != `"shop"` {
		t.Errorf("the source block is %s", source)
	}
}

func TestKafkaSourceNeverJumpsAGap(t *testing.T) {
	r := newRelay(t, 1)
	r.send(0, relayedDebezium("c", 1, 1))
	r.catchUp()
	r.send(0, relayedDebezium("c", 2, 2), relayedDebezium("c", 3, 3))
	var lost kadm.Offsets
	lost.Add(kadm.Offset{Topic: r.source, At: 2})
	_, err := r.admin().DeleteRecords(t.Context(), lost)
	must(t, err)
	r.seekAsTold(r.attempt().exits(1, "has deleted its offsets 1 to 1"))
	r.gives("c {id:1}", "c {id:3}")

	p := r.start().awaitStreaming()
	_, err = r.admin().DeleteTopic(t.Context(), r.source)
	must(t, err)
	p.exits(1, "is deleted")
	r.createTopic(r.source, 1, nil)
	r.producer.PurgeTopicsFromClient(r.source)
	r.send(0, relayedDebezium("c", 4, 4), relayedDebezium("c", 5, 5), relayedDebezium("c", 6, 6), relayedDebezium("c", 7, 7))
	r.seekAsTold(r.attempt().exits(1, "made again"))
	r.gives("c {id:1}", "c {id:3}", "c {id:4}", "c {id:5}", "c {id:6}", "c {id:7}")
	if first, again := r.records()[0].envelope(t).ID, r.records()[2].envelope(t).ID; first == again {
		t.Errorf("the new topic repeats the id %s", first)
	}
}

func TestKafkaSourceStartsAndEndsAtPoints(t *testing.T) {
	r := newRelay(t, 1)
	r.send(0, relayedDebezium("c", 1, 1), relayedDebezium("c", 2, 2))
	third := r.clock.Add(time.Millisecond).UTC().Format("2006-01-02T15:04:05.000Z")
	r.send(0, relayedDebezium("c", 3, 3))
	for flags, want := range map[string]int{
		"--until caught-up": 3, "--start now --until caught-up": 0, "--start " + third + " --until caught-up": 1,
		"--start " + r.source + ":0:1 --until " + r.source + ":0:2": 1, "--tables other.* --until caught-up": 0,
	} {
		p := tailrace(t, nil, append([]string{"run", "--from", r.from}, strings.Fields(flags)...)...).exits(0)
		if got := strings.Count(p.stdout.String(), "\n"); got != want {
			t.Errorf("%s gave %d changes, want %d", flags, got, want)
		}
	}
	tailrace(t, nil, "run", "--from", r.from, "--start", r.source+":0:9").exits(2, "from 0 to 3")
	tailrace(t, nil, "run", "--from", "kafka://"+r.broker+"/"+r.source+"-typo").exits(2, "matches no topic")
	tailrace(t, nil, "run", "--from", "kafka://"+r.broker).exits(2, "names no topic")

	r.start("--until", r.source+":0:2").exits(0)
	var status struct {
		Position string
		Lag      struct{ Bytes, Seconds float64 }
	}
	must(t, json.Unmarshal([]byte(tailrace(t, nil, r.arguments("status", "--json")...).exits(0).stdout.String()), &status))
	if status.Position != r.source+":0:2" || status.Lag.Bytes < 100 || status.Lag.Seconds < 3000 {
		t.Errorf("the status is %+v", status)
	}
	tailrace(t, nil, r.arguments("check")...).exits(0)
	r.drop().exits(0)
}

func TestKafkaSourceNeverReadsItsOwnOutput(t *testing.T) {
	r := newRelay(t, 1)
	r.send(0, relayedDebezium("c", 1, 1))
	f := kafkaFeed(r.db, r.broker, "--start", "earliest")
	f.from, f.name = r.from, r.source+"-out"
	f.catchUp().catchUp().expect(`c {"id":1}`)

	f.name = uniqueName("feed")
	f.from = "kafka://" + r.broker + "/" + r.source
	f.attempt("--with", "topic="+r.source).exits(2, "which it reads")
	f.name = r.source
	f.attempt().exits(2, "another --name")
}

func TestKafkaSourceDeliversEachRowOnceThroughKills(t *testing.T) {
	const partitions, messages, rows = 4, 40, 500
	r := newRelay(t, partitions)
	random := rand.New(rand.NewPCG(1, 2))
	for m := range messages { // of so many rows that batches end inside them
		var data []string
		for i := range rows {
			data = append(data, fmt.Sprintf(`{"id":"%d","note":"%0400d"}`, m*rows+i, 0))
		}
		r.send(int32(random.IntN(partitions)), "\t"+`{"database":"zoo","table":"t","pkNames":["id"],"isDdl":false,"type":"INSERT","es":1767225600000,`+
			`"mysqlType":{"note":"text","id":"int"},"data":[`+strings.Join(data, ",")+`]}`)
		if m%8 == 7 {
			p := r.start().awaitStreaming()
			time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
			p.kill()
		}
	}
	keys, ids := map[string]bool{}, map[string]bool{}
	records := r.catchUp().records()
	for _, record := range records {
		keys[string(record.Key)], ids[record.envelope(t).ID] = true, true
	}
	if len(records) != messages*rows || len(keys) != len(records) || len(ids) != len(records) {
		t.Errorf("got %d records with %d keys and %d ids, want %d of each", len(records), len(keys), len(ids), messages*rows)
	}
}

func TestKafkaSourceKeepsATargetEqualThroughRepeatsAndNewTypes(t *testing.T) {
	r := newRelay(t, 1)
	write := func(id int, rest string) string {
		return fmt.Sprintf("[%d]\t"+`{"after": {"id": %[1]d, %s}, "topic": "hives"}`, id, rest)
	}
	r.send(0, write(1, `"kg": null`), write(2, `"kg": null`), write(3, `"kg": 7`), write(1, `"kg": 1.5, "site": "elm"`), "[2]\t"+`{"after": null, "topic": "hives"}`,
		relayedDebezium("c", 1, 1), relayedDebezium("c", 1, 1), relayedDebezium("d", 2, 2), relayedDebezium("u", 3, 3))
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQL(t)} {
		target, f := newDatabase(t, server), relayFeed(t, r.broker, r.source)
		f.to, f.flags = target.url(), f.flags[2:]
		f.catchUp()
		got := fmt.Sprint(target.query("select id, round(cast(kg as decimal(9,2)), 1), coalesce(site, '-') from hives order by id"), target.query("select id from t order by id"))
		if want := "[[1 1.5 elm] [3 7.0 -]] [[1] [3]]"; got != want {
			t.Errorf("%s has %s, want %s", server.Kind, got, want)
		}
	}
}

func TestKafkaSourceFollowsLeadersAcrossBrokers(t *testing.T) {
	t.Parallel()
	const partitions, rounds = 6, 5
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(partitions, "in"))
	must(t, err)
	t.Cleanup(cluster.Close)
	broker := cluster.ListenAddrs()[0]
	r := &relay{relayFeed(t, broker, "in"), "in", kafkaClient(t, broker, kgo.RecordPartitioner(kgo.ManualPartitioner())), time.Now()}
	p := r.start().awaitStreaming()
	for id := 1; id <= partitions*rounds; id++ {
		if r.send(int32(id%partitions), relayedDebezium("c", id, id)); id%partitions == 0 {
			r.awaitRecords(id)
			cluster.ShufflePartitionLeaders()
		}
	}
	p.kill()
	r.catchUp().expect(inserted(1, partitions*rounds)...)
}
