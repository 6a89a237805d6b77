package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const pgTypeSetup = `
	create extension hstore; create extension ltree; create extension citext; create extension isn; create extension vector;
	create type mood as enum ('très, bien', '', 'NULL', 'it''s "so"');
	create type pair as (n int, t text);
	create type floatrange as range (subtype = float8);
	create domain price as numeric(7,2); create domain net_price as price; create domain prices as net_price[]`

// pgRandomFunctions make values whose sizes vary widely, and text full of what needs quoting.
const pgRandomFunctions = `
	create function n(below int) returns int language sql as 'select floor(random() * below)::int';
	create function big() returns int8 language sql as $$ select ('x' || md5(random()::text))::bit(64)::int8 >> n(64) $$;
	create function f() returns float8 language sql as 'select (random() - 0.5) * 10 ^ (n(60) - 30)';
	create function p() returns point language sql as 'select point(f(), f())';
	create function digits(most int) returns text language sql as $$ select '0' || substr(translate(md5(random()::text) || md5(random()::text), 'abcdef', '000999'), 1, n(most + 1)) $$;
	create function t() returns text language sql as $$ select coalesce(string_agg(
		case n(3) when 0 then chr(1 + n(50000)) when 1 then (array['NULL', '=>', '😀'])[1 + n(3)] else substr(E' ,;:{}"\\\n''', 1 + n(10), 1) end, ''), '')
		from generate_series(1, n(6)) $$;
	create function at() returns timestamp language sql as $$ select timestamp '0001-01-02' + n(3650000) * interval '1 day' + random() * interval '1 day' $$;
	create function bytes(j json) returns bytea language sql as $$ select decode(j #>> '{}', 'base64') $$;
	create function unscaled(j json) returns numeric language sql strict as $$ select
		sum(get_byte(b, i) * 256::numeric ^ (length(b) - 1 - i)) - get_byte(min(b), 0) / 128 * 256::numeric ^ min(length(b))
		from bytes(j) b, generate_series(0, length(b) - 1) i $$;
	create function xy(j json) returns point language sql as $$ select point((j->>'x')::float8, (j->>'y')::float8) $$;
	create function xys(j json) returns text language sql as $$ select string_agg(xy(e)::text, ',') from json_array_elements(j) e $$`

// pgRandomTypes gives a type, SQL for a random value, and SQL that makes the value again from j, which is what the
// formats json and debezium wrote. "" is j's text, and "-" is not checked.
var pgRandomTypes = [][4]string{
	{"bool", "n(2) = 0"}, {"int2", "n(65536) - 32768"}, {"int4", "big() >> 32"}, {"int8", "big()"}, {"oid", "big() & 4294967295"},
	{"float4", "f()"}, {"float8", "f() * 1e200"},
	{"numeric(12,3)", "'-' || digits(9) || '.' || digits(2)", "", "unscaled(j) * 0.001"},
	{"numeric(60,20)", "(2 * n(2) - 1) * (digits(40) || '.' || digits(19))::numeric", "", "unscaled(j) * 1e-20"},
	{"numeric", "trim_scale((2 * n(2) - 1) * (digits(40) || '.' || digits(40))::numeric)", "", "trim_scale(unscaled(j->'value') * ('1e-' || (j->>'scale'))::numeric)"},
	{"net_price", "n(10000000) / 100.0", "", "unscaled(j) * 0.01"}, {"money", "big() * 0.01", "", "unscaled(j) * 0.01"},
	{"text", "t()"}, {"varchar(30)", "t()"}, {"char(30)", "t()"}, {"name", "t()"}, {`"char"`, "chr(1 + n(127))"}, {"citext", "t()"},
	{"bytea", "convert_to(t(), 'UTF8')", "bytes(j)", "bytes(j)"}, {"uuid", "md5(t())"}, {"mood", "(enum_range(null::mood))[1 + n(4)]"},
	{"jsonb", "jsonb_build_object(t(), big())", "j #>> '{}'"}, {"xml", "xmlelement(name a, big())"},
	{"bit(1)", "n(2)", "", "(j::text)::bool::int"}, {"bit(70)", "big()", "", "-"}, {"varbit", "substr(big()::bit(64)::text, 1, n(65))", "", "-"},
	{"date", "at()", "", "date '1970-01-01' + j::text::int"}, {"time", "at()", "", "time '00:00' + (j || ' us')::interval"},
	{"timetz", "at()::time || '+00'"}, {"timestamptz", "at() at time zone 'Europe/Dublin'"},
	{"timestamp", "at()", "", "timestamp 'epoch' + (j || ' us')::interval"}, {"timestamp(3)", "at()", "", "timestamp 'epoch' + (j || ' ms')::interval"},
	{"interval", "make_interval(0, n(999) - 500, 0, n(99) - 50) + (big() || ' us')::interval", "", "-"},
	{"interval(6)", "(big() || ' us')::interval", "", "j || ' us'"},
	{"inet", "inet '::' + abs(big() / 2)"}, {"cidr", "network(set_masklen(inet '0.0.0.0' + n(2000000000), n(33)))"},
	{"macaddr", "left(md5(t()), 12)"}, {"macaddr8", "left(md5(t()), 16)"},
	{"int8range", "int8range(big(), null)"}, {"numrange", "numrange(null, f()::numeric, '[]')"}, {"tstzrange", "tstzrange(at(), 'infinity')"},
	{"int4multirange", "int4multirange(int4range(n(5), 5), int4range(9, 9 + n(3)))"}, {"floatrange", "floatrange(f(), null)"}, {"pair", "row(n(9), t())"},
	{"tsvector", "array_to_tsvector(array['a' || t()])"}, {"tsquery", "'a & !b' || n(9)"}, {"pg_lsn", "pg_lsn '0/0' + n(2000000000)"},
	{"ltree", "'a.' || digits(9)"}, {"isbn", "'039304' || n(10) || '02?'"},
	{"hstore", "hstore(array[t(), t(), t()], array[t(), null, t()])", "select hstore(array_agg(key), array_agg(value)) from json_each_text(j)",
		"select hstore(array_agg(key), array_agg(value)) from json_each_text((j #>> '{}')::json)"},
	{"point", "p()", "xy(j)", "xy(j)"}, {"circle", "circle(p(), abs(f()))", "circle(xy(j->'center'), (j->>'radius')::float8)", "circle(xy(j->'center'), (j->>'radius')::float8)"},
	{"line", "format('{1,%s,%s}', f(), f())", "format('{%s,%s,%s}', j->'a', j->'b', j->'c')", "format('{%s,%s,%s}', j->'a', j->'b', j->'c')"},
	{"lseg", "lseg(p(), p())", "xys(j)", "-"}, {"box", "box(point(n(9), f()), point(-1, 1e40))", "xys(j)", "-"},
	{"polygon", "concat_ws(',', p(), p(), p())", "xys(j)", "-"},
	{"path", "format(case n(2) when 0 then '[%s,%s]' else '(%s,%s)' end, p(), p())",
		"format(case j->>'closed' when 'false' then '[%s]' else '(%s)' end, xys(j->'points'))", "-"},
	{"vector", "array[f(), f(), 0]"}, {"halfvec", "array[random(), n(60000)]"},
	{"sparsevec", "array[f() * n(2), 0, f() * n(2), 0, 1]::vector", pgSparseAgain, pgSparseAgain},
}

const pgSparseAgain = `select '{' || string_agg(format('%s:%s', e->0, e->1), ',') || '}/' || (j->'dimensions') from json_array_elements(j->'vector') e`

// The server judges: it turns what each format wrote back into a value, whose text must be the stored one's.
func TestPostgresRandomValuesOfEveryTypeComeBackAsWritten(t *testing.T) {
	const rows = 60
	columns, values := []string{"id int primary key"}, []string{"g"}
	for i, c := range pgRandomTypes {
		random := fmt.Sprintf("(%s)::%s", c[1], c[0])
		columns = append(columns, fmt.Sprintf("v%d %s, a%[1]d %s[]", i, c[0]))
		values = append(values, fmt.Sprintf("case when n(9) > 0 then %s end, (select coalesce(array_agg(x order by k), '{}') from "+
			"(select k, case when n(5) > 0 then %[1]s end x from generate_series(1, g %% 4) k) e)", random))
	}
	db := pgDatabase(t, pgTypeSetup, pgRandomFunctions, "create table t ("+strings.Join(columns, ", ")+")")
	feeds := []*feed{fileFeed(db, "--tables", "public.t").catchUp(), fileFeed(db, "--tables", "public.t", "--format", "debezium", "--with", "schemas.enable=false").catchUp()}
	db.exec("select setseed(0.5)", fmt.Sprintf("insert into t select %s from generate_series(1, %d) g", strings.Join(values, ", "), rows))

	for format, f := range feeds {
		pgExpectCopyLikeLog(f.catchUp())
		var images []map[string]json.RawMessage
		for _, r := range f.records() {
			images = append(images, r.envelope(t).After)
		}
		all, err := json.Marshal(images)
		must(t, err)
		db.exec("drop table if exists got", fmt.Sprintf(`create unlogged table got as select (image->>'id')::int id, key, e.value
			from json_array_elements(convert_from('\x%x', 'UTF8')::json) image, json_each(image) e`, all))
		for i, c := range pgRandomTypes {
			again := c[2+format]
			switch again {
			case "-":
				continue
			case "":
				again = "j #>> '{}'"
			}
			again = fmt.Sprintf("case when j::text <> 'null' then (%s)::%s end", again, c[0])
			compared := db.query(fmt.Sprintf(`
				select v%d::text, (%s)::text from t join got using (id), lateral (select value j) _ where key = 'v%[1]d' union all
				select a%[1]d::text, (select coalesce(array_agg(%[2]s), '{}') from json_array_elements(value) j)::text from t join got using (id) where key = 'a%[1]d'`, i, again))
			if len(compared) != 2*rows {
				t.Fatalf("%v: %s has %d values, want %d", f.flags, c[0], len(compared), 2*rows)
			}
			for _, pair := range compared {
				if pair[0] != pair[1] {
					t.Errorf("%v: the %s %q came back as %q", f.flags, c[0], pair[0], pair[1])
					break
				}
			}
		}
	}
}
