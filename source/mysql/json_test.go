package mysql

import (
	"encoding/json"
	"errors"
	"testing"
)

// smallObject is {"a":1}.
const smallObject = "\x00\x01\x00\x0c\x00\x0b\x00\x01\x00\x05\x01\x00a"

var damagedDocuments = map[string]string{
	"an array that holds itself":  "\x02\x02\x00\x0a\x00\x02\x00\x00\x02\x00\x00",
	"a count of four billion":     "\x03\xff\xff\xff\xff\x08\x00\x00\x00",
	"a string longer than itself": "\x0c\xff\xff\xff\xff\x0fa",
	"an object cut short":         smallObject[:8],
	"an unknown kind":             "\x0d",
	"a decimal without digits":    "\x0f\xf6\x02\x00\x00",
}

func TestDamagedJSONIsAnError(t *testing.T) {
	for name, document := range damagedDocuments {
		if text, err := appendJSON(nil, []byte(document)); !errors.Is(err, errMalformed) {
			t.Errorf("%s gives %s, %v", name, text, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for _, document := range []string{smallObject, "", "\x0b" + zeros(8), "\x0f\xf6\x04\x03\x01\x81\x05", "\x0f\x0c\x08" + zeros(8), "\x0f\x0b\x08" + zeros(7) + "\x80"} {
		f.Add([]byte(document))
	}
	for _, document := range damagedDocuments {
		f.Add([]byte(document))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		if text, err := appendJSON(nil, document); err == nil && (!json.Valid(text) || len(text) > 16*len(document)+256) {
			t.Errorf("%d bytes give %.200q", len(document), text)
		}
	})
}
