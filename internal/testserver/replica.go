package testserver

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// StartStandby starts a hot standby of a PostgreSQL server, on which logical slots can be made or synchronised.
// Of the primary's settings it inherits only those made with ALTER SYSTEM. Its physical slot outlives it and holds back
// the primary's log, so the primary should be the test's own.
func (d *Database) StartStandby(settings ...string) (*Database, error) {
	return startPostgres(d.version, append([]string{"hot_standby_feedback=on"}, settings...), func(standby *Database, bin, data string) error {
		standby.primary = d
		// From version 17 the database's name goes into primary_conninfo, where synchronising slots needs it.
		return standby.prepare(filepath.Join(bin, "pg_basebackup"), "--pgdata", data, "--checkpoint=fast", "--no-sync", "--no-manifest",
			"--dbname", d.URL("postgres")+"?sslmode=disable", "--write-recovery-conf", "--create-slot", "--slot", standby.PhysicalSlot())
	})
}

// PhysicalSlot returns the name of a standby's slot on its primary.
func (d *Database) PhysicalSlot() string { return "standby_" + strconv.Itoa(d.Port) }

// StartReplica starts a replica of a MariaDB server, or of a MySQL server with GTIDs. It has a server id of its own,
// replays the primary's binlog from the start and logs what it applies.
func (d *Database) StartReplica(flags ...string) (replica *Database, err error) {
	flags = slices.Concat([]string{"--server-id=" + NewServerID(), "--log-slave-updates", "--relay-log=relay"}, flags)
	if d.Kind == MariaDB {
		replica, err = StartMariaDB(flags...)
	} else {
		replica, err = StartMySQLVersion(d.version, append(MySQLWithGTIDs(), flags...)...)
	}
	if err != nil {
		return nil, err
	}
	if err := replica.Follow(d); err != nil {
		return nil, errors.Join(err, replica.Close())
	}
	return replica, nil
}

var serverIDs atomic.Int32

// NewServerID keeps replicas and connectors apart: a server drops one when another arrives with the same id.
func NewServerID() string { return strconv.Itoa(int(serverIDs.Add(1)) + 5000) }

// Follow makes a MySQL or MariaDB server replicate from primary by GTID, in place of any other.
func (d *Database) Follow(primary *Database) error {
	change := "change replication source to source_host = '%s', source_port = %d, source_user = '%s', source_auto_position = 1, source_connect_retry = 1"
	if d.Kind == MariaDB {
		change = "change master to master_host = '%s', master_port = %d, master_user = '%s', master_use_gtid = current_pos, master_connect_retry = 1"
	}
	d.primary = primary
	return d.Exec("", "stop replica", fmt.Sprintf(change, loopback, primary.Port, primary.User), "start replica")
}

// CatchUp waits until a standby or a replica has applied all that its primary has committed so far.
func (d *Database) CatchUp() error {
	sql := progress[d.Kind]
	position, err := d.primary.Query("", sql.position)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		reached, err := d.Query("", fmt.Sprintf(sql.reached, position[0][0]))
		if err != nil || reached[0][0] == "1" {
			return err
		}
	}
	return d.failure(fmt.Errorf("did not reach its primary's position %s", position[0][0]))
}

// SyncSlots tries once to give a standby a copy of each logical slot that would outlast a promotion. It may take several
// tries, between which the slot's reader must move on. Under steady writes it also takes sync_replication_slots.
func (d *Database) SyncSlots() (synced bool, err error) {
	if err := errors.Join(d.primary.Exec("", "select pg_log_standby_snapshot()"), d.CatchUp()); err != nil {
		return false, err
	}
	_ = d.Exec("", "select pg_sync_replication_slots()") // it fails while the slot is ahead of the standby, or a worker does this
	rows, err := d.Query("", "select bool_and(not temporary) from pg_replication_slots where synced")
	return err == nil && rows[0][0] == "t", err
}

// Promote makes a standby or a replica a primary.
func (d *Database) Promote() error {
	if d.Kind == Postgres {
		return d.Exec("", "select pg_promote()")
	}
	return d.Exec("", "stop replica", "reset replica all")
}

// progress holds the queries for a primary's position, and for whether a follower has reached it.
var progress = map[Kind]struct{ position, reached string }{
	Postgres: {"select pg_current_wal_flush_lsn()", "select (pg_last_wal_replay_lsn() >= '%s')::int"},
	MySQL:    {"select @@gtid_executed", "select gtid_subset('%s', @@gtid_executed)"},
	MariaDB:  {"select @@gtid_binlog_pos", "select master_gtid_wait('%s', 0) = 0"},
}
