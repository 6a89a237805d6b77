package database

import (
	"hash/maphash"

	"github.com/tailrace-cdc/tailrace/change"
)

// image is a row's values with the batch that holds their bytes.
type image struct {
	batch  *change.Batch
	values []change.Value
}

func (row image) present() bool { return row.values != nil }

func (row image) bytes(f *field) []byte { return row.batch.Bytes(row.values[f.place]) }

func sameValue(a, b image, f *field) bool {
	x, y := a.values[f.place], b.values[f.place]
	if x.Kind == change.Span && y.Kind == change.Span {
		return string(a.batch.Bytes(x)) == string(b.batch.Bytes(y))
	}
	return x.Kind == y.Kind && (x.Kind != change.Scalar || x.Uint() == y.Uint())
}

func sameValues(a, b image, fields []*field) bool {
	for _, f := range fields {
		if !sameValue(a, b, f) {
			return false
		}
	}
	return true
}

func lacks(row image, fields []*field) bool {
	for _, f := range fields {
		if row.values[f.place].Kind == change.NotLogged {
			return true
		}
	}
	return false
}

func hasValues(row image, fields []*field) bool {
	for _, f := range fields {
		if row.values[f.place].Kind <= change.Null {
			return false
		}
	}
	return true
}

var seed = maphash.MakeSeed()

func hashOf(row image, fields []*field) (sum uint64) {
	for _, f := range fields {
		if v := row.values[f.place]; v.Kind == change.Span {
			sum += maphash.Bytes(seed, row.batch.Bytes(v))
		} else if v.Kind == change.Scalar {
			sum += v.Uint()
		}
		sum = (sum ^ sum>>29) * 0x9E3779B97F4A7C15
	}
	return sum
}
