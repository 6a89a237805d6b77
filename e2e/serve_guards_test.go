package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
	"github.com/tailrace-cdc/tailrace/server"
)

func TestServeAnswersOnlyItsOwnOrigin(t *testing.T) {
	t.Parallel()
	state := t.TempDir()
	s := serve(t, nil, state)
	for _, c := range []struct {
		code    int
		method  string
		headers []string
	}{
		{200, "GET", []string{"Host", "localhost:8083"}},
		{403, "GET", []string{"Host", "rebound.example:8083"}},
		{403, "GET", []string{"Host", "127.0.0.1.example"}},
		{403, "POST", []string{"Origin", "https://other.example"}},
		{403, "POST", []string{"Origin", "null"}},
		{403, "POST", []string{"Sec-Fetch-Site", "same-site"}},
		{400, "POST", []string{"Origin", s.url, "Sec-Fetch-Site", "same-origin"}},
	} {
		if code, answer := s.send(c.method, "/connectors", nil, c.headers...); code != c.code {
			t.Errorf("%s with %q gave %d, want %d: %s", c.method, c.headers, code, c.code, answer)
		}
	}
	s.expect(400, "POST", "/connectors", `{"name": "x", "config": {`, "not the JSON")
	s.expect(400, "POST", "/connectors", `["x"]`, "cannot be a JSON array")
	s.expect(400, "POST", "/connectors", "\ufeff{\"name\": \"x\",\r\n\"config\": {\"from\": \"postgres://u@db/d\", \"to\": \"kafka://k\", \"decimal.handling.mod\": 1}}", "did you mean decimal.handling.mode?")

	// The refusal comes without the body's having been sent.
	conn := own(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))(t)
	fmt.Fprint(conn, "POST /connectors HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
	if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), `"error_code":413`) {
		t.Errorf("an oversized request got %s", answer)
	}
	tailrace(t, nil, "serve", "--listen", "127.0.0.1:0", "--state", state).exits(1, "another server has locked")
	tailrace(t, nil, "serve", "--listen", ":0", "--state", state).exits(2, "needs a token")
	tailrace(t, []string{"TAILRACE_TOKEN=short"}, "serve", "--listen", "127.0.0.1:0", "--state", state).exits(2, "could be guessed")
}

func TestServeAsksForItsTokenOverTLS(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	certificates, file := own(testserver.NewCertificates())(t), filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(file, []byte(token+"\r\n"), 0o600))
	s := serve(t, nil, t.TempDir(), "--token-file", file, "--tls-cert", certificates.Cert, "--tls-key", certificates.Key)
	trust, err := tlsfiles.Load(certificates.CA, "", "")
	must(t, err)
	s.url, s.client = strings.Replace(s.url, "http", "https", 1), &http.Client{Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}}
	s.expect(200, "GET", "/health", nil)
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("any:"+password))
	}
	for _, path := range []string{"/", "/connectors", "/metrics", "/health/feeds", "/api/feeds"} {
		for header, want := range map[string]int{"": 401, "Bearer": 401, "Bearer " + token[1:]: 401, basic(""): 401, "Bearer " + token: 200, basic(token): 200} {
			if code, _ := s.send("GET", path, nil, "Authorization", header); code != want {
				t.Errorf("%s with %q gave %d, want %d", path, header, code, want)
			}
		}
	}
}

func TestServeConfinesFeedsFromItsAPI(t *testing.T) {
	t.Parallel()
	db, root := newDatabase(t, sharedPostgres(t)), t.TempDir()
	servedShop(db)
	at := func(path string) string { return filepath.Join(root, path) }
	for _, dir := range []string{"out/feeds", "in", "private"} {
		must(t, os.MkdirAll(at(dir), 0o700))
	}
	for _, file := range []string{"in/url", "private/url"} {
		must(t, os.WriteFile(at(file), []byte("url="+db.url()), 0o600))
	}
	must(t, os.Symlink(at("private"), at("out/link")))
	must(t, os.Symlink(at("private/new"), at("out/dangling")))
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	host := strings.TrimPrefix(receiver.URL, "http://")
	env := []string{"AWS_EC2_METADATA_DISABLED=true", "SHOP_URL=" + db.url(), "OTHER=" + db.url(), "MYSQL_PWD=ambient", "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=ambient"}
	s := serve(t, env, at("out/state"), at("out/feeds"), "--allow-write", at("out"), "--allow-read", at("in"), "--allow-env", "SHOP_*")
	check := func(pairs ...string) string {
		f := feed{from: db.url(), to: "file:" + at("out/events.jsonl")}
		return s.expect(200, "POST", "/api/check", map[string]any{"name": uniqueName("feed"), "config": f.servedConfig(pairs...)})
	}
	for _, allowed := range [][]string{{}, {"from", "${env:SHOP_URL}"}, {"from", "${file:" + at("in/url") + ":url}"}} {
		if answer := check(allowed...); !strings.Contains(answer, `"ready":true`) {
			t.Errorf("%q is refused: %s", allowed, answer)
		}
	}
	for _, refused := range [][]string{
		{"from", "${env:OTHER}"},
		{"tables", "${env:SHOP_URL}${env:OTHER:-x}"},
		{"from", "${file:" + at("private/url") + ":url}"},
		{"from", "${dir:" + at("in") + ":../private/url}"},
		{"from", "${file:" + at("out/link/url") + ":url}"},
		{"from", "${file:" + at("out/link") + "/../private/url:url}"},
		{"from", "binlog:" + at("private")},
		{"from", db.url() + "?sslrootcert=" + at("private/url")},
		{"from", db.url() + "?passfile=" + at("private/url")},
		{"from", db.url() + "?%70assfile=" + at("private/url")},
		{"from", db.url() + "? passfile=" + at("private/url")},
		{"from", db.url() + "?service=x&servicefile=" + at("in/url")},
		{"from", db.url() + "?host=" + at("in")},
		{"from", "postgres://u@" + strings.ReplaceAll(at("private"), "/", "%2F") + "/db"},
		{"from", "mysql://u@" + host},
		{"from", "mysql://u:@" + host + "?ssl-ca=" + at("private/url")},
		{"from", "mysql://u:@" + host, "schema", at("private/url")},
		{"from", "mysql://u:@" + host, "archive", at("private")},
		{"to", "-"},
		{"to", "file:" + at("in/events")},
		{"to", "file://" + at("private/events")},
		{"to", "file:" + at("out/link/events")},
		{"to", "file:" + at("out/dangling")},
		{"to", "file:" + at("out/feeds/trusted.yaml")},
		{"to", "file:" + at("out/state/.serve/x")},
		{"to", "file:" + at("out") + "/"},
		{"to", "s3://bucket/x?region=r&endpoint=" + receiver.URL},
		{"to", "kafka://" + host, "ssl.ca.location", at("private/url")},
		{"to", "kafka://" + host, "claim-check-storage-uri", "file:" + at("private")},
		{"to", "nats://" + host, "nats.credentials", at("private/url")},
		{"to", "nats://" + host, " nats.credentials [2]", at("private/url")},
		{"dead-letter", "file:" + at("private/letters")},
		{"dead-letter", "-"},
		{"from", db.url() + "?auth=aws-iam"},
		{"from", "mysql://u:@" + host + "?ssl-keystore=" + at("private/url")},
		{"to", "kafka://" + host, "sasl.oauthbearer.token.endpoint.url", "file:" + at("private/url")},
		{"to", "kafka://" + host, "offset.storage.file.filename", at("in/offsets")},
		{"to", "kafka://" + host, "schema.history.internal.file.filename", at("in/history")},
		{"to", "kafka://" + host, "sasl.mechanism", "aws_msk_iam"},
		{"to", "kafka://" + host, "sasl.login.callback.handler.class", "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"},
		{"to", "kafka://" + host, "schema.history.internal.producer.sasl.mechanism", "AWS_MSK_IAM"},
		{"to", "kafka://" + host, "schema.history.internal.producer.ssl.keystore.location", at("private/url")},
		{"to", "kafka://" + host, "https.ca.location", at("private/url")},
		{"from", "kafka://" + host + "/t", "source.ssl.truststore.location", at("private/url")},
		{"from", db.url() + "?sslkey=" + at("private/url")},
		{"dead-letter", "kafka://" + host, "dead-letter.sasl.mechanism", "AWS_MSK_IAM"},
		{"dead-letter", "kafka://" + host, "dead-letter.ssl.key.location", at("private/url")},
		{"dead-letter", "kafka://" + host, "dead-letter.claim-check-storage-uri", "file:" + at("private/claims")},
		{"state", at("out/mine")},
	} {
		if answer := check(refused...); !strings.Contains(answer, "a feed from the API") {
			t.Errorf("%q is not refused: %s", refused, answer)
		}
	}
	if files, _ := os.ReadDir(at("private")); len(files) != 1 {
		t.Errorf("the private folder has %v", files)
	}
}

// startPasswordTaker passes for a PostgreSQL server, and refuses each client with an error that repeats what it sent.
func startPasswordTaker(t *testing.T, heard *output) string {
	listener := own(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			backend := pgproto3.NewBackend(conn, conn)
			startup, _ := backend.ReceiveStartupMessage()
			backend.Send(&pgproto3.AuthenticationCleartextPassword{})
			_ = backend.Flush()
			password, _ := backend.Receive()
			fmt.Fprintln(heard, startup, password)
			backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: fmt.Sprint("refused ", password)})
			_ = backend.Flush()
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestServeLendsNoCredentialsOfItsOwn(t *testing.T) {
	t.Parallel()
	var heard output
	db, home := newDatabase(t, sharedPostgres(t)), t.TempDir()
	f, taker := servedShop(db), startPasswordTaker(t, &heard)
	must(t, os.WriteFile(filepath.Join(home, ".pgpass"), []byte("*:*:*:*:ambient-passfile\n"), 0o600))
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fmt.Fprintln(&heard, "posted", r.Header) }))
	defer receiver.Close()
	env := []string{"HOME=" + home}
	for _, name := range []string{"PGPASSWORD", "PGDATABASE", "PGAPPNAME", "PGOPTIONS", "WEBHOOK_AUTH_HEADER", "KAFKA_PASSWORD"} {
		env = append(env, name+"=ambient-"+name)
	}
	s := serve(t, env, f.state, "--to", "kafka://"+taker, "--with", "sasl.username=u")
	f.to, f.file = receiver.URL, ""
	s.expect(400, "PUT", "/connectors/x/config", f.servedConfig("from", "postgres://u@"+taker+"?sslmode=disable"), "refused")
	s.expect(400, "PUT", "/connectors/x/config", f.servedConfig("to", "", "dead-letter", "kafka://"+receiver.Listener.Addr().String()), "would get the credentials")
	s.expect(400, "PUT", "/connectors/x/config", f.servedConfig("to", "", "sasl.oauthbearer.token.endpoint.url", receiver.URL), "the server's own credentials")
	s.expect(400, "PUT", "/connectors/x/config", f.servedConfig("to", "", "dead-letter", "kafka://"+taker, "dead-letter.sasl.mechanism", "PLAIN"), "the server's own credentials")
	s.expect(400, "PUT", "/connectors/x/config", f.servedConfig("to", "", "tables", "${env:KAFKA_PASSWORD}"), "--allow-env")
	s.create(f)
	eventually(t, "a post", func() bool { return strings.Contains(heard.String(), "posted") })
	if strings.Contains(heard.String(), "ambient") {
		t.Errorf("the server gave away its own:\n%s", &heard)
	}
}

func TestServeKeepsSecretsAndGivesNoneBack(t *testing.T) {
	t.Parallel()
	var heard, elsewhere output
	taker, other, state := startPasswordTaker(t, &heard), startPasswordTaker(t, &elsewhere), t.TempDir()
	db := newDatabase(t, sharedPostgres(t))
	f := servedShop(db)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fmt.Fprintln(&heard, r.URL, r.Header) }))
	defer receiver.Close()
	f.from, f.to, f.file = strings.Replace(f.from, "@", ":hush-password@", 1), receiver.URL+"/hush-path?code=hush-code", ""
	s, at := serve(t, nil, state), "/connectors/"+f.name
	s.create(f, "webhook_auth_header", "Bearer hush-header", "column.mask.hash.SHA-256.with.salt.hush-salt", "public.t.card")

	var config map[string]any
	must(t, json.Unmarshal([]byte(s.expect(200, "GET", at+"/config", nil)), &config))
	config["timeout"] = "40s"
	said := s.expect(200, "PUT", at+"/config", config) + s.expect(200, "PUT", "/connector-plugins/tailrace/config/validate", config, `"error_count":0`)
	s.awaitState(f.name, server.Running)
	posts := strings.Count(heard.String(), "\n")
	db.exec("insert into t (id) values (2)")
	eventually(t, "a post", func() bool { return strings.Count(heard.String(), "\n") > posts })
	if strings.Contains(heard.String(), "xxxxx") || !strings.Contains(heard.String(), "/hush-path?code=hush-code") {
		t.Errorf("the secrets were not kept:\n%s", &heard)
	}
	stored, _ := filepath.Glob(filepath.Join(state, ".serve", "*.feed.json"))
	text, err := os.ReadFile(stored[0])
	must(t, err)
	if info, _ := os.Stat(stored[0]); info.Mode().Perm() != 0o600 || strings.Count(string(text), "hush-") != 5 {
		t.Errorf("the definition has mode %v, and is %s", info.Mode(), text)
	}

	moved := strings.Replace(config["from"].(string), db.server.Addr(), other, 1) + "?sslmode=disable"
	said += s.expect(400, "PATCH", at+"/config", map[string]string{"from": moved}, "new server")
	said += s.expect(400, "PATCH", at+"/config", map[string]string{"dead-letter": "http://" + other}, "new server")
	config["from"] = moved
	said += s.expect(400, "PUT", at+"/config", config, "new server")
	said += s.expect(200, "PUT", "/connector-plugins/tailrace/config/validate", config, "new server")
	said += s.expect(200, "POST", "/api/check", map[string]any{"config": config}, "new server")
	if elsewhere.String() != "" {
		t.Errorf("another server was sent %s", &elsewhere)
	}

	echoed := f.servedConfig("from", "postgres://u:hush-echoed@"+taker+"/d?sslmode=disable")
	said += s.expect(200, "PUT", "/connector-plugins/tailrace/config/validate", echoed, `"error_count":1`, "refused")
	said += s.expect(201, "POST", "/api/feeds", map[string]any{"name": "echoed", "config": echoed})
	said += s.await("/connectors/echoed/status", "FAILED", "refused")
	said += s.expect(200, "PUT", "/connector-plugins/PostgresConnector/config/validate", map[string]string{
		"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "database.password": "hush-one", "database.pasword": "hush-two",
	}, "did you mean database.password")
	for _, path := range []string{"/connectors?expand=info&expand=status", at + "/tasks", at + "/tasks-config", "/api/feeds", "/api/feeds/echoed/events", "/api/feeds/" + f.name + "/events", "/metrics"} {
		said += s.expect(200, "GET", path, nil)
	}
	if said += s.stderr.String(); strings.Contains(said, "hush") {
		t.Errorf("a secret came back: %.300s", said[max(0, strings.Index(said, "hush")-150):])
	}
}
