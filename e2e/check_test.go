package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

type problem struct {
	Level, Kind, Cause, Advice, RDS string
	Tables, SQL                     []string
}

// expectProblems checks a feed that is to copy its tables, and compares each problem as "level kind", in any order.
func (f *feed) expectProblems(want ...string) []problem {
	f.t.Helper()
	code := 0
	if slices.ContainsFunc(want, func(w string) bool { return strings.HasPrefix(w, "error") }) {
		code = 2
	}
	p := f.do("check", "--start", "snapshot", "--json")
	<-p.done
	var report struct {
		Ready    bool
		Problems []problem
	}
	if err := json.Unmarshal([]byte(p.stdout.String()), &report); err != nil {
		f.t.Fatalf("%v: %s%s", err, &p.stdout, &p.stderr)
	}
	var got []string
	for _, found := range report.Problems {
		got = append(got, found.Level+" "+found.Kind)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || report.Ready != (code == 0) {
		f.t.Fatalf("got %q, want %q:\n%s", got, want, &p.stdout)
	}
	p.exits(code)
	return report.Problems
}

// applyPrintedSQL runs the statements of the report that a person reads.
func (f *feed) applyPrintedSQL() {
	f.t.Helper()
	p := f.do("check", "--start", "snapshot")
	<-p.done
	f.t.Log("\n", &p.stdout, &p.stderr)
	for line := range strings.Lines(p.stdout.String()) {
		if strings.HasPrefix(line, "    ") {
			f.db.exec(line)
		}
	}
}

func TestCheckFindsEveryPostgresProblemAndItsSQLCuresThem(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	owner, user := pgRole(db, ""), `o'Brien "cdc"`
	db.exec(`create role "o'Brien ""cdc""" login password 'pw'`, `create schema "Shop's" authorization `+owner, "alter table t owner to "+owner,
		"set role "+owner, `create table "Shop's"."no ""key""" (id int)`, `create table "Shop's".second (id int)`,
		`create unlogged table "Shop's".scratch (id int primary key)`, `create table "Shop's".guarded (id int primary key)`,
		`alter table "Shop's".guarded enable row level security, force row level security`, `insert into "Shop's".second values (1)`, "reset role",
		"alter system set max_slot_wal_keep_size = '1GB'", "alter system set idle_replication_slot_timeout = '1h'", "select pg_reload_conf()",
		`alter role "o'Brien ""cdc""" set default_transaction_read_only = on`, "revoke connect on database "+db.name+" from public")
	f := fileFeed(db, "--tables", "public.*,Shop's.*,typo.*")
	f.from, f.env = strings.Replace(db.url(), "postgres@", "", 1), []string{"PGUSER=" + user, "PGPASSWORD=pw"}

	f.expectProblems("error privilege")
	f.applyPrintedSQL()
	found := f.expectProblems("error privilege", "error privilege", "error privilege", "error setting", "error keyless", "error ownership", "error row-security",
		"warning unlogged", "warning glob", "warning retention", "warning retention")
	if !strings.HasPrefix(found[0].RDS, "GRANT rds_replication TO") {
		t.Errorf("the first problem has no spelling for RDS: %+v", found[0])
	}
	if _, err := os.Stat(f.state); err == nil || pgObjects(db) != "" {
		t.Fatal("checking has made something")
	}
	f.applyPrintedSQL()
	f.expectProblems("warning keyless", "warning glob")
	f.catchUp()
	f.expectProblems("warning keyless", "warning glob")
}

func TestCheckOffersAPublicationInPlaceOfASuperusersRole(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table u (id int primary key, secret text)")
	role := pgRole(db, "replication")
	db.exec("grant create on database "+db.name+" to "+role, "grant select on t to "+role, "grant select (id) on u to "+role)
	f := fileFeed(db)
	f.from = pgURLAs(db, role+":s3cret%2Fpw")
	for _, statement := range f.expectProblems("error ownership", "error privilege")[0].SQL {
		db.exec(statement)
	}
	db.exec("alter publication " + f.name + " set table t, u (id)")
	f.flags = append(f.flags, "--with", "publication.name="+f.name)
	f.expectProblems("warning publication")
	f.catchUp()
}

func TestCheckGoesOnPastPostgresSettingsThatNeedARestart(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t, "wal_level=replica", "max_replication_slots=0")
	db.exec("create table keyless (id int)")
	fileFeed(db).expectProblems("error setting", "error setting", "error keyless")
}

func TestCheckFindsEveryMySQLProblemAndItsSQLCuresThem(t *testing.T) {
	for name, start := range map[string]func(*testing.T, ...string) *database{"mysql": myOwn, "mariadb": mariaOwn} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := start(t)
			db.exec("create table `no ``key``` (v int)",
				"create table `child's` (id int primary key, a int, b int, constraint `fk``1` foreign key (a) references t (id) on delete cascade, "+
					"foreign key (b) references t (id) on update set null)",
				"create user 'o''cdc'@'127.0.0.1'", "grant insert on "+db.name+".* to 'o''cdc'@'127.0.0.1'",
				"set global binlog_format = 'MIXED', global binlog_row_image = 'MINIMAL', global binlog_expire_logs_seconds = 3600")
			f := fileFeed(db, "--tables", db.name+".*,typo.*")
			f.from = "mysql://o'cdc@" + db.server.Addr() + "/" + db.name
			f.expectProblems("error setting", "error privilege", "error privilege", "error privilege",
				"warning keyless", "warning cascade", "warning setting", "warning retention", "warning glob")
			f.applyPrintedSQL()
			f.expectProblems("warning glob")
			if keys := db.value("select count(*) from information_schema.referential_constraints where constraint_schema = database()"); keys != "2" {
				t.Errorf("%s foreign keys are left, want both", keys)
			}
			f.catchUp()

			// RDS keeps its setting in a table.
			db.exec("create table mysql.rds_configuration (name varchar(100) primary key, value varchar(100))",
				"insert into mysql.rds_configuration values ('binlog retention hours', null)",
				"create procedure mysql.rds_set_configuration(n varchar(100), v int) update mysql.rds_configuration set value = v where name = n")
			f.expectProblems("warning glob", "warning retention")
			f.applyPrintedSQL()
			f.expectProblems("warning glob")
		})
	}
}

// makeGap takes from a stopped feed the log that it needs.
func makeGap(f *feed) {
	f.t.Helper()
	if f.db.exec("insert into t values (99)"); f.db.isPostgres() {
		pgAwaitSlotFree(f)
		f.db.exec("select pg_replication_slot_advance('" + f.name + "', pg_current_wal_lsn())")
		return
	}
	myPurge(f.db)
}

func TestCheckAndStatusFindAGap(t *testing.T) {
	for name, start := range map[string]func(*testing.T, ...string) *database{"postgres": pgOwnServer, "mysql": myOwn, "mariadb": mariaOwn} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fileFeed(start(t)).catchUp()
			f.expectProblems()
			makeGap(f)
			if cause := f.expectProblems("error position")[0].Cause; !strings.Contains(cause, "there is a gap") {
				t.Errorf("the cause is %q", cause)
			}
			f.do("status").exits(1, "there is a gap")

			must(t, f.db.server.Stop())
			f.expectProblems("error other")
			if s := f.status(1); s.State != "stopped" || s.Position == "" || s.Lag != nil || len(s.Problems) != 1 {
				t.Errorf("without its source the status is %+v", s)
			}
		})
	}
}

func TestCheckExaminesAFileAndItsState(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := fileFeed(db)
	good, blocker := *f, filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(blocker, nil, 0o600))
	f.to, f.state = "file:"+filepath.Join(t.TempDir(), "missing", "events"), blocker
	f.expectProblems("error other", "error other")

	*f = good
	f.catchUp()
	db.exec("insert into t values (1)")
	f.catchUp()
	f.state = t.TempDir()
	if found := fmt.Sprint(f.expectProblems("error other", "error other")); !strings.Contains(found, "no checkpoint for it") || !strings.Contains(found, "is not here") {
		t.Errorf("with the wrong state folder: %s", found)
	}
	*f = good
	must(t, os.Truncate(f.file, 1))
	if cause := f.expectProblems("error other")[0].Cause; !strings.Contains(cause, "no longer holds") {
		t.Errorf("the cause is %q", cause)
	}
}

func TestCheckExaminesKafka(t *testing.T) {
	db := pgDatabase(t, pgTable)
	broker := own(testserver.StartKafka(testserver.KafkaOptions{Properties: testserver.Properties{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
	}}))(t)
	f := kafkaFeed(db, broker.Addr())
	f.expectProblems()
	if topics, err := f.admin().ListTopicsWithInternal(t.Context()); err != nil || len(topics) > 0 {
		t.Fatalf("checking has made the topics %v (%v)", topics.Names(), err)
	}
	kafkaFeed(db, broker.Addr(), "--with", "topic.creation.default.replication.factor=3").expectProblems("error other", "warning topics")
	kafkaFeed(db, closedAddress(t), "--with", "timeout=1s").expectProblems("error other")

	f.catchUp()
	db.exec("insert into t values (1)")
	f.catchUp().expectProblems()
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics(f.topic()).Allow("User:ANONYMOUS").Operations(kadm.OpRead),
		kadm.NewACLs().TransactionalIDs("tailrace-" + f.name).Allow("User:other").Operations(kadm.OpWrite),
	} {
		acl.ResourcePatternType(kadm.ACLPatternLiteral)
		_, err := f.admin().CreateACLs(t.Context(), acl)
		must(t, err)
	}
	eventually(t, "both refusals", func() bool {
		p := f.do("check")
		<-p.done
		return strings.Contains(p.stdout.String(), "WRITE on topic "+f.topic()) && strings.Contains(p.stdout.String(), "transactional id")
	})
}

func TestCheckTakesARunWithoutAName(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec(pgTable)
		if report := tailrace(t, nil, "check", "--from", db.url()).exits(0).stdout.String(); !strings.HasPrefix(report, "The earliest start is ") ||
			!strings.HasSuffix(report, ".\nThe feed is ready for its first run.\n") {
			t.Errorf("the report is %q", report)
		}
	})
}

func TestEachVerbWorksOnTheOtherVersions(t *testing.T) {
	for name, server := range map[string]func(*testing.T) *testserver.Database{"postgres14": sharedPostgres14, "mysql80": sharedMySQL80, "mysql9": sharedMySQL9} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, server(t))
			db.exec(pgTable)
			f := fileFeed(db)
			f.expectProblems()
			f.catchUp()
			db.exec("insert into t values (1), (2)")
			f.expectProblems()
			if lag := f.status(0).Lag; lag.Bytes == 0 || lag.AtMost {
				t.Errorf("the lag is %+v", lag)
			}
			f.do("recopy", "t", "--where", "id = 2").exits(0)
			f.catchUp().expect(append(inserted(1, 2), copied(2, 2)...)...)
		})
	}
}
