package takeover

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestOffsetsFileKeepsOtherConnectorsAndItsMode(t *testing.T) {
	f := offsetsFile{file(filepath.Join(t.TempDir(), "offsets"))}
	other, removed := pair{[]byte("other"), []byte("1")}, pair{[]byte("removed"), nil}
	if err := os.WriteFile(string(f.file), encodeJavaMap([]pair{other, removed, {[]byte("ours"), []byte("old")}}), 0o600); err != nil {
		t.Fatal(err)
	}
	ours := pair{[]byte("ours"), []byte("new")}
	if err := f.write(t.Context(), ours); err != nil {
		t.Fatal(err)
	}
	got, err := f.pairs()
	same := func(a, b pair) bool {
		return a.has(b.key) && bytes.Equal(a.value, b.value) && a.value == nil == (b.value == nil)
	}
	if info, _ := os.Stat(string(f.file)); err != nil || !slices.EqualFunc(got, []pair{other, removed, ours}, same) || info.Mode().Perm() != 0o600 {
		t.Fatalf("got %q, %v and mode %s", got, err, info.Mode())
	}
}

func TestOffsetsFileThatIsCutShortIsRefused(t *testing.T) {
	whole := encodeJavaMap([]pair{{[]byte("a"), []byte("1")}, {[]byte("b"), []byte("2")}})
	for size := 1; size < len(whole); size++ {
		if pairs, err := decodeJavaMap(whole[:size]); err == nil {
			t.Fatalf("%d of %d bytes give %q", size, len(whole), pairs)
		}
	}
}

func TestKeysOfNewAndOldWorkers(t *testing.T) {
	for _, key := range []string{`["c",{"server":"p"}]`, `{"schema":null,"payload":["c",{"server":"p"}]}`} {
		if connector, prefix, ok := parseKey([]byte(key)); connector != "c" || prefix != "p" || !ok {
			t.Errorf("%s gives %q, %q, %t", key, connector, prefix, ok)
		}
	}
	if _, _, ok := parseKey([]byte(`{"schema":{},"payload":{"id":1}}`)); ok {
		t.Error("a row's key passes for an offset's")
	}
}

func TestUnfinishedTablesInBothForms(t *testing.T) {
	want := []change.TableName{{Schema: "s", Name: "a"}, {Schema: "s", Name: "b"}}
	for _, list := range []string{"s.a,s.b", `[{"incremental_snapshot_collections_id":"s.a"},{"incremental_snapshot_collections_id":"\"s\".\"b\""}]`} {
		if got := unfinishedTables(list); !slices.Equal(got, want) {
			t.Errorf("%s gives %v", list, got)
		}
	}
}
