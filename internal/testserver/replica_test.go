package testserver_test

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestFollowerHasThePrimarysRowsOnceCaughtUp(t *testing.T) {
	for name, server := range map[string]struct {
		start    func(...string) (*testserver.Database, error)
		settings []string
		follow   func(*testserver.Database, ...string) (*testserver.Database, error)
	}{
		"postgres": {testserver.StartPostgres, nil, (*testserver.Database).StartStandby},
		"mysql":    {testserver.StartMySQL, testserver.MySQLWithGTIDs(), (*testserver.Database).StartReplica},
		"mariadb":  {testserver.StartMariaDB, nil, (*testserver.Database).StartReplica},
	} {
		t.Run(name, func(t *testing.T) {
			primary, err := server.start(server.settings...)
			check(t, err)
			defer primary.Close()
			check(t, primary.Exec("", "create database shop"))
			follower, err := server.follow(primary)
			check(t, err)
			defer follower.Close()
			check(t, primary.Exec("shop", "create table t (id int)", "insert into t values (7)"))
			check(t, follower.CatchUp())
			rows, err := follower.Query("shop", "select id from t")
			check(t, err)
			if len(rows) != 1 || rows[0][0] != "7" {
				t.Errorf("got %q", rows)
			}
		})
	}
}
