package e2e

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
)

// Each parent is the first of the texts that its collation takes for equal, and every text is a child.
func TestDatabaseCascadesToTheChildrenThatTheSourcesCollationFinds(t *testing.T) {
	texts := []string{"('ss')", "('ae')", "('oe')", "('ij')"}
	for _, letters := range [][2]rune{{'A', 'z'}, {'À', 'ľ'}, {'Ł', 'ň'}, {'Ŋ', 'ſ'}, {'Ά', 'ώ'}, {'Ё', 'Ї'}, {'А', 'я'}, {'ё', 'ї'}, {'Ґ', 'ґ'}, {'Ạ', 'ỹ'}} {
		for letter := letters[0]; letter <= letters[1]; letter++ {
			if unicode.IsLetter(letter) {
				texts = append(texts, fmt.Sprintf("('%c')", letter))
			}
		}
	}
	forEachPair(t, func(t *testing.T, r *replica) {
		collations := []string{"utf8mb4_0900_ai_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci"}
		if r.db.isMariaDB() {
			collations = []string{"latin1_swedish_ci", "utf8mb4_general_ci", "utf8mb4_uca1400_ai_ci"}
		}
		inEach := func(sql string) {
			for _, collation := range collations {
				r.db.exec("set names utf8mb4, sql_mode = ''", strings.ReplaceAll(sql, "$", collation))
			}
		}
		values := strings.Join(texts, ", ")
		inEach("create table p_$ (k varchar(2) primary key, n int auto_increment unique) collate $; insert ignore into p_$ (k) values " + values)
		inEach("create table $ (id int auto_increment primary key, k varchar(2), foreign key (k) references p_$ (k) on delete cascade) collate $; insert into $ (k) values " + values)
		r.catchUp()
		for _, parents := range []string{"n % 2 = 0", "n % 4 = 1", "true"} {
			inEach("delete from p_$ where " + parents)
			r.catchUp()
			for _, table := range collations {
				if got, want := r.target.sorted("select k from "+table), r.db.sorted("select k from "+table); got != want {
					t.Errorf("%s has\n%s\nwant\n%s", table, got, want)
				}
			}
		}
		r.target.has("select count(*) from pg_indexes where indexname like 'tailrace_cascade%'", "3")
	}, "mysql-postgres", "mariadb-postgres")
}
