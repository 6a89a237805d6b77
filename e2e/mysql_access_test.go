package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const (
	myPassword   = "s3cret-Word"
	myPrivileges = "select, replication slave, replication client"
)

// myTry runs a new feed from a URL, and checks that it keeps the password to itself.
func myTry(db *database, url string, code int, fragments ...string) {
	db.t.Helper()
	f := fileFeed(db)
	f.from = url
	p := f.attempt().exits(code, fragments...)
	if output := p.stderr.String() + p.stdout.String(); strings.Contains(output, "s3cret") {
		db.t.Errorf("the password shows:\n%s", output)
	}
}

func TestMySQLWrongURLOrAccountIsExplained(t *testing.T) {
	db := myDatabase(t, myTable)
	user, url := myUser(db, myPassword, myPrivileges)
	closed := own(testserver.StartProxy(db.server.Addr()))(t)
	must(t, closed.Close())
	with := func(old, replacement string) string { return strings.Replace(url, old, replacement, 1) }
	myTry(db, with(myPassword, myPassword+"x"), 2, "Access denied", "MYSQL_PWD")
	myTry(db, with(myPassword, "s3cret/x"), 2, "percent-encode")
	myTry(db, with(user, ""), 2, "names no user")
	myTry(db, with(db.server.Addr(), "127.0.0.1:99999"), 2, "port")
	myTry(db, with(db.server.Addr(), closed.Addr()), 1, closed.Addr(), "up and reachable")
	myTry(db, url+"x", 2, "Unknown database", "correct the database")
	myTry(db, url+"?sslmode=required", 2, "did you mean ssl-mode")
	myTry(db, url+"?ssl-mode=maybe", 2, "VERIFY_IDENTITY")
	db.exec("alter user " + user + " account lock")
	myTry(db, url, 2, "ACCOUNT UNLOCK")
	db.exec("alter user " + user + " account unlock password expire")
	myTry(db, url, 2, "expired", "ALTER USER")
}

func TestMySQLMissingPrivilegeIsNamedWithItsGrant(t *testing.T) {
	db := myDatabase(t, myTable)
	for _, held := range []string{"replication slave, replication client", "select, replication client", "select, replication slave"} {
		user, url := myUser(db, myPassword, held)
		myTry(db, url, 2, "denied", "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO `"+user+"`")
		db.exec("grant " + myPrivileges + " on *.* to " + user)
		myTry(db, url, 0)
	}
}

func TestMySQLPasswordWithAndWithoutTLSAndFromTheEnvironment(t *testing.T) {
	db := myDatabase(t, myTable)
	for _, mode := range []string{"DISABLED", "REQUIRED"} {
		// A new account is not in the server's cache, so the first login sends the password and the second does not.
		_, url := myUser(db, myPassword+"-longer-than-the-scramble", myPrivileges)
		myTry(db, url+"?ssl-mode="+mode, 0)
	}
	_, url := myUser(db, myPassword, myPrivileges)
	f := fileFeed(db)
	f.from = strings.Replace(url, ":"+myPassword, "", 1)
	f.attempt().exits(2, "MYSQL_PWD")
	f.env = []string{"MYSQL_PWD=" + myPassword}
	f.catchUp()
}

func TestMySQLEachSSLMode(t *testing.T) {
	ours, strangers := own(testserver.NewCertificates())(t), own(testserver.NewCertificates())(t)
	db := myOwn(t, ours.MySQLFlags()...)
	user, url := myUser(db, myPassword, myPrivileges)
	db.exec("alter user " + user + " require ssl")
	for _, good := range []string{"", "ssl-mode=preferred", "ssl-mode=REQUIRED", "ssl-ca=" + ours.CA, "ssl-mode=VERIFY_IDENTITY&ssl-ca=" + ours.CA} {
		myTry(db, url+"?"+good, 0)
	}
	myTry(db, url+"?ssl-mode=DISABLED", 2, "Access denied", "ssl-mode")
	for _, bad := range []string{"ssl-ca=" + strangers.CA, "ssl-mode=VERIFY_CA", "ssl-mode=VERIFY_IDENTITY&ssl-ca=" + strangers.CA} {
		myTry(db, url+"?"+bad, 2, "certificate", "ssl-ca=FILE")
	}
	db.exec("alter user " + user + " require x509")
	myTry(db, url, 2, "Access denied")
	myTry(db, url+"?ssl-cert="+ours.Cert+"&ssl-key="+ours.Key, 0)
	db.exec("set global require_secure_transport = on")
	myTry(db, db.url()+"?ssl-mode=DISABLED", 2, "ssl-mode=REQUIRED")
}

// The certificate that a server makes for itself names no host.
func TestMySQLOnlyVerifyIdentityChecksTheHostsName(t *testing.T) {
	db := myDatabase(t, myTable)
	url := db.url() + "?ssl-ca=" + db.value("select @@datadir") + "ca.pem&ssl-mode="
	myTry(db, url+"VERIFY_CA", 0)
	myTry(db, url+"VERIFY_IDENTITY", 2, "use ssl-mode=VERIFY_CA")
}

func TestMySQLServerWithoutTLS(t *testing.T) {
	db := myOwn(t, "--tls-version=")
	_, url := myUser(db, myPassword, myPrivileges)
	myTry(db, url, 0)
	myTry(db, url+"?ssl-mode=REQUIRED", 2, "offers no TLS")
}

func TestMySQLServerWithoutALogIsRefused(t *testing.T) {
	db := myOwn(t, "--skip-log-bin")
	myTry(db, db.url(), 2, "log_bin")
}

func TestMySQLSettingsThatHideChangesAreRefused(t *testing.T) {
	db := myOwn(t, "--binlog-ignore-db=unlogged", "--log-replica-updates=OFF")
	db.exec("set global binlog_format = mixed")
	myTry(db, db.url(), 2, "SET PERSIST binlog_format")
	db.exec("set global binlog_format = default")
	db.exec("create database unlogged", "create table unlogged.t (id int)")
	myTry(db, db.server.URL("unlogged"), 2, "binlog-ignore-db")
	f := mySelect(fileFeed(db), "*.t")
	myTakeOffer(f, f.attempt().exits(2, "does not log database unlogged")).catchUp()
	db.exec("change replication source to source_host = '127.0.0.1'") // it is never started
	myTry(db, db.url(), 2, "log_replica_updates")
}

func TestMySQLServersSessionDefaultsDoNotReachTheFeed(t *testing.T) {
	db := myOwn(t)
	admin := db.connect()
	must(t, admin.Exec("set sql_generate_invisible_primary_key = on", "create table u (a int, b int)", "create table idle (id int)",
		"set global autocommit = 0, global sql_select_limit = 1, global wait_timeout = 1, global max_join_size = 1, global sql_mode = 'ANSI', "+
			"global show_gipk_in_create_table_and_information_schema = off"))
	f := fileFeed(db)
	f.start().awaitStreaming()
	must(t, admin.Exec("insert into u values (1, 2)", "set lock_wait_timeout = 1", "truncate idle"))
	f.awaitRecords(2)
	myExpectImages(f, "> a=1 b=2 my_row_id=1", ">")
}

func TestMySQLManySchemasAreReadOnAsManyConnectionsAsTheAccountMayHave(t *testing.T) {
	const tables = 400
	db := newDatabase(t, sharedMariaDB(t))
	var creations, writes, want []string
	for n := range tables {
		creations = append(creations, fmt.Sprintf("create table t%d (c%[1]d int) engine = MyISAM", n))
		writes, want = append(writes, fmt.Sprintf("insert into t%d values (%[1]d)", n)), append(want, fmt.Sprintf("> c%d=%[1]d", n))
	}
	db.exec(creations...)
	free, limited := fileFeed(db).catchUp(), fileFeed(db)
	user, url := myUser(db, myPassword, myPrivileges)
	db.exec("alter user " + user + " with max_user_connections 3")
	limited.from = url
	limited.catchUp()
	db.exec("alter user " + user + " with max_user_connections 0")
	// Once the tables are gone, their schemas can come only from the first run.
	db.exec(append(writes, "drop database "+db.name, "create database "+db.name)...)
	myExpectImages(free.catchUp(), want...)
	myExpectImages(limited.catchUp(), want...)
}
