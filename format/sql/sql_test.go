package sql

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

func TestTheManualsExamples(t *testing.T) {
	formattest.Page{Name: "sql.md", Variants: map[string]change.Format{"sql": Config{}}}.Check(t)
}

func TestRowsAllocateNothing(t *testing.T) {
	formattest.AllocatesNothing(t, Config{})
	formattest.AllocatesNothing(t, Config{Undo: true})
}

func TestStatementsOfAnySizeAreReversedWhole(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for count := range 30 {
		var statements []string
		var lines, got strings.Builder
		for i := range count {
			statements = append(statements, strings.Repeat(string(rune('a'+i))+"\n", 1+r.IntN(1<<r.IntN(21))))
			lines.WriteString(statements[i] + "\x00\n")
		}
		if err := WriteReversed(&got, change.MySQL, io.NewSectionReader(strings.NewReader(lines.String()), 0, int64(lines.Len()))); err != nil {
			t.Fatal(err)
		}
		slices.Reverse(statements)
		if want := strings.Join(slices.Concat([]string{mysql.preamble, "BEGIN;"}, statements, []string{"COMMIT;\n"}), "\n"); got.String() != want {
			t.Fatalf("%d statements give %d bytes, want %d", count, got.Len(), len(want))
		}
	}
}
