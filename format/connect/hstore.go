package connect

import (
	"unsafe"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (mp *Mapper) mapHstore() Mapping {
	if mp.Hstores == HstoreMap || mp.Hstores == "" && mp.Readable {
		return Mapping{MapOf(Schema{Type: "string"}, Schema{Type: "string", Optional: true}), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			return mp.appendHstore(dst, b.Bytes(v))
		}, "{}"}
	}
	return Mapping{mapText(change.JSON).Schema, func(dst []byte, b *change.Batch, v change.Value) (_ []byte, err error) {
		if mp.buffers.raw, err = mp.appendHstore(mp.buffers.raw[:0], b.Bytes(v)); err != nil {
			return dst, err
		}
		return AppendText(dst, mp.buffers.raw)
	}, `"{}"`}
}

func (mp *Mapper) appendHstore(dst, text []byte) (_ []byte, err error) {
	s := &mp.buffers
	s.order = s.order[:0]
	for rest := text; len(rest) > 0; {
		pair, after, ok := change.CutPair(rest)
		if !ok {
			return dst, ErrMalformed
		}
		key := change.Unescape(&s.unescaped, pair.Key)
		s.order = append(s.order, hashEntry(javaHash(unsafe.String(unsafe.SliceData(key), len(key))), len(text)-len(rest)))
		rest = after
	}
	if !mp.Readable {
		sortAsHashMap(s.order, usualBuckets)
	}
	dst = append(dst, '{')
	for i, entry := range s.order {
		pair, _, _ := change.CutPair(text[uint32(entry):])
		if dst, err = AppendText(jsonw.Comma(dst, i), change.Unescape(&s.unescaped, pair.Key)); err != nil {
			return dst, err
		}
		if pair.Null {
			dst = append(dst, ":null"...)
		} else if dst, err = AppendText(append(dst, ':'), change.Unescape(&s.unescaped, pair.Value)); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}
