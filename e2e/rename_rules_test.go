package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const secretTable = "create table t (id int primary key, s varchar(20))"

func (f *feed) expectNoSecret() {
	f.t.Helper()
	written, err := os.ReadFile(f.file)
	if must(f.t, err); strings.Contains(string(written), "secret") {
		f.t.Fatalf("with %v the hidden value was sent:\n%s", f.flags, written)
	}
}

// hidingRules has an option of each kind, which is for the table NAME.
var hidingRules = map[string]string{
	"row filter": `row-filters={matcher = ["*.NAME"], where = "id > 5"}`,
	"selector":   `column-selectors={matcher = ["*.NAME"], columns = ["id"]}`,
	"mask":       `column.mask.with.2.chars=.*\.NAME\.s`,
	"list":       `column.exclude.list=.*\.NAME\.s`,
}

func hiding(rule, table string) []string {
	return with(strings.ReplaceAll(hidingRules[rule], "NAME", table), "drift=copy")
}

func TestATableThatIsRenamedOutOfARuleStopsTheFeed(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec(secretTable, "insert into t values (1, 'secret'), (6, 'x')")
		feeds := map[string]*feed{}
		for rule := range hidingRules {
			feeds[rule] = fileFeed(db).catchUp(hiding(rule, "t")...)
		}
		unruled, excluding := fileFeed(db).catchUp(hiding("mask", "t")...), fileFeed(db).catchUp(hiding("mask", "t")...)
		db.exec("alter table t rename to t2") // which PostgreSQL does not log
		for rule, f := range feeds {
			f.attempt(hiding(rule, "t")...).exits(1, db.schema()+".t was renamed to "+db.schema()+".t2", rule, "cover both names")
		}
		db.exec("insert into t2 values (2, 'secret')")
		for rule, f := range feeds {
			f.attempt(hiding(rule, "t")...).exits(1, "was renamed to")
			f.expect()
			both := "t*"
			if strings.HasPrefix(hidingRules[rule], "column.") {
				both = "t2?"
			}
			if f.catchUp(hiding(rule, both)...).expectNoSecret(); !slices.Contains(f.summary(), `r {"id":6}`) {
				t.Errorf("past the %s, the table was not copied: %v", rule, f.summary())
			}
		}
		if got := unruled.catchUp(hiding("mask", "other")...).summary(); !slices.Contains(got, `r {"id":1}`) {
			t.Errorf("without the rule, the table was not copied: %v", got)
		}
		excluding.catchUp(append(hiding("mask", "t"), "--tables", db.schema()+".*,!*.t2")...).expect()
	})
}

func TestARenameOutOfARuleStopsARunningFeedAndOneThatNeverSawTheOldName(t *testing.T) {
	forEachSource(t, func(_ *testing.T, db *database) {
		db.exec("create table other (id int primary key)")
		var flags []string
		if db.isPostgres() {
			db.exec("create publication everything for all tables")
			flags = with("publication.name=everything")
		}
		flags = append(flags, hiding("mask", "t")...)
		stopped, running := fileFeed(db, flags...).catchUp(), fileFeed(db, flags...)
		run := running.start().awaitStreaming()
		db.exec(secretTable, "insert into t values (1, 'secret')")
		running.awaitRecords(1)
		db.exec("alter table t rename to u", "insert into u values (2, 'secret')")
		run.exits(1, "was renamed to")
		running.expectNoSecret()
		stopped.attempt().exits(1, "was renamed to")
		stopped.expectNoSecret()
	})
}

func TestATableMayBeRenamedOutOfTheFeedButNotBackWithoutItsRule(t *testing.T) {
	forEachSource(t, func(_ *testing.T, db *database) {
		db.exec(secretTable, "insert into t values (1, 'secret')")
		f := fileFeed(db, append(hiding("mask", "t"), "--tables", db.schema()+".*,!*.aside")...).catchUp()
		db.exec("alter table t rename to aside", "insert into aside values (2, 'secret')")
		f.catchUp().expect()
		db.exec("alter table aside rename to u")
		for range 2 {
			f.attempt().exits(1, ".t was renamed to "+db.schema()+".u")
		}
		f.expectNoSecret()
	})
}

func TestAParentThatIsRenamedOutOfARuleStopsTheFeed(t *testing.T) {
	db := pgDatabase(t, secretTable+" partition by list (id)", "create table a partition of t for values in (1)")
	f := fileFeed(db).catchUp(hiding("list", "t")...)
	db.exec("alter table t rename to t2", "create table b partition of t2 default", "insert into t2 values (1, 'secret'), (2, 'secret')")
	for range 2 {
		f.attempt(hiding("list", "t")...).exits(1, "public.t was renamed to public.t2")
	}
	f.catchUp(hiding("list", "t2?")...).expectRows(`c {"id":1} {"id":1}`, `c {"id":2} {"id":2}`)
}

func TestARunningFeedSendsNoRowOfARenamedParentsNewPartition(t *testing.T) {
	db := pgDatabase(t, secretTable+" partition by list (id)", "create table a partition of t for values in (1)", "create publication everything for all tables")
	f := fileFeed(db, append(hiding("list", "t"), with("publication.name=everything")...)...)
	run := f.start().awaitStreaming()
	db.exec("alter table t rename to t2", "create table b partition of t2 default", "insert into t2 values (2, 'secret')")
	run.exits(1, "public.t was renamed to public.t2")
	f.expect()
}

func TestAnOnlineMigrationKeepsATablesRules(t *testing.T) {
	for name, steps := range map[string][]string{
		"gh-ost":          {"create table _t_gho like t", "rename table t to _t_del, _t_gho to t", "insert into _t_del values (2, 'secret')", "drop table _t_del"},
		"gh-ost in steps": {"create table _t_gho like t", "alter table t rename _t_20240101120000_del", "alter table _t_gho rename t"},
		"pt": {"create table _t_new like t", "create trigger pt_osc_db_t_ins after insert on t for each row replace into _t_new values (new.id, new.s)",
			"rename table t to _t_old, _t_new to t", "drop table _t_old"},
	} {
		t.Run(name, func(t *testing.T) {
			db := myDatabase(t, secretTable, "insert into t values (1, 'secret')")
			feeds := []*feed{fileFeed(db, with(`column.include.list=.*\.t\.id`)...).catchUp()}
			for rule := range hidingRules {
				feeds = append(feeds, fileFeed(db, hiding(rule, "t")...).catchUp())
			}
			db.exec(append(steps, "insert into t values (3, 'secret'), (7, 'x')")...)
			for _, f := range feeds {
				if f.catchUp().expectNoSecret(); !slices.Contains(f.summary(), `c {"id":7}`) {
					t.Errorf("with %v got %v", f.flags, f.summary())
				}
			}
		})
	}
}

func TestPostgresSendsNothingUnderAnUnselectedNameOfATableThatWasOnlyCopied(t *testing.T) {
	db := pgDatabase(t, pgTable, "create schema staging", "create table staging.s (id int primary key, secret text)", "create table earlier (like staging.s including all)",
		"create publication p for all tables")
	f := copyingFeed(db, "--tables", "public.*", "--with", "publication.name=p", "--with", `column.mask.with.3.chars=public\.(s|later)\.secret`).catchUp()
	db.exec("insert into staging.s values (1, 'secret')", "alter table staging.s set schema public", "alter table earlier rename to later")
	run := f.start().awaitLog("the copy is whole", 1)
	db.exec("alter table s set schema staging", "insert into staging.s values (2, 'secret')", "alter table later set schema staging", "insert into staging.later values (3, 'secret')")
	pgFinish(f, run)
	f.expect(`r {"id":1}`, `m {"prefix":"end"}`)
}
