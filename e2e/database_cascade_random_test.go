package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// cascadeFamily is tables whose keys refer to one another at random, also to themselves and in circles.
type cascadeFamily struct {
	*rand.Rand
	tables []string
}

func (f cascadeFamily) oneOf(choices ...string) string { return choices[f.IntN(len(choices))] }

func (f cascadeFamily) define() (statements []string) {
	for i, table := range f.tables {
		create := "create table " + table + " (id int not null, u int, x int, y int, unique (u), unique (id, u), key (x, y), key (y), primary key (id))"
		statements = append([]string{create}, statements...)
		refer := func(columns string, parents []string, referenced string, actions ...string) {
			statements = append(statements, fmt.Sprintf("alter table %s add foreign key (%s) references %s (%s) on delete %s on update %s",
				table, columns, f.oneOf(parents...), referenced, f.oneOf(actions...), f.oneOf(actions...)))
		}
		if i > 0 && f.IntN(4) == 0 {
			refer("id", f.tables[:i], f.oneOf("id", "u"), "cascade")
		}
		if f.IntN(3) == 0 {
			refer("x, y", f.tables, "id, u", "cascade", "set null")
			continue
		}
		for _, column := range []string{"u", "x", "y"} {
			if column == "u" && i > 0 { // no column can refer to itself
				refer(column, f.tables[:i], f.oneOf("id", "u"), "cascade", "set null")
			} else if column != "u" && f.IntN(3) > 0 {
				refer(column, f.tables, f.oneOf("id", "u"), "cascade", "set null")
			}
		}
	}
	return statements
}

func (f cascadeFamily) change() string {
	number := func() string { return fmt.Sprint(f.IntN(6)) }
	value := func() string { return f.oneOf("null", number(), number()) }
	table, row := f.oneOf(f.tables...), " values ("+strings.Join([]string{number(), value(), value(), value()}, ", ")+")"
	switch n := f.IntN(20); {
	case n < 6:
		return "insert into " + table + " (id) values (" + number() + ")"
	case n < 8:
		return "insert into " + table + row + " on duplicate key update u = " + value()
	case n < 9:
		return "replace into " + table + row
	case n < 10:
		return "delete from " + table + " where id in (" + number() + ", " + number() + ")"
	case n < 11:
		return "update " + table + " set id = " + number() + " where id = " + number()
	}
	return "update " + table + " set " + f.oneOf("u", "x", "y") + " = " + value() + " where id = " + number()
}

func TestDatabaseCascadesAsInnoDBDoes(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		random := rand.New(rand.NewPCG(1, 2))
		var families []cascadeFamily
		var tables []string
		for i := range 6 {
			f := cascadeFamily{random, []string{fmt.Sprint("a", i), fmt.Sprint("b", i), fmt.Sprint("c", i)}}
			families, tables = append(families, f), append(tables, f.tables...)
			r.db.exec(f.define()...)
		}
		r.catchUp()
		session := r.db.connect()
		for range 4 {
			must(t, session.Exec("begin"))
			for range 800 {
				_ = session.Exec(families[random.IntN(len(families))].change()) // the keys refuse many
			}
			must(t, session.Exec("commit"))
			r.matchesQuietly(tables...)
		}
	}, "mysql-postgres", "mariadb-mariadb")
}

func TestDatabaseKeepsARowThatASetNullHasDetachedBeforeADelete(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table shop (id int primary key)", "create table person (id int primary key)",
			"create table desk (id int primary key, shop int, person int unique, "+
				"foreign key (shop) references shop (id) on delete cascade, foreign key (person) references person (id) on delete set null)",
			"create table note (id int primary key, person int, foreign key (person) references desk (person) on delete cascade on update cascade)",
			"insert into shop values (1), (2)", "insert into person values (0), (1)", "insert into desk values (1, 2, 1)", "insert into note values (1, 1)")
		r.catchUp()
		// The first row of each table begins a batch, and the last three deletes must share one.
		r.db.exec("begin", "delete from person where id = 0", "delete from shop where id = 1", "delete from person", "delete from shop", "commit")
		r.matchesQuietly("desk", "note")
	}, "mysql-postgres")
}
