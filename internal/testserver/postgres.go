package testserver

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

const postgresAccess = `host all,replication postgres 127.0.0.1/32 trust
host all,replication all 127.0.0.1/32 scram-sha-256
`

// StartPostgres starts PostgreSQL 18, ready for logical decoding, with PostGIS and pgvector to hand. Settings such as
// "wal_level=replica" override ours. The user postgres is trusted; every other role logs in with a SCRAM-SHA-256 password.
func StartPostgres(settings ...string) (*Database, error) {
	return StartPostgresVersion("18", settings...)
}

// StartPostgresVersion is StartPostgres for a major version from "14" to "18".
func StartPostgresVersion(version string, settings ...string) (*Database, error) {
	return startPostgres(version, settings, func(d *Database, bin, data string) error {
		err := d.prepare(filepath.Join(bin, "initdb"), "--pgdata", data, "--username", d.User, "--encoding=UTF8", "--locale=C", "--no-sync")
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte(postgresAccess), 0o600)
	})
}

// startPostgres starts a server on the data folder that fill makes with the programs in bin.
func startPostgres(version string, settings []string, fill func(d *Database, bin, data string) error) (*Database, error) {
	home, err := installed("postgres-" + version)
	if err != nil {
		return nil, err
	}
	return startDatabase(Postgres, version, "postgres", func(d *Database) (err error) {
		d.dial = d.dialPostgres
		d.stop, d.kill = syscall.SIGINT, syscall.SIGQUIT // Its fast and immediate shutdowns.
		if d.user, err = giveAway(d.Dir); err != nil {
			return err
		}
		bin, data := filepath.Join(home, "bin"), d.path("data")
		d.argv = []string{filepath.Join(bin, "postgres"), "-D", data}
		ours := []string{
			"listen_addresses=" + loopback, "port=" + strconv.Itoa(d.Port), "unix_socket_directories=",
			"wal_level=logical", "max_replication_slots=64", "max_wal_senders=64", "fsync=off", "timezone=UTC",
			"autovacuum=off", // it would visit each of hundreds of databases every minute
		}
		for _, setting := range append(ours, settings...) {
			d.argv = append(d.argv, "-c", setting)
		}
		return fill(d, bin, data)
	})
}

type postgresSession struct{ conn *pgconn.PgConn }

func (d *Database) dialPostgres(db string) (session, error) {
	conn, err := pgconn.Connect(context.Background(), d.URL(cmp.Or(db, "postgres"))+"?sslmode=disable&connect_timeout=30")
	return postgresSession{conn}, err
}

func (s postgresSession) query(sql string) ([][]string, error) {
	results, err := s.conn.Exec(context.Background(), sql).ReadAll()
	var rows [][]string
	for _, result := range results {
		for _, values := range result.Rows {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = text(value, value == nil)
			}
			rows = append(rows, row)
		}
	}
	return rows, err
}

func (s postgresSession) Close() error { return s.conn.Close(context.Background()) }
