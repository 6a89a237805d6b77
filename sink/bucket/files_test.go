package bucket

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"math/big"
	mathrand "math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
)

func openIn(t *testing.T, f folder.Folder, c Config) *writer {
	w, _, err := sinkIn(f, c).Open(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w.(*writer)
}

func commit(t *testing.T, w *writer) {
	must(t, w.Commit(t.Context(), change.Mark{}, []change.Entry{{Key: change.CheckpointKey, Value: []byte("1")}}))
}

func TestEachTableHasAFolderOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	w := openIn(t, folder.Local(dir), Config{Partition: Flat})
	names := []string{
		"t", "T", "a/b", "a_b", "a.b", "..", ".", "../../up", "_tailrace", "_resolved", "new\nline", "nul\x00", `back\slash`, "100%", "é", "e\u0301", "\xff",
		strings.Repeat("表", 200), strings.Repeat("x", 300), strings.Repeat("x", 301),
	}
	for i, name := range names {
		must(t, w.Write(t.Context(), delivery(1, fmt.Sprint(i), newTable(name, "t"), newTable("s", name))))
	}
	commit(t, w)
	folders := map[string]bool{}
	for _, name := range filesIn(t, dir) {
		if !strings.HasPrefix(name, "_resolved/") {
			folders[strings.ToLower(path.Dir(name))] = true
			if strings.Count(name, "/") != 2 || strings.ContainsAny(path.Dir(name), ".\n\\%") || name[0] == '_' || strings.Contains(name, "/_") {
				t.Errorf("a file is called %q", name)
			}
		}
	}
	if len(folders) != 2*len(names) || !folders["s/t"] || !folders["s/a_b"] {
		t.Errorf("got the folders %v", folders)
	}
}

func TestFilesEndWithTheirSizeDateAndSchema(t *testing.T) {
	dir, table := t.TempDir(), newTable("s", "t")
	w := openIn(t, folder.Local(dir), Config{FileSize: 2000, Partition: Hourly})
	var want []string
	write := func(clock int64, table *change.Table, size int) {
		random := make([]byte, size)
		_, _ = rand.Read(random)
		want = append(want, hex.EncodeToString(random))
		must(t, w.Write(t.Context(), delivery(clock, want[len(want)-1], table)))
	}
	write(5, table, 3000)
	write(5, table, 1)
	write(6, newTable("s", "t"), 1)
	altered := newTable("s", "t")
	altered.Columns[0].Name = "other"
	write(6, altered, 1)
	write(3600*change.Second, altered, 1)
	commit(t, w)
	var got []string
	for _, name := range filesIn(t, dir+"/s/t") {
		got = append(got, name[:strings.LastIndex(name, "/")+21])
	}
	if !slices.Equal(got, []string{"1970-01-01/00/19700101000000000005", "1970-01-01/00/19700101000000000005", "1970-01-01/00/19700101000000000006", "1970-01-01/01/19700101010000000000"}) {
		t.Errorf("got the files %q", got)
	}
	if !slices.Equal(linesIn(t, dir+"/s/t"), want) {
		t.Error("the rows differ")
	}
}

func TestOpenFilesKeepToTheBudget(t *testing.T) {
	t.Parallel()
	for _, c := range []Config{{Compression: None}, {FileFormat: CSV}, {FileFormat: Parquet}} {

		w := openIn(t, folder.Local(t.TempDir()), c)
		w.stager.store.folder = &faulty{around: func(int, func() error) error { return nil }}
		var tables []*change.Table
		for i := range 10_000 {
			tables = append(tables, newTable("s", fmt.Sprint("t", i)))
		}
		for range 4 {
			for some := range slices.Chunk(tables, 200) {
				must(t, w.Write(t.Context(), delivery(1, strings.Repeat("x", 2000), some...)))
			}
			var held int64
			for _, f := range w.files.open {
				held += f.memory()
			}
			if held > 56<<20 {
				t.Fatalf("%+v: the open files hold %d MB", c, held>>20)
			}
		}
	}
}

func TestUnscaledAgreesWithBigNumbers(t *testing.T) {
	random, b := mathrand.New(mathrand.NewPCG(1, 2)), new(change.Batch)
	for range 2000 {
		digits := make([]byte, 1+random.IntN(widestDecimal))
		for i := range digits {
			digits[i] = byte('0' + random.IntN(10))
		}
		scale, sign := random.IntN(len(digits)+1), []string{"", "-"}[random.IntN(2)]
		literal := sign + "0" + string(digits[:len(digits)-scale]) + "." + string(digits[len(digits)-scale:])
		want, _ := new(big.Int).SetString(sign+string(digits), 10)
		high, low, count := unscaled(b, b.Add([]byte(literal)), scale)
		got := new(big.Int).Lsh(big.NewInt(int64(high)), 64)
		if got.Add(got, new(big.Int).SetUint64(low)); got.Cmp(want) != 0 || count > len(digits) {
			t.Fatalf("%s gives %s, of %d digits", literal, got, count)
		}
	}
	for _, literal := range []string{"NaN", "Infinity", "-Infinity", "0.001", "1000.00"} {
		if decimalType(5, 2).fits(b, b.Add([]byte(literal))) {
			t.Errorf("%s fits five digits with two after the point", literal)
		}
	}
}

func TestWritingARowAllocatesNothing(t *testing.T) {
	for _, format := range []FileFormat{JSONLines, CSV, Parquet} {
		w := openIn(t, folder.Local(t.TempDir()), Config{FileFormat: format})
		d := delivery(1, "text", slices.Repeat([]*change.Table{newTable("s", "t")}, 500)...)
		if n := testing.AllocsPerRun(20, func() { must(t, w.Write(t.Context(), d)) }); n > 20 {
			t.Errorf("%s: %v allocations for 500 rows", format, n)
		}
	}
}
