package takeover

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// An offsets file is a HashMap of byte arrays, in Java's object serialization.
const (
	// mapHeader is the stream's magic, and then the class with its version and its two fields.
	mapHeader = "\xac\xed\x00\x05sr\x00\x11java.util.HashMap\x05\x07\xda\xc1\xc3\x16\x60\xd1\x03\x00\x02F\x00\x0aloadFactorI\x00\x09thresholdxp"
	// mapFields is a load factor of 0.75, a threshold of 12, and the start of a block that has 16 buckets and the size.
	mapFields = "\x3f\x40\x00\x00\x00\x00\x00\x0c\x77\x08\x00\x00\x00\x10"
	// The first array describes its class, and later ones refer to that.
	arrayClass, sameClass = "r\x00\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\x00\x00xp", "q\x00\x7e\x00\x02"

	nullTag, arrayTag, endTag = 'p', 'u', 'x'
)

// pair is a key and a value, either of which may be nil.
type pair struct{ key, value []byte }

var errNotOffsets = errors.New("it is not an offsets file of Kafka Connect's or Debezium Server's, or it is cut short")

func decodeJavaMap(data []byte) (pairs []pair, _ error) {
	if len(data) == 0 {
		return nil, nil
	}
	r := wire.Reader{Rest: data}
	expect := func(text string) { r.Failed = string(r.Take(len(text))) != text || r.Failed }
	expect(mapHeader)
	r.Take(len(mapFields))
	class := arrayClass
	array := func() []byte {
		if tag := r.Byte(); tag != arrayTag {
			r.Failed = r.Failed || tag != nullTag
			return nil
		}
		expect(class)
		class = sameClass
		return r.Take(int(r.Big(4)))
	}
	for size := r.Big(4); size > 0 && !r.Failed; size-- {
		pairs = append(pairs, pair{array(), array()})
	}
	if expect(string(endTag)); r.Failed {
		return nil, errNotOffsets
	}
	return pairs, nil
}

func encodeJavaMap(pairs []pair) []byte {
	data, class := binary.BigEndian.AppendUint32([]byte(mapHeader+mapFields), uint32(len(pairs))), arrayClass
	for _, p := range pairs {
		for _, array := range [...][]byte{p.key, p.value} {
			if array == nil {
				data = append(data, nullTag)
				continue
			}
			data = append(binary.BigEndian.AppendUint32(append(append(data, arrayTag), class...), uint32(len(array))), array...)
			class = sameClass
		}
	}
	return append(data, endTag)
}

func (p pair) has(key []byte) bool { return bytes.Equal(p.key, key) }
