package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
	"github.com/tailrace-cdc/tailrace/server"
)

// nodeGroup is a cluster of servers, which share one state folder as they would on a developer's machine.
type nodeGroup struct {
	t                   *testing.T
	name, broker, state string
}

func newNodeGroup(t *testing.T, broker string) *nodeGroup {
	return &nodeGroup{t, uniqueName("cluster"), broker, t.TempDir()}
}

func (g *nodeGroup) flags(more ...string) []string {
	return append([]string{"--cluster", "kafka://" + g.broker, "--cluster-name", g.name}, more...)
}

func (g *nodeGroup) start(flags ...string) *served {
	g.t.Helper()
	node := serve(g.t, nil, g.state, g.flags(flags...)...)
	node.await("/health", `"healthy"`)
	return node
}

func (s *served) worker() string { return listeningAt.FindStringSubmatch(s.stderr.String())[1] }

// awaitShares waits until a node sees so many feeds running, evenly, on these nodes alone, and returns each feed's status.
func (s *served) awaitShares(feeds int, nodes ...*served) map[string]server.Status {
	s.t.Helper()
	var answer string
	var found map[string]server.Status
	settled := false
	defer func() {
		if !settled {
			s.t.Logf("the last answer was %s", answer)
			for _, node := range nodes {
				s.t.Logf("%s", &node.stderr)
			}
		}
	}()
	eventually(s.t, "the feeds to be shared out", func() bool {
		var statuses []server.Status
		answer = s.expect(http.StatusOK, "GET", "/api/feeds", nil)
		must(s.t, json.Unmarshal([]byte(answer), &statuses))
		found = map[string]server.Status{}
		for _, node := range nodes {
			before := len(found)
			for _, status := range statuses {
				if status.State == server.Running && status.Worker == node.worker() {
					found[status.Name] = status
				}
			}
			if count := len(found) - before; count < feeds/len(nodes) || count > (feeds+len(nodes)-1)/len(nodes) {
				return false
			}
		}
		settled = len(found) == feeds
		return settled
	})
	return found
}

// insist repeats a change that the node has refused for now.
func (s *served) insist(method, path string, body any) error {
	for deadline := time.Now().Add(patience); ; {
		switch code, answer := s.send(method, path, body); {
		case code < http.StatusMultipleChoices:
			return nil
		case code != http.StatusConflict && code != http.StatusServiceUnavailable, time.Now().After(deadline):
			return fmt.Errorf("%s %s gave %d: %s", method, path, code, answer)
		}
	}
}

func (s *served) define(f *feed, more ...string) {
	s.t.Helper()
	config := f.servedConfig(more...)
	delete(config, "lines")
	must(s.t, s.insist("PUT", "/connectors/"+f.name+"/config", config))
}

// awaitSame waits until a query gives the same in the target, which may lack its table yet, as in the source.
func (r *replica) awaitSame(sql string) {
	r.t.Helper()
	want := r.db.query(sql + " order by 1")
	eventually(r.t, "the target to be as the source", func() bool {
		got, err := r.target.server.Query(r.target.name, sql+" order by 1")
		return err == nil && slices.EqualFunc(got, want, slices.Equal)
	})
}

// Each of three nodes is lost in turn, so every feed has a frozen owner, whichever way they are dealt.
func TestAClusterSurvivesKilledAndFrozenOwners(t *testing.T) {
	t.Parallel()
	broker := sharedKafka(t).Addr()
	g := newNodeGroup(t, broker)
	a, b, c := g.start(), g.start(), g.start()

	var topics []*feed
	var replicas []*replica
	databases := []*database{newDatabase(t, sharedPostgres(t)), newDatabase(t, sharedMySQL(t))}
	for _, db := range databases {
		db.exec("create table accounts (id int primary key, version int not null, filler text)")
		if db.isPostgres() {
			db.exec("alter table accounts replica identity full")
		}
		topics, replicas = append(topics, kafkaFeed(db, broker)), append(replicas, newReplica(db, newDatabase(t, db.server)))
		a.define(topics[len(topics)-1], "start", "now")
		b.define(replicas[len(replicas)-1].feed)
	}
	hook := newHook(t, nil)
	hooked := hook.feed(databases[0])
	c.define(hooked, "start", "now")
	stream := natsFeed(databases[1], sharedNATS(t).URL())
	c.define(stream, "start", "now", "nats.duplicate.window", "1h", "tombstones.on.delete", "true")
	const feeds = 6
	a.awaitShares(feeds, a, b, c)
	const pause = 40 * time.Millisecond // they write for a minute
	stops := []func() history{startWritersEvery(t, databases[0], pause), startWritersEvery(t, databases[1], pause)}

	lose := func(node *served, signal syscall.Signal, left ...*served) {
		t.Helper()
		topics[0].awaitRecords(len(topics[0].records()) + 50)
		began := time.Now()
		node.signal(signal)
		left[0].awaitShares(feeds, left...)
		t.Logf("%s: the feeds ran again after %s", signal, time.Since(began).Round(100*time.Millisecond))
	}
	lose(a, syscall.SIGKILL, b, c)
	lose(b, syscall.SIGSTOP, c)
	b.signal(syscall.SIGCONT)
	b.awaitLog("taken this node for dead", 1)
	c.awaitShares(feeds, b, c)
	if log := c.stderr.String(); strings.Contains(log, "another process") && !strings.Contains(log, "for dead") && strings.Count(b.stderr.String(), "for dead") == 1 {
		t.Errorf("the node that woke has fenced its successor:\n%s", log)
	}
	lose(c, syscall.SIGSTOP, b)
	c.signal(syscall.SIGCONT)
	c.awaitLog("taken this node for dead", 1)
	b.awaitShares(feeds, b, c)

	for i, db := range databases {
		want, events := stops[i](), 0
		for _, changes := range want {
			events += len(changes)
		}
		topics[i].awaitRecords(events)
		topics[i].expectHistory(want)
		replicas[i].awaitSame("select id, version from accounts")
		if db == stream.db {
			eventually(t, "NATS to have every change", func() bool { return len(stream.readNATS(sharedNATS(t))) >= events })
			stream.expectHistory(want)
		}
	}
	changes := len(slices.DeleteFunc(topics[0].records(), record.isTombstone))
	eventually(t, "the webhook to have every change", func() bool { return len(hook.events()) >= changes })
	if got := len(hook.events()); got != changes {
		t.Fatalf("the webhook has %d changes, want %d", got, changes)
	}
}

func TestNodesThatComeAndGoLeaveTheOtherFeedsAlone(t *testing.T) {
	t.Parallel()
	broker, db := sharedKafka(t).Addr(), idTable(newDatabase(t, sharedMySQL(t)))
	g, folder := newNodeGroup(t, broker), t.TempDir()
	filed := kafkaFeed(db, broker)
	must(t, os.WriteFile(filepath.Join(folder, filed.name+".yaml"), fmt.Appendf(nil, "from: %s\nto: %s\nstart: now\n", filed.from, filed.to), 0o600))
	a, feeds := g.start(folder), []*feed{filed, kafkaFeed(db, broker), kafkaFeed(db, broker), kafkaFeed(db, broker)}
	for _, f := range feeds[1:] {
		a.define(f, "start", "now")
	}
	first := a.awaitShares(len(feeds), a)
	b := g.start()
	second := a.awaitShares(len(feeds), a, b)
	a.shutDown()
	third := b.awaitShares(len(feeds), b)
	// A machine that is slow enough makes the coordinator drop a live node, which does restart its feeds.
	if !strings.Contains(a.stderr.String()+b.stderr.String(), "for dead") {
		for name, status := range second {
			if stayed := map[bool]server.Status{true: first[name], false: third[name]}[status.Worker == a.worker()]; !stayed.Since.Equal(status.Since) {
				t.Errorf("%s has been restarted: %+v and %+v", name, stayed, status)
			}
		}
	}

	// The definitions outlive every node.
	b.shutDown()
	db.insertIDs(1, 3)
	c := g.start()
	c.awaitShares(len(feeds), c)
	for _, f := range feeds {
		f.awaitRecords(3)
		f.expect(inserted(1, 3)...)
	}
}

// A process that opens the sink is what a node is that wakes just after it has been told that it has the feed.
func TestAnOwnerThatIsFencedTakesItsFeedBack(t *testing.T) {
	t.Parallel()
	broker := sharedKafka(t).Addr()
	node := newNodeGroup(t, broker).start()
	db := idTable(newDatabase(t, sharedPostgres(t)))
	f, r := kafkaFeed(db, broker), newReplica(idTable(newDatabase(t, sharedMySQL(t))), newDatabase(t, sharedPostgres(t)))
	node.define(f, "start", "now")
	node.define(r.feed)
	node.awaitShares(2, node)
	for _, stale := range []*process{f.start(), r.start()} {
		stale.exits(1)
	}
	node.awaitLog("another process", 2)
	db.insertIDs(1, 3)
	r.db.insertIDs(1, 3)
	f.awaitRecords(3)
	f.expect(inserted(1, 3)...)
	node.awaitShares(2, node)
	r.awaitSame("select id from t")
}

func TestAnyNodeAnswersAndNoUpdateIsLost(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-all-the-nodes"
	broker, db := sharedKafka(t).Addr(), idTable(newDatabase(t, sharedMySQL(t)))
	g, certificates := newNodeGroup(t, broker), own(testserver.NewCertificates())(t)
	trust, err := tlsfiles.Load(certificates.CA, "", "")
	must(t, err)
	var nodes []*served
	for range 2 {
		node := serve(t, []string{server.TokenVariable + "=" + token}, g.state, g.flags("--tls-cert", certificates.Cert, "--tls-key", certificates.Key, "--peer-ca", certificates.CA)...)
		node.url, node.token, node.client = "https://"+node.worker(), token, &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}
		node.await("/health", `"healthy"`)
		nodes = append(nodes, node)
	}
	f := kafkaFeed(db, broker)
	nodes[0].define(f)
	for _, node := range nodes {
		node.awaitState(f.name, server.Running)
	}
	db.insertIDs(1, 1)
	for _, node := range nodes {
		node.await("/connectors/"+f.name+"/topics", f.topic())
	}

	// Each patch adds a key of its own.
	var patching sync.WaitGroup
	var keys []string
	for i := range 8 {
		key := "column.truncate.to." + strconv.Itoa(100+i) + ".chars"
		keys = append(keys, key)
		patching.Go(func() {
			if err := nodes[i%2].insist("PATCH", "/connectors/"+f.name+"/config", map[string]string{key: db.name + `\.t\.v`}); err != nil {
				t.Error(err)
			}
		})
	}
	patching.Wait()
	for _, node := range nodes {
		node.await("/connectors/"+f.name+"/config", keys...)
	}

	// A webhook's state is where both nodes reach it.
	hook := newHook(t, nil)
	hooked := hook.feed(idTable(newDatabase(t, sharedPostgres(t))))
	hooked.db.insertIDs(1, 1)
	nodes[0].define(hooked, "start", "now")
	for i, node := range nodes {
		node.awaitState(hooked.name, server.Running)
		node.expect(http.StatusAccepted, "POST", "/api/feeds/"+hooked.name+"/recopy", map[string]string{"table": "public.t", "where": "id = 1"})
		eventually(t, "the copied row", func() bool { return len(hook.requests()) > i })
	}
	nodes[1].expect(http.StatusNoContent, "DELETE", "/api/feeds/"+hooked.name+"?drop=true", nil)
	hooked.db.has("select count(*) from pg_replication_slots where database = current_database()", "0")

	// A record from a later version is neither taken for a deletion nor overwritten.
	later := &kgo.Record{Topic: "_tailrace._cluster." + g.name + ".config", Key: []byte("feed/" + f.name), Value: []byte(`{"version":99}`)}
	must(t, kafkaClient(t, broker).ProduceSync(t.Context(), later).FirstErr())
	nodes[0].expect(http.StatusServiceUnavailable, "PUT", "/connectors/"+f.name+"/pause", nil, "format version 99", "run a newer Tailrace")
	nodes[0].awaitState(f.name, server.Running)
}

func TestAClusterRefusesWhatCannotMove(t *testing.T) {
	t.Parallel()
	g, db, out := newNodeGroup(t, sharedKafka(t).Addr()), idTable(newDatabase(t, sharedMySQL(t))), t.TempDir()
	node := g.start("--allow-write", out)
	for _, local := range []map[string]any{{"to": "file:" + out + "/events.jsonl"}, {"to": "file:" + out + "/events/"}, {"dead-letter": "file:" + out + "/letters.jsonl"}} {
		config := kafkaFeed(db, g.broker).servedConfig()
		maps.Copy(config, local)
		node.expect(http.StatusBadRequest, "PUT", "/connectors/local/config", config, "stays behind", "without --cluster")
	}

	forger := kafkaFeed(db, g.broker)
	node.define(forger, "topic", "_tailrace._cluster."+g.name+".config")
	db.insertIDs(1, 1)
	node.await("/api/feeds/"+forger.name, `"state":"failed"`, "hold the state of feeds")

	for want, flags := range map[string][]string{
		"write it as kafka://":                 {"--cluster", "http://user:hunter2@" + g.broker},
		"letters, digits and hyphens":          {"--cluster", "kafka://" + g.broker, "--cluster-name", "a.b"},
		"--cluster-with sasl.mechanisms is no": g.flags("--cluster-with", "sasl.mechanisms=PLAIN"),
		"--advertise: write it":                g.flags("--advertise", "127.0.0.1/path:1"),
		"give --cluster too":                   {"--advertise", "127.0.0.1:1"},
	} {
		p := tailrace(t, nil, append([]string{"serve", "--listen", "127.0.0.1:0", "--state", g.state}, flags...)...).exits(2, want)
		if strings.Contains(p.stderr.String(), "hunter2") {
			t.Errorf("the password shows: %s", &p.stderr)
		}
	}
}

func TestAClusterOutlastsItsBrokers(t *testing.T) {
	t.Parallel()
	broker := own(testserver.StartKafka(testserver.KafkaOptions{Proxied: true}))(t)
	g, db := newNodeGroup(t, broker.Proxy.Addr()), idTable(newDatabase(t, sharedPostgres(t)))
	a, b := g.start(), g.start()
	hook, r := newHook(t, nil), newReplica(db, newDatabase(t, sharedMySQL(t)))
	a.define(hook.feed(db), "start", "now")
	a.define(r.feed)
	a.awaitShares(2, a, b)
	db.insertIDs(1, 1)
	eventually(t, "the first row", func() bool { return len(hook.events()) == 1 })
	r.awaitSame("select id from t")

	broker.Proxy.Freeze()
	a.awaitLog("have not heard from this node", 1)
	b.awaitLog("have not heard from this node", 1)
	db.insertIDs(2, 2)
	r.awaitSame("select id from t") // it needs no broker

	broker.Proxy.Cut()
	broker.Proxy.Thaw()
	db.insertIDs(3, 3)
	eventually(t, "every row", func() bool { return len(hook.events()) == 3 })
	r.awaitSame("select id from t")
	b.awaitShares(2, a, b)
}
