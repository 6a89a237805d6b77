package testserver

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// StartMySQL starts MySQL 8.4 with its stock binlog settings, so without GTIDs, and a server_uuid of its own.
// Flags such as "--binlog-format=STATEMENT" override ours. The user root has no password.
func StartMySQL(flags ...string) (*Database, error) { return StartMySQLVersion("8.4", flags...) }

// StartMySQLVersion is StartMySQL for "5.7", "8.0", "8.4" or "9".
func StartMySQLVersion(version string, flags ...string) (*Database, error) {
	name := "mysql-" + version
	home, err := installed(name)
	if err != nil {
		return nil, err
	}
	// These statistics would take a quarter of its memory.
	ours := []string{"--loose-mysqlx=OFF", "--performance-schema-digests-size=100", "--loose-performance-schema-error-size=0"}
	if testing.Testing() { // tests start dozens of servers, and each would first write out 100 MB of empty redo log
		ours = append(ours, "--loose-innodb-redo-log-capacity=16M", "--event-scheduler=OFF")
	}
	return startMySQL(MySQL, version, filepath.Join(home, "bin", "mysqld"), name+"-template", append(ours, flags...))
}

// StartMariaDB starts the system's MariaDB with a binlog of rows, and otherwise as StartMySQL does.
func StartMariaDB(flags ...string) (*Database, error) {
	program, err := Tool("mariadbd")
	if err != nil {
		return nil, err
	}
	return startMySQL(MariaDB, "", program, "mariadb-template", append([]string{"--log-bin=binlog", "--binlog-format=ROW"}, flags...))
}

// startMySQL runs program on a copy of an installed data folder.
func startMySQL(kind Kind, version, program, template string, flags []string) (*Database, error) {
	template, err := installed(template)
	if err != nil {
		return nil, err
	}
	return startDatabase(kind, version, "root", func(d *Database) error {
		d.dial = d.dialMySQL
		d.argv = []string{
			program, "--no-defaults", "--datadir=" + d.path("data"), "--tmpdir=" + d.Dir,
			"--bind-address=" + loopback, "--port=" + strconv.Itoa(d.Port), "--socket=socket",
			"--default-time-zone=+00:00", "--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0", "--innodb-doublewrite=OFF",
		}
		if os.Geteuid() == 0 {
			d.argv = append(d.argv, "--user=root")
		}
		d.argv = append(d.argv, flags...)
		return os.CopyFS(d.path("data"), os.DirFS(template))
	})
}

// MySQLWithGTIDs returns the flags for StartMySQL that turn GTIDs on.
func MySQLWithGTIDs() []string { return []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON"} }

type mysqlSession struct{ conn *client.Conn }

func (d *Database) dialMySQL(db string) (session, error) {
	conn, err := client.Connect(d.Addr(), d.User, "", db, func(c *client.Conn) error {
		// MariaDB does not know the client's default collation, and would fall back to latin1.
		if d.Kind == MariaDB {
			if err := c.SetCollation("utf8mb4_general_ci"); err != nil {
				return err
			}
		}
		return cmp.Or(c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS), c.SetCapability(mysql.CLIENT_MULTI_RESULTS))
	})
	return mysqlSession{conn}, err
}

func (s mysqlSession) query(sql string) ([][]string, error) {
	var rows [][]string
	var failure error
	_, err := s.conn.ExecuteMultiple(sql, func(result *mysql.Result, err error) {
		failure = cmp.Or(failure, err)
		if err != nil || !result.HasResultset() {
			return
		}
		// The packets hold the server's own text; the client's parsed values have been through floats.
		for _, packet := range result.RowDatas {
			var row []string
			for len(packet) > 0 && failure == nil {
				value, isNull, size, err := mysql.LengthEncodedString(packet)
				row, packet, failure = append(row, text(value, isNull)), packet[min(size, len(packet)):], err
			}
			rows = append(rows, row)
		}
	})
	return rows, cmp.Or(err, failure)
}

func (s mysqlSession) Close() error {
	defer s.conn.Close()
	return s.conn.Quit()
}
