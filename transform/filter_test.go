package transform

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

type postgresLog struct{ change.Log }

func (postgresLog) Server() change.Server { return change.Server{Kind: change.Postgres} }

var seats = &change.Table{
	TableName: change.TableName{Schema: "s", Name: "Seats"}, Key: []int{0}, UniqueKeys: [][]int{{0}, {1}},
	Columns: []change.Column{{Name: "id", Type: change.Text}, {Name: "code", Type: change.Text}, {Name: "zone", Type: change.Text}, {Name: "seen", Type: change.Text}},
}

func parsed[T any](t *testing.T, parse func(string) ([]T, error), text string) []T {
	list, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

// sifted applies a change such as "1aex>1bex", with a character for each column and ? for one that is not logged.
// It returns the operations' letters, in upper case for rows that have the other key.
func sifted(t *testing.T, config Config, log change.Log, op change.Op, images string) string {
	var b change.Batch
	row := change.Row{Table: seats, Op: op}
	before, after, _ := strings.Cut(images, ">")
	for target, text := range map[*change.Image]string{&row.Before: before, &row.After: after} {
		if text != "" {
			image, values := b.NewImage(len(text))
			for i := range text {
				if *target = image; text[i] != '?' {
					values[i] = b.Add([]byte{text[i]})
				}
			}
		}
	}
	p, err := New(config, log, slog.New(slog.DiscardHandler)).Plan(seats)
	if err == nil {
		err = p.Apply(t.Context(), &b, &row, true)
	}
	got := ""
	for i, r := range b.Rows {
		letter := " cudtr"[r.Op : r.Op+1]
		if r.OtherKey != (change.Image{}) {
			letter = strings.ToUpper(letter)
		}
		if got += letter; r.Paired != (i == 1) || r.Op == change.Insert && b.Image(r.Before) != nil ||
			r.Op == change.Delete && (b.Image(r.After) != nil || b.Image(r.Before) == nil) {
			t.Errorf("%s: row %d is %+v", images, i, r)
		}
	}
	if err != nil {
		got += err.Error()
	}
	return got
}

func TestWhatBecomesOfAChange(t *testing.T) {
	pg, my := postgresLog{}, mysqlLog{}
	skip := func(op change.Op) Config { return Config{Skipped: []change.Op{op}} }
	ignore := func(rule string) Config {
		return Config{EventFilters: parsed(t, ParseEventFilters, `{matcher = ["s.seats"], `+rule+`}`)}
	}
	where := func(text string) Config {
		return Config{RowFilters: parsed(t, ParseRowFilters, `[{matcher = ["s.seats"], where = '`+text+`'}, {matcher = ["s.other"], where = 'false'}]`)}
	}
	zone, quiet := where(`zone == "e"`), ignore(`ignore-update-only-columns = ["SEEN", "code"]`)
	masked, skipping, otherCase := zone, zone, zone
	masked.Masks, skipping.Skipped, otherCase.CaseSensitive = []Mask{{Columns: patterns(t, ".*zone"), Asterisks: 1}}, []change.Op{change.Delete}, true
	outbox := func(c Config) Config {
		c.Outbox = func(change.TableName) bool { return true }
		return c
	}
	const u, moved = change.Update, "1aex>2aex"
	for i, c := range []struct {
		config       Config
		log          change.Log
		op           change.Op
		images, want string
	}{
		{Config{}, my, u, moved, "DC"}, {Config{}, my, u, "1aex>1bex", "u"}, {Config{Split: SplitNone}, my, u, moved, "u"},
		{Config{Split: SplitUnique}, my, u, "1aex>1bex", "dc"}, {Config{Split: SplitUnique}, pg, u, ">1bex", "u"},
		{Config{Keys: []change.Patterns{patterns(t, ".*zone")}}, my, u, "1aex>1awx", "DC"},

		{skip(u), pg, u, moved, "DC"}, {skip(change.Insert), pg, u, moved, "D"}, {skip(change.Delete), pg, u, moved, "C"},
		{skip(u), my, u, moved, ""}, {skip(change.Insert), my, u, moved, "DC"}, {skip(change.Delete), my, u, moved, "DC"},
		{skip(u), pg, u, ">1aex", ""}, {skip(change.Truncate), my, change.Truncate, "", ""}, {skip(change.Insert), my, change.Read, ">1aex", "r"},

		{ignore(`ignore-event = ["update"]`), pg, u, moved, ""}, {ignore(`ignore-event = ["delete"]`), my, u, moved, "C"},
		{ignore(`ignore-event = ["all dml"]`), my, change.Truncate, "", "t"}, {ignore(`ignore-event = ["all ddl"]`), my, change.Truncate, "", ""},
		{quiet, my, u, "1aex>1aey", ""}, {quiet, my, u, "1aex>1awy", "u"}, {quiet, my, u, "1aex>1bex", "u"},
		{quiet, my, u, "1???>1??y", ""}, {quiet, my, u, "1???>1?ey", "u"}, {quiet, pg, u, ">1aey", "u"},

		{zone, my, change.Insert, ">1aex", "c"}, {zone, my, change.Read, ">1awx", ""}, {zone, my, change.Delete, "1awx", ""}, {zone, my, change.Truncate, "", "t"},
		{zone, my, u, "1aex>1aey", "u"}, {zone, my, u, "1awx>1awy", ""}, {zone, my, u, moved, "DC"},
		{zone, my, u, "1aex>2awx", "d"}, {zone, my, u, "1awx>2aex", "c"}, {skipping, my, u, "1aex>1awx", ""},
		{masked, my, change.Insert, ">1aex", "c"}, {otherCase, my, change.Insert, ">1awx", "c"},
		{outbox(zone), my, u, "1awx>2aex", "u"}, {outbox(skip(u)), pg, u, moved, ""}, {outbox(ignore(`ignore-event = ["update"]`)), my, u, moved, ""},
		{where(`id == "1"`), pg, u, ">1aex", "u"}, {where(`!logged(zone) || zone == "e"`), pg, u, ">1awx", "d"},
	} {
		if got := sifted(t, c.config, c.log, c.op, c.images); got != c.want {
			t.Errorf("case %d, %s: got %q, want %q", i, c.images, got, c.want)
		}
	}
	if got := sifted(t, zone, pg, u, ">1aex"); !strings.HasPrefix(got, `its row filter needs the column zone, which is not logged in the old row: run ALTER TABLE "s"."Seats"`) {
		t.Errorf("got %s", got)
	}
}

func TestSelectorsGoByTheLastGlobOfTheFirstRule(t *testing.T) {
	for columns, want := range map[string]string{
		`"*", "!*E", "zone"`: "id zone seen", `"i?", "[!a-y]*"`: "id zone", `"code"`: "code",
		`"zone"`: "its column selector leaves out id, and with it every key: select that column, or choose another key with message.key.columns",
	} {
		config := Config{Selectors: parsed(t, ParseSelectors, `[{matcher = ["s.*"], columns = [`+columns+`]}, {matcher = ["*.*"], columns = ["id"]}]`)}
		var got []string
		if p, err := New(config, mysqlLog{}, slog.New(slog.DiscardHandler)).Plan(seats); err != nil {
			got = append(got, err.Error())
		} else {
			for i := range p.view.Shown {
				got = append(got, p.table.Columns[i].Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s selects %s", columns, got)
		}
	}
}
