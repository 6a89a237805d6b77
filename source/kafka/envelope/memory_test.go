package envelope

import (
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestATableDoesNotKeepItsLastRecordInMemory(t *testing.T) {
	d, err := NewDecoder(t.Context(), Config{Logger: silent}, change.MySQL, nil, &collector{known: change.Dictionary{}})
	if err != nil {
		t.Fatal(err)
	}
	decodeUpdate := func(table string) weak.Pointer[byte] {
		text := []byte(described(strings.Replace(mysqlSource, `"t"`, `"`+table+`"`, 1), `"type":"int32"`, "u", "1", "2"))
		tab := strings.IndexByte(string(text), '\t')
		var m Message
		if err = d.Scan(&m, &kgo.Record{Topic: "zoo", Key: text[:tab], Value: text[tab+1:]}); err == nil {
			err = d.Decode(&m, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		return weak.Make(&text[0])
	}
	first := decodeUpdate("a")
	decodeUpdate("b")
	if runtime.GC(); first.Value() != nil {
		t.Error("the first table's record is still held")
	}
	runtime.KeepAlive(d)
}
