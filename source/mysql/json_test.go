package mysql

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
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

func FuzzJSONText(f *testing.F) {
	for _, text := range []string{`{"a": [1.5e-3, -0, true, null, "\u00e9\n long enough to skip"], "b": {}}`, "1.", `"\x"`, "[1,]", "01", "\"\t\"", ""} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(_ *testing.T, text []byte) {
		_, _ = new(shownJSON).rewrite(nil, text) // it must not panic
	})
}

// binaryJSON makes a small array of values, or with keys an object. A value is a document.
func binaryJSON(keys []string, values ...string) string {
	number := func(n int) string { return string([]byte{byte(n), byte(n >> 8)}) }
	kind, start := "\x02", 4+4*len(keys)+3*len(values)
	var entries, data string
	for _, key := range keys {
		kind, entries, data = "\x00", entries+number(start+len(data))+number(len(key)), data+key
	}
	for _, v := range values {
		if v[0] >= jsonLiteral && v[0] <= jsonUint16 {
			entries += (v + "\x00")[:3]
		} else {
			entries, data = entries+v[:1]+number(start+len(data)), data+v[1:]
		}
	}
	return kind + number(len(values)) + number(start+len(data)) + entries + data
}

func BenchmarkJSON(b *testing.B) {
	text := func(s string) string { return string([]byte{jsonString, byte(len(s))}) + s }
	double := func(f float64) string {
		return string(binary.LittleEndian.AppendUint64([]byte{jsonDouble}, math.Float64bits(f)))
	}
	item := binaryJSON([]string{"sku", "gift", "size", "tags", "price", "title", "coupon", "quantity"},
		text("SKU-12345-1"), "\x04\x02", binaryJSON([]string{"width", "height"}, "\x05\x1c\x00", double(3.5)), binaryJSON(nil, text("kitchen"), text("sale")),
		double(12345.99), text(`Crêpe pan "no. 1", cast iron`), "\x04\x00", "\x05\x07\x00")
	document := []byte(binaryJSON(nil, slices.Repeat([]string{item}, 20)...))
	written, _ := appendJSON(nil, document)
	b.Run("MySQL", func(b *testing.B) {
		for b.SetBytes(int64(len(written))); b.Loop(); {
			written, _ = appendJSON(written[:0], document)
		}
	})
	b.Run("MariaDB", func(b *testing.B) {
		for b.SetBytes(int64(len(written))); b.Loop(); {
			jsonw.Valid(written)
		}
	})
}

func TestShortWaysWriteWhatTheLongOnesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		f := float64(r.Int64N(2e10)>>r.IntN(34)) / float64(jsonw.Powers[r.IntN(5)])
		if got, want := appendDouble(nil, f), jsonw.Float(nil, f, 64); !bytes.Equal(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
		text := bytes.Repeat([]byte("a"), 20)
		text[r.IntN(20)] = byte(r.Uint32())
		text = text[:r.IntN(20)]
		var w jsonWriter
		if want, valid := jsonw.String(nil, text); w.text(text) != valid || !bytes.Equal(w.dst, want) {
			t.Fatalf("got %s, want %s", w.dst, want)
		}
	}
}
