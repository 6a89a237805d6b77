package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/source/mysql"
)

// myReader drives the source's reader itself, to end chunks at every row and to act between a snapshot's steps.
type myReader struct {
	change.TableReader
	db     *database
	source change.Copier
	test   func(*myReader)
}

var errTested = errors.New("the test is over")

func withMyReader(db *database, test func(*myReader)) {
	t := db.t
	source, err := mysql.New(mysql.Config{URL: db.url(), Timeout: patience})
	must(t, err)
	log, err := source.Connect(t.Context())
	must(t, err)
	defer log.Close()
	start, err := log.Create(t.Context())
	must(t, err)
	if err := log.Stream(t.Context(), start, myAttached{r: &myReader{db: db, source: log.(change.Copier), test: test}}); !errors.Is(err, errTested) {
		t.Fatal(err)
	}
}

type myAttached struct {
	change.Receiver
	r *myReader
}

func (myAttached) Flush() error { return nil }

func (a myAttached) Attach(change.Cursor) (err error) {
	if a.r.TableReader, err = a.r.source.NewReader(context.Background()); err != nil {
		return err
	}
	defer a.r.Close()
	a.r.test(a.r)
	return errTested
}

func (r *myReader) describe(table string) *change.Copy {
	c, err := r.source.Describe(r.db.t.Context(), change.TableName{Schema: r.db.name, Name: table})
	must(r.db.t, err)
	return c
}

// myRows keeps each row's first column, which is a number.
type myRows struct {
	batch change.Batch
	ids   []int
	last  change.Key
}

func (m *myRows) Batch() *change.Batch  { return &m.batch }
func (m *myRows) Moved(change.Snapshot) {}

func (m *myRows) Append(row change.Image, key change.Key) error {
	m.ids, m.last = append(m.ids, int(m.batch.Image(row)[0].Int())), slices.Clone(key)
	return nil
}

// page reads a table in chunks, from two ranges that Split and Last bound.
func (r *myReader) page(c *change.Copy, half, rows int) (ids []int, err error) {
	ctx, out := r.db.t.Context(), new(myRows)
	if _, err := r.Begin(ctx, c); err != nil {
		return nil, err
	}
	last, err := r.Last(ctx)
	middle, splitErr := r.Split(ctx, change.KeyRange{UpTo: last}, half)
	if err = errors.Join(err, splitErr); err == nil && middle == nil {
		err = errors.New("no key to split at")
	}
	for _, keys := range []change.KeyRange{{UpTo: middle}, {After: middle, UpTo: last}} {
		for more := true; more && err == nil && len(out.ids) <= 4*half+4; keys.After = out.last {
			more, err = r.Read(ctx, keys, rows, out)
		}
	}
	return out.ids, errors.Join(err, r.End(ctx))
}

func myIDs(db *database, table string) (ids []int) {
	for _, row := range db.query("select id from " + table + " order by id") {
		id, _ := strconv.Atoi(row[0])
		ids = append(ids, id)
	}
	return ids
}

func TestMySQLCopyPagesByAKeyOfAnyType(t *testing.T) {
	for _, server := range []*testserver.Database{sharedMySQL(t), sharedMariaDB(t)} {
		db, random := myPassingDatabase(t, server), myRandom{rand.New(rand.NewPCG(4, 4))}
		oneOf := func(choices ...string) func() string { return func() string { return random.oneOf(choices...) } }
		letters := oneOf("'a'", "'A'", "'á'", "'a '", "'a\t'", "'ch'", "'cz'", "'d'", "'ß'", "'ss'", "'Z'", "''", "'😀'", "'_'")
		words := oneOf("'ßßa'", "'ssssz'", "'sst'", "'\x00\x00\x00z'", "'abc\t'", "'abd'", "'ab'", "'ab \t'")
		columns := append(random.columns(db),
			myRandomColumn{sqlType: "varchar(4) collate utf8mb4_czech_ci", literal: letters}, myRandomColumn{sqlType: "char(4) collate utf8mb4_bin", literal: letters},
			myRandomColumn{sqlType: "varchar(4)", literal: letters}, myRandomColumn{sqlType: "enum('9','2','1','')", literal: oneOf("0", "1", "2", "3", "4")},
			myRandomColumn{sqlType: "text collate utf8mb4_unicode_ci", literal: words}, myRandomColumn{sqlType: "text", literal: words},
			myRandomColumn{sqlType: "text collate utf8mb4_bin", literal: words}, myRandomColumn{sqlType: "text charset latin1", literal: words},
			myRandomColumn{sqlType: "varchar(2) charset cp1251", literal: oneOf("x'98'", "x'3f'", "x'97'", "x'99'")},
			myRandomColumn{sqlType: "date", literal: oneOf("'2021-02-30'", "'2021-02-28'", "'2021-03-01'", "'0000-00-00'")},
			myRandomColumn{sqlType: "timestamp(2) null", literal: oneOf("0", "'2021-02-28'", "'1970-01-01 00:00:01'")})
		statements, types := []string{"set sql_mode = 'allow_invalid_dates'"}, map[string]string{}
		for i, c := range columns {
			part := "k"
			switch {
			case c.sqlType == "json" || strings.Contains(c.sqlType, "compressed") || strings.Contains(c.shown, "st_srid"):
				continue
			case strings.Contains(c.sqlType, "(260)") || strings.Contains(c.sqlType, "text") || strings.Contains(c.sqlType, "blob"):
				part = "k(3)"
			}
			table, key := fmt.Sprint("t", i), fmt.Sprintf([]string{"n, %s", "%s, n", "n desc, %s desc", "%s desc, n"}[i%4], part)
			var rows []string
			for id := range 24 {
				rows = append(rows, fmt.Sprintf("(%d, %d, %s)", id, id%3, c.literal()))
			}
			types[table] = fmt.Sprintf("%.60s as %s", c.sqlType, key)
			statements = append(statements, fmt.Sprintf("create table %s (id int, n int, k %s, primary key (%s))", table, strings.TrimSuffix(c.sqlType, " null"), key),
				"insert ignore into "+table+" values "+strings.Join(rows, ", "))
		}
		db.exec(statements...)
		withMyReader(db, func(r *myReader) {
			for table, key := range types {
				c, want := r.describe(table), myIDs(db, table)
				if c.Order == "" && (len(c.Table.Columns[2].Labels) > 12 || strings.Contains(key, "k(") && c.Table.Columns[2].Type == change.Text) {
					continue
				}
				got, err := r.page(c, len(want)/2, 1)
				if slices.Sort(got); err != nil || !slices.Equal(got, want) {
					t.Errorf("%s, %s: got %v, %v; want %v", server.Kind, key, got, err, want)
				}
			}
		})
	}
}

// It is not parallel, since it counts what the whole server reads.
func TestMySQLCopySeeksToEachChunk(t *testing.T) {
	const rows = 4000
	onBothFamilies(t, func(t *testing.T, db *database) {
		keys := []string{"id", "id desc", "e, id", "s, id", "b, id", "n, c, id", "n desc, id", "n, id desc", "x(8)", "x(8) desc", "n, x(8)", "u", "d, id"}
		for i, key := range keys {
			db.exec(fmt.Sprintf("create table t%d (id int, n int, e enum('z','y','x'), s set('b','a'), b bit(9), c varchar(9) charset latin1, x text collate utf8mb4_bin, u binary(16), d datetime, primary key (%s))", i, key),
				db.insertRange(fmt.Sprint("t", i), 1, rows, "i % 2", "1 + i % 3", "i % 4", "i % 300", "i % 5", "md5(i)", "unhex(md5(i))", "'2020-01-01' + interval (i % 3) day"))
		}
		steps := func() (sum int) {
			for _, row := range db.query("show global status where variable_name in ('Handler_read_next', 'Handler_read_prev', 'Handler_read_rnd_next')") {
				n, _ := strconv.Atoi(row[1])
				sum += n
			}
			return sum
		}
		withMyReader(db, func(r *myReader) {
			for i, key := range keys {
				c, before := r.describe(fmt.Sprint("t", i)), steps()
				ids, err := r.page(c, rows/2, 50)
				if took := steps() - before; err != nil || len(ids) != rows || took > 6*rows {
					t.Errorf("key %s: %d rows in %d steps: %v", key, len(ids), took, err)
				}
			}
		})
	})
}

func TestMySQLReadOfAnotherVersionOfATableIsStale(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(t *testing.T, db *database) {
		changes := []string{
			"alter table %s add w int", "alter table %s rename column v to w", "alter table %s modify v int unsigned", "alter table %s modify k varchar(4) collate utf8mb4_bin",
			"alter table %s drop primary key, add primary key (id desc, k)", "alter table %s engine myisam", "drop table %s", "set sql_log_bin = 0; alter table %s drop v",
		}
		for i := range changes {
			db.exec(fmt.Sprintf("create table t%d (id int, k varchar(4), v int, primary key (id, k))", i))
		}
		withMyReader(db, func(r *myReader) {
			for i, ddl := range changes {
				c := r.describe(fmt.Sprint("t", i))
				db.exec(fmt.Sprintf(ddl, c.Table.Name))
				reader, err := r.source.NewReader(t.Context())
				must(t, err)
				if _, err := reader.Begin(t.Context(), c); !errors.Is(err, change.ErrStale) {
					t.Errorf("after %s: %v", ddl, err)
				}
				reader.Close()
			}
		})
	})
}

func TestMySQLCopysConditionIsOneExpression(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(t *testing.T, db *database) {
		db.exec(myTable, db.insertRange("t", 1, 9))
		withMyReader(db, func(r *myReader) {
			read := func(where string) (_ []int, err error) {
				c := r.describe("t")
				c.Where = where
				r.Close()
				r.TableReader, err = r.source.NewReader(t.Context())
				must(t, err)
				return r.page(c, 4, 1)
			}
			if ids, err := read("id < 3 or t.id = 8 or '?;' = '' -- a note"); err != nil || !slices.Equal(ids, []int{1, 2, 8}) {
				t.Errorf("got %v, %v", ids, err)
			}
			for _, where := range []string{"true); delete from t where (true", "id = 1) or (true", "id = ?", "missing = 1", "id =", "true /*"} {
				if _, err := read(where); !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), "condition") {
					t.Errorf("%s: %v", where, err)
				}
			}
		})
	})
}

func TestMySQLSplitOfIntegerKeysCrossesGaps(t *testing.T) {
	t.Parallel()
	db := myDatabase(t, "create table t (id bigint primary key)")
	db.exec(db.insertRange("t", -50, 49), "insert into t select id + 4000000000000000000 from t", "insert into t values (-9223372036854775808)")
	withMyReader(db, func(r *myReader) {
		ctx, out := t.Context(), new(myRows)
		_, err := r.Begin(ctx, r.describe("t"))
		must(t, err)
		var keys change.KeyRange
		keys.UpTo, err = r.Last(ctx)
		must(t, err)
		splits := 0
		for ; keys.UpTo != nil && splits < 100; splits++ {
			part := keys
			part.UpTo, err = r.Split(ctx, keys, 10)
			must(t, err)
			if part.UpTo == nil {
				part.UpTo, keys.UpTo = keys.UpTo, nil
			}
			_, err = r.Read(ctx, part, 1000, out)
			must(t, err)
			keys.After = part.UpTo
		}
		if !slices.Equal(out.ids, myIDs(db, "t")) || splits < 15 || splits > 25 {
			t.Errorf("%d ranges give %v", splits, out.ids)
		}
	})
}
