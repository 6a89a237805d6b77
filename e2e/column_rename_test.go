package e2e

import (
	"slices"
	"strings"
	"testing"
)

// columnRules has an option of each kind that hides the columns NAME, which is a regular expression or a glob.
var columnRules = map[string]string{
	"mask":       `column.mask.with.2.chars=.*\.NAME`,
	"list":       `column.exclude.list=.*\.NAME`,
	"truncation": `column.truncate.to.2.chars=.*\.NAME`,
	"selector":   `column-selectors={matcher = ["*.*"], columns = ["*", "!NAME"]}`,
}

func hidingColumn(rule, name string) []string {
	if rule != "selector" {
		name = strings.ReplaceAll(name, "*", ".*")
	}
	return with(strings.ReplaceAll(columnRules[rule], "NAME", name))
}

func TestAColumnThatIsRenamedOutOfARuleStopsTheFeed(t *testing.T) {
	t.Parallel()
	onPostgresAndMySQL(t, func(t *testing.T, db *database) {
		db.exec(secretTable, "insert into t values (1, 'secret')")
		feeds := map[string]*feed{}
		for rule := range columnRules {
			feeds[rule] = fileFeed(db).catchUp(hidingColumn(rule, "s")...)
		}
		mask := hidingColumn("mask", "s")
		copying, skipping, unruled := fileFeed(db, mask...).catchUp(), fileFeed(db, mask...).catchUp(), fileFeed(db).catchUp(mask...)
		db.exec("alter table t rename column s to s2") // which PostgreSQL does not log
		copying.do("recopy", "t").exits(0)
		copying.attempt().exits(1, "was renamed to s2")
		copying.expectNoSecret()

		db.exec("insert into t values (2, 'secret')")
		for rule, f := range feeds {
			f.attempt(hidingColumn(rule, "s")...).exits(1, "column s of "+db.schema()+".t was renamed to s2", rule, "cover both names")
			f.catchUp(hidingColumn(rule, "s*")...).expect(inserted(2, 2)...)
			f.expectNoSecret()
		}
		if row := unruled.catchUp(hidingColumn("mask", "other")...).records()[0].envelope(t).After; string(row["s2"]) != `"secret"` {
			t.Errorf("without the rule the row is %s", row)
		}
		skipping.do("seek", "now").exits(1, "was renamed to s2")
	})
}

func onPostgresAndMySQL(t *testing.T, test func(*testing.T, *database)) {
	for _, name := range []string{"postgres", "mysql"} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t, replicaServers[name](t))) })
	}
}

func TestAColumnIsToldFromOneThatTakesItsNameOrItsPlace(t *testing.T) {
	t.Parallel()
	const row = "; insert into t (id, "
	for name, c := range map[string]struct {
		sql   string
		stops bool
	}{
		"replaced":  {"insert into t values (1, 'secret', ''); alter table t rename column s to was; alter table t add s text" + row + "was) values (2, 'secret')", true},
		"swapped":   {"alter table t rename column s to x; alter table t rename column n to s; alter table t rename column x to n" + row + "n) values (2, 'secret')", true},
		"then gone": {"alter table t rename column s to x" + row + "x) values (2, 'secret'); alter table t drop x", true},
		"dropped":   {"alter table t drop s, add x text" + row + "x) values (2, 'plain')", false},
		"another":   {"alter table t rename column n to x" + row + "s) values (2, 'secret')", false},
	} {
		t.Run(name, func(t *testing.T) {
			onPostgresAndMySQL(t, func(_ *testing.T, db *database) {
				db.exec("create table t (id int primary key, s text, n text)")
				f := fileFeed(db, hidingColumn("mask", "s")...).catchUp()
				if db.exec(strings.Split(c.sql, "; ")...); c.stops {
					f.attempt().exits(1, "column s of", "the mask of s")
				} else {
					f.catchUp().expect(inserted(2, 2)...)
				}
				f.expectNoSecret()
			})
		})
	}
}

func TestAColumnsRenameIsNoticedInANewPartitionAndInAMigratedCopy(t *testing.T) {
	t.Parallel()
	for db, statements := range map[*database][]string{
		newDatabase(t, sharedPostgres(t)): {
			secretTable + " partition by list (id); create table a partition of t for values in (1)",
			"alter table t rename column s to s2", "create table b partition of t default",
		},
		myDatabase(t): {secretTable, "create table _t_gho (id int primary key, s2 text)", "rename table t to _t_del, _t_gho to t"},
	} {
		db.exec(statements[0])
		f := fileFeed(db, hiding("mask", "t")...).catchUp()
		db.exec(slices.Concat(statements[1:], []string{"insert into t values (2, 'secret')"})...)
		f.attempt().exits(1, "seems to have been renamed to s2")
		f.expectNoSecret()
	}
}
