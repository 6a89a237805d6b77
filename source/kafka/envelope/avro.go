package envelope

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// An Avro message is rewritten as the JSON that Kafka Connect would have made of it, and read as that.

var errFramed = errors.New("it is from a schema registry, as Avro is: give --with source.schema.registry.url=URL")

// registered is a schema of the registry's, with its text as Kafka Connect's.
type registered struct {
	avro    *avroType
	connect []byte
}

// frameSize is that of Confluent's: a zero, and the schema's id.
const frameSize = 5

func isFramed(data []byte) bool { return begins(data, 0) }

// unframe appends the JSON of a key or value.
func (d *Decoder) unframe(dst, data []byte) (_, schema []byte, _ error) {
	if d.config.Registry == nil {
		return dst, nil, errFramed
	} else if len(data) < frameSize {
		return dst, nil, errors.New("it is cut short")
	}
	id := int(binary.BigEndian.Uint32(data[1:]))
	s, known := d.registered[id]
	if !known {
		text, err := d.config.Registry(d.ctx, id)
		if err != nil {
			return dst, nil, err
		}
		if s.avro, err = parseAvro([]byte(strings.TrimSpace(text)), map[string]*avroType{}); err != nil {
			return dst, nil, fmt.Errorf("its schema %d is not Avro that Tailrace reads: %w", id, err)
		}
		s.connect, _ = json.Marshal(s.avro.connect) // what has been read can be written
		d.registered[id] = s
	}
	if s.avro.kind == "bytes" { // Confluent's serializers give these no length
		return jsonw.Base64(dst, data[frameSize:]), s.connect, nil
	}
	r := avroReader{data: data[frameSize:]}
	if dst = r.append(dst, s.avro); r.failed || len(r.data) > 0 {
		return dst, nil, fmt.Errorf("it does not agree with schema %d of the registry, or has text that is not UTF-8, or a decimal that is not finite", id)
	}
	return dst, s.connect, nil
}

// IsRegistryFailure reports whether an error of Scan's is no fault of the message's.
func IsRegistryFailure(err error) bool {
	return errors.Is(err, change.ErrTransient) || errors.Is(err, change.ErrConfig)
}

// avroReader is checked once, at the end.
type avroReader struct {
	data   []byte
	failed bool
}

func (r *avroReader) long() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.data, r.failed = nil, true
		return 0
	}
	r.data = r.data[size:]
	return n
}

// take returns zeros in the place of a few bytes that are missing.
func (r *avroReader) take(size int64) (taken []byte) {
	if size < 0 || size > int64(len(r.data)) {
		r.data, r.failed = nil, true
		return make([]byte, 8)
	}
	taken, r.data = r.data[:size], r.data[size:]
	return taken
}

func (r *avroReader) appendString(dst []byte) []byte {
	dst, valid := jsonw.String(dst, r.take(r.long()))
	r.failed = r.failed || !valid
	return dst
}

func (r *avroReader) append(dst []byte, t *avroType) []byte {
	switch t.kind {
	case "union":
		if i := r.long(); i >= 0 && i < int64(len(t.parts)) && t.parts[i] != nil {
			return r.append(dst, t.parts[i])
		}
		r.failed = true
	case "enum":
		if i := r.long(); i >= 0 && i < int64(len(t.labels)) {
			return append(dst, t.labels[i]...)
		}
		r.failed = true
	case "int", "long":
		return jsonw.Int(dst, r.long())
	case "string":
		return r.appendString(dst)
	case "bytes":
		return jsonw.Base64(dst, r.take(r.long()))
	case "fixed":
		return jsonw.Base64(dst, r.take(int64(t.size)))
	case "boolean":
		return strconv.AppendBool(dst, r.take(1)[0] != 0)
	case "float":
		return jsonw.Float(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))), 32)
	case "double":
		return jsonw.Float(dst, math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))), 64)
	case "record":
		if t.isPair {
			return append(r.append(append(r.append(append(dst, '['), t.parts[0]), ','), t.parts[1]), ']')
		}
		dst = append(dst, '{')
		for i, part := range t.parts {
			dst = r.append(append(jsonw.Comma(dst, i), t.labels[i]...), part)
		}
		return append(dst, '}')
	case "array":
		return append(r.appendBlocks(append(dst, '['), t), ']')
	case "map":
		return append(r.appendBlocks(append(dst, '{'), t), '}')
	}
	return append(dst, "null"...)
}

func (r *avroReader) appendBlocks(dst []byte, t *avroType) []byte {
	for done, n := 0, r.long(); n != 0 && !r.failed; n = r.long() {
		if n < 0 { // the block's size follows
			n = -n
			r.long()
		}
		for ; n > 0 && !r.failed; n, done = n-1, done+1 {
			left := len(r.data)
			if dst = jsonw.Comma(dst, done); t.kind == "map" {
				dst = append(r.appendString(dst), ':')
			}
			// Items that take no room would let a few bytes ask for any amount of memory.
			dst = r.append(dst, t.parts[0])
			r.failed = r.failed || len(r.data) == left
		}
	}
	return dst
}
