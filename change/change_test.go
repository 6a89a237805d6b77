package change

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

func TestDaysEqualTheStandardCalendar(t *testing.T) {
	for year := -4713; year < 300_000; year += 1 + max(0, year-2500)/3 {
		for month := range 14 {
			for _, day := range []int{0, 1, 28, 29, 30, 31, 32} {
				want := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
				got, exists := Days(int64(year), int64(month), int64(day))
				if exists != (want.Day() == day && int(want.Month()) == month) || exists && got != want.Unix()/86400 {
					t.Fatalf("%d-%d-%d gives %d, %t", year, month, day, got, exists)
				}
			}
		}
	}
}

func TestParse(t *testing.T) {
	money := Column{Type: Decimal, Precision: 12, Scale: 2}
	for _, c := range []struct {
		column     Column
		text, want string
	}{
		{Column{Type: Int}, "-9223372036854775808", "-9223372036854775808"},
		{Column{Type: Int}, "9223372036854775808", "bad"},
		{Column{Type: Int}, "", "bad"},
		{Column{Type: Int}, "1x", "bad"},
		{Column{Type: Bool}, "t", "1"},
		{money, "-0.05", "-5"},
		{money, "1.5", "span 1.50"},
		{money, "NaN", "span NaN"},
		{money, "1e5", "bad"},
		{Column{Type: Decimal, Precision: 18, Scale: 18}, "-0.999999999999999999", "span -0.999999999999999999"},
		{Column{Type: Decimal}, "100", "span 100"},
		{Column{Type: Bytes}, `\x6162`, "span ab"},
		{Column{Type: Bytes}, `ab`, "bad"},
		{Column{Type: Date}, "0001-02-03 BC", "-719495"},
		{Column{Type: Date}, "2020-00-01", "span 2020-00-01"},
		{Column{Type: Date}, "-infinity", "span -infinity"},
		{Column{Type: Date}, "01/02/2020", "bad"},
		{Column{Type: Timestamp}, "1969-12-31 23:59:59.5", "-500000"},
		{Column{Type: Timestamp}, "294276-12-31 23:59:59", "span 294276-12-31 23:59:59"},
		{Column{Type: TimestampTZ}, "1970-01-01 00:00:00-03:30", "12600000000"},
		{Column{Type: Time}, "-838:59:59", "-3020399000000"},
		{Column{Type: Time}, "00:00:00.1234567", "bad"},
		{Column{Type: TimeTZ}, "01:00:00+02", "82800000000"},
		{Column{Type: TimeTZ}, "24:00:00+00", "86400000000"},
	} {
		var b Batch
		v, err := b.Parse(&c.column, []byte(c.text))
		got := strconv.FormatInt(v.Int(), 10)
		switch {
		case err != nil:
			got = "bad"
		case c.column.Type == TimeTZ:
			got = strconv.FormatInt(v.TimeInUTC(), 10)
		case v.Kind == Span:
			got = "span " + string(b.Bytes(v))
		}
		if got != c.want {
			t.Errorf("%q as type %d gives %s, want %s", c.text, c.column.Type, got, c.want)
		}
	}
}

func TestSelection(t *testing.T) {
	for _, c := range []struct {
		globs, schema, table string
		want                 bool
	}{
		{"", "a", "b", true},
		{"shop.*,!shop.tmp_*", "shop", "orders", true},
		{" shop.* , !shop.tmp_* ,", "shop", "tmp_1", false},
		{"shop.*", "shopping", "orders", false},
		{"!*.log", "any", "thing", true},
		{"s.t?", "s", "té", true},
		{"s.a+b", "s", "aab", false},
		{"s.[x]/*", "s", "[x]/y\nz", true},
	} {
		s, err := ParseSelection(c.globs)
		name := TableName{c.schema, c.table}
		if err != nil || s.Has(name) != c.want {
			t.Errorf("%q has %s: %t, %v", c.globs, name, !c.want, err)
		}
	}
	if _, err := ParseSelection("orders"); err == nil {
		t.Error("a name without its schema, which can match nothing, is accepted")
	}
	s, _ := ParseSelection("s.*")
	if got, want := s.Without(TableName{"s", "it's,x"}), `--tables 's.*,!s.it'\''s?x'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBytesParseAsTheLibraryDecodesThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		digits := make([]byte, r.IntN(40))
		for i := range digits {
			if digits[i] = "0123456789abcdef"[r.IntN(16)]; r.IntN(40) == 0 {
				digits[i] = byte(r.IntN(256))
			}
		}
		var b Batch
		want, err := hex.DecodeString(string(digits))
		if v, ok := parseHex(&b, append([]byte(`\x`), digits...)); ok != (err == nil) || ok && !bytes.Equal(b.Bytes(v), want) {
			t.Fatalf("%q gives %x and %t", digits, b.Bytes(v), ok)
		}
	}
}
