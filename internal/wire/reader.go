package wire

import (
	"bytes"
	"encoding/binary"
)

// Reader takes a message apart in place. Past the message's end it returns zeros and sets Failed, so that a decoder
// checks once and never panics on a bad length.
type Reader struct {
	Rest   []byte
	Failed bool
}

// Take returns the next n bytes, or nil if there are fewer.
func (r *Reader) Take(n int) []byte {
	if uint(n) > uint(len(r.Rest)) {
		r.Rest, r.Failed = nil, true
		return nil
	}
	taken := r.Rest[:n]
	r.Rest = r.Rest[n:]
	return taken
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.Rest) == 0 {
		r.Failed = true
		return 0
	}
	c := r.Rest[0]
	r.Rest = r.Rest[1:]
	return c
}

// Little reads a little-endian number of up to eight bytes.
func (r *Reader) Little(size int) uint64 {
	return r.word(size) & (1<<(8*uint(size)) - 1)
}

// Big reads a big-endian number of up to eight bytes.
func (r *Reader) Big(size int) uint64 {
	var raw [8]byte
	binary.LittleEndian.PutUint64(raw[:], r.word(size))
	return binary.BigEndian.Uint64(raw[:]) >> (64 - 8*uint(size))
}

// word returns the next eight bytes, or as many as there are, and consumes size of them.
func (r *Reader) word(size int) uint64 {
	if len(r.Rest) >= 8 {
		w := binary.LittleEndian.Uint64(r.Rest)
		r.Rest = r.Rest[size:]
		return w
	}
	var raw [8]byte
	copy(raw[:], r.Take(size))
	return binary.LittleEndian.Uint64(raw[:])
}

// CString reads text that ends in a zero byte.
func (r *Reader) CString() string {
	text := r.Take(bytes.IndexByte(r.Rest, 0))
	r.Byte()
	return string(text)
}
