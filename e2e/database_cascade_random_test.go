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
