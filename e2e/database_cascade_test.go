package e2e

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestDatabaseDoesWhatTheSourcesCascadesDid(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		const both = " on delete cascade on update cascade"
		r.db.exec("create table shop (code varchar(9) primary key) collate utf8mb4_general_ci",
			"create table shelf (shop varchar(9), n int, primary key (shop, n), foreign key (shop) references shop (code)"+both+") collate utf8mb4_general_ci",
			"create table item (id int primary key, shop varchar(9), n int, foreign key (shop, n) references shelf (shop, n)"+both+") collate utf8mb4_general_ci",
			"create table note (item int, foreign key (item) references item (id) on delete set null)",
			"create table tree (id int primary key, up int, foreign key (up) references tree (id) on delete cascade)",
			"create table late (id int primary key, item int, foreign key (item) references item (id))",
			"insert into shop values ('a'), ('b'), ('c'), ('d'), ('e')",
			"insert into shelf values ('a', 1), ('Á', 2), ('b', 1), ('B', 2), ('c', 1), ('d', 1), ('e', 1)",
			"insert into item values (1, 'A', 1), (2, 'a', 2), (3, 'b', 1), (4, 'b', 2), (5, 'c', 1), (6, 'd', 1), (7, 'e', 1), (8, null, null), (9, null, null)",
			"insert into note values (1), (1), (3), (6)", "insert into tree values (1, 1), (2, 1), (3, 2), (4, 3), (5, null), (6, 5)")
		r.catchUp()
		r.db.exec("insert into item values (10, 'a', 1)", "delete from shop where code in ('a', 'e')", "update shop set code = 'x' where code = 'b'",
			"insert into shop values ('a')", "insert into shelf values ('a', 1)", "delete from tree where id = 1",
			"set foreign_key_checks = 0", "delete from shop where code = 'c'", "set foreign_key_checks = 1",
			// The keys are those of each change's moment.
			"alter table late add foreign key (item) references item (id) on delete cascade", "alter table late drop foreign key late_ibfk_1",
			"insert into late values (1, 6), (2, 8), (3, 9)", "rename table item to thing", "alter table thing rename column id to serial_no",
			"delete from shop where code = 'd'", "delete from thing where serial_no = 8",
			"alter table late drop foreign key late_ibfk_2", "delete from thing where serial_no = 9")
		r.flags = append(r.flags, "--with", "drift=warn") // a copy of the renamed table would hide what the cascades did
		log := r.matches("shop", "shelf", "thing", "note", "tree", "late").stderr.String()
		if strings.Contains(log, "verify --repair") || strings.Contains(log, "CASCADE") {
			t.Error(log)
		}
		r.target.has("select id from late", "3")
		r.target.has(r.target.pick("select count(*) from pg_indexes where schemaname = current_schema and tablename = ",
			"select count(distinct index_name) from information_schema.statistics where table_schema = database() and table_name = ")+"'thing'", "2")
	}, "mysql-postgres", "mysql-mysql", "mariadb-mariadb")
}

func TestDatabaseCascadesByMySQL9sInlineKeys(t *testing.T) {
	t.Parallel()
	source := own(testserver.StartMySQLVersion("9", "--loose-innodb-native-foreign-keys=ON"))(t)
	r := newReplica(newDatabase(t, source), newDatabase(t, sharedPostgres(t)))
	r.db.exec("create table a (id int primary key, up int)")
	r.catchUp()
	r.db.exec("create table b (id int primary key, up int references a on delete cascade)",
		"insert into a values (1, 2), (2, 1)", "insert into b values (1, 1), (2, 2)", "delete from a where id = 1")
	r.matches("a", "b")
	r.target.has("select id from b", "2")
}

func TestDatabaseMendsWhatCascadesChangeDuringTheCopy(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table a (id int primary key)",
			"create table b (id int primary key, c int)", "create table c (id int primary key, foreign key (id) references a (id) on delete cascade)",
			"alter table b add foreign key (c) references c (id) on delete cascade",
			"insert into a values (1), (2)", "insert into c values (1), (2)", "insert into b values (1, 1), (2, 2)")
		r.flags = append(r.flags, "--tables", r.db.schema()+".a,"+r.db.schema()+".b")
		if log := r.matches("a", "b").stderr.String(); !strings.Contains(log, "add the tables that the keys refer to") {
			t.Errorf("no warning names the parent that is not captured:\n%s", log)
		}
		// The delete comes before the rows of c, which lead to those of b.
		r.flags[len(r.flags)-1] = r.db.schema() + ".*"
		r.db.exec("delete from a where id = 1")
		r.matches("a", "b", "c")
	}, "mysql-postgres")
}

func TestDatabaseCascadesBesideItsOwnKeysAndWarnsWhereItCannot(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		own := []string{"create table a (id int primary key)", "create table b (id int primary key, foreign key (id) references a (id) on delete cascade on update cascade)"}
		r.target.exec(own...)
		r.db.exec(append(own, "create table c (id int primary key, foreign key (id) references b (id) on delete cascade on update cascade)",
			"create table person (id int primary key, mail varchar(9) unique)",
			"create table post (id int primary key, mail varchar(9), foreign key (mail) references person (mail) on delete cascade)",
			"insert into a values (1), (2)", "insert into b values (1), (2)", "insert into c values (1), (2)",
			"insert into person values (1, 'x'), (2, 'y')", "insert into post values (1, 'x'), (2, 'y')")...)
		r.flags = append(r.flags, "--with", `column.mask.with.3.chars=.*\.mail`)
		r.catchUp()
		r.db.exec("delete from a where id = 1", "update a set id = 1", "insert into a values (2)", "delete from person where id = 1")
		if log := r.matches("a", "b", "c").stderr.String(); !strings.Contains(log, "masked, truncated or excluded") {
			t.Errorf("no warning names the masked key:\n%s", log)
		}
		r.target.has("select id from post", "1 2") // and not none, although the masks are all alike
	}, "mysql-postgres", "mysql-mariadb")
}
