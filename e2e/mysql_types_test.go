package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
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
	{"double", "5e-324", "4.9E-324", ""},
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
	{"enum('é', 'b') charset binary", "1", `"é"`, ""},
	{"set('a', 'b\\'', 'c')", "6", `"b',c"`, ""},
	{"set('a')", "0", `""`, ""},
	{"set('', 'a')", "3", `",a"`, ""},
	{"set('é', '😀') charset utf16", "3", `"é,😀"`, ""},

	{"char(3) charset utf32", "'😀 '", `"😀"`, ""},
	{"char(3) charset ucs2", "x'20200120'", `"†Ġ"`, ""},
	{"char(3) charset utf16le", "convert('† ' using utf16le)", `"†"`, ""},
	{"varchar(3) charset swe7", "'Äa'", `"Äa"`, ""},
	{"varchar(3) charset cp1251", "x'c098'", "\"А\U0010FE98\"", ""},
	{"text charset sjis", "x'955c5c'", `"表\\"`, ""},

	{"bit", "1", `"1"`, "true"},
	{"bit(9)", "258", `"100000010"`, `"AgE="`},
	{"bit(64)", "1 << 63", `"1` + strings.Repeat("0", 63) + `"`, `"AAAAAAAAAIA="`},
	{"bit(5) default 3", "null", "null", ""},
	{"point", "st_geomfromtext('point(1 1)', 4326)", `{"x":1.0,"y":1.0,"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAPA/","srid":4326}`, ""},
	{"geometrycollection", "st_geomfromtext('geometrycollection empty')", `{"wkb":"AQcAAAAAAAAA","srid":null}`, `{"wkb":"AQcAAAAAAAAA","srid":null,"extensions":null}`},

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
	{"json", "'[-32768, 32768, -2147483649, 18446744073709551615, 1e22]'", "[-32768,32768,-2147483649,18446744073709551615,1.0E22]",
		`"[-32768,32768,-2147483649,18446744073709551615,10000000000000000000000]"`},
	{"json", "json_array(0.0001, 9.765625e-4, 12345678.0, 12345678e0)", "[0.0001,9.765625E-4,12345678.0,1.2345678E7]", `"[0.0001,0.0009765625,12345678.0,12345678]"`},
	myJSON("json_array(cast(65535 as unsigned), cast(4294967295 as unsigned))", "[65535,4294967295]"),
	myJSON("'-7'", "-7"),
	myJSON("json_array(-12345678901234567890.10, 0.5)", "[-12345678901234567890.10,0.5]"),
	myJSON("json_array(date'2020-02-29', time'-10:00:01.5', timestamp'2020-01-02 03:04:05.000006', x'cafe')",
		`["2020-02-29","-10:00:01.5","2020-01-02 03:04:05.000006","yv4="]`),
	myJSON("json_object('k', json_array(repeat('x', 70000), -70000, cast(70000 as unsigned), 1, true, 5000000000))",
		`{"k":["`+strings.Repeat("x", 70000)+`",-70000,70000,1,true,5000000000]}`),
	myJSON(`json_object('a "b"\n', json_array(time'01:02:03', '01:02:03.000000', timestamp'2020-01-02 03:04:00',
		'base64:type15:yv4=', cast(repeat('abc', 30) as binary), b'101'))`,
		`{"a \"b\"\n":["01:02:03","01:02:03.000000","2020-01-02 03:04:00","base64:type15:yv4=","`+strings.Repeat("YWJj", 30)+`","BQ=="]}`),
	myJSON("concat(repeat('[', 100), repeat(']', 100))", strings.Repeat("[", 100)+strings.Repeat("]", 100)),
}

func myJSON(literal, text string) myValue {
	quoted, _ := json.Marshal(text)
	return myValue{"json", literal, text, string(quoted)}
}

var mariaValues = []myValue{
	{"uuid", "'123e4567-e89b-12d3-a456-426655440000'", `"123e4567-e89b-12d3-a456-426655440000"`, ""},
	{"uuid", "'00000000-0000-0000-0000-000000000000'", `"00000000-0000-0000-0000-000000000000"`, ""},
	{"inet4", "'10.0.0.0'", `"10.0.0.0"`, ""},
	{"inet6", "'::'", `"::"`, ""},
	{"inet6", "'::ffff:1.2.3.4'", `"::ffff:1.2.3.4"`, ""},
	{"inet6", "'1:0:2:3:4:5:6:7'", `"1::2:3:4:5:6:7"`, ""},
	{"year(2)", "1950", "1950", ""},
	{"varchar(255) compressed charset latin1", "repeat('é', 255)", `"` + strings.Repeat("é", 255) + `"`, ""},
	{"longtext compressed", "repeat('a', 3000000)", `"` + strings.Repeat("a", 3000000) + `"`, ""},
	{"blob compressed", "''", `""`, ""},
	{"text unique", "'hashed'", `"hashed"`, ""},
	myJSON(`'{"b": [1.50], "a": null}'`, `{"b": [1.50], "a": null}`),
	myJSON("'null'", "null"),
	{"json", "'[1.]'", `"[1.]"`, ""},
}

func TestMySQLEveryTypeInBothFormats(t *testing.T) {
	var labels []string
	for i := range 300 {
		labels = append(labels, fmt.Sprintf("'l%d'", i+1))
	}
	values := append([]myValue{
		{"enum(" + strings.Join(labels, ",") + ")", "300", `"l300"`, ""},
		{"set(" + strings.Join(labels[:64], ",") + ")", "'l64,l1'", `"l1,l64"`, ""},
	}, myValues...)
	t.Run("MySQL", func(t *testing.T) { myExpectValues(t, sharedMySQL(t), values) })
	t.Run("MySQL 9", func(t *testing.T) {
		myExpectValues(t, sharedMySQL9(t), []myValue{{"vector(3)", "string_to_vector('[1.1,-2]')", "[1.1,-2.0]", ""}})
	})
	t.Run("MariaDB", func(t *testing.T) {
		common := slices.DeleteFunc(slices.Clone(values), func(v myValue) bool { return v.sqlType == "json" })
		myExpectValues(t, sharedMariaDB(t), append(common, mariaValues...))
	})
}

// myExpectValues reads the values from an insert, and then by a lookup for an update that logs none of them.
func myExpectValues(t *testing.T, server *testserver.Database, values []myValue) {
	var columns, literals []string
	for i, v := range values {
		columns, literals = append(columns, fmt.Sprintf("c%d %s", i, v.sqlType)), append(literals, v.literal)
	}
	db := myPassingDatabase(t, server)
	db.exec("create table t (id int primary key, n int, " + strings.Join(columns, ", ") + ")")
	readable := fileFeed(db, "--with", "unlogged=lookup").catchUp()
	debezium := fileFeed(db, "--with", "unlogged=lookup", "--format", "debezium", "--with", "bigint.unsigned.handling.mode=precise").catchUp()
	db.exec("set sql_mode = allow_invalid_dates, time_zone = '+05:30'", "insert into t values (1, 0, "+strings.Join(literals, ", ")+")",
		"set binlog_row_image = minimal", "update t set n = 1")
	readableRecords, debeziumRecords := readable.catchUp().records(), debezium.catchUp().records()
	for n, how := range []string{"logged", "looked up"} {
		inJSON, inDebezium := readableRecords[n].envelope(t).After, debeziumRecords[n].envelope(t).After
		for i, v := range values {
			name := fmt.Sprint("c", i)
			if got := string(inJSON[name]); got != v.json {
				t.Errorf("%.50s %s, %s, in json: got %.200s, want %.200s", v.sqlType, v.literal, how, got, v.json)
			}
			if got, want := string(inDebezium[name]), cmp.Or(v.debezium, v.json); got != want {
				t.Errorf("%.50s %s, %s, in debezium: got %.200s, want %.200s", v.sqlType, v.literal, how, got, want)
			}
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
