package mysql

import (
	"encoding/json"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/offsets"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

func TestAHistoryGivesEachStatementOnce(t *testing.T) {
	const (
		firstByFeed      = `{"file":"b.000001","pos":200,"gtids":"0-1-5","tailrace":"f","tailrace_after":"0-1-4"}`
		firstAtItsEnd    = `{"file":"b.000001","pos":200,"gtids":"0-1-4"}`
		firstAtItsStart  = `{"file":"b.000001","pos":100,"event":1,"gtids":"0-1-4"}`
		firstOnAReplica  = `{"file":"r.000007","pos":900,"gtids":"0-1-4"}`
		secondAtItsEnd   = `{"file":"b.000001","pos":300,"gtids":"0-1-5"}`
		secondAtItsStart = `{"file":"b.000001","pos":200,"event":1,"gtids":"0-1-5"}`
	)
	l := &log{Source: &Source{}, variables: map[string]string{"version": "10.11-MariaDB"}}
	for name, c := range map[string]struct {
		swaps []string
		want  string
	}{
		"twice by Debezium":           {[]string{firstAtItsEnd, firstAtItsEnd}, "y"},
		"by both, at its end":         {[]string{firstByFeed, firstAtItsEnd}, "y"},
		"by both, at its start":       {[]string{firstByFeed, firstAtItsStart}, "y"},
		"by Debezium first":           {[]string{firstAtItsStart, firstByFeed}, "y"},
		"by both, around a failover":  {[]string{firstByFeed, firstOnAReplica}, "y"},
		"a second one, at its end":    {[]string{firstByFeed, secondAtItsEnd}, "x"},
		"a second one, at its start":  {[]string{firstByFeed, secondAtItsStart}, "x"},
		"a stretch that stands twice": {[]string{firstByFeed, secondAtItsStart, firstAtItsStart, secondAtItsStart}, "x"},
	} {
		snapshot := offsets.Offset{Binlog: offsets.Binlog{File: "b.000001", Pos: 4, GTIDs: "0-1-1"}, Snapshot: offsets.InitialSnapshot}
		history := []offsets.Statement{
			{Position: snapshot, Database: "d", DDL: "create table a (x int)"},
			{Position: snapshot, Database: "d", DDL: "create table b (y int)"},
		}
		for _, at := range c.swaps {
			s := offsets.Statement{Database: "d", DDL: "rename table a to c, b to a, c to b"}
			if err := json.Unmarshal([]byte(at), &s.Position); err != nil {
				t.Fatal(err)
			}
			history = append(history, s)
		}
		end := position{file: "b.000001", offset: 999, byGTID: true}.encode("0-1-9")
		if got := l.replayHistory(history, end, "latin1").Table(change.TableName{Schema: "d", Name: "a"}).Columns[0].Name; got != c.want {
			t.Errorf("%s: table a has column %s, want %s", name, got, c.want)
		}
	}
}

func TestAHistoryThatIsWrongInOneColumnStillSpellsTheOthers(t *testing.T) {
	table := func(columns string) *schema.Table {
		catalog := schema.NewCatalog(func(name string) string { return name })
		catalog.Recall("create table t ("+columns+")", schema.Session{Database: "d"}, true)
		return catalog.Table(change.TableName{Schema: "d", Name: "t"})
	}
	got := withSpellingOf(table("gone int, flag boolean, widened boolean"), table("flag tinyint(1), widened smallint")).Columns
	if len(got) != 2 || got[0].Declared.Type != "BOOLEAN" || got[1].Declared.Type != "SMALLINT" {
		t.Errorf("the columns are %+v", got)
	}
}
