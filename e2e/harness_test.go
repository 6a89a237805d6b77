// Package e2e tests the tailrace binary against real servers, as its users run it.
package e2e

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// binary is the path of the program under test.
var binary string

// The servers that tests share. A test that changes a server's settings, or stops it, starts one of its own.
var (
	sharedPostgres = shared(func() (*testserver.Database, error) { return testserver.StartPostgres() })
	// sharedMySQL has stock settings, so no GTIDs.
	sharedMySQL     = shared(func() (*testserver.Database, error) { return testserver.StartMySQL() })
	sharedMySQLGTID = shared(func() (*testserver.Database, error) { return testserver.StartMySQL(testserver.MySQLWithGTIDs()...) })
	sharedMariaDB   = shared(func() (*testserver.Database, error) { return testserver.StartMariaDB() })
	sharedKafka     = shared(func() (*testserver.Kafka, error) { return testserver.StartKafka(testserver.KafkaOptions{}) })

	// The other versions that Tailrace supports.
	sharedPostgres14 = sharedVersion(testserver.StartPostgresVersion, "14")
	sharedPostgres15 = sharedVersion(testserver.StartPostgresVersion, "15")
	sharedPostgres16 = sharedVersion(testserver.StartPostgresVersion, "16")
	sharedPostgres17 = sharedVersion(testserver.StartPostgresVersion, "17")
	sharedMySQL80    = sharedVersion(testserver.StartMySQLVersion, "8.0")
	sharedMySQL9     = sharedVersion(testserver.StartMySQLVersion, "9")

	closersMu sync.Mutex
	closers   []func() error
)

type closer interface{ Close() error }

func shared[S closer](start func() (S, error)) func(*testing.T) S {
	once := sync.OnceValues(func() (S, error) {
		server, err := start()
		if err == nil {
			closersMu.Lock()
			defer closersMu.Unlock()
			closers = append(closers, server.Close)
		}
		return server, err
	})
	return func(t *testing.T) S {
		t.Helper()
		server, err := once()
		must(t, err)
		return server
	}
}

func sharedVersion(start func(string, ...string) (*testserver.Database, error), version string) func(*testing.T) *testserver.Database {
	return shared(func() (*testserver.Database, error) { return start(version) })
}

// own closes a server at the end of the test: own(testserver.StartMySQL())(t).
func own[S closer](server S, err error) func(*testing.T) S {
	return func(t *testing.T) S {
		t.Helper()
		must(t, err)
		t.Cleanup(func() { _ = server.Close() })
		return server
	}
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tailrace-e2e-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		binary, err = testserver.BuildTailrace(context.Background(), dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	debug.SetGCPercent(200)
	code := m.Run()
	for _, closeServer := range closers {
		_ = closeServer()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is how long a test waits for what should happen. It is no measure of speed.
const patience = 90 * time.Second

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; {
		asked := time.Now()
		if happened() {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		// A costly question must leave the cores to what it waits for.
		time.Sleep(min(max(20*time.Millisecond, time.Since(asked)), 250*time.Millisecond))
	}
}

// forEachSource runs a test on PostgreSQL, on MySQL with and without GTIDs, and on MariaDB.
func forEachSource(t *testing.T, test func(*testing.T, *database)) {
	for name, server := range map[string]func(*testing.T) *testserver.Database{
		"postgres": sharedPostgres, "mysql": sharedMySQL, "mysql-gtid": sharedMySQLGTID, "mariadb": sharedMariaDB,
	} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t, server(t))) })
	}
}

var serial atomic.Int64

func uniqueName(prefix string) string { return fmt.Sprintf("%s%d", prefix, serial.Add(1)) }

// database is an empty database of one test's own.
type database struct {
	t      *testing.T
	server *testserver.Database
	name   string
}

func newDatabase(t *testing.T, server *testserver.Database) *database {
	t.Helper()
	db := &database{t, server, uniqueName("db")}
	if db.isPostgres() {
		must(t, server.Exec("", "create database "+db.name))
		// A slot that is left holds back the shared server's log, and there are only so many.
		t.Cleanup(func() {
			_ = server.Exec("", "select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = '"+db.name+"' and not active")
		})
	} else {
		must(t, server.Exec("", "create database "+db.name+" character set utf8mb4"))
	}
	return db
}

func (db *database) isPostgres() bool { return db.server.Kind == testserver.Postgres }

func (db *database) isMariaDB() bool { return db.server.Kind == testserver.MariaDB }

// schema is what qualifies a table's name in --tables and in topics.
func (db *database) schema() string {
	if db.isPostgres() {
		return "public"
	}
	return db.name
}

func (db *database) url() string { return db.server.URL(db.name) }

// urlVia is the URL with another address, such as a proxy's.
func (db *database) urlVia(address string) string {
	return strings.Replace(db.url(), db.server.Addr(), address, 1)
}

// exec runs the statements in turn on one connection.
func (db *database) exec(statements ...string) {
	db.t.Helper()
	must(db.t, db.server.Exec(db.name, statements...))
}

func (db *database) query(sql string) [][]string {
	db.t.Helper()
	rows, err := db.server.Query(db.name, sql)
	must(db.t, err)
	return rows
}

// value returns the first column of the first row, or "" if there is none.
func (db *database) value(sql string) string {
	db.t.Helper()
	if rows := db.query(sql); len(rows) > 0 {
		return rows[0][0]
	}
	return ""
}

func (db *database) connect() *testserver.Conn {
	db.t.Helper()
	return own(db.server.Connect(db.name))(db.t)
}
