package canal

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
)

func variants() map[string]change.Format {
	plain := Default(formattest.Feed)
	extension, compatible := plain, plain
	extension.Extension, compatible.ContentCompatible = true, true
	return map[string]change.Format{"plain": plain, "extension": extension, "compatible": compatible}
}

func TestTheManualsExamples(t *testing.T) {
	keyOnly := new(change.Batch)
	formattest.AddRow(t, keyOnly, formattest.Animal, change.Update, nil, []string{"7", "Kea", formattest.Null, "1.05"})
	formattest.AddRow(t, keyOnly, formattest.Animal, change.Delete, []string{"7", formattest.Unlogged, formattest.Unlogged, formattest.Unlogged}, nil)
	formattest.Page{Name: "canal.md", Variants: variants(), Changes: map[string]*change.Batch{"unlogged": keyOnly}}.Check(t)
}

func TestRowsAllocateNothing(t *testing.T) {
	for _, format := range variants() {
		formattest.AllocatesNothing(t, format)
	}
}

func BenchmarkUpdates(b *testing.B) { formattest.Benchmark(b, Default(formattest.Feed)) }

func TestAMaskedEnumIsItsMask(t *testing.T) {
	b, out := new(change.Batch), new(change.Messages)
	table := &change.Table{Columns: []change.Column{{Name: "e", Type: change.Enum, SQLType: "enum('a')", Labels: []string{"a"}}}}
	formattest.AddRow(t, b, table, change.Insert, nil, []string{"***"})
	b.Rows[0].View = &change.View{Shown: []change.Treatment{{Masked: true}}}
	err := Default(formattest.Feed).NewEncoder(formattest.Server, true).Encode(b, out)
	if want := `"mysqlType":{"e":"longtext"},"old":null,"data":[{"e":"***"}]`; err != nil || !strings.Contains(string(out.Values), want) {
		t.Errorf("got %s: %v", out.Values, err)
	}
}

func TestAStatementsType(t *testing.T) {
	for statement, want := range map[string]string{
		"create unique index i on t (a, b)":                                          "CINDEX",
		"/* why */ ALTER TABLE `a b`.`t` ADD KEY i (a, b) COMMENT 'x, y'":            "CINDEX",
		"alter table t add constraint f foreign key (a) references u (a), lock=none": "CINDEX",
		"alter table zoo.t add primary key(a)":                                       "CINDEX",
		"drop index i on t":                                                          "DINDEX",
		"alter table t -- add a int,\n drop primary key":                             "DINDEX",
		"alter table t add index (a), add b int":                                     "ALTER",
		"alter table t add `key` int":                                                "ALTER",
		"alter table t add keys_held int":                                            "ALTER",
		"alter table t add constraint c check (a > 0)":                               "ALTER",
		"create table if not exists t (a int, index (a))":                            "QUERY",
	} {
		if got := ddlType(&tidb.DDL{SchemaChange: change.SchemaChange{Statement: statement}, Table: formattest.Animal}); got != want {
			t.Errorf("%s is %s, want %s", statement, got, want)
		}
	}
}
