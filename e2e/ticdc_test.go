package e2e

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
)

// tidbMessage is a message in either of TiCDC's protocols.
type tidbMessage struct {
	record
	// kind is an op or Canal's type; for ticdc's schema changes it is the type of the table change, or "ddl".
	kind, sql string
	ts        uint64
	row       map[string]json.RawMessage
	// types holds each column's tidb_type or mysqlType.
	types map[string]string
}

func (m tidbMessage) isWatermark() bool { return m.kind == "m" || m.kind == "TIDB_WATERMARK" }

func (f *feed) tidbMessages() (messages []tidbMessage) {
	f.t.Helper()
	for _, r := range f.allRecords() {
		var v struct {
			Payload *struct {
				Op, DDL       string
				Before, After map[string]json.RawMessage
				TableChanges  []struct{ Type string }
				Source        struct {
					CommitTS uint64 `json:"commit_ts"`
				}
			}
			Schema struct {
				Fields []struct {
					Fields []struct {
						Field string
						Type  string `json:"tidb_type"`
					}
				}
			}
			Type, SQL string
			Data      []map[string]json.RawMessage
			MySQLType map[string]string
			TiDB      struct{ CommitTS, WatermarkTS uint64 } `json:"_tidb"`
		}
		must(f.t, json.Unmarshal(r.Value, &v))
		m := tidbMessage{record: r, kind: v.Type, sql: v.SQL, ts: v.TiDB.CommitTS + v.TiDB.WatermarkTS, types: v.MySQLType}
		if len(v.Data) > 0 {
			m.row = v.Data[0]
		}
		if p := v.Payload; p != nil {
			m.kind, m.sql, m.ts, m.row, m.types = p.Op, p.DDL, p.Source.CommitTS, p.After, map[string]string{}
			switch {
			case p.Op == "d":
				m.row = p.Before
			case len(p.TableChanges) > 0:
				m.kind = p.TableChanges[0].Type
			case p.Op == "":
				m.kind = "ddl"
			}
			for _, field := range v.Schema.Fields[0].Fields {
				m.types[field.Field] = field.Type
			}
		}
		messages = append(messages, m)
	}
	return messages
}

// tidbRows returns the row events alone.
func (f *feed) tidbRows() []tidbMessage {
	f.t.Helper()
	return slices.DeleteFunc(f.tidbMessages(), func(m tidbMessage) bool { return m.row == nil })
}

func TestTiCDCsProtocolsOnSeveralPartitions(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		const partitions = 3
		feeds := map[string]*feed{}
		db.exec("create table idle (id int primary key)", "create table t (id int primary key, n int)")
		for _, format := range []string{"ticdc", "canal"} {
			feeds[format] = kafkaFeed(db, sharedKafka(t).Addr(), "--format", format, "--with", "enable-tidb-extension",
				"--with", fmt.Sprint("topic.creation.default.partitions=", partitions), "--with", "topic={name}.{table}").catchUp()
		}
		db.exec("insert into t values (1, 1), (2, 2)", "update t set n = 3 where id = 1", "update t set id = 4 where id = 2", "alter table t add m int",
			"delete from t where id = 1", "create index i on t (n)", "truncate t")
		wants := map[string]string{
			"ticdc": "c1 c2 u1 d2 c4 ALTER d1 ALTER ddl",
			"canal": "INSERT1 INSERT2 UPDATE1 DELETE2 INSERT4 ALTER DELETE1 CINDEX TRUNCATE",
		}
		if db.isPostgres() {
			wants["ticdc"] = "c1 c2 u1 d2 c4 ALTER d1 ddl"
			wants["canal"] = "INSERT1 INSERT2 UPDATE1 DELETE2 INSERT4 ALTER DELETE1 TRUNCATE"
		}
		home := int32(crc32.ChecksumIEEE([]byte(db.schema()+"t")) % partitions)
		for format, f := range feeds {
			messages := f.catchUp().tidbMessages()
			for _, topic := range []string{f.name, f.name + ".idle", f.name + ".t"} {
				for partition := range int32(partitions) {
					want := slices.DeleteFunc(strings.Fields(wants[format]), func(event string) bool {
						if strings.ContainsAny(event, "124") {
							return topic != f.name+".t" || partition != home
						}
						return topic != f.name+".t" || format == "canal" && partition != 0
					})
					got := checkTiDBOrder(t, slices.DeleteFunc(slices.Clone(messages), func(m tidbMessage) bool { return m.Topic != topic || m.Partition != partition }))
					if !slices.Equal(got, want) {
						t.Errorf("%s has %v in partition %d of %s, want %v", format, got, partition, topic, want)
					}
				}
			}
		}
	})
}

// checkTiDBOrder checks a partition's timestamps, and returns the kind and id of each message but the watermarks.
func checkTiDBOrder(t *testing.T, messages []tidbMessage) (events []string) {
	t.Helper()
	if len(messages) == 0 || !messages[len(messages)-1].isWatermark() {
		t.Fatalf("a partition's %d messages do not end in a watermark", len(messages))
	}
	var last tidbMessage
	for _, m := range messages {
		// These start a transaction on any server.
		isNew := last.isWatermark() && !m.isWatermark() || m.kind == "u" || m.kind == "UPDATE" || strings.HasPrefix(m.sql, "TRUNCATE")
		if m.ts < last.ts || m.ts == last.ts && isNew {
			t.Errorf("%s at %d follows %s at %d", m.kind, m.ts, last.kind, last.ts)
		}
		if last = m; !m.isWatermark() {
			events = append(events, m.kind+strings.Trim(string(m.row["id"]), `"`))
		}
	}
	return events
}

// tidbValue is a column's type and value in SQL, its full type in TiDB, and its JSON in each protocol.
type tidbValue struct{ declared, literal, tidbType, ticdc, canal string }

var mysqlInTiDB = []tidbValue{
	{"boolean", "2", "tinyint(1)", `2`, `"2"`},
	{"float", "5.61", "float", `5.61`, `"5.61"`},
	{"float(7,2)", "5.61", "float(7,2)", `5.61`, `"5.61"`},
	{"double", "3e21", "double", `3e+21`, `"3000000000000000000000"`},
	{"decimal(30,10)", "-12.5", "decimal(30,10)", `-12.5`, `"-12.5000000000"`},
	{"bit(1)", "1", "bit(1)", `true`, `"1"`},
	{"bit(10)", "513", "bit(10)", `"AQI="`, `"513"`},
	{"varchar(9) default 'd'", "null", "varchar(9)", `null`, `null`},
	{"text", `'<é"'`, "text", `"<é\""`, `"<é\""`},
	{"binary(3)", "x'ff41'", "binary(3)", `"/0EA"`, `"ÿA\u0000"`},
	{"enum('a','b,c)')", "'b,c)'", "enum('a','b,c)')", `"b,c)"`, `"2"`},
	{"set('a','b','c')", "'a,c'", "set('a','b','c')", `"a,c"`, `"5"`},
	{"json", `'{"a": [1, "x,\\":"]}'`, "json", `"{\"a\": [1, \"x,\\\":\"]}"`, `"{\"a\": [1, \"x,\\\":\"]}"`},
	{"date", "'1969-12-31'", "date", `-1`, `"1969-12-31"`},
	{"date", "'0000-00-00'", "date", `null`, `"0000-00-00"`},
	{"datetime(2)", "'1970-01-01 00:00:01.5'", "datetime(2)", `1500`, `"1970-01-01 00:00:01.50"`},
	{"datetime(4)", "'1970-01-01 00:00:01.5'", "datetime(4)", `1500000`, `"1970-01-01 00:00:01.5000"`},
	{"timestamp(2) null", "'2026-01-01 00:00:00.1'", "timestamp(2)", `"2026-01-01T00:00:00.10Z"`, `"2026-01-01 00:00:00.10"`},
	{"time", "'-100:00:00'", "time", `-360000000000`, `"-100:00:00"`},
	{"point", "point(0, 0)", "longblob", `"AAAAAAEBAAAAAAAAAAAAAAAAAAAAAAAAAA=="`, `"\u0000\u0000\u0000\u0000\u0001\u0001` + strings.Repeat(`\u0000`, 19) + `"`},
}

var postgresInTiDB = []tidbValue{
	{"boolean", "true", "bit(1)", `true`, `"1"`},
	{"smallint", "-3", "smallint", `-3`, `"-3"`},
	{"oid", "4000000000", "int unsigned", `4000000000`, `"4000000000"`},
	{"real", "5.61", "float", `5.61`, `"5.61"`},
	{"float8", "'NaN'", "double", `"NaN"`, `"NaN"`},
	{"numeric", "1.50", "decimal(65,30)", `1.5`, `"1.50"`},
	{"numeric(3,-2)", "1200", "decimal(5,0)", `1200`, `"1200"`},
	{"money", "1.5", "decimal(19,2)", `1.5`, `"1.50"`},
	{"char(2)", "'a'", "char(2)", `"a "`, `"a "`},
	{"varchar(9)", "'a'", "varchar(9)", `"a"`, `"a"`},
	{"bytea", `'\xff41'`, "longblob", `"/0E="`, `"ÿA"`},
	{"uuid", "'00000000-0000-0000-0000-00000000000a'", "char(36)", `"00000000-0000-0000-0000-00000000000a"`, `"00000000-0000-0000-0000-00000000000a"`},
	{"mood", "'sad'", "varchar(63)", `"sad"`, `"sad"`},
	{"jsonb", `'{"a":1}'`, "json", `"{\"a\": 1}"`, `"{\"a\": 1}"`},
	{"int[]", "'{{1},{NULL}}'", "longtext", `"{{1},{NULL}}"`, `"{{1},{NULL}}"`},
	{"varbit", "'0010'", "longtext", `"0010"`, `"0010"`},
	{"interval", "'1 month 2 seconds'", "longtext", `"P1MT2S"`, `"P1MT2S"`},
	{"point", "'(1,2)'", "longtext", `"(1,2)"`, `"(1,2)"`},
	{"time(0)", "'00:00:01'", "time", `1000000`, `"00:00:01"`},
	{"timetz", "'12:00:00.5-00:30'", "varchar(24)", `"12:00:00.5-00:30"`, `"12:00:00.5-00:30"`},
	{"timestamp", "'1970-01-01 00:00:01'", "datetime(6)", `1000000`, `"1970-01-01 00:00:01.000000"`},
	{"timestamptz(1)", "'2026-01-01 01:00+01'", "timestamp(1)", `"2026-01-01T00:00:00.0Z"`, `"2026-01-01 00:00:00.0"`},
}

func TestTypesInTiCDCsProtocols(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		values, session, generated := mysqlInTiDB, "set sql_mode = '', time_zone = '+00:00'", ", g int as (id + 1) virtual"
		if db.isPostgres() {
			values, session, generated = postgresInTiDB, "create type mood as enum ('sad')", ""
		}
		columns, names, literals := "id int primary key"+generated, "id", ""
		for i, v := range values {
			columns, names, literals = fmt.Sprintf("%s, c%d %s", columns, i, v.declared), fmt.Sprint(names, ", c", i), literals+", "+v.literal
		}
		insert := func(id int) string { return fmt.Sprintf("insert into t (%s) values (%d%s)", names, id, literals) }
		db.exec(session, "create table t ("+columns+")", insert(1))
		ticdc := fileFeed(db, "--format", "ticdc", "--with", "enable-tidb-extension", "--start", "snapshot").catchUp()
		canal := fileFeed(db, "--format", "canal", "--with", "content-compatible", "--start", "snapshot").catchUp()
		if db.isPostgres() {
			session = "select 1"
		}
		db.exec(session, insert(2))
		rows, canalRows := ticdc.catchUp().tidbRows(), canal.catchUp().tidbRows()
		if len(rows) != 2 || len(canalRows) != 2 {
			t.Fatalf("got %d and %d rows, want a copied and a logged one", len(rows), len(canalRows))
		}
		for n, m := range rows {
			if m.kind != "c" || canalRows[n].kind != "INSERT" || len(m.row) != len(values)+1 || len(m.types) != len(m.row) {
				t.Errorf("got %s and %s", m.Value, canalRows[n].Value)
			}
			for i, v := range values {
				c := fmt.Sprint("c", i)
				short, _, _ := strings.Cut(v.tidbType, "(")
				if got := (tidbValue{v.declared, v.literal, canalRows[n].types[c], string(m.row[c]), string(canalRows[n].row[c])}); got != v || m.types[c] != short {
					t.Errorf("row %d has %v as %s, want %v", n+1, got, m.types[c], v)
				}
			}
		}
		// What is said of a PostgreSQL table is SQL that MySQL runs.
		if db.isPostgres() {
			db.exec("create table v (like t including all)")
			canal.catchUp()
			db.exec("insert into v select * from t", "alter table v add extra text", "delete from v", "alter table v rename to u", "truncate u")
			replica, ran := newDatabase(t, sharedMySQL(t)), 0
			for _, m := range canal.catchUp().tidbMessages() {
				if m.sql != "" {
					replica.exec(strings.ReplaceAll(m.sql, "`public`.", ""))
					ran++
				}
			}
			if count := replica.value("select count(c0) from u"); ran != 4 || count != "0" {
				t.Errorf("%d statements ran, and leave %s rows", ran, count)
			}
		}
	})
}

func TestTiCDCStopsAtANumberThatItWouldChange(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table t (id int primary key, d decimal(20,2), u bigint unsigned)")
	f, canal := fileFeed(db, "--format", "ticdc").catchUp(), fileFeed(db, "--format", "canal").catchUp()
	db.exec("insert into t values (1, 1.5, 1)", "insert into t values (2, 123456789012345678.91, 18446744073709551615)")
	f.attempt().exits(1, "column d", "decimal.handling.mode=string")
	f.attempt("--with", "decimal.handling.mode=string").exits(1, "column u", "bigint.unsigned.handling.mode=precise")
	rows := f.catchUp("--with", "decimal.handling.mode=string", "--with", "bigint.unsigned.handling.mode=precise").tidbRows()
	if len(rows) != 2 || string(rows[1].row["d"]) != `"123456789012345678.91"` || string(rows[1].row["u"]) != `"AP//////////"` {
		t.Errorf("got %v", rows)
	}
	rows = canal.catchUp().tidbRows()
	if !strings.Contains(string(rows[0].Value), `"sqlType":{"id":4,"d":3,"u":-5}`) || !strings.Contains(string(rows[1].Value), `"sqlType":{"id":4,"d":3,"u":3}`) {
		t.Errorf("got %s and %s", rows[0].Value, rows[1].Value)
	}
	f.attempt("--with", "architecture=classic", "--with", "enable-tidb-extension").exits(2, "architecture=classic", "enable-tidb-extension")
}

func TestTiCDCsProtocolsLookUpWhatAnUpdateLeftAlone(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table t (id int primary key, n int, big text)", "alter table t alter big set storage external", "insert into t values (1, 1, repeat('x', 9000))")
	feeds := []*feed{fileFeed(db, "--format", "ticdc").catchUp(), fileFeed(db, "--format", "canal").catchUp()}
	db.exec("update t set n = 2")
	for _, f := range feeds {
		if m := f.catchUp().tidbRows()[0]; len(m.row["big"]) != 9002 || m.Headers["__tailrace.looked_up"] != `["big"]` {
			t.Errorf("got %.40s with %v", m.row["big"], m.Headers)
		}
	}
}
