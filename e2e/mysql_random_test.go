package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// myRandomColumn is a type, a source of its literals, and an expression in which the server gives the expected text.
type myRandomColumn struct {
	sqlType string
	literal func() string
	shown   string
}

// myRandom makes up columns and values.
type myRandom struct{ *rand.Rand }

func (r myRandom) oneOf(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r myRandom) digits(most int) string {
	text := make([]byte, r.IntN(most+1))
	for i := range text {
		text[i] = "00991234567890"[r.IntN(14)]
	}
	return string(text)
}

// bytes has many zeros and spaces, which the log may trim.
func (r myRandom) bytes(size int) string {
	data := make([]byte, size)
	for i := range data {
		data[i] = []byte{0, 0, ' ', 0xFF, byte(r.Uint32()), byte(r.Uint32())}[r.IntN(6)]
	}
	return fmt.Sprintf("x'%x'", data)
}

func (r myRandom) numbers() (columns []myRandomColumn) {
	for i, name := range []string{"tinyint", "smallint", "mediumint", "int", "bigint"} {
		unused := []int{56, 48, 40, 32, 0}[i]
		unsigned := func() string { return fmt.Sprint(r.Uint64() >> unused >> (r.IntN(2) * r.IntN(64))) }
		columns = append(columns, myRandomColumn{name, func() string { return fmt.Sprint(int64(r.Uint64()) >> unused >> (r.IntN(2) * r.IntN(64))) }, "%s"},
			myRandomColumn{name + " unsigned", unsigned, "%s"}, myRandomColumn{name + " zerofill", unsigned, "cast(%s as unsigned)"})
	}
	for _, length := range []int{1, 7, 8, 9, 33, 64} {
		columns = append(columns, myRandomColumn{fmt.Sprintf("bit(%d)", length),
			func() string { return fmt.Sprint(r.Uint64() >> (64 - length)) }, fmt.Sprintf("lpad(bin(%%s + 0), %d, '0')", length)})
	}
	for range 20 {
		scale := r.IntN(31 >> r.IntN(3))
		whole := r.IntN(36>>r.IntN(3)) + 1 - min(scale, 1)
		columns = append(columns, myRandomColumn{fmt.Sprintf("decimal(%d,%d)", whole+scale, scale),
			func() string { return "'" + r.oneOf("", "-") + "0" + r.digits(whole) + "." + r.digits(scale) + "'" }, "%s"})
	}
	fixed := func() string { return "0" + r.digits(5) + "." + r.digits(2) }
	return append(columns,
		myRandomColumn{"decimal(30,2) zerofill", fixed, "cast(%s as decimal(30,2))"},
		myRandomColumn{"float(7,2)", fixed, "%s * 1e0"},
		myRandomColumn{"double(7,2)", fixed, "%s * 1e0"},
		myRandomColumn{"float", func() string { return fmt.Sprintf("%s%e", r.oneOf("", "-"), math.Float32frombits(r.Uint32N(0xFE<<23))) }, "%s * 1e0"},
		myRandomColumn{"double", func() string {
			return fmt.Sprintf("%s%.16e", r.oneOf("", "-"), math.Float64frombits(r.Uint64N(0x7FE<<52)))
		}, "%s"})
}

func (r myRandom) times() []myRandomColumn {
	date := func(year, years int) string {
		return fmt.Sprintf("%04d-%d-%d", year+r.IntN(years), 1+r.IntN(12), 1+r.IntN(28))
	}
	anyDate := func() string {
		return r.oneOf(date(1, 9999), date(1, 9999), date(1500, 100), "0000-00-00", "2020-00-10", "2020-10-00")
	}
	columns := []myRandomColumn{
		{"year", func() string { return fmt.Sprint(min(1, r.IntN(9)) * (1901 + r.IntN(255))) }, "%s + 0"},
		{"date", func() string { return "'" + anyDate() + "'" }, "%s"},
	}
	for scale := range 7 {
		clock := func(hours int) string {
			return fmt.Sprintf("%d:%d:%d.%s'", r.IntN(hours), r.IntN(60), r.IntN(60), r.digits(scale)+"0")
		}
		columns = append(columns,
			myRandomColumn{fmt.Sprintf("time(%d)", scale), func() string { return "'" + r.oneOf("", "-") + clock(1+r.IntN(838)) }, "%s"},
			myRandomColumn{fmt.Sprintf("datetime(%d)", scale), func() string { return "'" + anyDate() + " " + clock(24) }, "replace(%s, ' ', 'T')"},
			myRandomColumn{fmt.Sprintf("timestamp(%d) null", scale), func() string { return "'" + date(1971, 66) + " " + clock(24) }, "concat(replace(%s, ' ', 'T'), 'Z')"})
	}
	return columns
}

func (r myRandom) strings(charsets []string) []myRandomColumn {
	text := func() (text string) {
		for range r.IntN(9) {
			text += r.oneOf("a", "Z", " ", "\x00", "\\", "[", "é", "Ж", "Ω", "א", "ก", "†", "Ġ", "€", "表", "ｱ", "한", "😀")
		}
		return fmt.Sprintf("_utf8mb4 x'%x'", text)
	}
	var columns []myRandomColumn
	for _, set := range charsets {
		sqlType := r.oneOf("char(8)", "char(8)", "varchar(8)", "varchar(260)", "tinytext", "text", "mediumtext", "longtext") + " charset " + set
		columns = append(columns, myRandomColumn{sqlType, func() string { return "convert(" + text() + " using " + set + ")" }, "convert(%s using utf8mb4)"})
	}
	for _, sqlType := range []string{"binary(16)", "binary(255)", "varbinary(16)", "varbinary(256)", "tinyblob", "blob", "mediumblob", "longblob"} {
		columns = append(columns, myRandomColumn{sqlType, func() string { return r.bytes(r.IntN(17)) }, "replace(to_base64(%s), '\n', '')"})
	}
	for _, count := range []int{3, 8, 9, 24, 33, 64} {
		var labels []string
		for i := range count {
			labels = append(labels, fmt.Sprintf("'%d%s'", i, r.oneOf("é", "''", `\\`, " x")))
		}
		list := "(" + strings.Join(labels, ",") + ") charset " + r.oneOf("utf8mb4", "latin1", "utf16", "ucs2")
		columns = append(columns, myRandomColumn{"enum" + list, func() string { return fmt.Sprint(r.IntN(count + 1)) }, "%s"},
			myRandomColumn{"set" + list, func() string { return fmt.Sprint(r.Uint64() >> (64 - count)) }, "%s"})
	}
	return columns
}

func (r myRandom) shapes() (columns []myRandomColumn) {
	ring := "(0 0, 0 %[1]d, %[1]d %[1]d, 0 0)"
	for _, shape := range [][2]string{
		{"point", "point(%[1]d 1.5)"}, {"geometry", "point(%[1]d 2)"}, {"linestring", "linestring" + ring}, {"polygon", "polygon(" + ring + ")"},
		{"multipoint", "multipoint" + ring}, {"multilinestring", "multilinestring(" + ring + ")"}, {"multipolygon", "multipolygon((" + ring + "))"},
		{"geometrycollection", "geometrycollection(point(%[1]d 1))"},
	} {
		columns = append(columns, myRandomColumn{shape[0], func() string {
			return "st_geomfromtext('" + fmt.Sprintf(shape[1], 1+r.IntN(1000)) + "', " + r.oneOf("0", "3857") + ")"
		}, "concat(st_srid(%[1]s), ' ', lower(hex(st_asbinary(%[1]s))))"})
	}
	return columns
}

func (r myRandom) columns(db *database) []myRandomColumn {
	var charsets []string
	for _, row := range db.query("select character_set_name from information_schema.character_sets where character_set_name <> 'binary' order by 1") {
		charsets = append(charsets, row[0])
	}
	columns := slices.Concat(r.numbers(), r.times(), r.strings(charsets), r.shapes(),
		[]myRandomColumn{{"json", func() string { return "'" + r.json(3) + "'" }, "replace(%s, ' ', '')"}}) // its strings have no spaces
	if strings.HasPrefix(db.value("select version()"), "9.") {
		columns = append(columns, myRandomColumn{"vector(4)", func() string {
			return fmt.Sprintf("string_to_vector('[%d.5,-%d.25]')", r.IntN(999), r.IntN(99))
		}, "vector_to_string(%s)"})
	}
	if !db.isMariaDB() {
		return columns
	}
	long := func() string { return fmt.Sprintf("repeat('é%d', %d)", r.IntN(1000), r.IntN(60)) }
	return append(columns,
		myRandomColumn{"uuid", func() string {
			return fmt.Sprintf("'%012x%x%03x%x%015x'", r.Uint64()>>16, r.IntN(8), r.IntN(4096), 8+r.IntN(4), r.Uint64()>>4>>r.IntN(60)<<r.IntN(2)>>1)
		}, "%s"},
		myRandomColumn{"inet4", func() string { return r.bytes(4) }, "%s"},
		myRandomColumn{"inet6", func() string {
			address := ""
			for range 8 {
				address += r.oneOf("0000", "0000", "0000", "ffff", "0a00")
			}
			return "x'" + address + "'"
		}, "%s"},
		myRandomColumn{"varchar(250) compressed charset latin1", long, "%s"},
		myRandomColumn{"text compressed", long, "%s"},
		myRandomColumn{"varbinary(400) compressed", long, "replace(to_base64(%s), '\n', '')"})
}

func (r myRandom) json(depth int) string {
	var members []string
	switch kind := r.IntN(4 + 2*min(depth, 2)); kind {
	case 0:
		return r.oneOf("true", "false", "[null]")
	case 1:
		return fmt.Sprint(int64(r.Uint64()) >> r.IntN(64))
	case 2:
		return fmt.Sprint(float64(r.IntN(1e6)) / 8)
	case 3:
		return `"` + base64.StdEncoding.EncodeToString(make([]byte, r.IntN(1<<r.IntN(17)))) + `é"`
	case 4, 5:
		for range r.IntN(5) {
			members = append(members, r.json(depth-1))
		}
		return "[" + strings.Join(members, ",") + "]"
	}
	for range r.IntN(5) {
		members = append(members, fmt.Sprintf(`"%x":%s`, r.Uint64()>>r.IntN(64), r.json(depth-1)))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestMySQLRandomValuesReadBackAsTheServerShowsThem(t *testing.T) {
	for seed, c := range []struct {
		name   string
		server func(*testing.T) *testserver.Database
		rows   int
	}{
		{"MySQL 8.4", sharedMySQL, 200},
		{"MariaDB", sharedMariaDB, 200},
		{"MySQL 8.0", sharedMySQL80, 30},
		{"MySQL 9", sharedMySQL9, 30},
		{"MySQL 9 with full metadata", myFullMetadata, 30},
		{"MariaDB with full metadata and old formats", mariaFullMetadata, 100},
	} {
		t.Run(c.name, func(t *testing.T) {
			myReadBackRandomValues(myPassingDatabase(t, c.server(t)), myRandom{rand.New(rand.NewPCG(1, uint64(seed)))}, c.rows)
		})
	}
}

// These servers log names and labels, and keep a time zone that is not the feed's.
var (
	myFullMetadata = shared(func() (*testserver.Database, error) {
		return testserver.StartMySQLVersion("9", "--binlog-row-metadata=FULL", "--default-time-zone=-03:30")
	})
	mariaFullMetadata = shared(func() (*testserver.Database, error) {
		return testserver.StartMariaDB("--binlog-row-metadata=FULL", "--default-time-zone=-03:30", "--mysql56-temporal-format=OFF", "--column-compression-zlib-wrap=ON")
	})
)

// myReadBackRandomValues requires that a feed which has the schema from the catalogue gives what the server shows.
// The same must come from one that has it from DDL, from a copy, and from looking each row up.
func myReadBackRandomValues(db *database, r myRandom, count int) {
	t, columns := db.t, r.columns(db)
	var definitions, shown, rows []string
	for i, c := range columns {
		definitions, shown = append(definitions, fmt.Sprintf("c%d %s", i, c.sqlType)), append(shown, fmt.Sprintf(c.shown, fmt.Sprint("c", i)))
	}
	for id := range count {
		row := []string{fmt.Sprint(id), "0"}
		for _, c := range columns {
			row = append(row, []string{"null", c.literal()}[min(r.IntN(8), 1)])
		}
		rows = append(rows, "("+strings.Join(row, ", ")+")")
	}
	db.exec("create table first (id int)")
	early := fileFeed(db, "--with", "unlogged=lookup").catchUp()
	db.exec("create table t (id int primary key, n int, " + strings.Join(definitions, ", ") + ")")
	late := fileFeed(db).catchUp()
	db.exec("set sql_mode = ''", "insert into t values "+strings.Join(rows, ", "))
	logged := late.catchUp().records()
	late.expect(inserted(0, count-1)...)
	copied := myCopyFeed(db).catchUp().records()
	db.exec("set binlog_row_image = minimal", "update t set n = 1")
	again := early.catchUp().records()
	for id, row := range db.query("set time_zone = '+00:00'; select " + strings.Join(shown, ", ") + " from t order by id") {
		after, byDDL, lookedUp := logged[id].envelope(t).After, again[id].envelope(t).After, again[count+id].envelope(t).After
		read := copied[id].envelope(t).After
		for i, want := range row {
			name := fmt.Sprint("c", i)
			if string(read[name]) != string(after[name]) {
				t.Fatalf("row %d, %.60s: copied %.200s, logged %.200s", id, columns[i].sqlType, read[name], after[name])
			}
			if got := string(after[name]); !mySame(columns[i].sqlType, got, want) || string(byDDL[name]) != got || string(lookedUp[name]) != got {
				t.Fatalf("row %d, %.60s: got %.200s, by DDL %.200s, looked up %.200s; want %.200q", id, columns[i].sqlType, got, byDDL[name], lookedUp[name], want)
			}
		}
	}
}

func mySame(sqlType, got, shown string) bool {
	var shape struct {
		SRID int
		WKB  []byte
	}
	var a, b []float32
	switch {
	case got == "null" || shown == testserver.Null:
		return got == "null" && shown == testserver.Null
	case sqlType == "json":
		return got == shown
	case strings.HasPrefix(sqlType, "float"), strings.HasPrefix(sqlType, "double"):
		bits := map[byte]int{'f': 32, 'd': 64}[sqlType[0]]
		a, _ := strconv.ParseFloat(got, bits)
		b, err := strconv.ParseFloat(shown, bits)
		return err == nil && a == b
	case got[0] == '[':
		return json.Unmarshal([]byte(got), &a) == nil && json.Unmarshal([]byte(shown), &b) == nil && slices.Equal(a, b)
	case got[0] == '{':
		return json.Unmarshal([]byte(got), &shape) == nil && fmt.Sprint(shape.SRID, " ", hex.EncodeToString(shape.WKB)) == shown
	}
	_ = json.Unmarshal([]byte(got), &got) // a number stays as it is
	return got == shown
}

func TestMySQLRowIsLookedUpByAKeyOfAnyType(t *testing.T) {
	for _, server := range []*testserver.Database{sharedMySQL(t), sharedMariaDB(t)} {
		db, r := myPassingDatabase(t, server), myRandom{rand.New(rand.NewPCG(2, 2))}
		var creates, inserts, updates, types []string
		for i, c := range r.columns(db) {
			part := "k"
			switch {
			case c.sqlType == "json" || strings.Contains(c.sqlType, "compressed") || strings.Contains(c.shown, "st_srid"):
				continue
			case strings.Contains(c.sqlType, "(260)") || strings.Contains(c.sqlType, "text") || strings.Contains(c.sqlType, "blob"):
				part = "k(40)"
			}
			creates = append(creates, fmt.Sprintf("create table t%d (k %s, n int, v int, primary key (%s)) engine myisam", i, strings.TrimSuffix(c.sqlType, " null"), part))
			inserts = append(inserts, fmt.Sprintf("insert ignore into t%d values (%s, 0, 7), (%s, 0, 7), (%s, 0, 7)", i, c.literal(), c.literal(), c.literal()))
			updates, types = append(updates, fmt.Sprintf("update t%d set n = %d", i, len(types)+1)), append(types, c.sqlType)
		}
		db.exec(slices.Concat([]string{"set sql_mode = ''"}, creates, inserts)...)
		f := fileFeed(db, "--with", "unlogged=lookup").catchUp()
		db.exec(append([]string{"set binlog_row_image = minimal"}, updates...)...)
		records := f.catchUp().records()
		if len(records) < 2*len(types) {
			t.Errorf("%s gives %d events for %d tables", server.Kind, len(records), len(types))
		}
		for _, record := range records {
			after := record.envelope(t).After
			if n, _ := strconv.Atoi(string(after["n"])); string(after["v"]) != "7" {
				t.Errorf("%s does not find the key %s of type %.60s", server.Kind, after["k"], types[n-1])
			}
		}
	}
}
