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

// StartPostgres starts PostgreSQL, ready for logical decoding. Settings such as "wal_level=replica" override ours.
// The user postgres is trusted; every other role logs in with a SCRAM-SHA-256 password.
func StartPostgres(settings ...string) (*Database, error) {
	home, err := installed("postgres")
	if err != nil {
		return nil, err
	}
	return startDatabase(Postgres, "postgres", func(d *Database) (err error) {
		d.dial = d.dialPostgres
		d.stop, d.kill = syscall.SIGINT, syscall.SIGQUIT // Its fast and immediate shutdowns.
		if d.user, err = giveAway(d.Dir); err != nil {
			return err
		}
		data := d.path("data")
		d.argv = []string{filepath.Join(home, "bin", "postgres"), "-D", data}
		ours := []string{
			"listen_addresses=" + loopback, "port=" + strconv.Itoa(d.Port), "unix_socket_directories=",
			"wal_level=logical", "max_replication_slots=64", "max_wal_senders=64", "fsync=off", "timezone=UTC",
		}
		for _, setting := range append(ours, settings...) {
			d.argv = append(d.argv, "-c", setting)
		}
		err = d.prepare(filepath.Join(home, "bin", "initdb"),
			"--pgdata", data, "--username", d.User, "--encoding=UTF8", "--locale=C", "--no-sync")
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte(postgresAccess), 0o600)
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
