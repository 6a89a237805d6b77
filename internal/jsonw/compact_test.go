package jsonw

import (
	"slices"
	"testing"
)

func TestCompactDropsOnlyMembers(t *testing.T) {
	for document, want := range map[string]string{
		`{"a": null, "b": [ ], "c": 1, "d": null, "e": {"f": []}}`: `{"c":1,"e":{}}`,
		`{"a": [null, []], ":null": ":[]", "b": false}`:            `{"a":[null,[]],":null":":[]","b":false}`,
		`null`: `null`,
		`[]`:   `[]`,
	} {
		if got := string(Compact([]byte(`"x":`), []byte(document), true, true)); got != `"x":`+want {
			t.Errorf("%s gives %s", document, got)
		}
	}
}

func TestMembers(t *testing.T) {
	var got []string
	for name, value := range Members([]byte(` { "a\"" : {"b": "}"} , "c":1 } `)) {
		got = append(got, string(name), string(value))
	}
	if want := []string{`"a\""`, `{"b": "}"}`, `"c"`, "1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
