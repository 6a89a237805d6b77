package e2e

import (
	"regexp"
	"strings"
	"testing"
)

var doubtOffer = regexp.MustCompile(`renames\.checked=\S+`)

func TestColumnsThatAPurgedLogLeavesInDoubtAreNotSent(t *testing.T) {
	t.Parallel()
	server := mariaOwn(t).server
	cases := []struct {
		sql, second, doubt string
		feed               *feed
	}{
		{sql: "alter table t rename column s to was; alter table t add s text after id; insert into t (id, was)", doubt: ".t (was)"},
		{sql: "alter table t rename column s to n, rename column n to s; insert into t (id, n)", doubt: ".t (n)"},
		{sql: "rename table t to u; create table t like u; alter table u rename column s to was; insert into u (id, was)", doubt: ".u (id, was, n)"},
		{sql: "alter table t rename to u, rename column s to was; insert into u (id, was)", doubt: ".u (id, was, n)"},
		{sql: "alter table t rename to u, rename column s to was; insert into v (id, was)", second: "rename table u to v", doubt: ".v (id, was, n)"},
		{sql: "alter table t drop n, add s2 text; alter table plain add x text; create table more like plain; insert into t (id, s2)", doubt: ".more (id, x)"},
		{sql: "alter table t add s2 text; create table more like plain; alter table plain add x text; insert into t (id, s2)"},
	}
	for i := range cases {
		db := newDatabase(t, server)
		db.exec("create table t (id int primary key, s text, n text)", "create table plain (id int primary key)")
		cases[i].feed = fileFeed(db, with(`column.mask.with.2.chars=.*\.t\.s2?`)...).catchUp()
	}
	for _, c := range cases {
		statements := strings.Split(c.sql, "; ")
		c.feed.db.exec(statements[:len(statements)-1]...)
	}
	myPurge(cases[0].feed.db)
	for _, c := range cases {
		c.feed.do("seek", "now").exits(0)
	}
	for _, c := range cases {
		f := c.feed
		if c.second != "" {
			f.db.exec(c.second)
			f.do("seek", "now").exits(0)
		}
		if f.db.exec(c.sql[strings.LastIndex(c.sql, ";")+1:] + " values (1, 'secret')"); c.doubt != "" {
			offer := doubtOffer.FindString(f.attempt().exits(1, f.db.name+c.doubt).stderr.String())
			f.attempt("--with", offer+"0").exits(1, c.doubt)
			f.expectNoSecret()
			f.catchUp("--with", offer)
		}
		if f.catchUp().expect(inserted(1, 1)...); c.doubt == "" {
			f.expectNoSecret()
		}
	}
}

func TestAColumnThatIsRenamedWithItsTableStopsTheFeed(t *testing.T) {
	t.Parallel()
	onPostgresAndMySQL(t, func(_ *testing.T, db *database) {
		db.exec(secretTable)
		f := fileFeed(db).catchUp(hiding("mask", "t")...)
		if db.isPostgres() {
			db.exec("alter table t rename to u", "alter table u rename column s to was")
		} else {
			db.exec("alter table t rename to u, rename column s to was")
		}
		db.exec("insert into u values (1, 'secret')")
		f.attempt(hiding("mask", "t")...).exits(1, "renamed to was", "the mask of s")
		f.catchUp(with(`column.mask.with.2.chars=.*\.(t\.s|u\.was)`)...).expectNoSecret()
	})
}

func TestPostgresColumnsAreFollowedOverALostSlotAndDoubtedOnAnotherServer(t *testing.T) {
	db, restored := pgDatabase(t, secretTable), newDatabase(t, sharedPostgres17(t))
	lost, moved := fileFeed(db, hiding("mask", "t")...).catchUp(), fileFeed(db, hiding("mask", "t")...).catchUp()
	pgAwaitSlotFree(lost)
	db.exec("select pg_drop_replication_slot('"+lost.name+"')", "alter table t rename column s to was", "alter table t add s text")
	restored.exec("create table t (id int primary key, was varchar(20), s text)")
	lost.do("seek", "now").exits(0)
	moved.from = restored.url()
	moved.do("seek", "now", "--other-server").exits(0)
	db.exec("insert into t values (1, 'secret')")
	restored.exec("insert into t values (1, 'secret')")
	lost.attempt().exits(1, "was renamed to was")
	moved.attempt().exits(1, "rename", "was")
	lost.expectNoSecret()
	moved.expectNoSecret()
}
