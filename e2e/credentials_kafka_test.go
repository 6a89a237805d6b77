package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const (
	storePassword = "store-s3cret"
	oauthModule   = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
)

// secureKafka wants a client's certificate at SSLAddr, and both that and a token behind its proxy.
type secureKafka struct {
	*testserver.Kafka
	certificates *testserver.Certificates
	// store is a JKS file with the key and the authority.
	store string
}

func (k secureKafka) Close() error { return errors.Join(k.Kafka.Close(), k.certificates.Close()) }

func (k secureKafka) stores() string {
	return "ssl.truststore.location=" + k.store + " ssl.keystore.type=JKS ssl.keystore.location=" + k.store + " ssl.keystore.password=" + storePassword
}

var sharedSecureKafka = shared(func() (k secureKafka, err error) {
	if k.certificates, err = testserver.NewCertificates(); err != nil {
		return k, err
	}
	k.store = filepath.Join(filepath.Dir(k.certificates.CA), "client.jks")
	if err := errors.Join(k.certificates.Keystore(k.store, "JKS", storePassword, storePassword), k.certificates.Truststore(k.store, "JKS", storePassword)); err != nil {
		return k, err
	}
	k.Kafka, err = testserver.StartKafka(testserver.KafkaOptions{Secure: k.certificates, Proxied: true, Properties: testserver.Properties{
		"listener.security.protocol.map":    "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,PROXIED:SASL_SSL,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		"listener.name.ssl.ssl.client.auth": "required", "listener.name.proxied.ssl.client.auth": "required",
		"listener.name.proxied.sasl.enabled.mechanisms":               "OAUTHBEARER",
		"listener.name.proxied.oauthbearer.sasl.jaas.config":          oauthModule + ` unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="cdc";`,
		"listener.name.proxied.oauthbearer.connections.max.reauth.ms": "3600000",
	}})
	return k, err
})

func unsignedToken(scope string, lifetime time.Duration) string {
	claims := fmt.Appendf(nil, `{"sub":"tailrace","scope":%q,"exp":%d}`, scope, time.Now().Add(lifetime).Unix())
	return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + base64.RawURLEncoding.EncodeToString(claims) + "."
}

// tokenEndpoint grants tokens to the client cdc.
type tokenEndpoint struct {
	url              string
	secret           atomic.Value
	seconds, granted atomic.Int64
}

func newTokenEndpoint(t *testing.T) *tokenEndpoint {
	e := &tokenEndpoint{}
	e.secret.Store("first-s3cret")
	e.seconds.Store(3600)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "cdc" || secret != e.secret.Load() || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret+r.FormValue("client_secret"))
			return
		}
		e.granted.Add(1)
		seconds := e.seconds.Load()
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":%d}`, unsignedToken(r.FormValue("scope"), time.Duration(seconds)*time.Second), seconds)
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

// secretFile is replaced in one step, as a mounted secret is.
type secretFile struct {
	t    *testing.T
	path string
}

func newSecretFile(t *testing.T, content string) secretFile {
	s := secretFile{t, filepath.Join(t.TempDir(), "secret")}
	s.write(content)
	return s
}

func (s secretFile) write(content string) {
	must(s.t, os.WriteFile(s.path+".new", []byte(content), 0o600))
	must(s.t, os.Rename(s.path+".new", s.path))
}

func (s secretFile) reference() string { return "${file:" + s.path + "}" }

func (p *process) keepsSecrets() {
	p.t.Helper()
	if output := p.stdout.String() + p.stderr.String(); strings.Contains(output, "s3cret") || strings.Contains(output, testserver.KafkaPassword) {
		p.t.Errorf("a secret shows:\n%s", output)
	}
}

func TestKafkaLoginsOfTheJavaClient(t *testing.T) {
	broker, tokens := sharedSecureKafka(t), newTokenEndpoint(t)
	f, delivered := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr()).catchUp(), 0
	oauth := broker.stores() + " sasl.mechanism=OAUTHBEARER sasl.oauthbearer.token.endpoint.url="
	client := func(secret, scope string) string {
		return fmt.Sprintf(`%s clientId="cdc" clientSecret=%q scope=%q extension_cluster="one";`, oauthModule, secret, scope)
	}
	for name, c := range map[string]struct{ address, options, jaas, fix string }{
		"SCRAM": {broker.SASLAddr, "sasl.mechanism=SCRAM-SHA-512",
			fmt.Sprintf(`org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;`, testserver.KafkaUser, testserver.KafkaPassword), ""},
		"a token from an endpoint": {broker.Proxy.Addr(), oauth + tokens.url, client("first-s3cret", "cdc"), ""},
		"a token from a file":      {broker.Proxy.Addr(), oauth + "file://" + newSecretFile(t, unsignedToken("cdc", time.Hour)+"\r\n").path, oauthModule + ";", ""},
		"a wrong secret":           {broker.Proxy.Addr(), oauth + tokens.url, client("other-s3cret", "cdc"), "invalid_client"},
		"a wrong scope":            {broker.Proxy.Addr(), oauth + tokens.url, client("first-s3cret", "other"), "audience and scope"},
		"a malformed entry":        {broker.SASLAddr, "", `PlainLoginModule required password="s3cret;`, "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := *f
			f.t, f.to, f.flags = t, "kafka://"+c.address, append(withOptions(c.options+" timeout=5m"), "--with", "sasl.jaas.config="+c.jaas)
			if c.fix != "" {
				f.attempt().exits(2, c.fix).keepsSecrets()
				return
			}
			delivered++
			f.db.insertIDs(delivered, delivered)
			f.attempt().exits(0).keepsSecrets()
			f.expect(inserted(1, delivered)...)
		})
	}
}

func TestKafkaSecretsAreReadAgainAndTokensRenewed(t *testing.T) {
	broker, tokens := sharedSecureKafka(t), newTokenEndpoint(t)
	first, err := os.ReadFile(broker.store)
	must(t, err)
	store, password, secret := newSecretFile(t, string(first)), newSecretFile(t, storePassword), newSecretFile(t, "first-s3cret")
	f := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr(), withOptions(
		"ssl.ca.location="+broker.certificates.CA+" ssl.keystore.location="+store.path+" ssl.keystore.password="+password.reference()+
			" sasl.oauthbearer.token.endpoint.url="+tokens.url+" sasl.oauthbearer.scope=cdc sasl.oauthbearer.client.credentials.client.id=cdc"+
			" sasl.oauthbearer.client.credentials.client.secret="+secret.reference())...)
	f.to = "kafka://" + broker.Proxy.Addr()
	p := f.start().awaitStreaming()

	// The password is replaced before its store, and the feed waits for that.
	password.write("second-s3cret")
	broker.Proxy.Cut()
	f.db.insertIDs(1, 1)
	p.awaitLog("the store's password is wrong", 1)
	tokens.secret.Store("second-s3cret")
	tokens.seconds.Store(3)
	secret.write("second-s3cret")
	must(t, broker.certificates.Keystore(store.path+".p12", "PKCS12", "second-s3cret", "second-s3cret"))
	must(t, os.Rename(store.path+".p12", store.path))
	f.awaitRecords(1)

	rows, granted := 1, tokens.granted.Load()
	eventually(t, "two tokens have run out", func() bool {
		rows++
		f.db.insertIDs(rows, rows)
		return tokens.granted.Load() >= granted+2
	})
	tokens.seconds.Store(3600)
	f.awaitRecords(rows)
	f.expect(inserted(1, rows)...)
	p.keepsSecrets()
}

func TestAConnectorLogsInAsItsSchemaHistoryDoes(t *testing.T) {
	broker := sharedSecureKafka(t)
	f := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr())
	f.db.insertIDs(1, 1)
	const entry = `org.apache.kafka.common.security.plain.PlainLoginModule required username="tailrace" password="%s";`
	connector := filepath.Join(t.TempDir(), "connector.properties")
	run := func(historys string, flags ...string) *process {
		must(t, os.WriteFile(connector, fmt.Appendf(nil, `connector.class=io.debezium.connector.mysql.MySqlConnector
			topic.prefix=%s
			database.hostname=127.0.0.1
			database.port=%d
			database.user=%s
			database.include.list=%s
			schema.history.internal.producer.security.protocol=SASL_SSL
			schema.history.internal.producer.ssl.truststore.location=%s
			schema.history.internal.producer.sasl.jaas.config=`+entry,
			f.name, f.db.server.Port, f.db.server.User, f.db.name, broker.store, historys), 0o600))
		return tailrace(t, nil, append([]string{"run", connector, "--until", "caught-up", "--with", "takeover=false"}, flags...)...)
	}
	run("s3cret", "--to", "kafka://"+broker.SASLSSLAddr).exits(2, "the password").keepsSecrets()
	run(testserver.KafkaPassword, "--to", "kafka://"+broker.SASLSSLAddr).exits(0).keepsSecrets()
	run("s3cret", "--to", "kafka://"+broker.SASLAddr, "--with", "sasl.jaas.config="+fmt.Sprintf(entry, testserver.KafkaPassword)).exits(0)
	if records := f.records(); len(records) != 1 {
		t.Errorf("got %v", records)
	}
}

func TestKafkaSourceLogsIn(t *testing.T) {
	broker := sharedSecureKafka(t)
	written := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr()).catchUp()
	written.db.insertIDs(1, 1)
	written.catchUp()
	topics := written.name + ".*.t"

	f := relayFeed(t, testserver.KafkaUser+"@"+broker.SASLSSLAddr, topics, withOptions("source.ssl.ca.location="+broker.certificates.CA+" source.sasl.mechanism=SCRAM-SHA-512")...)
	f.env = []string{"SOURCE_KAFKA_PASSWORD=s3cret"}
	f.attempt().exits(2, "password").keepsSecrets()
	f.env = []string{"SOURCE_KAFKA_PASSWORD=" + testserver.KafkaPassword}
	f.catchUp().expect(inserted(1, 1)...)

	relayFeed(t, broker.SSLAddr, topics, withOptions(strings.ReplaceAll(broker.stores(), "ssl.", "source.ssl."))...).catchUp().expect(inserted(1, 1)...)
}

func TestKafkaPasswordGoesOnlyToItsOwnBrokers(t *testing.T) {
	broker := sharedSecureKafka(t)
	f := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr())
	account := "kafka://" + testserver.KafkaUser + "@"
	f.to, f.env = account+broker.SASLAddr, []string{"KAFKA_PASSWORD=" + testserver.KafkaPassword}
	f.catchUp("--with", "dead-letter="+f.to)

	elsewhere := withOptions("dead-letter=" + account + broker.SASLSSLAddr + " dead-letter.ssl.ca.location=" + broker.certificates.CA)
	f.attempt(elsewhere...).exits(2, "needs a user and a password", "DEAD_LETTER_KAFKA_PASSWORD")
	f.env = append(f.env, "DEAD_LETTER_KAFKA_PASSWORD="+testserver.KafkaPassword)
	f.catchUp(elsewhere...)

	f.from = account + broker.SASLAddr + "/other"
	f.attempt().exits(2, "needs a user and a password", "SOURCE_KAFKA_PASSWORD")
}
