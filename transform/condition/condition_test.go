package condition

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

var table = &change.Table{Columns: []change.Column{
	{Name: "n", Type: change.Int}, {Name: "u", Type: change.Uint}, {Name: "price", Type: change.Decimal, Precision: 10, Scale: 2},
	{Name: "big", Type: change.Decimal}, {Name: "f", Type: change.Float, Bits: 32}, {Name: "ok", Type: change.Bool},
	{Name: "Region", Type: change.Text}, {Name: "ship to", Type: change.Text, Declared: change.Declaration{Type: "bpchar"}},
	{Name: "id", Type: change.UUID}, {Name: "mood", Type: change.Enum}, {Name: "day", Type: change.Date}, {Name: "at", Type: change.TimestampTZ},
	{Name: "t", Type: change.Time}, {Name: "doc", Type: change.JSON}, {Name: "raw", Type: change.Bytes},
}}

// imageOf reads a row such as "n=1;Region=NULL". The other columns are not logged.
func imageOf(t testing.TB, b *change.Batch, row string) []change.Value {
	image := make([]change.Value, len(table.Columns))
	for pair := range strings.FieldsFuncSeq(row, func(r rune) bool { return r == ';' }) {
		name, text, _ := strings.Cut(pair, "=")
		i, err := table.Find(name), error(nil)
		if image[i].Kind = change.Null; text != "NULL" {
			image[i], err = b.Parse(&table.Columns[i], []byte(text))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return image
}

func plan(text string) (*Test, error) {
	c, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return c.Plan(table)
}

func mustPlan(t testing.TB, text string) *Test {
	test, err := plan(text)
	if err != nil {
		t.Fatal(err)
	}
	return test
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		where, row string
		want       Verdict
	}{
		{`n == 9007199254740993`, "n=9007199254740992", No},
		{`n == -9223372036854775808`, "n=-9223372036854775808", Yes},
		{`n < 9223372036854775808 && n > 0.5`, "n=9223372036854775807", Yes},
		{`u == 18446744073709551615 && u > 18_446_744_073_709_551_614 && u > -1`, "u=18446744073709551615", Yes},
		{`u > n`, "u=18446744073709551615;n=-1", Yes},
		{`price == 0.1 && price == "0.100" && price < 0.100000000000000000001 && 0.09 < price`, "price=0.10", Yes},
		{`Region != "é" && big == 123456789012345678901234567890.5`, "Region=;big=123456789012345678901234567890.50", Yes},
		{`big > 99999 && big == "NaN" && f > 1e30`, "big=NaN;f=NaN", Yes},
		{`f == 0.1 && f < 1`, "f=0.1", Yes},
		{`ok && !n && ok == true`, "ok=t;n=0", Yes},
		{`region in ["eu", "uk"] and region not in ["us"] and region matches "(?i)^EU$"`, "Region=eu", Yes},
		{`region == "EU" || region in [] || region contains "x" || region not startsWith "e"`, "Region=eu", No},
		{`$env["ship to"] == "eu" && $env["ship to"] endsWith "u" && $env["ship to"] == region`, "ship to=eu  ;Region=eu", Yes},
		{`id == "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11" && mood != "sad"`, "id=a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11;mood=ok", Yes},
		{`at == "2024-03-01T14:00:00.000001+02:00" && at > "2024-03-01 12:00:00" && at > day`, "at=2024-03-01 12:00:00.000001+00;day=2024-03-01", Yes},
		{`day == "1969-12-31" && day < "1969-12-31 00:00:01" && day > "1969-12-30T23:59:59Z" && at > day`, "day=1969-12-31;at=1969-12-31 00:00:01+00", Yes},
		{`day < "0001-01-01" && day == "0000-00-00" && at > "9999-12-31" && at == "infinity"`, "day=0000-00-00;at=infinity", Yes},
		{`t > "-01:00:00" && t < "100:00:00"`, "t=25:00:00", Yes},
		{`raw == b"\xff\x00a" && raw startsWith b"\xff" && raw != "\xff\x00a"`, `raw=\xff0061`, Yes},

		{`region == "eu" || region != "eu" || !(region == "eu") || region not in ["eu"] || region not contains "e" || n == u || !n`, "Region=NULL;n=NULL;u=1", No},
		{`region == nil && region == NULL && !(region != null) && region in ["eu", nil] && doc != nil`, "Region=NULL;doc=null", Yes},
		{`!(region == "eu" && n == 1)`, "Region=NULL;n=2", Yes},
		{`!(region == "eu" && n == 1)`, "Region=NULL;n=1", No},

		{`region == "eu"`, "", Unknown},
		{`!(region == nil)`, "", Unknown},
		{`region == "eu" && n == 1`, "n=1", Unknown},
		{`region == "eu" && n == 1`, "n=2", No},
		{`region == "eu" || n == 1`, "n=1", Yes},
		{`!logged(region) || region == "eu"`, "", Yes},
		{`!logged(region) || region == "eu"`, "Region=NULL", No},
		{`exists(zone) && zone == "eu" || !exists(zone) && exists(n)`, "", Yes},
	} {
		var b change.Batch
		if got := mustPlan(t, c.where).Of(&b, imageOf(t, &b, c.row)); got != c.want {
			t.Errorf("%s of %s is %d, want %d", c.where, c.row, got, c.want)
		}
	}
}

func TestNumbersCompareAsFractionsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	number := func(places int) string {
		return new(big.Rat).SetFrac64(random.Int64N(41)-20, []int64{1, 4, 100}[random.IntN(3)]).FloatString(places)
	}
	for range 2000 {
		var b change.Batch
		column := []string{"n", "price", "big"}[random.IntN(3)]
		value, literal := number(map[string]int{"price": 2, "big": random.IntN(4)}[column]), number(random.IntN(4))
		x, _ := new(big.Rat).SetString(value)
		y, _ := new(big.Rat).SetString(literal)
		order, image := x.Cmp(y), imageOf(t, &b, column+"="+value)
		for operator, want := range map[string]bool{"<": order < 0, "<=": order <= 0, "==": order == 0, "!=": order != 0, ">=": order >= 0, ">": order > 0} {
			if got := mustPlan(t, fmt.Sprint(column, operator, literal)).Of(&b, image); got != verdict(want) {
				t.Fatalf("%s=%s %s %s is %d", column, value, operator, literal, got)
			}
		}
	}
}

func TestMistakesNameTheFix(t *testing.T) {
	for where, want := range map[string]string{
		`region = "eu"`: "write it like", `n == 1 AND u == 1`: "write it like", `(n == 1`: "write it like", `n == 1; true`: "is no condition",
		`n + 1 == 2`: "no arithmetic", `n == now()`: "no arithmetic", `"eu"`: "is no condition", `n in 1..3`: "is no condition", `n > nil`: "== nil",
		`region matches "("`: "RE2", `region contains n`: "in quotes", `logged(1)`: "is not a column", `1 == 1`: "is not a column",
		`regoin == "eu"`: `did you mean "Region"`, `region == 1`: "a string in quotes", `n == "one"`: "a number", `n == 1e3`: "without an exponent",
		`day == "2024-02-30"`: "2024-03-01", `at == "2024-03-01 12:00:00.0000001"`: "2024-03-01", `id == "x"`: "UUID", `mood > "ok"`: "whose order",
		`doc == "{}"`: "only be compared with nil", `n == f`: "cannot be compared", `n contains "1"`: "takes text", `region`: "neither true nor false",
		`ok == "true"`: `compared with "true": write`,
	} {
		if _, err := plan(where); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", where, err, want)
		}
	}
}

const (
	everyKind = `region in ["uk", "eu"] && price >= 9.5 && big > n && at > day && region matches "^e" && doc == nil`
	fullRow   = "Region=eu;price=9.50;big=3.5;n=3;at=2024-03-01 12:00:00+00;day=2024-03-01;doc=NULL"
)

func TestRowsAllocateNothing(t *testing.T) {
	var b change.Batch
	test, image := mustPlan(t, everyKind), imageOf(t, &b, fullRow)
	if test.Of(&b, image) != Yes || testing.AllocsPerRun(100, func() { test.Of(&b, image) }) > 0 {
		t.Error("the row fails, or allocates")
	}
}

func BenchmarkOf(b *testing.B) {
	batch := new(change.Batch)
	test, image := mustPlan(b, `region == "eu" && price >= 9.5`), imageOf(b, batch, fullRow)
	for b.Loop() {
		test.Of(batch, image)
	}
}
