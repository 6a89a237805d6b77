package verify

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

var pairs = &change.Table{Columns: []change.Column{{Name: "id", Type: change.Int}, {Name: "a", Type: change.Int}, {Name: "b", Type: change.Int}}, Key: []int{0}}

// held is a sink with one table.
type held struct {
	change.Sink
	rows map[int64][2]int64
}

func (h *held) Cascades(context.Context, change.TableName) (bool, error) { return false, nil }

func (h *held) ReadRows(_ context.Context, _ *change.Table, _ *change.View, _ string, use func(*change.Batch, []change.Value) error) error {
	var b change.Batch
	for id, row := range h.rows {
		if err := use(&b, []change.Value{change.IntValue(id), change.IntValue(row[0]), change.IntValue(row[1])}); err != nil {
			return err
		}
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// note gives a row whose last columns may be unlogged.
func note(t testing.TB, c *Comparison, op change.Op, values ...int64) {
	var b change.Batch
	image, into := b.NewImage(len(pairs.Columns))
	for i, v := range values {
		into[i] = change.IntValue(v)
	}
	if b.Rows = []change.Row{{Table: pairs, Op: op, After: image}}; op == change.Delete {
		b.Rows[0].Before, b.Rows[0].After = image, change.Image{}
	}
	must(t, c.Note(&b, func(*change.Row) *Table { return c.tables[0] }))
}

func differences(t testing.TB, c *Comparison) map[string]string {
	found := map[string]string{}
	for done := false; !done; {
		var err error
		done, err = c.JudgeNext(func(d *Difference) error {
			found[string(c.Name(d))] = fmt.Sprint(d.Kind, d.Columns)
			return nil
		})
		must(t, err)
	}
	return found
}

func compare(t testing.TB, sink *held) *Comparison {
	c, err := New(Config{Sink: sink})
	must(t, err)
	t.Cleanup(c.Close)
	c.Add(Subject{Outline: transform.Outline{Table: pairs}})
	return c
}

func keyOf(id int64) string { return `{"id":` + strconv.FormatInt(id, 10) + "}" }

func TestOnlyTamperedRowsDifferWhereverInTheWindowTheSinkIsRead(t *testing.T) {
	for seed := range uint64(30) {
		random, source, sink := rand.New(rand.NewPCG(seed, 0)), map[int64][2]int64{}, new(held)
		c := compare(t, sink)
		for id := range int64(40) {
			source[id] = [2]int64{0, id}
			note(t, c, change.Read, id, 0, id)
		}
		// The first 20 are busy. Column b is never logged by an update.
		changeOne := func() {
			id := random.Int64N(20)
			switch row, has := source[id]; {
			case !has:
				source[id] = [2]int64{0, id}
				note(t, c, change.Insert, id, 0, id)
			case id >= 5 && random.IntN(3) == 0:
				delete(source, id)
				note(t, c, change.Delete, id)
			default:
				source[id] = [2]int64{1 - row[0], row[1]}
				note(t, c, change.Update, id, 1-row[0])
			}
		}
		for range 50 {
			changeOne()
		}
		c.OpenWindow()
		for i, readAt := 0, random.IntN(50); i < 50; i++ {
			if i == readAt {
				sink.rows = maps.Clone(source)
				delete(sink.rows, 0)
				delete(sink.rows, 30)
				sink.rows[1], sink.rows[31], sink.rows[99] = [2]int64{source[1][0], -1}, [2]int64{1, 31}, [2]int64{}
				must(t, c.ReadSink(t.Context(), false))
			}
			changeOne()
		}
		want := map[string]string{keyOf(0): "missing[]", keyOf(30): "missing[]", keyOf(1): "different[b]", keyOf(31): "different[a]", keyOf(99): "extra[]"}
		if got := differences(t, c); !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v", seed, got)
		}
	}
}

func TestAPartThatIsTooLargeForMemoryIsSortedFurtherAndKeepsItsOrder(t *testing.T) {
	sink := &held{rows: map[int64][2]int64{}}
	c := compare(t, sink)
	for id := range int64(20_000) {
		note(t, c, change.Read, id, 0, 0)
		sink.rows[id] = [2]int64{}
	}
	const updates = 150_000
	for n := range int64(updates + 1) {
		note(t, c, change.Update, 7, n)
	}
	sink.rows[7], sink.rows[8] = [2]int64{updates, 0}, [2]int64{0, 1}
	c.OpenWindow()
	must(t, c.ReadSink(t.Context(), false))
	if _, inMemory := c.source.blocks.InMemory(); inMemory {
		t.Error("nothing was set aside")
	}
	if got := differences(t, c); !maps.Equal(got, map[string]string{keyOf(8): "different[b]"}) || c.tables[0].Rows != 20_000 {
		t.Errorf("got %v, of %d rows", got, c.tables[0].Rows)
	}
}

func TestDocumentsAreComparedByWhatTheySay(t *testing.T) {
	groups := [][]string{
		{`{"a":1,"b":[true,"é"]}`, `{ "b": [true, "\u00e9"], "a": 1.0 }`, "{\"a\": \x01N1.00, \"b\": [true, \"é\"]}"},
		{`{"a":[true,"é"],"b":1}`}, {`{"a":1,"b":["é",true]}`}, {`1e3`, `1000`, `10.0E+2`}, {`-1000`}, {`100`}, {`"1000"`}, {`0`, `-0.0`},
		{`[0.01]`, `[1e-2]`, "[\x01F0.01]"}, {`9007199254740993`}, {`9007199254740992`}, {`null`}, {`"null"`}, {`[]`}, {`{}`}, {`[[]]`}, {`[1,`}, {`[1`}, {`{"a"}`}, {``},
	}
	var h documentHasher
	seen := map[uint64]string{}
	for _, group := range groups {
		sum := h.hash([]byte(group[0]))
		if other, taken := seen[sum]; taken {
			t.Errorf("%s passes for %s", group[0], other)
		}
		seen[sum] = group[0]
		for _, same := range group {
			if h.hash([]byte(same)) != sum {
				t.Errorf("%s differs from %s", same, group[0])
			}
		}
	}
}

func FuzzMessagesNeverPanic(f *testing.F) {
	f.Add([]byte(`{"schema":{},"payload":{"before":null,"after":{"id":1,"v":"a\""},"source":{"table":"t"},"op":"c"}}`))
	f.Add([]byte(`{"data":[{"id":"1"}],"old":[{}],"type":"UPDATE"}`))
	f.Add([]byte(`{"source":{"a`))
	f.Add([]byte(`{:,:[}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		w := wrapping{path: []string{`"payload"`}}
		for _, e := range []envelope{beforeAndAfter, flat, canal} {
			for _, content := range [][]byte{text, w.open(text)} {
				if ev := e.parse(content, true, new(sourceBlock)); len(ev.after) > len(text) {
					t.Errorf("a row of %d bytes", len(ev.after))
				}
			}
		}
		new(documentHasher).hash(text)
	})
}
