package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// myValue is a value of a type, with its text in the json format and, where that differs, in the debezium format.
type myValue struct{ sqlType, literal, json, debezium string }

var myValues = []myValue{
	{"tinyint", "-128", "-128", ""},
	{"tinyint unsigned", "255", "255", ""},
	{"boolean", "true", "1", ""},
	{"smallint", "-32768", "-32768", ""},
	{"smallint unsigned", "65535", "65535", ""},
	{"mediumint", "-8388608", "-8388608", ""},
	{"mediumint unsigned", "16777215", "16777215", ""},
	{"int", "-2147483648", "-2147483648", ""},
	{"int(5) zerofill", "4294967295", "4294967295", ""},
	{"int default 5", "null", "null", ""},
	{"bigint", "-9223372036854775808", "-9223372036854775808", ""},
	{"bigint unsigned", "18446744073709551615", "18446744073709551615", `"AP//////////"`},
	{"float", "1.2345678", "1.2345678", ""},
	{"float", "-3.4e38", "-3.4E38", ""},
	{"float(7,2)", "1.25", "1.25", ""},
	{"double", "1.7976931348623157e308", "1.7976931348623157E308", ""},
	{"double", "5e-324", "5.0E-324", ""},
	{"decimal(5,2)", "-0.01", `"-0.01"`, `"/w=="`},
	{"decimal(4,4)", "0", `"0.0000"`, `"AA=="`},
	{"decimal(3) unsigned", "128", `"128"`, `"AIA="`},
	{"decimal(18,9)", "-999999999.999999999", `"-999999999.999999999"`, `"8h9JTFicAAE="`},
	{"decimal(19,0)", "9223372036854775808", `"9223372036854775808"`, `"AIAAAAAAAAAA"`},
	{"decimal(65,30)", "-0.000000000000000000000000000001", `"-0.000000000000000000000000000001"`, `"/w=="`},
	{"decimal(65,0)", "-18446744073709551616", `"-18446744073709551616"`, `"/wAAAAAAAAAA"`},

	{"char(5)", "'a  '", `"a"`, ""},
	{"char(0)", "''", `""`, ""},
	{"char(255)", "repeat('😀', 255)", `"` + strings.Repeat("😀", 255) + `"`, ""},
	{"varchar(9)", `'"\\\n\0é '`, `"\"\\\n\u0000é "`, ""},
	{"varchar(64)", "repeat('😀', 64)", `"` + strings.Repeat("😀", 64) + `"`, ""},
	{"varchar(9) charset latin1", "x'e98081ff'", "\"é€\u0081ÿ\"", ""},
	{"char(9) charset ascii", "'a'", `"a"`, ""},
	{"tinytext charset utf8mb3", "'表'", `"表"`, ""},
	{"text", "''", `""`, ""},
	{"mediumtext charset latin1", "'ü'", `"ü"`, ""},
	{"longtext", "'x'", `"x"`, ""},
	{"binary(3)", "'a'", `"YQAA"`, ""},
	{"binary(3)", "''", `"AAAA"`, ""},
	{"varbinary(300)", "x'ff0000'", `"/wAA"`, ""},
	{"tinyblob", "''", `""`, ""},
	{"blob", "x'00'", `"AA=="`, ""},
	{"mediumblob", "x'01'", `"AQ=="`, ""},
	{"longblob", "x'02'", `"Ag=="`, ""},

	{"enum('a,b', 'c')", "1", `"a,b"`, ""},
	{`enum('x', 'it''s "q" \\ \n)')`, "2", `"it's \"q\" \\ \n)"`, ""},
	{"enum('x', '')", "2", `""`, ""},
	{"enum('x')", "'invalid'", `""`, ""},
	{"enum('😀', 'why?')", "1", `"😀"`, ""},
	{"enum('😀', 'why?')", "2", `"why?"`, ""},
	{"enum('é?') charset latin1", "1", `"é?"`, ""},
	{"enum('表') charset gbk", "1", `"表"`, ""},

	{"year", "1901", "1901", ""},
	{"year", "2155", "2155", ""},
	{"year", "0", "0", ""},
	{"date", "'1000-01-01'", `"1000-01-01"`, "-354285"},
	{"date", "'9999-12-31'", `"9999-12-31"`, "2932896"},
	{"date", "'0000-00-00'", `"0000-00-00"`, "null"},
	{"date", "'2020-00-05'", `"2020-00-05"`, "null"},
	{"date", "'2021-02-30'", `"2021-02-30"`, "null"},
	{"time", "'838:59:59'", `"838:59:59"`, "3020399000000"},
	{"time", "'-838:59:59'", `"-838:59:59"`, "-3020399000000"},
	{"time(1)", "'-00:00:00.1'", `"-00:00:00.1"`, "-100000"},
	{"time(2)", "'-00:00:01.99'", `"-00:00:01.99"`, "-1990000"},
	{"time(3)", "'-00:01:00.001'", `"-00:01:00.001"`, "-60001000"},
	{"time(4)", "'24:00:00.0001'", `"24:00:00.0001"`, "86400000100"},
	{"time(5)", "'-00:00:01'", `"-00:00:01.00000"`, "-1000000"},
	{"time(6)", "'-00:00:00.000001'", `"-00:00:00.000001"`, "-1"},
	{"datetime", "'1000-01-01 00:00:00'", `"1000-01-01T00:00:00"`, "-30610224000000"},
	{"datetime(3)", "'1969-12-31 23:59:59.999'", `"1969-12-31T23:59:59.999"`, "-1"},
	{"datetime(6)", "'9999-12-31 23:59:59.999999'", `"9999-12-31T23:59:59.999999"`, "253402300799999999"},
	{"datetime(2)", "'0000-00-00 00:00:00'", `"0000-00-00T00:00:00.00"`, "null"},
	{"timestamp null", "'1970-01-01 05:30:01'", `"1970-01-01T00:00:01Z"`, ""},
	{"timestamp(6) null", "'2038-01-19 08:44:07.999999'", `"2038-01-19T03:14:07.999999Z"`, ""},
	{"timestamp null", "0", `"0000-00-00T00:00:00"`, "null"},

	myJSON("'null'", "null"),
	myJSON(`'[true, false, null, {}, [], "", "é\\n😀"]'`, `[true,false,null,{},[],"","é\n😀"]`),
	myJSON(`'{"b": {"": [1]}, "a": 1.5}'`, `{"a":1.5,"b":{"":[1]}}`),
	myJSON("'[-32768, 32768, -2147483649, 18446744073709551615, 1e100]'", "[-32768,32768,-2147483649,18446744073709551615,1.0E100]"),
	myJSON("json_array(cast(65535 as unsigned), cast(4294967295 as unsigned))", "[65535,4294967295]"),
	myJSON("'-7'", "-7"),
	myJSON("json_array(-12345678901234567890.10, 0.5)", "[-12345678901234567890.10,0.5]"),
	myJSON("json_array(date'2020-02-29', time'-10:00:01.5', timestamp'2020-01-02 03:04:05.000006', x'cafe')",
		`["2020-02-29","-10:00:01.5","2020-01-02 03:04:05.000006","yv4="]`),
	myJSON("json_object('k', json_array(repeat('x', 70000), -70000, cast(70000 as unsigned), 1, true, 5000000000))",
		`{"k":["`+strings.Repeat("x", 70000)+`",-70000,70000,1,true,5000000000]}`),
	myJSON("concat(repeat('[', 100), repeat(']', 100))", strings.Repeat("[", 100)+strings.Repeat("]", 100)),
}

func myJSON(literal, text string) myValue {
	quoted, _ := json.Marshal(text)
	return myValue{"json", literal, text, string(quoted)}
}

func TestMySQLEveryTypeInBothFormats(t *testing.T) {
	var columns, literals, labels []string
	for i := range 300 {
		labels = append(labels, fmt.Sprintf("'l%d'", i+1))
	}
	values := append([]myValue{{"enum(" + strings.Join(labels, ",") + ")", "300", `"l300"`, ""}}, myValues...)
	for i, v := range values {
		columns, literals = append(columns, fmt.Sprintf("c%d %s", i, v.sqlType)), append(literals, v.literal)
	}
	db := myDatabase(t, "create table t ("+strings.Join(columns, ", ")+")")
	readable, debezium := fileFeed(db).catchUp(), fileFeed(db, "--format", "debezium", "--with", "bigint.unsigned.handling.mode=precise").catchUp()
	db.exec("set names utf8mb4, sql_mode = allow_invalid_dates, time_zone = '+05:30'", "insert into t values ("+strings.Join(literals, ", ")+")")
	inJSON, inDebezium := readable.catchUp().records()[0].envelope(t).After, debezium.catchUp().records()[0].envelope(t).After
	for i, v := range values {
		name := fmt.Sprint("c", i)
		if got := string(inJSON[name]); got != v.json {
			t.Errorf("%.50s %s in json: got %.200s, want %.200s", v.sqlType, v.literal, got, v.json)
		}
		if got, want := string(inDebezium[name]), cmp.Or(v.debezium, v.json); got != want {
			t.Errorf("%.50s %s in debezium: got %.200s, want %.200s", v.sqlType, v.literal, got, want)
		}
	}
}

// The catalogue shows an emoji as a question mark, so such a label is read from a row that has it.
func TestMySQLEnumLabelWithAnEmojiIsLookedUpOnceAndNeverGuessed(t *testing.T) {
	db := myDatabase(t, "set names utf8mb4", "create table t (e enum('😀', '😎') collate utf8mb4_bin)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1)")
	f.catchUp()
	db.exec("delete from t", "insert into t values (2)", "delete from t")
	f.attempt().exits(1, "label 2 of column e", "keep a row")
	db.exec("insert into t values (2)")
	myExpectImages(f.catchUp(), `> e="😀"`, `e="😀" >`, `> e="😎"`, `e="😎" >`, `> e="😎"`)
}

func TestMySQLEnumLabelIsNotLookedUpAcrossDDL(t *testing.T) {
	db := myDatabase(t, "set names utf8mb4", "create table t (e enum('😀', '😎') collate utf8mb4_bin)")
	f := fileFeed(db).catchUp()
	db.exec("set names utf8mb4", "insert into t values (1), (2)", "alter table t modify e enum('😎', '😀') collate utf8mb4_bin")
	f.attempt().exits(1, "emoji", "DDL")
	f.expect()
}

// myRandomColumn is a type, a source of its literals, and an expression in which the server gives the expected text.
type myRandomColumn struct {
	sqlType string
	literal func() string
	shown   string
}

func myRandomColumns(r *rand.Rand) []myRandomColumn {
	digits := func(most int) string {
		text := make([]byte, r.IntN(most+1))
		for i := range text {
			text[i] = "00991234567890"[r.IntN(14)]
		}
		return string(text)
	}
	sign := func() string { return []string{"", "-"}[r.IntN(2)] }
	bytes := func() string {
		return "unhex('" + strings.Repeat(fmt.Sprintf("%x", r.Uint64()>>r.IntN(64)), r.IntN(3)) + "')"
	}
	columns := []myRandomColumn{
		{"bigint", func() string { return fmt.Sprint(int64(r.Uint64()) >> r.IntN(64)) }, "%s"},
		{"bigint unsigned", func() string { return fmt.Sprint(r.Uint64() >> r.IntN(64)) }, "%s"},
		{"mediumint", func() string { return fmt.Sprint(r.IntN(1<<24) - 1<<23) }, "%s"},
		{"double", func() string { return fmt.Sprintf("%s%e", sign(), math.Float64frombits(r.Uint64N(0x7FE<<52))) }, "%s"},
		{"binary(16)", bytes, "to_base64(%s)"},
		{"varchar(16) charset latin1", bytes, "convert(%s using utf8mb4)"},
		{"json", func() string { return "'" + myRandomJSON(r, 3) + "'" }, "%s"},
	}
	for range 25 {
		scale := r.IntN(31)
		whole := r.IntN(36>>r.IntN(3)) + 1 - min(scale, 1)
		columns = append(columns, myRandomColumn{fmt.Sprintf("decimal(%d,%d)", whole+scale, scale),
			func() string { return "'" + sign() + "0" + digits(whole) + "." + digits(scale) + "'" }, "%s"})
	}
	for scale := range 7 {
		clock := func(hours int) string {
			return fmt.Sprintf("%d:%d:%d.%s'", r.IntN(hours), r.IntN(60), r.IntN(60), digits(scale)+"0")
		}
		moment := func(year, years int) func() string {
			return func() string {
				return fmt.Sprintf("'%04d-%d-%d %s", year+r.IntN(years), 1+r.IntN(12), 1+r.IntN(28), clock(24))
			}
		}
		columns = append(columns,
			myRandomColumn{fmt.Sprintf("time(%d)", scale), func() string { return "'" + sign() + clock(1+r.IntN(838)) }, "%s"},
			myRandomColumn{fmt.Sprintf("datetime(%d)", scale), moment(1, 9999), "replace(%s, ' ', 'T')"},
			myRandomColumn{fmt.Sprintf("timestamp(%d)", scale), moment(1971, 66), "concat(replace(%s, ' ', 'T'), 'Z')"})
	}
	return columns
}

func myRandomJSON(r *rand.Rand, depth int) string {
	var members []string
	switch kind := r.IntN(4 + 2*min(depth, 2)); kind {
	case 0:
		return []string{"true", "false", "[null]"}[r.IntN(3)]
	case 1:
		return fmt.Sprint(int64(r.Uint64()) >> r.IntN(64))
	case 2:
		return fmt.Sprint(float64(r.IntN(1e6)) / 8)
	case 3:
		return `"` + base64.StdEncoding.EncodeToString(make([]byte, r.IntN(1<<r.IntN(17)))) + `é"`
	case 4, 5:
		for range r.IntN(5) {
			members = append(members, myRandomJSON(r, depth-1))
		}
		return "[" + strings.Join(members, ",") + "]"
	}
	for range r.IntN(5) {
		members = append(members, fmt.Sprintf(`"%x":%s`, r.Uint64()>>r.IntN(64), myRandomJSON(r, depth-1)))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestMySQLRandomValuesReadBackAsTheServerShowsThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	columns := myRandomColumns(r)
	var definitions, shown, rows []string
	for i, c := range columns {
		definitions, shown = append(definitions, fmt.Sprintf("c%d %s", i, c.sqlType)), append(shown, fmt.Sprintf(c.shown, fmt.Sprint("c", i)))
	}
	for id := range 300 {
		row := []string{fmt.Sprint(id)}
		for _, c := range columns {
			row = append(row, []string{"null", c.literal()}[min(r.IntN(8), 1)])
		}
		rows = append(rows, "("+strings.Join(row, ", ")+")")
	}
	db := myDatabase(t, "create table t (id int primary key, "+strings.Join(definitions, ", ")+")")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values " + strings.Join(rows, ", "))
	records := f.catchUp().records()
	f.expect(inserted(0, len(rows)-1)...)
	for id, row := range db.query("select " + strings.Join(shown, ", ") + " from t order by id") {
		after := records[id].envelope(t).After
		for i, want := range row {
			if got := after[fmt.Sprint("c", i)]; !mySame(columns[i].sqlType, got, want) {
				t.Fatalf("row %d, %s: got %.200s, want %.200s", id, columns[i].sqlType, got, want)
			}
		}
	}
}

func mySame(sqlType string, got json.RawMessage, shown string) bool {
	text := string(got)
	switch {
	case text == "null" || shown == `\N`:
		return text == "null" && shown == `\N`
	case sqlType == "json":
		return text == strings.ReplaceAll(shown, " ", "") // its strings have no spaces
	case sqlType == "double":
		a, _ := strconv.ParseFloat(text, 64)
		b, err := strconv.ParseFloat(shown, 64)
		return err == nil && a == b
	}
	_ = json.Unmarshal(got, &text) // a number stays as it is
	return text == shown
}
