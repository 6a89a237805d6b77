package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// hook is an endpoint that keeps the requests which it has taken.
type hook struct {
	*httptest.Server
	t     *testing.T
	mu    sync.Mutex
	taken []hookRequest
}

type hookRequest struct {
	header http.Header
	uri    string
	body   string
}

// newHook answers with the status that judge, if there is one, gives. It has yet to be started.
func newHook(t *testing.T, judge func(hookRequest) int) *hook {
	h := &hook{t: t}
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		request, status := hookRequest{r.Header, r.RequestURI, string(body)}, http.StatusNoContent
		if err != nil {
			status = http.StatusRequestTimeout
		} else if judge != nil {
			status = judge(request)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if w.WriteHeader(status); status == http.StatusNoContent {
			h.taken = append(h.taken, request)
		}
	}))
	h.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(h.Close)
	return h
}

func (h *hook) feed(db *database, flags ...string) *feed {
	if h.URL == "" {
		h.Start()
	}
	f := fileFeed(db)
	f.to, f.flags = h.URL+"/hook", flags
	return f
}

func (h *hook) requests() []hookRequest {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.taken)
}

// events returns each entry of a payload the first time that its id comes, as a receiver that drops repeats would.
func (h *hook) events() (events []json.RawMessage) {
	h.t.Helper()
	seen := map[string]bool{}
	for _, r := range h.requests() {
		var body struct {
			Payload []json.RawMessage
			Length  int
			IDs     []string
		}
		if must(h.t, json.Unmarshal([]byte(r.body), &body)); body.Length != len(body.Payload) || body.Length != len(body.IDs) {
			h.t.Fatalf("got %.500s", r.body)
		}
		for i, id := range body.IDs {
			if !seen[id] {
				events, seen[id] = append(events, body.Payload[i]), true
			}
		}
	}
	return events
}

func TestAWebhookGetsSignedBatchesOverMutualTLS(t *testing.T) {
	secrets := []string{"whsec_" + strings.Repeat("b2xk", 8), "whsec_" + strings.Repeat("bmV3", 10) + "IQ=="}
	h := newHook(t, func(r hookRequest) int {
		for _, secret := range secrets {
			verifier, err := standardwebhooks.NewWebhook(secret)
			if err != nil || verifier.Verify([]byte(r.body), r.header) != nil || r.header.Get("Authorization") != "Bearer hunter2" || r.header.Get("X-Team") != "a: b" {
				return http.StatusUnauthorized
			}
		}
		return http.StatusNoContent
	})
	c := own(testserver.NewCertificates())(t)
	config, err := tlsfiles.Load(c.CA, c.Cert, c.Key)
	must(t, err)
	h.TLS, config.ClientCAs, config.ClientAuth = config, config.RootCAs, tls.RequireAndVerifyClientCert
	h.StartTLS()

	db := pgDatabase(t, "create table t (id int primary key)")
	f := h.feed(db, "--with", "webhook_header=X-Team: a: b")
	f.attempt().exits(2, "unknown authority", "ssl.ca.location")
	f.flags = append(f.flags, "--with", "ssl.ca.location="+c.CA)
	f.catchUp()
	db.exec(db.insertRange("t", 1, 100))
	f.attempt().exits(2, "certificate required", "ssl.certificate.location")
	f.flags = append(f.flags, "--with", "ssl.certificate.location="+c.Cert, "--with", "ssl.key.location="+c.Key)
	f.attempt().exits(2, "401 Unauthorized", "webhook_auth_header")
	f.env = []string{"WEBHOOK_SECRET=" + strings.Join(secrets, ","), "WEBHOOK_AUTH_HEADER=Bearer hunter2\r\n"}
	if f.catchUp(); len(h.events()) != 100 || len(h.requests()) >= 100 {
		t.Errorf("got %d events in %d requests", len(h.events()), len(h.requests()))
	}

	// The same in CockroachDB's words.
	parameter := func(name, path string) string {
		return "&" + name + "=" + url.QueryEscape(base64.StdEncoding.EncodeToString(fileContent(t, path)))
	}
	f.to = "webhook-" + f.to + "?a=%2f" + parameter("ca_cert", c.CA) + parameter("client_cert", c.Cert) + parameter("client_key", c.Key)
	f.flags = []string{"--format", "cockroach", "--with", `extra_headers={"X-Team":"a: b"}`, "--with", "resolved"}
	db.exec("delete from t where id = 7")
	before := len(h.requests())
	p := f.start()
	const want = `{"payload":[{"after": null, "key": [7], "topic": "t"}],"length":1}`
	eventually(t, "the delete, and then a resolved timestamp", func() bool {
		got := h.requests()[before:]
		i := slices.IndexFunc(got, func(r hookRequest) bool { return !strings.HasPrefix(r.body, `{"resolved":`) })
		if !p.running() || i >= 0 && (got[i].body != want || got[i].uri != "/hook?a=%2f") {
			t.Fatalf("got %v\n%s", got, &p.stderr)
		}
		return i >= 0 && i < len(got)-1
	})
}

func TestTheCloudEventsSDKReadsEachHTTPMode(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key)")
	hooks, feeds := map[string]*hook{}, map[string]*feed{}
	for _, mode := range []string{"structured", "binary", "batched"} {
		hooks[mode] = newHook(t, nil)
		feeds[mode] = hooks[mode].feed(db, "--format", "cloudevents", "--with", "content.mode="+mode, "--with", "schemas.enable=false").catchUp()
	}
	db.exec("insert into t values (1)", "update t set id = 2", "truncate t")
	for mode, h := range hooks {
		feeds[mode].catchUp()
		var ops []string
		ids := map[string]bool{}
		for _, r := range h.requests() {
			request := &http.Request{Header: r.header, Body: io.NopCloser(strings.NewReader(r.body))}
			var events []event.Event
			if cehttp.IsHTTPBatch(r.header) != (mode == "batched") || (r.header.Get("ce-id") != "") != (mode == "binary") {
				t.Fatalf("%s: got the headers %v", mode, r.header)
			}
			if mode == "batched" {
				batch, err := cehttp.NewEventsFromHTTPRequest(request)
				must(t, err)
				events = batch
			} else {
				single, err := cehttp.NewEventFromHTTPRequest(request)
				must(t, err)
				events = append(events, *single)
			}
			for _, e := range events {
				var data envelope
				must(t, e.Validate())
				must(t, e.DataAs(&data))
				ops, ids[e.ID()] = append(ops, e.Extensions()["iodebeziumop"].(string)+string(data.After["id"])), true
			}
		}
		if !slices.Equal(ops, []string{"c1", "d", "c2", "t"}) || len(ids) != 4 {
			t.Errorf("%s: got %q, with the ids %v", mode, ops, slices.Collect(maps.Keys(ids)))
		}
	}
}

func TestAnEventThatAWebhookRefusesStopsTheFeedOrIsParked(t *testing.T) {
	h := newHook(t, func(r hookRequest) int {
		if strings.Contains(r.body, "poison") {
			return http.StatusUnprocessableEntity
		}
		return http.StatusNoContent
	})
	db := pgDatabase(t, "create table t (id int primary key, v text)")
	f, letters := h.feed(db).catchUp(), newHook(t, nil)
	db.exec(db.insertRange("t", 1, 40, "case when i in (20, 30) then 'poison' end"))
	f.attempt().exits(1, "422", "dead-letter=URL")
	f.env = []string{"WEBHOOK_AUTH_HEADER=Bearer main"}
	f.catchUp("--with", "dead-letter="+letters.feed(db).to)
	if len(h.events()) != 38 || len(letters.events()) != 2 || letters.requests()[0].header.Get("Authorization") != "" {
		t.Errorf("got %d events, and the letters %v", len(h.events()), letters.requests())
	}
}

func TestAWebhooksFeedIsCheckedRecopiedAndDropped(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key)", "insert into t values (1)")
	h := newHook(t, nil)
	f := h.feed(db)
	f.do("check").exits(0)
	f.catchUp().do("status").exits(0)
	for copies := 1; copies <= 2; copies++ {
		f.do("recopy", "t").exits(0)
		if f.catchUp(); len(h.events()) != 2*copies { // a truncate and the row
			t.Fatalf("got %s after %d copies", h.events(), copies)
		}
	}
	h.Close()
	f.to += "/hunter2"
	if p := f.attempt().exits(1, "connection refused", "check the address"); strings.Contains(p.stderr.String(), "hunter2") {
		t.Errorf("it shows the path: %s", &p.stderr)
	}
	f.drop().exits(0)
	if left, _ := filepath.Glob(filepath.Join(f.state, "*", "*")); left != nil {
		t.Errorf("it has left %v", left)
	}
}
