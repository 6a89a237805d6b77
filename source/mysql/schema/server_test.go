package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// twin runs each statement on a real server, and on a catalogue if the server accepts it.
type twin struct {
	t       *testing.T
	conn    *testserver.Conn
	catalog *Catalog
	session Session
}

func (w *twin) rows(sql string) [][]string {
	w.t.Helper()
	rows, err := w.conn.Query(sql)
	if err != nil {
		w.t.Fatal(err)
	}
	return rows
}

var errUnknown = errors.New("the table has become unknown")

func (w *twin) run(sql string) error {
	w.t.Helper()
	if err := w.conn.Exec(sql); err != nil {
		return err
	}
	settings := w.rows("select @@sql_mode, @@explicit_defaults_for_timestamp")[0]
	w.session.Mode, w.session.ImplicitTimestamps = 0, settings[1] == "0"
	for name, bit := range map[string]uint64{"REAL_AS": modeRealAsFloat, "ANSI_Q": modeANSIQuotes, "ORACLE": modeOracle, "NO_BACK": modeNoBackslashEscapes} {
		if strings.Contains(settings[0], name) {
			w.session.Mode |= bit
		}
	}
	outcome := w.catalog.Apply(sql, w.session)
	if outcome.Err != nil {
		return fmt.Errorf("%w: %s: %w", errUnknown, sql, outcome.Err)
	}
	w.rows("set sql_mode = ''")
	defer w.rows("set sql_mode = '" + settings[0] + "'")
	if names := w.rows("show tables"); len(names) != len(w.catalog.Tables()) {
		w.t.Fatalf("%s: the server has the tables %v, and the catalogue %d", sql, names, len(w.catalog.Tables()))
	}
	for _, c := range outcome.Changes {
		if t := w.catalog.Table(c.Name); t != nil {
			w.compare(sql, t)
		}
	}
	return nil
}

var (
	displayWidth  = regexp.MustCompile(`(int|year)\(\d+\)| /\*.*`)
	trailingZeros = regexp.MustCompile(`(\.\d*[1-9])0+$|\.0*$`)
)

func describe(t *Table) string {
	lines := []string{canonical(t.Charset), fmt.Sprint("key ", t.Key(), " ", t.Comment)}
	for _, c := range t.Columns {
		initial := trailingZeros.ReplaceAllString(*cmp.Or(c.Default, new("none")), "$1")
		lines = append(lines, fmt.Sprint(c.Name, " ", c.Type, " ", c.Charset, " ", c.Nullable, " ", initial, " ", c.Extra, " ", c.Declared.Comment))
	}
	var indexes []string
	for _, key := range t.ForeignKeys {
		indexes = append(indexes, strings.ToLower(fmt.Sprint(key)))
	}
	for _, index := range t.Indexes {
		indexes = append(indexes, fmt.Sprint(index.Name, index.Columns, index.Unique))
	}
	return strings.Join(append(lines, slices.Sorted(slices.Values(indexes))...), "\n")
}

// compare checks a table against SHOW CREATE TABLE and, since the same parser reads that, against information_schema.
func (w *twin) compare(sql string, t *Table) {
	w.t.Helper()
	shown := w.rows("show create table " + sqlliteral.MySQLTable(t.TableName()))[0][1]
	want, err := FromCatalog(t.TableName(), shown, w.session.MariaDB)
	if err != nil || describe(t) != describe(want) {
		w.t.Errorf("after %s: %v\n got: %s\nwant: %s\n%s", sql, err, describe(t), describe(want), shown)
	}
	rows := w.rows(fmt.Sprintf(`select column_name, column_type, ifnull(nullif(character_set_name, 'binary'), ''), is_nullable = 'YES' from information_schema.columns
		where table_schema = database() and table_name = '%s' order by ordinal_position`, t.Name))
	spelling := strings.NewReplacer("geometrycollection", "geomcollection")
	for i, c := range t.Columns {
		row := rows[i]
		if row[1] = spelling.Replace(displayWidth.ReplaceAllString(row[1], "$1")); c.Type == "json" && w.session.MariaDB {
			row[1], row[2] = "json", c.Charset
		}
		if row[0] != c.Name || row[1] != c.Type || row[2] != strings.TrimPrefix(c.Charset, "binary") || (row[3] == "1") != c.Nullable {
			w.t.Fatalf("after %s: got %+v, and the server has %q", sql, c, row)
		}
	}
}

func TestTheModelEqualsTheServers(t *testing.T) {
	for name, start := range map[string]func(...string) (*testserver.Database, error){"mysql": testserver.StartMySQL, "mariadb": testserver.StartMariaDB} {
		t.Run(name, func(t *testing.T) {
			server, err := start()
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			open := func(t *testing.T, database string) *twin {
				conn, err := server.Connect("")
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = conn.Close() })
				w := &twin{t, conn, NewCatalog(strings.Clone), Session{Database: database, MariaDB: name == "mariadb"}}
				create := "create database " + database + " charset utf8mb4"
				w.rows("set names utf8mb4; " + create + "; use " + database)
				w.catalog.Apply(create, w.session)
				return w
			}
			t.Run("written", func(t *testing.T) { runScripts(open(t, "written"), "both", name) })
			t.Run("random", func(t *testing.T) { runRandomAlterations(open(t, "random")) })
		})
	}
}

func runScripts(w *twin, names ...string) {
	for _, name := range names {
		script, err := os.ReadFile("testdata/" + name + ".sql")
		if err != nil {
			w.t.Fatal(err)
		}
		for line := range strings.Lines(string(script)) {
			if err := w.run(strings.TrimSuffix(line, ";\n")); err != nil {
				w.t.Error(err)
			}
		}
	}
}

func runRandomAlterations(w *twin) {
	random := rand.New(rand.NewPCG(4, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	column := func() string { return pick("a", "b", "c", "d", "e", "f", "A", "B") }
	definition := func() string {
		return pick(" int", " bigint unsigned", " varchar(5)", " char(2) charset latin1", " text", " datetime(2)") +
			pick("", "", " not null", " null") + pick("", "", "", " unique") + pick("", "", " first", " after "+column())
	}
	clauses := []func() string{
		func() string { return "add " + column() + definition() },
		func() string { return "add column " + column() + definition() },
		func() string { return "drop " + column() },
		func() string { return "modify " + column() + definition() },
		func() string { return "change " + column() + " " + column() + definition() },
		func() string { return "rename column " + column() + " to " + column() },
		func() string { return "alter " + column() + pick(" set default 7", " drop default") },
		func() string {
			return "add " + pick("primary key", "unique", "key") + " (" + column() + pick("", ", "+column()) + ")"
		},
		func() string { return "drop " + pick("primary key", "index "+column(), "index "+column()+"_2") },
		func() string { return pick("charset ", "convert to charset ") + pick("latin1", "utf8mb4", "ucs2") },
	}
	accepted, unknown := 0, 0
	for accepted < 500 {
		if err := errors.Join(w.run("drop table if exists t"), w.run("create table t (a int, b varchar(3) not null, c int not null) engine MyISAM")); err != nil {
			w.t.Fatal(err)
		}
		for range 100 {
			var chosen []string
			for range 1 + random.IntN(4) {
				chosen = append(chosen, clauses[random.IntN(len(clauses))]())
			}
			if err := w.run("alter table t " + strings.Join(chosen, ", ")); err == nil {
				accepted++
			} else if errors.Is(err, errUnknown) {
				w.t.Log(err)
				unknown++
				break
			}
		}
	}
	if unknown > accepted/20 {
		w.t.Errorf("%d of %d statements left the table unknown", unknown, accepted)
	}
}
