package connect

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func arrayOf(element change.Column) change.Column {
	return change.Column{Type: change.Array, Element: &element}
}

var (
	int4Column  = change.Column{Type: change.Int, Bits: 32}
	timeColumn  = change.Column{Type: change.Time, Scale: 6}
	stampColumn = change.Column{Type: change.Timestamp, Scale: 6}
	spanColumn  = change.Column{Type: change.Interval, Scale: 6}
)

// samples has a value of each type.
var samples = []struct {
	column change.Column
	text   string
}{
	{change.Column{Type: change.Bool}, "t"}, {int4Column, "-7"}, {change.Column{Type: change.Uint, Bits: 64}, "7"},
	{change.Column{Type: change.Float, Bits: 64}, "1e-7"}, {change.Column{Type: change.Money, Scale: 2}, "-$1,234.50"},
	{change.Column{Type: change.Decimal}, "123456789012345678901234567890123456789.50"},
	{change.Column{Type: change.Decimal, Precision: 5, Scale: 2}, "1.50"},
	{change.Column{Type: change.Text}, "é\n"}, {change.Column{Type: change.Bytes}, `\xfbff`}, {change.Column{Type: change.Opaque}, "(1,x)"},
	{change.Column{Type: change.BitString, Length: 10}, "0100000001"},
	{change.Column{Type: change.Date}, "0044-03-15 BC"}, {change.Column{Type: change.Date}, "infinity"},
	{timeColumn, "01:02:03.5"}, {change.Column{Type: change.TimeTZ}, "01:02:03-05:30"},
	{stampColumn, "2020-01-02 03:04:05.678"}, {change.Column{Type: change.TimestampTZ}, "294276-12-31 23:59:59+00"},
	{spanColumn, "P-1Y-2M3DT-4H-5M-6.7S"},
	{change.Column{Type: change.Hstore}, `"a key of more than thirty-two bytes"=>"\"", "b"=>NULL`},
	{change.Column{Type: change.Geometry}, "0101000020E6100000000000000000F03F0000000000000040"},
	{change.Column{Type: change.Vector, Bits: 32}, "[1,2.5]"}, {change.Column{Type: change.SparseVector}, "{1:0.5,4:2}/5"},
	{change.Column{Type: change.Point}, "(1,2)"}, {change.Column{Type: change.Line}, "{1,2,3}"}, {change.Column{Type: change.Circle}, "<(1,2),3>"},
	{change.Column{Type: change.Segment}, "[(1,2),(3,4)]"}, {change.Column{Type: change.Box}, "(3,4),(1,2)"},
	{change.Column{Type: change.Path}, "[(1,2),(3,4)]"}, {change.Column{Type: change.Polygon}, "((1,2),(3,4),(5,0))"},
	{arrayOf(int4Column), "{1,NULL}"}, {arrayOf(change.Column{Type: change.Text}), `{a,"\\ \"",""}`},
	{arrayOf(change.Column{Type: change.Hstore}), `{"\"a\"=>\"\\\\\""}`}, {arrayOf(arrayOf(spanColumn)), `{"{P1D,NULL}"}`},
}

func withModes(m Modes) Mapper { return Mapper{Modes: m, Schemas: true} }

var readable = Mapper{Modes: Modes{Decimals: DecimalString}, Readable: true}

// everyMode has each value of each mode at least once.
var everyMode = []Mapper{
	withModes(Modes{}), readable,
	withModes(Modes{Times: TimeConnect, Decimals: DecimalDouble, Binary: BinaryHex, Intervals: IntervalString, Hstores: HstoreMap, UnknownAsBytes: true}),
	withModes(Modes{Times: TimeISOString, Decimals: DecimalString, Binary: BinaryBase64URL, PreciseUnsigned: true, ArraysAsText: true}),
	withModes(Modes{Times: TimeNanoseconds, Binary: BinaryBase64, MoneyScale: new(4)}),
	withModes(Modes{Times: TimeStructured}), withModes(Modes{Times: TimeMicroseconds}), withModes(Modes{Times: TimeAdaptiveMicroseconds}),
}

func mappingOf(config Mapper, kind string, c *change.Column) Mapping {
	config.Server = kind
	return config.Map(c)
}

func TestNoTypeAllocatesInAnyMode(t *testing.T) {
	for _, config := range everyMode {
		for _, s := range samples {
			m, parse, text := mappingOf(config, change.Postgres, &s.column), s.column.Parser(), []byte(s.text)
			var b change.Batch
			var dst []byte
			allocations := testing.AllocsPerRun(10, func() {
				b.Reset()
				v, ok := parse(&b, text)
				var err error
				if dst, err = m.Write(dst[:0], &b, v); !ok || err != nil {
					t.Fatalf("%+v: %s is refused: %v", config.Modes, s.text, err)
				}
			})
			if allocations > 0 || !json.Valid(dst) || !config.Readable && !json.Valid([]byte(m.Zero)) {
				t.Errorf("%+v: %s takes %v allocations and gives %s; its zero is %s", config.Modes, s.text, allocations, dst, m.Zero)
			}
		}
	}
}

func FuzzAnyTextGivesJSONOrAnError(f *testing.F) {
	for i, s := range samples {
		f.Add(uint8(i), uint8(i), s.text)
	}
	f.Add(uint8(len(samples)-4), uint8(1), "[0:1][-2:-2]={{1},{NULL}}")
	f.Fuzz(func(t *testing.T, sample, mode uint8, text string) {
		c := &samples[int(sample)%len(samples)].column
		if value, err := mappingOf(everyMode[int(mode)%len(everyMode)], change.Postgres, c).Written(c, text); err == nil && !json.Valid([]byte(value)) {
			t.Errorf("%q as type %d gives %s", text, c.Type, value)
		}
	})
}

func TestModesAtTheirLimits(t *testing.T) {
	const pg, my = change.Postgres, change.MySQL
	yen, dinar := change.Column{Type: change.Money}, change.Column{Type: change.Money, Scale: 3}
	date, sparse := change.Column{Type: change.Date}, change.Column{Type: change.SparseVector}
	for _, c := range []struct {
		server string
		modes  Modes
		column change.Column
		// want is the value, or the option that the error names.
		text, want string
	}{
		{pg, Modes{Decimals: DecimalString}, yen, "$12.34", `"1234"`},
		{pg, Modes{}, yen, "$0.01", `"ZA=="`},
		{pg, Modes{}, dinar, "$0.10", `"AQ=="`},
		{pg, Modes{}, dinar, "$0.11", "--with money.fraction.digits=3"},
		{pg, Modes{MoneyScale: new(3)}, dinar, "$0.11", `"Cw=="`},
		{pg, Modes{Decimals: DecimalDouble}, change.Column{Type: change.Decimal}, strings.Repeat("9", 400), "--with decimal.handling.mode=string"},
		{pg, Modes{}, spanColumn, "PT8.2S", "8200000"},
		{pg, Modes{}, spanColumn, "P300YT0.000001S", "9467280000000001"},
		{pg, Modes{}, spanColumn, "PT-2562047788H-54.775808S", "-9223372036854775808"},
		{pg, Modes{}, spanColumn, "P1DT2562047764H54.775808S", "--with interval.handling.mode=string"},
		{pg, Modes{}, spanColumn, "P178000000Y", "--with interval.handling.mode=string"},
		{pg, Modes{}, spanColumn, "infinity", "--with interval.handling.mode=string"},
		{pg, Modes{Times: TimeStructured}, spanColumn, "PT2562047788H", "--with interval.handling.mode=string"},
		{pg, Modes{Intervals: IntervalString}, spanColumn, "PT-0.5S", `"P0Y0M0DT0H0M-0.5S"`},
		{pg, Modes{Intervals: IntervalString}, spanColumn, "PT10S", `"P0Y0M0DT0H0M10S"`},
		{pg, Modes{Intervals: IntervalString}, spanColumn, "-infinity", `"-infinity"`},
		{pg, Modes{Times: TimeConnect}, stampColumn, "1969-12-31 23:59:59.999999", "-1"},
		{pg, Modes{Times: TimeNanoseconds}, stampColumn, "2262-04-11 23:47:16.854775", "9223372036854775000"},
		{pg, Modes{Times: TimeNanoseconds}, stampColumn, "2262-04-11 23:47:16.854776", "--with time.precision.mode=isostring"},
		{pg, Modes{}, stampColumn, "294276-12-31 23:59:59", "--with time.precision.mode=isostring"},
		{pg, Modes{Times: TimeISOString}, stampColumn, "294276-12-31 23:59:59", `"+294276-12-31T23:59:59Z"`},
		{pg, Modes{Times: TimeISOString}, timeColumn, "24:00:00", `"24:00:00Z"`},
		{pg, Modes{}, arrayOf(int4Column), "{{1},{2}}", "--with array.handling.mode=string"},
		{pg, Modes{}, arrayOf(int4Column), "[0:0]={1}", "--with array.handling.mode=string"},
		{pg, Modes{}, arrayOf(change.Column{Type: change.Enum}), "{NULL}", "--with array.handling.mode=string"},
		{pg, Modes{}, sparse, "{40000:1}/40000", "--with schemas.enable=false"},
		{pg, Modes{}, change.Column{Type: change.SparseVector, Length: 40000}, "{40000:1}/40000", `{"dimensions":40000,"vector":[[40000,1.0]]}`},
		{my, Modes{Times: TimeConnect}, timeColumn, "-00:00:01", "--with time.precision.mode=microseconds"},
		{my, Modes{Times: TimeISOString}, timeColumn, "24:00:01", "--with time.precision.mode=microseconds"},
		{my, Modes{Times: TimeAdaptive}, change.Column{Type: change.Time}, "838:59:59", "3020399000000"},
		{my, Modes{Times: TimeStructured}, date, "2020-00-01", `{"year":2020,"month":0,"day":1,"specialValue":null}`},
		{my, Modes{Times: TimeStructured}, stampColumn, "2020-02-31T01:02:03",
			`{"year":2020,"month":2,"day":31,"hour":1,"minute":2,"second":3,"nanos":0,"specialValue":null,"precision":6}`},
		{my, Modes{Times: TimeISOString}, date, "0050-01-02", `"0050-01-02Z"`},
		{my, Modes{Times: TimeISOString, AdjustYears: true}, date, "0069-12-31", `"2069-12-31Z"`},
		{my, Modes{Times: TimeISOString, AdjustYears: true}, stampColumn, "0072-02-29 01:02:03", `"1972-02-29T01:02:03Z"`},
		{my, Modes{Times: TimeISOString, AdjustYears: true}, date, "0100-01-01", `"0100-01-01Z"`},
	} {
		got, err := mappingOf(withModes(c.modes), c.server, &c.column).Written(&c.column, c.text)
		if err == nil && got != c.want || err != nil && (!strings.HasPrefix(c.want, "--with") || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s %+v: %.40s gives %s, %v; want %s", c.server, c.modes, c.text, got, err, c.want)
		}
	}
}

func TestMalformedTextIsRefused(t *testing.T) {
	for kind, texts := range map[change.Type][]string{
		change.Array:        {"", "1", "{1", "{1,}", "{,1}", "{1}}", "{1}{2}", `{"1}`, `{"1"2}`, "{x}", "[0]={1}"},
		change.Hstore:       {`"a"`, `"a"=>`, `a=>b`, `"a"=>"b", `, `"a"=>"b""c"=>"d"`},
		change.Interval:     {"", "1 day", "P1", "PT1.1234567S", "P1D1Y"},
		change.Polygon:      {"", "()", "((1,2),(3))", "((1,x))", "(1,2"},
		change.SparseVector: {"", "{1:1}", "{1}/2", "{1:x}/2"},
	} {
		c := &change.Column{Type: kind, Element: &int4Column}
		config := readable
		config.Intervals = IntervalString
		for _, text := range texts {
			if got, err := mappingOf(config, change.Postgres, c).Written(c, text); !errors.Is(err, ErrMalformed) {
				t.Errorf("%q as type %d gives %s, %v", text, kind, got, err)
			}
		}
	}
}
