package transform

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

type mysqlLog struct{ change.Log }

func (mysqlLog) Server() change.Server { return change.Server{Kind: change.MySQL} }

var notes = &change.Table{TableName: change.TableName{Schema: "s", Name: "notes"}, Key: []int{0}, Columns: []change.Column{
	{Name: "id", Type: change.Int}, {Name: "a", Type: change.Text}, {Name: "b", Type: change.Text}, {Name: "c", Type: change.Text}, {Name: "a,a", Type: change.Text},
}}

func patterns(t *testing.T, list string) change.Patterns {
	p, err := change.ParsePatterns(list)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func planOf(t *testing.T, config Config) *Plan {
	p, err := New(config, mysqlLog{}, slog.New(slog.DiscardHandler)).Plan(notes)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func everyEdit(t *testing.T) *Plan {
	return planOf(t, Config{
		Columns:     change.Filter{Exclude: patterns(t, `S.NOTES.a\,a, notes.id`)},
		Masks:       []Mask{{Columns: patterns(t, `.*\.a`), Asterisks: 2}, {Columns: patterns(t, `.*\.b`), Hash: sha256.New, Serialized: true}},
		Truncations: []Truncation{{Columns: patterns(t, `.*\.c`), Length: 2}},
	})
}

func apply(p *Plan, b *change.Batch, v change.Value) []change.Value {
	image, values := b.NewImage(len(notes.Columns))
	for i := range values {
		values[i] = v
	}
	row := change.Row{Table: notes, Op: change.Insert, After: image}
	if err := p.Apply(context.Background(), b, &row, true); err != nil {
		panic(err)
	}
	return b.Image(b.Rows[len(b.Rows)-1].After)
}

func TestOptionsThatMatchNothingCostNothing(t *testing.T) {
	if p := planOf(t, Config{Unlogged: Mark, Columns: change.Filter{Exclude: patterns(t, "s.other.*")}, Keys: []change.Patterns{patterns(t, "s.notes.x")}}); !p.plain {
		t.Errorf("got %+v", p)
	}
}

func TestEditsKeepAValuesOrigin(t *testing.T) {
	var b change.Batch
	p := everyEdit(t)
	if got := apply(p, &b, change.Value{}); !slices.Equal(got, make([]change.Value, 4)) {
		t.Errorf("what was not logged became %+v", got)
	}
	got := apply(p, &b, change.Value{Kind: change.Null, LookedUp: true})
	if string(b.Bytes(got[1])) != "**" || got[2].Kind != change.Null || got[3].Kind != change.Null || !got[1].LookedUp || !got[2].LookedUp {
		t.Errorf("a NULL that was looked up became %+v", got)
	}
}

func TestTruncationNeverSplitsACharacter(t *testing.T) {
	var b change.Batch
	for text, want := range map[string]string{"": "", "éèê": "éè", "😀a": "😀", "a😀": "a"} {
		if got := b.Bytes(apply(everyEdit(t), &b, b.Add([]byte(text)))[3]); string(got) != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	var b change.Batch
	p, text := everyEdit(t), []byte("some text 😀")
	if allocations := testing.AllocsPerRun(10, func() {
		b.Reset()
		for range 100 {
			apply(p, &b, b.Add(text))
		}
	}); allocations > 0 {
		t.Errorf("%v allocations for 100 rows", allocations)
	}
}
