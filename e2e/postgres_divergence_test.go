package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// pgDrift is something that happens to a table of its own. In its SQL, T is the table's name and PUB the publication's.
type pgDrift struct {
	name, before, change string
	// copied says that the table must be copied for it, and rows is the query whose rows its events must then give.
	copied bool
	rows   string
}

const (
	pgFilled = "create table T (id int primary key, v int, note text); insert into T select i, i, 'x' from generate_series(1, 4) i;"
	// pgNarrow has no room for large values.
	pgNarrow = "create table T (id int primary key, v int); insert into T select i, i from generate_series(1, 4) i;"
	pgParted = `create table T (id int primary key, v int) partition by list (id); create table T_a partition of T for values in (1, 2);
		create table T_b partition of T for values in (3, 4); insert into T select i, i from generate_series(1, 4) i;`
	pgFull    = "alter table T replica identity full;"
	pgOutside = "create table elsewhere.T (id int primary key, v int); insert into elsewhere.T values (5, 5);"
)

// pgTableDrifts holds for a publication of the feed's own, and for one of all tables.
var pgTableDrifts = []pgDrift{
	{"vacuum", pgFilled, "alter table T alter v set not null; /**/ vacuum full T", false, ""},
	{"vacuum_narrow", pgNarrow, "vacuum full T", false, ""},
	{"cluster", pgFilled, "cluster T using T_pkey", false, ""},
	{"truncate", pgNarrow, "truncate T; insert into T values (7, 7)", false, ""},
	{"widen", pgFilled, "alter table T alter id type int8, alter v type int8", false, ""},
	{"relabel", pgFilled, "alter table T alter note type varchar", false, ""},
	{"constant", pgNarrow, "alter table T add c int default 1", false, "select id, v from T"},
	{"vacuum_constant", pgNarrow + "alter table T add c int default 1", "vacuum full T", false, ""},
	{"retype_constant", pgNarrow + "alter table T add c int default 1", "alter table T alter c type int using c + v", true, ""},
	{"volatile", pgFilled, "alter table T add c int default (random() * 99)::int; alter table T alter c drop default", true, ""},
	{"retype", pgFilled, "alter table T alter v type text", true, ""},
	{"using", pgNarrow, "alter table T alter v type int using v * 2", true, ""},
	{"rekey", pgFilled, "alter table T alter id type int using id + 100", true, ""},
	{"key_moved", pgNarrow + "update T set v = v + 10; alter table T alter v set not null",
		"alter table T drop constraint T_pkey, add primary key (v); delete from T where id = 1", true, ""},
	{"key_reordered", "create table T (a int, b int, primary key (a, b)); insert into T values (1, 2)",
		"alter table T drop constraint T_pkey, add primary key (b, a)", true, ""},
	{"key_added", "create table T (id int not null); insert into T values (1), (2);" + pgFull, "create unique index on T (id)", true, ""},
	{"key_dropped", pgNarrow + pgFull, "alter table T drop constraint T_pkey; insert into T values (1, 1)", true, ""},
	{"key_nullable", "create table T (id int not null unique); insert into T values (1);" + pgFull, "alter table T alter id drop not null", true, ""},
	{"key_identity", pgNarrow + "alter table T alter v set not null; create unique index T_v on T (v)", "alter table T replica identity using index T_v", true, ""},
	{"key_and_back", pgNarrow, `alter table T drop constraint T_pkey, add primary key (v); delete from T where id = 1;
		alter table T drop constraint T_pkey, add primary key (id)`, true, ""},
	{"key_remade", pgNarrow, "alter table T drop constraint T_pkey, add primary key (id), add unique (v);" + pgFull + "delete from T where id = 1", false, ""},
	{"key_renamed", "create table T (id int primary key);" + pgFull, "alter table T rename id to n; insert into T values (1)", false, ""},
	{"keyless", "create table T (v int); alter table T replica identity full; insert into T values (1), (1)", "alter table T alter v type text", true, ""},
	{"rename", strings.ReplaceAll(pgFilled, "T", "T_old"), "alter table T_old rename to T; insert into T values (9)", true, ""},
	{"away_and_back", pgFilled, "alter table T rename to T_away; delete from T_away where id = 1; alter table T_away rename to T", true, ""},
	{"name_lent", pgNarrow + "create table T_other (like T including all)", `alter table T rename to T_away; alter table T_other rename to T; insert into T values (9);
		alter table T rename to T_other; alter table T_away rename to T`, true, ""},
	{"recreate", pgFilled, "drop table T; create table T (id int primary key)", true, ""},
	{"recreate_later", pgFilled, "drop table T; /**/ create table T (id int primary key); insert into T values (8)", true, ""},
	{"swap", pgFilled + strings.ReplaceAll(pgNarrow, "T", "T_new"), "delete from T_new where id = 2; drop table T; alter table T_new rename to T", true, ""},
	{"move_in", pgOutside, "alter table elsewhere.T set schema public", true, ""},
	{"born_outside", "", pgOutside + "alter table elsewhere.T set schema public", true, ""},
	{"logged", strings.Replace(pgNarrow, "table", "unlogged table", 1), "alter table T set logged", true, ""},
	{"born_unlogged", "", strings.Replace(pgFilled, "table", "unlogged table", 1) + "alter table T set logged", true, ""},
	{"born_unlogged_narrow", "", strings.Replace(pgNarrow, "table", "unlogged table", 1) + "alter table T set logged", true, ""},
	{"born_empty", "", "create table T (id int primary key)", false, ""},
}

var pgPublicationDrifts = []struct {
	name, publication string
	drifts            []pgDrift
}{
	{"own", "", append([]pgDrift{
		{"born", "", pgFilled, true, ""},
		{"taken_out", pgFilled, "alter publication PUB drop table T; delete from T where id = 1", true, ""},
		{"put_back", pgFilled, "alter publication PUB drop table T; delete from T where id = 1; alter publication PUB add table T", true, ""},
		{"partition_c", strings.ReplaceAll(pgParted, "T", "p1"), "create table T partition of p1 default; insert into p1 values (5)", false, ""},
		{"attached", strings.ReplaceAll(pgParted, "T", "p2"), pgNarrow + "update T set id = id + 4; alter table p2 attach partition T default", true, ""},
	}, pgTableDrifts...)},
	{"all", "for all tables", append([]pgDrift{
		{"born", "", pgFilled, false, ""},
		{"born_keyless", "", "create table T (id int); insert into T values (1); alter table T add primary key (id)", true, ""},
		{"born_truncated", "", pgNarrow + "/**/ truncate T; insert into T values (1)", false, ""},
		{"born_renamed", "", strings.ReplaceAll(pgFilled, "T", "T_old") + "alter table T_old rename to T", true, ""},
		{"spell", pgFilled, "alter table T set unlogged; delete from T where id = 1; alter table T set logged", true, ""},
	}, pgTableDrifts...)},
	{"schema", "for tables in schema public", []pgDrift{
		{"born", "", pgFilled, false, ""},
		{"born_outside", "", pgOutside + "/**/ alter table elsewhere.T set schema public", true, ""},
		{"away_and_back", pgFilled, "alter table T set schema elsewhere; delete from elsewhere.T where id = 1; alter table elsewhere.T set schema public", true, ""},
		{"stayed", pgFilled, "begin; create table T_other (); alter table T set schema elsewhere; rollback", false, ""},
		{"detached", pgNarrow + `create table elsewhere.T_root (like T) partition by list (id);
			alter table elsewhere.T_root set schema public; alter table T_root attach partition T default`, "alter table T_root detach partition T", false, ""},
		{"born_moving", "", pgOutside + "alter table elsewhere.T set schema public", true, ""},
	}},
	{"root", "for tables in schema public with (publish_via_partition_root)", []pgDrift{
		{"born", "", pgParted, false, ""},
		{"grown", pgParted, "create table T_c partition of T default; insert into T values (5)", false, ""},
		{"attach_empty", pgParted + "create table elsewhere.T (like T including all)", "alter table T attach partition elsewhere.T default", false, ""},
		{"attach", pgParted + pgOutside, "alter table T attach partition elsewhere.T default", true, ""},
		{"attach_new", pgParted, "create table elsewhere.T (like T including all); insert into elsewhere.T values (5); alter table T attach partition elsewhere.T default", true, ""},
		{"detach", pgParted, "alter table T detach partition T_a; alter table T_a set schema elsewhere", true, ""},
		{"reattach", pgParted, "alter table T detach partition T_a; delete from T_a where id = 1; alter table T attach partition T_a for values in (1, 2)", true, ""},
		{"drop", pgParted, "drop table T_a", true, ""},
		{"truncate_one", pgParted, "truncate T; insert into T values (1), (3); /**/ truncate T_a", true, ""},
		{"truncate_all", pgParted, "truncate T; insert into T values (1)", false, ""},
		{"retype", pgParted, "alter table T alter v type text", true, ""},
		{"key_moved", pgParted, "alter table T drop constraint T_pkey, add primary key (id, v)", true, ""},
		{"partition_key", pgParted, "alter table T_a alter v set not null; create unique index T_v on T_a (v); alter table T_a replica identity using index T_v", false, ""},
		{"widen", pgParted, "alter table T alter v type int8", false, ""},
	}},
	{"listed", " ", []pgDrift{
		{"added", pgFilled, "alter publication PUB add table T", true, ""},
		{"added_empty", "create table T (id int primary key)", "alter publication PUB add table T", false, ""},
		{"filter", pgFilled + "alter publication PUB add table T where (id < 3)",
			"alter publication PUB drop table T; alter publication PUB add table T where (id > 1)", true, "select * from T where id > 1"},
		{"columns", pgFilled + "alter publication PUB add table T (id)",
			"alter publication PUB drop table T; alter publication PUB add table T (id, note)", true, "select id, note from T"},
		{"spell", pgFilled + "alter publication PUB add table T",
			"alter publication PUB drop table T; /**/ delete from T where id = 1; /**/ alter publication PUB add table T", true, ""},
	}},
}

var pgCopyingLine = regexp.MustCompile(`msg=copying table=public\.(\w+)`)

// pgCopied lists the tables that the runs have begun to copy for a divergence.
func pgCopied(runs ...*process) (tables []string) {
	for _, run := range runs {
		for _, match := range pgCopyingLine.FindAllStringSubmatch(run.stderr.String(), -1) {
			tables = append(tables, match[1])
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

func TestPostgresCopiesATableAgainOnlyIfItsRowsChangedOutsideTheLog(t *testing.T) {
	for _, p := range pgPublicationDrifts {
		for _, running := range []bool{false, true} {
			t.Run(fmt.Sprint(p.name, "/running=", running), func(t *testing.T) {
				db := pgDatabase(t, pgTable, "create schema elsewhere")
				f := copyingFeed(db, "--tables", "public.*")
				publication := f.name
				if p.publication != "" {
					publication, f.flags = "p", append(f.flags, "--with", "publication.name=p")
					db.exec("create publication p " + p.publication)
				}
				// A comment parts two transactions.
				sql := func(d pgDrift, text string) []string {
					return strings.Split(strings.NewReplacer("PUB", publication, "T", "t_"+d.name).Replace(text), "/**/")
				}
				for _, d := range p.drifts {
					db.exec(sql(d, d.before)...)
				}
				var runs []*process
				if f.catchUp(); running {
					runs = append(runs, f.start().awaitStreaming())
				}
				for _, d := range p.drifts {
					db.exec(sql(d, d.change)...)
				}
				if running {
					runs[0].awaitLog("the copy is whole", 1).signal(syscall.SIGTERM)
					runs[0].exits(0)
				}
				copied := pgCopied(append(runs, f.attempt().exits(0))...)
				for _, d := range p.drifts {
					if table := "t_" + d.name; slices.Contains(copied, table) != d.copied {
						t.Errorf("%s: copied is %t", table, !d.copied)
					}
					pgExpectRows(f, "t_"+d.name, sql(d, cmp.Or(d.rows, "select * from T"))[0])
				}
				if again := f.attempt().exits(0); pgCopied(again) != nil {
					t.Errorf("the next run copies again:\n%s", &again.stderr)
				}
			})
		}
	}
}

func TestPostgresBeginsWithATruncateOnlyWhereEventsMayBeWrong(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table later (id int primary key)", "insert into later values (1)", "create table back (id int primary key)",
		"create table retyped (id int primary key, v int)", "insert into retyped values (1, 1)", "create publication p for all tables")
	own, all := fileFeed(db), fileFeed(db, "--with", "publication.name=p")
	for _, f := range []*feed{own, all} {
		f.catchUp("--tables", "!public.later")
	}
	db.exec("insert into back values (2)", "alter table retyped alter v type text")
	for _, f := range []*feed{own, all} {
		// A feed that never had the table's rows has none to mend.
		f.attempt("--tables", "!public.later").exits(0).awaitLog("ALTER TABLE has rewritten its values", 1)
		f.catchUp("--tables", "!public.later,!public.back")
	}
	db.exec("update back set id = 3")
	for _, f := range []*feed{own, all} {
		f.catchUp("--tables", "!public.back").expect(`c {"id":2}`, `r {"id":1}`)
		f.catchUp().expect(`c {"id":2}`, `r {"id":1}`, "t null", `r {"id":3}`)
	}
}

func TestPostgresReportsANewTableAheadOfItsRowsAndAgainAfterACrash(t *testing.T) {
	db := pgDatabase(t, pgTable, "insert into t values (1)", "create publication p")
	f := fileFeed(db, "--with", "publication.name=p")
	run := f.start("--with", "new.tables=stop").awaitStreaming()
	db.exec("alter publication p add table t", "insert into t values (2)")
	run.exits(1, "public.t", "already had rows")
	f.expect()
	f.catchUp().expect(`c {"id":2}`, `r {"id":1}`, `r {"id":2}`)

	// A run that stops for a table has published it, as one that is killed may have.
	own := fileFeed(db).catchUp()
	db.exec("create table u (id int primary key); insert into u values (3)")
	own.attempt("--with", "new.tables=stop").exits(1, "public.u")
	if db.value("select count(*) from pg_publication_tables where tablename = 'u'") != "1" {
		t.Fatal("the table is not published")
	}
	own.catchUp().catchUp().expect(`r {"id":3}`)
}

func TestPostgresWarnsOnceOfATableThatGoesAndCanStopAtADrift(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table dropped (like t including all)", "create table removed (like t including all)",
		"create publication p for table t, dropped, removed")
	f := fileFeed(db, "--with", "publication.name=p").catchUp()
	db.exec("drop table dropped", "alter publication p drop table removed")
	f.attempt().exits(0).awaitLog("table=public.dropped", 1).awaitLog("table=public.removed", 1)
	if log := f.attempt().exits(0).stderr.String(); strings.Contains(log, "table=public.") {
		t.Errorf("the next run warns again:\n%s", log)
	}
	db.exec("alter publication p add table removed")
	f.attempt("--with", "drift=stop").exits(1, "public.removed", "outside the publication")
}
