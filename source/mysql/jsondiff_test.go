package mysql

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

// smallArray is [1,2].
const smallArray = "\x02\x02\x00\x0a\x00\x05\x01\x00\x05\x02\x00"

func jsonStep(op byte, path, value string) string {
	step := string([]byte{op, byte(len(path))}) + path
	if op == jsonRemove {
		return step
	}
	return step + string([]byte{byte(len(value))}) + value
}

// jsonDiffs has what each diff makes of smallObject, or "" if it does not fit.
var jsonDiffs = map[string]string{
	"":                                       `{"a":1}`,
	jsonStep(jsonRemove, "$.a", ""):          `{}`,
	jsonStep(jsonReplace, "$.a", smallArray): `{"a":[1,2]}`,
	jsonStep(jsonInsert, "$.AA", smallArray) + jsonStep(jsonInsert, `$."\u001f"`, "\x04\x01") + jsonStep(jsonInsert, "$.b", smallObject) +
		jsonStep(jsonInsert, "$.AA[9]", "\x04\x02") + jsonStep(jsonRemove, "$.AA[last-2]", ""): `{"\u001F":true,"a":1,"b":{"a":1},"AA":[2,false]}`,
	jsonStep(jsonRemove, "$.b", ""):              "",
	jsonStep(jsonInsert, "$.a", smallArray):      "",
	jsonStep(jsonReplace, "$.a.b", smallArray):   "",
	jsonStep(jsonReplace, "$[1]", smallArray):    "",
	jsonStep(jsonReplace, "$.a", smallArray)[:8]: "",
	jsonStep(jsonReplace, "$.a", smallArray[:8]): "",
	jsonStep(jsonRemove+1, "$.a", smallArray):    "",
	jsonStep(jsonReplace, `$."a`, smallArray):    "",
}

func TestJSONDiffIsAppliedOrRefused(t *testing.T) {
	for diff, want := range jsonDiffs {
		var b change.Batch
		v, err := applyJSONDiff(&b, []byte(smallObject), []byte(diff), false)
		if got := string(b.Bytes(v)); got != want || errors.Is(err, errMalformed) != (want == "") {
			t.Errorf("%q gives %s, %v, not %s", diff, got, err, want)
		}
	}
}

func FuzzJSONDiff(f *testing.F) {
	for diff := range jsonDiffs {
		f.Add([]byte(smallObject), []byte(diff))
	}
	f.Fuzz(func(t *testing.T, old, diff []byte) {
		var b change.Batch
		if v, err := applyJSONDiff(&b, old, diff, false); err == nil && (!json.Valid(b.Bytes(v)) || len(b.Data) > 16*(len(old)+len(diff))+256) {
			t.Errorf("%d and %d bytes give %.200q", len(old), len(diff), b.Data)
		}
	})
}

func TestJSONDiffCostsNoAllocations(t *testing.T) {
	var b change.Batch
	old, diff := []byte(smallObject), []byte(jsonStep(jsonInsert, `$."b"`, smallArray)+jsonStep(jsonRemove, "$.b[1]", ""))
	if allocations := testing.AllocsPerRun(100, func() { b.Reset(); _, _ = applyJSONDiff(&b, old, diff, false) }); allocations > 0 {
		t.Errorf("%s costs %v allocations", b.Data, allocations)
	}
}
