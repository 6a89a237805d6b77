package change

import (
	"bytes"
	"encoding/binary"
	"math"
)

// parseVector reads pgvector's [1,2.5].
func parseVector(b *Batch, text []byte) (Value, bool) {
	rest, ok := inside(text, '[', ']')
	data := b.Data
	for ok && len(rest) > 0 {
		var number []byte
		var f float64
		number, rest, _ = bytes.Cut(rest, []byte(","))
		f, ok = ParseFloat(number, 32)
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(f)))
	}
	return b.Extend(data), ok
}

func inside(text []byte, opening, closing byte) ([]byte, bool) {
	if len(text) < 2 || text[0] != opening || text[len(text)-1] != closing {
		return nil, false
	}
	return text[1 : len(text)-1], true
}

// SplitSparseVector takes apart text such as {1:0.5,3:2}/5. CutSparseEntry reads the entries.
func SplitSparseVector(text []byte) (entries []byte, dimensions int64, ok bool) {
	braced, count, _ := bytes.Cut(text, []byte("/"))
	entries, ok = inside(braced, '{', '}')
	s := scanner{text: count}
	dimensions = s.number()
	return entries, dimensions, ok && s.done()
}

// CutSparseEntry reads the first of a sparse vector's entries. Indexes count from 1.
func CutSparseEntry(entries []byte) (index int64, value float64, rest []byte, ok bool) {
	entry, rest, _ := bytes.Cut(entries, []byte(","))
	s := scanner{text: entry}
	if index = s.number(); s.failed || !s.take(':') {
		return 0, 0, nil, false
	}
	value, ok = ParseFloat(entry[s.at:], 32)
	return index, value, rest, ok
}
