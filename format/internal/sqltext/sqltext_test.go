package sqltext

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestEachTypeHasItsTextAndAllocatesNothing(t *testing.T) {
	const pg, my = change.Postgres, change.MySQL
	labels := []string{"a", "b", "c"}
	for _, c := range []struct {
		server     string
		column     change.Column
		text, want string
	}{
		{pg, change.Column{Type: change.Bool}, "t", "1"},
		{my, change.Column{Type: change.Int, Bits: 8}, "-7", "-7"},
		{my, change.Column{Type: change.Uint, Bits: 64}, "18446744073709551615", "18446744073709551615"},
		{my, change.Column{Type: change.Float, Bits: 32}, "5.61", "5.61"},
		{my, change.Column{Type: change.Float, Bits: 64}, "1e-7", "0.0000001"},
		{my, change.Column{Type: change.Decimal, Precision: 6, Scale: 2}, "0.90", "0.90"},
		{pg, change.Column{Type: change.Decimal}, "NaN", "NaN"},
		{my, change.Column{Type: change.Date}, "2024-03-01", "2024-03-01"},
		{my, change.Column{Type: change.Time, Scale: 2}, "-838:59:58.5", "-838:59:58.50"},
		{pg, change.Column{Type: change.TimeTZ}, "01:02:03-05:30", "06:32:03"},
		{pg, change.Column{Type: change.TimestampTZ, Scale: 3}, "2020-01-02 03:04:05.6+01", "2020-01-02 02:04:05.600"},
		{my, change.Column{Type: change.Timestamp}, "0000-00-00T00:00:00", "0000-00-00 00:00:00"},
		{my, change.Column{Type: change.Enum, Labels: labels}, "c", "3"},
		{my, change.Column{Type: change.Enum, Labels: labels}, "", "0"},
		{pg, change.Column{Type: change.Enum, Labels: labels}, "c", "c"},
		{my, change.Column{Type: change.Set, Labels: labels}, "a,c", "5"},
		{my, change.Column{Type: change.BitString, Length: 10}, "1000000001", "513"},
		{my, change.Column{Type: change.Bytes}, `\x00ff`, "\x00\xff"},
	} {
		var b change.Batch
		v, err := b.Parse(&c.column, []byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		write, got := For(c.server, &c.column), []byte(nil)
		if allocations := testing.AllocsPerRun(3, func() { got = write(got[:0], &b, v) }); string(got) != c.want || allocations > 0 {
			t.Errorf("%s gives %q with %v allocations, want %q", c.text, got, allocations, c.want)
		}
	}
}
