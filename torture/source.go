package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const databaseName = "torture"

var sourceNames = []string{"postgres", "mysql", "mysql-gtid", "mariadb"}

// crashSafe has MySQL and MariaDB hand each commit to the kernel before they acknowledge it, as PostgreSQL does even
// without fsync. That is enough here, where processes crash and the machine does not.
const crashSafe = "--innodb-flush-log-at-trx-commit=2"

// source is the database that a round writes to. The writers reach it directly, and Tailrace through the proxy.
type source struct {
	primary atomic.Pointer[testserver.Database]
	proxy   *testserver.Proxy
	flags   []string
	// steady is held by whoever takes the server down, or needs it to stay up.
	steady sync.Mutex
	// outages is odd while the server is down or changing.
	outages atomic.Int64
}

func (r *round) startSource() (*source, error) {
	s := new(source)
	if r.source != "postgres" {
		// Without gap locks, writers of different ids seldom meet. Small logs rotate often.
		s.flags = []string{crashSafe, "--transaction-isolation=READ-COMMITTED", "--max-binlog-size=2M"}
		if r.partialImages {
			s.flags = append(s.flags, "--binlog-row-image="+pick(r.random("row image"), []string{"MINIMAL", "NOBLOB"}))
		}
	}
	server, err := r.startDatabase(r.source, s.flags...)
	if err != nil {
		return nil, err
	}
	s.primary.Store(server)
	s.proxy, err = r.startProxy(server.Addr())
	return s, err
}

// startDatabase starts one of sourceNames, with an empty database.
func (r *round) startDatabase(name string, flags ...string) (server *testserver.Database, err error) {
	create := "create database " + databaseName + " character set utf8mb4"
	switch name {
	case "postgres":
		server, err = testserver.StartPostgres(flags...)
		create = "create database " + databaseName
	case "mysql":
		server, err = testserver.StartMySQL(flags...)
	case "mysql-gtid":
		server, err = testserver.StartMySQL(append(testserver.MySQLWithGTIDs(), flags...)...)
	case "mariadb":
		server, err = testserver.StartMariaDB(flags...)
	}
	if err != nil {
		return nil, err
	}
	r.own(server.Process)
	return server, server.Exec("", create)
}

func urlVia(proxy *testserver.Proxy, url, address string) string {
	return strings.Replace(url, address, proxy.Addr(), 1)
}

func (s *source) url() string {
	server := s.primary.Load()
	return urlVia(s.proxy, server.URL(databaseName), server.Addr())
}

func (s *source) wasDownSince(outages int64) bool {
	return outages%2 == 1 || s.outages.Load() != outages
}

// outage runs work, which takes the server down and brings it or another up.
func (s *source) outage(work func() error) error {
	s.steady.Lock()
	defer s.steady.Unlock()
	s.outages.Add(1)
	defer s.outages.Add(1)
	return work()
}

// startFollower returns a standby or a replica that could take over.
func (r *round) startFollower(ctx context.Context) (*testserver.Database, error) {
	primary := r.from.primary.Load()
	start, flags := primary.StartReplica, r.from.flags
	if primary.Kind == testserver.Postgres {
		start, flags = primary.StartStandby, []string{"sync_replication_slots=on"}
	}
	follower, err := start(flags...)
	if err != nil {
		return nil, err
	}
	if r.own(follower.Process); primary.Kind != testserver.Postgres {
		return follower, follower.CatchUp()
	}
	return follower, await(ctx, "the standby to copy the slot", func() (bool, error) {
		synced, err := follower.SyncSlots()
		return synced, errors.Join(err, r.awaitStreaming(ctx))
	})
}

// promote crashes the primary once the follower has all its commits, as synchronous replication would ensure.
func (r *round) promote(follower *testserver.Database) error {
	r.load.turn.Lock()
	defer r.load.turn.Unlock()
	if err := follower.CatchUp(); err != nil {
		return err
	}
	r.from.primary.Swap(follower).Kill()
	r.from.proxy.Retarget(follower.Addr())
	return follower.Promote()
}
