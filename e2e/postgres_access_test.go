package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const pgPassword = "s3cret/pw"

// pgRole makes an account that logs in with pgPassword.
func pgRole(db *database, attributes string) string {
	role := uniqueName("role")
	db.exec("create role " + role + " login password '" + pgPassword + "' " + attributes)
	return role
}

func pgURLAs(db *database, userinfo string) string {
	return strings.Replace(db.url(), "//postgres@", "//"+userinfo+"@", 1)
}

// pgRefused expects a first run to fail with one line that hides the password, and to make nothing on the server.
func pgRefused(f *feed, code int, fragments ...string) {
	f.t.Helper()
	run := f.attempt().exits(code, fragments...)
	if output := run.stderr.String() + run.stdout.String(); strings.Contains(output, "s3cret") || strings.Count(output, "\n") != 1 {
		f.t.Errorf("the output shows the password, or is not one line:\n%s", output)
	}
	pgExpectObjects(f.db, "")
}

func TestPostgresNamesTheFixForAWrongURLOrAccount(t *testing.T) {
	db := pgDatabase(t, pgTable)
	as := func(role string) string { return pgURLAs(db, role+":s3cret%2Fpw") }
	admin, plain, replicator, creator, reader := pgRole(db, "superuser"), pgRole(db, ""), pgRole(db, "replication"), pgRole(db, "replication"), pgRole(db, "superuser")
	db.exec("grant create on database "+db.name+" to "+creator, "alter role "+reader+" set default_transaction_read_only = on")
	hangsUp := own(testserver.StartProxy(db.server.Addr()))(t)
	hangsUp.CutAfter(1)
	for _, c := range []struct {
		url       string
		code      int
		fragments []string
	}{
		{pgURLAs(db, admin+":s3cret-not"), 2, []string{"password authentication failed", "PGPASSWORD"}},
		{pgURLAs(db, admin), 2, []string{"password", "PGPASSWORD"}},
		{pgURLAs(db, admin+":"+pgPassword), 2, []string{"malformed", "%2F"}},
		{as(admin) + "-not", 2, []string{"does not exist", "name the database"}},
		{as(admin) + "?sslmode=sometimes", 2, []string{"sslmode is invalid", "correct the URL"}},
		{pgURLAs(db, admin) + "?password=s3cret&connect_timeout=soon", 2, []string{"connect_timeout", "correct the URL"}},
		{as(admin) + "?pasword=s3cret", 2, []string{"pasword", "correct the URL's parameters"}},
		{as(admin) + "?sslmode=require", 2, []string{"refused TLS", "ssl=on"}},
		{strings.Replace(as(admin), db.server.Addr(), hangsUp.Addr(), 1) + "?sslmode=disable", 1, []string{hangsUp.Addr(), "is up and reachable"}},
		{as(plain), 2, []string{`ALTER ROLE "` + plain + `" REPLICATION`}},
		{as(replicator), 2, []string{"GRANT CREATE ON DATABASE", "publication.name"}},
		{as(creator), 2, []string{"does not own table public.t", "publication.name"}},
		{as(reader), 2, []string{"read-only", "default_transaction_read_only"}},
	} {
		f := fileFeed(db)
		f.from = c.url
		pgRefused(f, c.code, c.fragments...)
	}
}

func TestPostgresNamesTheServerSettingOrServerThatIsWrong(t *testing.T) {
	db := pgDatabase(t, pgTable)
	other := pgOwnServer(t, "wal_level=replica")
	pgRefused(fileFeed(other), 2, "wal_level is replica", "ALTER SYSTEM SET wal_level = logical")

	other = pgOwnServer(t, "max_replication_slots=1")
	other.exec("select pg_create_physical_replication_slot('standby')")
	pgRefused(fileFeed(other), 2, "max_replication_slots")

	other.exec("create database " + db.name)
	f := fileFeed(db)
	proxy := f.interposeProxy()
	run := f.start().awaitStreaming()
	proxy.Retarget(other.server.Addr())
	proxy.Cut()
	run.exits(1, "different server", "point --from at the original")
	f.attempt().exits(1, "different server")
	db.exec("insert into t values (1)")
	f.from = db.url()
	f.catchUp().expect(inserted(1, 1)...)

	must(t, other.server.Stop())
	fileFeed(other).attempt().exits(1, "connection refused", other.server.Addr())
}

func TestPostgresNeedsOnlyReplicationForAnAdministratorsPublication(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, hidden point)", "create table u (id int primary key)",
		"create table unpublished (id int primary key)", `create publication "Shop's" for table t (id), u with (publish = 'insert, update')`)
	url := pgURLAs(db, pgRole(db, "replication")+":s3cret%2Fpw")
	feedOf := func(publication, tables string) *feed {
		f := fileFeed(db, "--with", "publication.name="+publication, "--tables", tables)
		f.from = url
		return f
	}
	feedOf("absent", "*").attempt().exits(2, "publication absent does not exist", "CREATE PUBLICATION")
	feedOf("Shop's", "public.unpublished").attempt().exits(2, `ADD TABLE ONLY "public"."unpublished"`)

	f := feedOf("Shop's", "public.t,public.unpublished")
	f.attempt().exits(0).awaitLog("operations (delete, truncate)", 1).awaitLog("leaves out selected table public.unpublished", 1)
	db.exec("insert into t values (1, '(1,1)')", "insert into u values (2)")
	pgExpectChanges(f.catchUp(), pgInsert("t", 1))
	f.drop().exits(0)
	pgExpectObjects(db, "publication Shop's")
}

func TestPostgresOwnerTakesItsPasswordFromTheEnvironmentOrAFile(t *testing.T) {
	db := pgDatabase(t, pgTable)
	role, file := pgRole(db, "replication"), filepath.Join(t.TempDir(), "pgpass")
	db.exec("grant create on database "+db.name+" to "+role, "alter table t owner to "+role)
	must(t, os.WriteFile(file, []byte("*:*:"+db.name+":"+role+":"+pgPassword+"\n"), 0o600))
	f := fileFeed(db)
	f.from, f.env = pgURLAs(db, role)+"?replication=database", []string{"PGPASSWORD=" + pgPassword}
	f.catchUp()
	db.exec("insert into t values (1)")
	f.env = []string{"PGPASSFILE=" + file}
	f.catchUp().expect(inserted(1, 1)...)
	f.drop().exits(0)
	pgExpectObjects(db, "")
}

func TestPostgresOverTLSChecksTheAuthority(t *testing.T) {
	t.Parallel()
	right, wrong := own(testserver.NewCertificates())(t), own(testserver.NewCertificates())(t)
	db := pgOwnServer(t, right.PostgresSettings()...)
	f := fileFeed(db)
	for _, mode := range []string{"verify-full", "verify-ca"} {
		f.from = db.url() + "?sslmode=" + mode + "&sslrootcert=" + wrong.CA
		pgRefused(f, 2, "unknown authority", "sslrootcert=FILE")
	}
	f.from = db.url() + "?sslmode=verify-full&sslrootcert=" + right.CA
	f.start().awaitStreaming()
	db.exec(db.insertRange("t", 1, 5000))
	f.awaitRecords(5000)
	f.expect(inserted(1, 5000)...)
	if encrypted := db.value("select ssl from pg_stat_ssl join pg_stat_replication using (pid)"); encrypted != "t" {
		t.Errorf("the stream's ssl is %q", encrypted)
	}
}
