package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/server"
)

// servedShop returns a feed to a file, of a table that has the row 1.
func servedShop(db *database) *feed {
	db.exec("create table t (id int primary key, note text, card text)", "insert into t values (1, 'first', '4111')")
	return fileFeed(db)
}

func (f *feed) serve(flags ...string) *served {
	f.t.Helper()
	must(f.t, os.MkdirAll(f.file+".d", 0o700))
	f.file = filepath.Join(f.file+".d", "events.jsonl")
	f.to = "file:" + f.file
	return f.serveAgain(flags...)
}

func (f *feed) serveAgain(flags ...string) *served {
	f.t.Helper()
	return serve(f.t, f.env, f.state, append(flags, "--allow-write", filepath.Dir(f.file))...)
}

func (f *feed) awaitSummary(want ...string) {
	f.t.Helper()
	eventually(f.t, fmt.Sprint(len(want), " records"), func() bool { return len(f.summary()) >= len(want) })
	expectLines(f.t, f.summary(), want)
}

func forBothServers(t *testing.T, test func(*testing.T, *database)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *testserver.Database{"postgres": sharedPostgres, "mysql": sharedMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDatabase(t, start(t)))
		})
	}
}

func TestServeTakesAFeedThroughItsLife(t *testing.T) {
	forBothServers(t, func(t *testing.T, db *database) {
		f := servedShop(db)
		s, at := f.serve(), "/connectors/"+f.name
		s.expect(200, "GET", "/", nil, `"version"`, `"commit"`, `"kafka_cluster_id"`)
		s.expect(404, "GET", at, nil, `{"error_code":404,"message":"Connector `+f.name+` not found"}`)
		s.create(f)
		s.expect(409, "POST", "/connectors/", map[string]any{"name": f.name, "config": f.servedConfig()}, "already exists")
		s.expect(200, "GET", "/connectors", nil, `["`+f.name+`"]`)
		s.expect(200, "GET", "/connectors?expand=status&expand=info", nil, `"tasks":[{"id":0,"state":"RUNNING"`, `"tasks":[{"connector":"`+f.name+`","task":0}]`)
		f.awaitSummary(`r {"id":1}`)
		s.await(at+"/topics", f.topic())
		s.await("/api/feeds/"+f.name+"/copies", `"rows":1`, `"done":true`)

		s.expect(202, "PUT", at+"/pause", nil)
		s.await(at+"/status", `"connector":{"state":"PAUSED"`, `"id":0,"state":"PAUSED"`)
		db.exec("insert into t (id) values (2)")
		s.shutDown()
		s = f.serveAgain()
		s.await("/api/feeds/"+f.name, `"state":"paused"`, `"position":"`)
		eventually(t, "a paused feed's lag", func() bool {
			status := s.awaitState(f.name, server.Paused)
			return status.LagBytes != nil && *status.LagBytes > 0 && *status.LagSeconds > 0 && *status.RetainedBytes > 0
		})
		f.awaitSummary(`r {"id":1}`)
		s.expect(202, "PUT", at+"/resume", nil)
		f.awaitSummary(`r {"id":1}`, `c {"id":2}`)

		s.expect(400, "DELETE", at+"/offsets", nil, "STOPPED")
		s.expect(204, "PUT", at+"/stop", nil)
		s.await(at+"/status", `"state":"STOPPED"`, `"tasks":[]`)
		offsets := s.expect(200, "GET", at+"/offsets", nil, `"partition":{"server":"`+f.name+`"}`)
		db.exec("insert into t (id) values (3)")
		s.expect(200, "PATCH", at+"/offsets", offsets, "altered successfully")
		s.expect(200, "PATCH", at+"/offsets", `{"offsets":[{"partition":{"server":"`+f.name+`"},"offset":{"position":"now"}}]}`)
		db.exec("insert into t (id) values (4)")
		s.expect(202, "PUT", at+"/resume", nil)
		f.awaitSummary(`r {"id":1}`, `c {"id":2}`, `c {"id":4}`)

		s.expect(200, "PATCH", at+"/config", `{"skipped.operations":"c"}`, `"skipped.operations":"c"`)
		s.awaitState(f.name, server.Running)
		db.exec("insert into t (id) values (5)", "update t set note = 'x' where id = 5")
		f.awaitSummary(`r {"id":1}`, `c {"id":2}`, `c {"id":4}`, `u {"id":5}`)
		s.expect(202, "POST", at+"/restart?includeTasks=true", nil, "RESTARTING")
		s.expect(204, "POST", at+"/tasks/0/restart", nil)
		s.expect(404, "POST", at+"/tasks/1/restart", nil, "Unknown task")
		s.awaitState(f.name, server.Running)

		s.expect(204, "PUT", at+"/stop", nil)
		s.expect(200, "DELETE", at+"/offsets", nil, "reset successfully")
		s.expect(200, "GET", at+"/offsets", nil, `{"offsets":[]}`)
		s.expect(204, "DELETE", at, nil)
		s.expect(200, "GET", "/connectors", nil, "[]")
		s.expect(405, "POST", at, nil, `"error_code":405`)
		s.shutDown()
		for line := range strings.Lines(s.stderr.String()) {
			if !strings.Contains(line, "feed="+f.name) && !strings.Contains(line, "msg=listening") {
				t.Errorf("a line does not name its feed: %s", line)
			}
		}
	})
}

func TestServeBeginsAConnectorAtAGivenOffset(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	f := servedShop(db)
	s, at := f.serve("--to", "kafka://"+sharedKafka(t).Addr()), "/connectors/"+f.name
	f.file, f.broker = "", sharedKafka(t).Addr()
	host, port, _ := strings.Cut(db.server.Addr(), ":")
	config := map[string]any{
		"connector.class": "io.debezium.connector.mysql.MySqlConnector", "tasks.max": 1, "topic.prefix": f.name, "database.include.list": db.name,
		"database.hostname": host, "database.port": port, "database.user": "nobody", "database.server.id": 1, "include.schema.changes": false,
	}
	s.expect(400, "POST", "/connectors", map[string]any{"name": f.name, "config": config}, "contains the following 1 error(s)", "nobody")
	config["database.user"] = db.server.User
	s.expect(201, "POST", "/connectors", map[string]any{"name": f.name, "config": config, "initial_state": "STOPPED"}, `"tasks":[]`, `"tasks.max":"1"`)
	end := db.query("show binary log status")[0]
	db.exec("insert into t (id) values (2)")
	offsets := fmt.Sprintf(`{"offsets":[{"partition":{"server":%q},"offset":{"file":%q,"pos":%s}}]}`, f.name, end[0], end[1])
	s.expect(200, "PATCH", at+"/offsets", offsets)
	s.expect(200, "GET", at+"/offsets", nil, offsets)
	s.expect(409, "POST", "/api/feeds/"+f.name+"/verify", `{"repair":true}`, "resume it first")
	s.expect(202, "PUT", at+"/resume", nil)
	s.await("/api/feeds/"+f.name, `"totals":{"changes":1,"copied":0`)
	s.await(at+"/topics", f.topic())
	s.await("/api/feeds/"+f.name, `"lag_seconds":0,`)

	s.expect(202, "POST", "/api/feeds/"+f.name+"/verify", nil, `"state":"running"`)
	s.await("/api/feeds/"+f.name+"/verify", `"state":"done"`, `"equal":false`)
	s.expect(202, "POST", "/api/feeds/"+f.name+"/verify", `{"repair":true}`)
	s.await("/api/feeds/"+f.name+"/verify", `"state":"done"`, `"equal":true`)
	s.expect(204, "DELETE", "/api/feeds/"+f.name+"?drop=true", nil)
}

func TestServeShowsMaskedChangesAndSchemas(t *testing.T) {
	forBothServers(t, func(t *testing.T, db *database) {
		f := servedShop(db)
		if db.isPostgres() {
			db.exec("alter table t replica identity full")
		}
		s, at := f.serve(), "/api/feeds/"+f.name
		s.create(f, "column.mask.with.3.chars", db.schema()+".t.card")
		f.awaitSummary(`r {"id":1}`)
		response, err := (&http.Client{Timeout: patience}).Get(s.url + at + "/tail?table=" + db.schema() + ".t")
		must(t, err)
		defer response.Body.Close()
		db.exec("update t set note = null, card = '4222'", "alter table t add big bigint", "insert into t values (2, repeat('é', 5000), '', 9007199254740993)")
		var shown string
		for lines := bufio.NewScanner(response.Body); !strings.Contains(shown, `"insert"`) && lines.Scan(); {
			shown += lines.Text()
		}
		for _, want := range []string{`{"name":"note","before":"first","after":null}`, `{"name":"card","before":"***","after":"***"}`, `"after":"9007199254740993"`, `é…"`} {
			if !strings.Contains(shown, want) {
				t.Errorf("the tail lacks %s: %.2000s", want, shown)
			}
		}
		s.await(at+"/history", `"lag_seconds":`)
		s.expect(202, "POST", at+"/recopy", `{"table":"t"}`, db.schema()+".t")
		s.await(at, `"copied":3`)
		s.expect(200, "POST", at+"/check", nil, `"ready":true`)
		s.shutDown()

		var versions []struct {
			Kind    string
			Columns []struct{ Name string }
		}
		answer := f.serveAgain().expect(200, "GET", at+"/schemas", nil)
		if must(t, json.Unmarshal([]byte(answer), &versions)); len(versions) != 2 || len(versions[0].Columns) != 3 || versions[1].Kind != "altered" || len(versions[1].Columns) != 4 {
			t.Errorf("the history of schemas is %s", answer)
		}
	})
}

func TestServeFollowsAFolderAndKeepsFeedsApart(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	f, folder := servedShop(db), t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600)) }
	good := fmt.Sprintf("\ufefffrom: ${env:SHOP}\r\nto: %s\r\nwith:\r\n  lines: records\r\n", f.to)
	write(f.name+".yaml", good)
	write("typo.yaml", "form: postgres://\n")
	write("absent.yaml", fmt.Sprintf("from: %s\nto: file:%s/absent.jsonl\n", db.server.URL("no_such_database"), folder))
	write("notes.txt", "not a feed")
	s := serve(t, []string{"SHOP=" + db.url()}, f.state, folder)
	s.awaitState(f.name, server.Running)
	s.await("/connectors/typo/status", `"FAILED"`, "did you mean from?")
	if status := s.awaitState("absent", server.Failed); !status.RetryAt.IsZero() || !strings.Contains(status.Problem.Cause, "no_such_database") {
		t.Errorf("a wrong database should stay failed, and be named: %+v", status)
	}
	s.expect(200, "GET", "/health", nil)
	s.expect(200, "GET", "/health/feeds/"+f.name, nil)
	s.expect(503, "GET", "/health/feeds", nil, `{"absent":"failed","typo":"failed"}`)
	s.expect(409, "DELETE", "/connectors/"+f.name, nil, f.name+".yaml")
	s.expect(409, "PUT", "/connectors/"+f.name+"/config", f.servedConfig())

	write(f.name+".yaml", "from: [")
	s.await("/api/feeds/"+f.name, `"file_fault"`, `"state":"running"`)
	db.exec("insert into t (id) values (2)")
	f.awaitSummary(`r {"id":1}`, `c {"id":2}`)

	write(f.name+".yaml", good+"  skipped.operations: c\r\n")
	must(t, os.Remove(filepath.Join(folder, "typo.yaml")))
	must(t, os.Remove(filepath.Join(folder, "absent.yaml")))
	s.await("/api/feeds/"+f.name, `"skipped.operations"`, `"state":"running"`)
	db.exec("insert into t (id) values (3)", "update t set note = 'x' where id = 3")
	f.awaitSummary(`r {"id":1}`, `c {"id":2}`, `u {"id":3}`)
	s.await("/connectors", `["`+f.name+`"]`)
	s.expect(200, "GET", "/health/feeds", nil)

	s.shutDown()
	write(f.name+".yaml", good)
	db.exec("insert into t (id) values (4)")
	s = serve(t, []string{"SHOP=" + db.url()}, f.state, folder)
	f.awaitSummary(`r {"id":1}`, `c {"id":2}`, `u {"id":3}`, `c {"id":4}`)
	s.shutDown()
	serve(t, nil, f.state).expect(200, "GET", "/connectors", nil, "[]")
}

func TestServeTellsAStuckFeedFromAnIdleOne(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	idle, cut := servedShop(db), fileFeed(db)
	proxy := own(testserver.StartProxy(db.server.Addr()))(t)
	s := idle.serve("--stuck-after", "1s")
	cut.from, cut.file = db.urlVia(proxy.Addr()), idle.file+".cut"
	cut.to = "file:" + cut.file
	s.create(idle)
	s.create(cut)
	cut.awaitSummary(`r {"id":1}`)

	hangsUp := own(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() {
		for conn, err := hangsUp.Accept(); err == nil; conn, err = hangsUp.Accept() {
			conn.Close()
		}
	}()
	proxy.Retarget(hangsUp.Addr().String())
	proxy.Cut()
	s.await("/health/feeds", `"unhealthy":{"`+cut.name+`":"stuck"}`)
	s.await("/metrics", `tailrace_feed_stuck{feed="`+cut.name+`"} 1`, `tailrace_feed_stuck{feed="`+idle.name+`"} 0`)
	s.await("/api/feeds/"+cut.name+"/events", `"message":"reconnecting"`, `"problem":{"level":"error"`)
	// A first connection that fails is tried again too.
	s.expect(202, "POST", "/api/feeds/"+cut.name+"/restart", nil)
	s.await("/api/feeds/"+cut.name, `"state":"failed"`, `"retry_at"`)
	db.exec("insert into t (id) values (2)")
	proxy.Retarget(db.server.Addr())
	cut.awaitSummary(`r {"id":1}`, `c {"id":2}`)
	s.await("/health/feeds", `"status":"healthy"`)
}

func TestServeHasEveryMetricThatItsFilesName(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	f := servedShop(db)
	db.exec("insert into t (id) select generate_series(2, 100000)")
	s := f.serve()
	s.create(f, "snapshot.rows.per.second", "200")
	metrics := s.await("/metrics", "tailrace_feed_copy_rows{", "tailrace_feed_lag_bytes{")
	name := regexp.MustCompile(`\b(tailrace|process|go)_[a-z_]+[a-z]\b`)
	for _, path := range []string{"../deploy/alerts.yml", "../deploy/grafana-dashboard.json", "../docs/metrics.md"} {
		text, err := os.ReadFile(path)
		must(t, err)
		for _, metric := range name.FindAllString(string(text), -1) {
			if !strings.Contains(metrics, "# TYPE "+metric+" ") {
				t.Errorf("%s names %s, which is not served", path, metric)
			}
		}
		for _, metric := range name.FindAllString(metrics, -1) {
			if strings.HasSuffix(path, ".md") && strings.HasPrefix(metric, "tailrace") && !strings.Contains(string(text), "`"+metric+"`") {
				t.Errorf("%s lacks %s", path, metric)
			}
		}
	}
}
