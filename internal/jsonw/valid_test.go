package jsonw

import (
	"encoding/json"
	"testing"
)

func FuzzValid(f *testing.F) {
	for _, text := range []string{`{"a": [1.5E-3, -0, true, null, "\u00e9\n long enough to skip"], "b": {}}`, "1.", `"\x"`, "[1,]", "01", "\"\t\"", "", "-", "1E999"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if Valid(text) != json.Valid(text) && len(text) <= 2000 { // the two have other limits on depth
			t.Errorf("%q is taken for JSON: %t", text, Valid(text))
		}
		if expanded := ExpandDoubles(nil, text); Valid(text) && !Valid(expanded) {
			t.Errorf("%q is expanded to %q", text, expanded)
		}
	})
}
