package e2e

import (
	"strings"
	"testing"
)

func TestAUniqueIndexIsAKeyToCheckAndRecopy(t *testing.T) {
	db := pgDatabase(t, "create table t (id int not null, note text, unique (id) include (note))", "create table loose (id int unique)",
		"alter table t replica identity full", "alter table loose replica identity full", "insert into t values (1), (2)")
	f := fileFeed(db).catchUp()
	if report := f.do("check").exits(0).stdout.String(); !strings.Contains(report, "table public.loose has no key") {
		t.Errorf("check says:\n%s", report)
	}
	f.do("recopy", "loose", "--where", "id = 2").exits(2, "has no key")
	f.do("recopy", "t", "--where", "id = 2").exits(0)
	f.catchUp().expect(`r {"id":2}`)
}

func TestCheckPassesOverKeylessTablesOutsideThePublication(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table other (id int)", "alter table other replica identity full", "create publication p for table t")
	if report := fileFeed(db, "--with", "publication.name=p").do("check").exits(0).stdout.String(); strings.Contains(report, "has no key") {
		t.Errorf("check says:\n%s", report)
	}
}

func TestRecopyRefusesAConditionOnAKeyThatCannotBePaged(t *testing.T) {
	onBothFamilies(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id varchar(100) collate utf8mb4_unicode_ci, primary key (id(10)))", "insert into t values ('a'), ('b')")
		f := fileFeed(db).catchUp()
		f.do("recopy", "t", "--where", "id = 'a'").exits(2, "only copied whole")
		f.catchUp().expect()
	})
}
