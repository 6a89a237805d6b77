package postgres

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

const firstDictionary = `{"version":1,"tables":{"16385":{"key":["b","a"]},"16391":{"key":["id"],"ancestors":[{"Schema":"public","Name":"parent"}],"left":true},"16400":{}}}`

func TestADictionaryOfVersion1IsStoredAgainAsAnEntryATable(t *testing.T) {
	stored := change.Dictionary{change.WholeDictionary: []byte(firstDictionary)}
	store := func(key string, value []byte) {
		if stored[key] = value; value == nil {
			delete(stored, key)
		}
	}
	first, err := openDictionary(stored, store)
	if err != nil {
		t.Fatal(err)
	}
	first.storeAll()
	if keys := slices.Sorted(maps.Keys(stored)); !slices.Equal(keys, []string{"16385", "16391", "16400", headerKey}) {
		t.Errorf("the entries are %q", keys)
	}
	second, err := openDictionary(stored, func(key string, _ []byte) { t.Errorf("entry %s was stored again, unchanged", key) })
	want := map[uint32]knownTable{
		16385: {Key: []string{"b", "a"}},
		16391: {Key: []string{"id"}, Ancestors: []change.TableName{{Schema: "public", Name: "parent"}}, Left: true},
		16400: {},
	}
	if err != nil || !reflect.DeepEqual(second.tables, want) {
		t.Fatalf("got %+v and %v", second, err)
	}
	second.set(16385, want[16385])
}

func TestADictionaryOfALaterVersionIsRefused(t *testing.T) {
	if _, err := openDictionary(change.Dictionary{headerKey: []byte(`{"version":4}`)}, nil); err == nil || !strings.Contains(err.Error(), "a newer one") {
		t.Errorf("got %v", err)
	}
}

func TestAPositionThatIsAnLSNAloneCountsAsDeliveredUpToThere(t *testing.T) {
	if p := parsePosition("1/AB"); p.at != 0x1_0000_00AB || p.last != p.at-1 {
		t.Errorf("got %+v", p)
	}
	want := position{at: 0x200, last: 0x100, lastTime: 1_700_000_000_000_000}
	if got := parsePosition(want.encode()); got != want || want.encode().Brief() != "0/200" {
		t.Errorf("got %+v from %q", got, want.encode())
	}
}
