package cockroach

import (
	"encoding/hex"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

var spellings = map[string]string{
	` { "b" :[1 ,true,{ }],"aa":{"y":null,"x":[]}}` + "\n": `{"aa": {"x": [], "y": null}, "b": [1, true, {}]}`,
	`{"a":1,"\u0061":2,"\n":3,"!":4}`:                      `{"\n": 3, "!": 4, "a": 2}`,
	`"\b\f\/\u001F\u0022\\\u000a\u00E9\ud83d\ude00\uD800"`: `"\u0008\u000c/\u001f\"\\\né😀\ud800"`,
	`[12.50,0.000001,0.0000001,-0.00000012,100]`:           `[12.50, 0.000001, 1E-7, -1.2E-7, 100]`,
	`[1e10,1.28e2,1.5E+3,-1.25e1,1e-6,0.010e-5,0e0,0e2]`:   `[1E+10, 128, 1.5E+3, -12.5, 0.000001, 1.0E-7, 0, 0E+2]`,
	`1e9999999999999999999999`:                             `1e9999999999999999999999`,
}

func TestDocumentsAreSpelledAsCockroachDBSpellsThem(t *testing.T) {
	var p printer
	for document, want := range spellings {
		if got := p.canonical([]byte("kept"+document), len("kept")); string(got) != "kept"+want {
			t.Errorf("%s is %s, want %s", document, got, want)
		}
	}
}

func FuzzPrinter(f *testing.F) {
	for document := range spellings {
		f.Add([]byte(document))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		printed, ok := new(printer).print(nil, document)
		var want, got any
		if json.Unmarshal(document, &want) != nil || !utf8.Valid(document) {
			return
		}
		if err := json.Unmarshal(printed, &got); !ok || err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %s", document, printed)
		}
	})
}

func TestDocumentsAndHeadersAllocateNothing(t *testing.T) {
	b := new(change.Batch)
	for document := range spellings {
		formattest.AddRow(t, b, traced, change.Insert, nil, []string{"1", document, `{"b":"\n","a":[1e3]}`})
	}
	e, out := variants["headers"].NewEncoder(formattest.Server, false), new(change.Messages)
	allocations := testing.AllocsPerRun(5, func() {
		if out.Reset(); e.Encode(b, out) != nil {
			t.Fatal("not encoded")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestShapesThatOnlyPostGISHas(t *testing.T) {
	const one, two, nan = "000000000000f03f", "0000000000000040", "000000000000f87f"
	for stored, want := range map[string]string{
		"e610000001010000a0e6100000" + one + two + one:       `{"coordinates": [1, 2, 1], "type": "Point"}`,
		"0000000000000000013ff00000000000004000000000000000": `{"coordinates": [1, 2], "type": "Point"}`,
		"000000000101000000" + nan + nan:                     `{"coordinates": [], "type": "Point"}`,
		"00000000010800000000000000":                         `{"srid": 0, "wkb": "AQgAAAAAAAAA"}`,
		"000000000102000000ffffffff":                         `{"srid": 0, "wkb": "AQIAAAD/////"}`,
	} {
		var b change.Batch
		value, _ := hex.DecodeString(stored)
		if got, err := writeGeometry(nil, &b, b.Add(value)); err != nil || string(got) != want {
			t.Errorf("%s is %s (%v), want %s", stored, got, err, want)
		}
	}
}
