package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

var sharedNATS = shared(func() (*testserver.NATS, error) { return testserver.StartNATS() })

func natsFeed(db *database, url string, flags ...string) *feed {
	f := fileFeed(db)
	f.to, f.flags = url, append([]string{"--with", "nats.duplicate.window=1h"}, flags...)
	return f
}

// readNATS returns the feed's stream, and puts it where records finds it.
func (f *feed) readNATS(server *testserver.NATS) []*nats.Msg {
	f.t.Helper()
	messages, err := server.Read(f.name)
	must(f.t, err)
	var lines []byte
	for _, m := range messages {
		lines = fmt.Appendf(lines, `{"topic":%q,"key":%s,"value":%s}`+"\n", m.Subject, cmp.Or(m.Header.Get("Tailrace-Key"), "null"), cmp.Or(string(m.Data), "null"))
	}
	must(f.t, os.WriteFile(f.file, lines, 0o600))
	return messages
}

func TestKillsLeaveEachChangeOnceInNATSAndInOrderAtAWebhook(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]func(*testing.T) *testserver.Database{"postgres": sharedPostgres, "mysql": sharedMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, server, h := newDatabase(t, source(t)), sharedNATS(t), newHook(t, nil)
			if db.exec("create table accounts (id int primary key, version int not null, filler text)"); db.isPostgres() {
				db.exec("alter table accounts replica identity full")
			}
			stream, posts, file := natsFeed(db, server.URL(), "--with", "tombstones.on.delete").catchUp(), h.feed(db, "--with", "lines=records").catchUp(), fileFeed(db).catchUp()
			stop := startWriters(t, db)
			interrupt(t, []*feed{stream, posts}, 10, (*process).kill)
			want := stop()

			stream.catchUp().readNATS(server)
			stream.expectHistory(want)
			stream.expect(file.catchUp().summary()...)

			posts.catchUp()
			var lines bytes.Buffer
			for _, e := range h.events() {
				lines.Write(append(e, '\n'))
			}
			must(t, os.WriteFile(posts.file, lines.Bytes(), 0o600))
			posts.expectHistory(want)
		})
	}
}

func TestEveryKindOfMessageHasAnIDOfItsOwnInNATS(t *testing.T) {
	db, server := pgDatabase(t, "create table t (id int primary key)",
		"create table outbox (id text primary key, aggregatetype text, aggregateid text, type text, payload jsonb)"), sharedNATS(t)
	flags := []string{"--with", "provide.transaction.metadata", "--with", "outbox=outbox", "--tables", "public.t", "--with", "tombstones.on.delete"}
	f, file := natsFeed(db, server.URL(), flags...).catchUp(), fileFeed(db, flags...).catchUp()
	const event = "insert into outbox values ('%d', 'order', 'a', 'made', '{}')"
	db.exec("begin", "insert into t values (1)", fmt.Sprintf(event, 1), "update t set id = 2", fmt.Sprintf(event, 2), "commit",
		"select pg_logical_emit_message(true, 'p', 'x')", "alter table t add v int", "begin", "insert into t values (3)", "truncate t", "insert into t values (3)", "commit")
	var topics, subjects []string
	for _, r := range file.catchUp().allRecords() {
		topics = append(topics, strings.Replace(r.Topic, file.name, f.name, 1))
	}
	for _, m := range f.catchUp().readNATS(server) {
		var value struct{ Op, ID string }
		if subjects = append(subjects, m.Subject); json.Unmarshal(m.Data, &value) == nil && value.Op != "" && m.Header.Get(nats.MsgIdHdr) != f.name+":"+value.ID {
			t.Errorf("%s has the headers %v", m.Data, m.Header)
		}
	}
	if !slices.Equal(subjects, topics) || len(topics) < 15 {
		t.Errorf("got %q, want %q", subjects, topics)
	}
	for copies := 1; copies <= 2; copies++ {
		f.do("recopy", "t").exits(0)
		if got := len(f.catchUp().readNATS(server)); got != len(topics)+2*copies { // a truncate and the row
			t.Errorf("got %d messages after %d copies", got, copies)
		}
	}
}

func TestResolvedTimestampsReachEachTablesSubject(t *testing.T) {
	db, server := newDatabase(t, sharedMySQL(t)), sharedNATS(t)
	t.Parallel()
	db.exec("create table a (id int primary key)", "create table b (id int primary key)")
	f := natsFeed(db, server.URL(), "--format", "cockroach", "--with", "resolved=50ms")
	f.flags = append(f.flags, "--with", "topic_prefix="+f.name+"_")
	f.start().awaitStreaming()
	db.exec("insert into a values (1)")
	eventually(t, "the row, and then a resolved timestamp for each table", func() bool {
		messages, _ := server.Read(f.name) // the first message makes the stream
		var got string
		for _, m := range messages {
			got += fmt.Sprintf("%s %.5s, ", strings.TrimPrefix(m.Subject, f.name), m.Data)
		}
		return strings.Contains(got, `_a {"aft, _a {"res, _b {"res`)
	})
}

func TestAFeedOutlivesItsNATSServer(t *testing.T) {
	db, server := pgDatabase(t, "create table t (id int primary key)"), own(testserver.StartNATS())(t)
	proxy := own(testserver.StartProxy(server.Addr()))(t)
	f := natsFeed(db, "nats://"+proxy.Addr())
	f.do("check").exits(0)
	p := f.start().awaitStreaming()
	proxy.CutAfter(1000)
	db.exec(db.insertRange("t", 1, 5000))
	p.awaitLog("msg=streaming", 2)
	must(t, server.Stop())
	db.exec("delete from t where id = 1", db.insertRange("t", 5001, 6000))
	p.awaitLog("connect to NATS", 1)
	must(t, server.Start())
	eventually(t, "all the rows", func() bool { return len(f.readNATS(server)) > 6000 })
	f.expect(slices.Insert(inserted(1, 6000), 5000, `d {"id":1}`)...)
	p.kill()
	server.Kill()
	f.attempt().exits(1, "connect to NATS", "the server is running")
}
