package testserver_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func certificates(t *testing.T) *testserver.Certificates {
	t.Helper()
	c, err := testserver.NewCertificates()
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func TestMissingInstallNamesTheScript(t *testing.T) {
	t.Setenv("TAILRACE_SERVERS", t.TempDir())
	if _, err := testserver.StartPostgres(); err == nil || !strings.Contains(err.Error(), "run scripts/install-servers") {
		t.Fatalf("got %v", err)
	}
}

func TestDatabaseKeepsItsDataOverARestart(t *testing.T) {
	c := certificates(t)
	for name, start := range map[string]func() (*testserver.Database, error){
		"postgres": func() (*testserver.Database, error) { return testserver.StartPostgres(c.PostgresSettings()...) },
		"mysql":    func() (*testserver.Database, error) { return testserver.StartMySQL(c.MySQLFlags()...) },
	} {
		t.Run(name, func(t *testing.T) {
			db, err := start()
			check(t, err)
			defer db.Close()
			check(t, db.Exec("", "create database shop"))
			check(t, db.Exec("shop", "create table t (a decimal(4,2), b text, c text); insert into t values (1.5, '', null)"))
			if db.Exec("shop", "select 1; select * from absent") == nil {
				t.Error("an error in the second statement went unreported")
			}
			check(t, db.Stop())
			check(t, db.Start())
			rows, err := db.Query("shop", "select * from t")
			check(t, err)
			if want := [][]string{{"1.50", "", testserver.Null}}; !reflect.DeepEqual(rows, want) {
				t.Errorf("got %q, want %q", rows, want)
			}
			check(t, db.Close())
			if _, err := os.Stat(db.Dir); err == nil {
				t.Error("Close left the data behind")
			}
		})
	}
}

func TestKafkaServesEveryListener(t *testing.T) {
	c := certificates(t)
	broker, err := testserver.StartKafka(testserver.KafkaOptions{Secure: c, Proxied: true})
	check(t, err)
	defer broker.Close()

	authority, err := os.ReadFile(c.CA)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	verified := kgo.DialTLSConfig(&tls.Config{RootCAs: roots})
	account := scram.Auth{User: testserver.KafkaUser, Pass: testserver.KafkaPassword}
	for name, options := range map[string][]kgo.Opt{
		"plaintext":     {kgo.SeedBrokers(broker.Addr())},
		"proxied":       {kgo.SeedBrokers(broker.Proxy.Addr())},
		"tls":           {kgo.SeedBrokers(broker.SSLAddr), verified},
		"plain":         {kgo.SeedBrokers(broker.SASLAddr), kgo.SASL(plain.Auth{User: account.User, Pass: account.Pass}.AsMechanism())},
		"scram-sha-256": {kgo.SeedBrokers(broker.SASLAddr), kgo.SASL(account.AsSha256Mechanism())},
		"scram-sha-512": {kgo.SeedBrokers(broker.SASLSSLAddr), kgo.SASL(account.AsSha512Mechanism()), verified},
	} {
		t.Run(name, func(t *testing.T) {
			client, err := kgo.NewClient(append(options, kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(100*time.Millisecond))...)
			check(t, err)
			defer client.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			check(t, client.ProduceSync(ctx, &kgo.Record{Topic: "probe"}).FirstErr())
		})
	}
}

// greeter is a server that sends greeting to each client and then waits for it to leave.
func greeter(t *testing.T, greeting string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(greeting), conn))
			}()
		}
	}()
	return listener.Addr().String()
}

func TestProxyFaults(t *testing.T) {
	proxy, err := testserver.StartProxy(greeter(t, "first"))
	check(t, err)
	defer proxy.Close()
	var conn net.Conn
	dial := func() {
		conn, err = net.Dial("tcp", proxy.Addr())
		check(t, err)
	}
	expect := func(want string, wantErr error) {
		t.Helper()
		patience := 30 * time.Second
		if errors.Is(wantErr, os.ErrDeadlineExceeded) {
			patience = 100 * time.Millisecond
		}
		check(t, conn.SetReadDeadline(time.Now().Add(patience)))
		got := make([]byte, len("first"))
		if n, err := io.ReadFull(conn, got); string(got[:n]) != want || !errors.Is(err, wantErr) {
			t.Fatalf("read %q, %v; want %q, %v", got[:n], err, want, wantErr)
		}
	}

	proxy.Freeze()
	dial()
	expect("", os.ErrDeadlineExceeded)
	proxy.Thaw()
	expect("first", nil)
	proxy.Cut()
	expect("", io.EOF)

	proxy.Retarget(greeter(t, "other"))
	proxy.CutAfter(3)
	dial()
	expect("oth", io.ErrUnexpectedEOF)
	dial()
	expect("other", nil)
}
