package mysql

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// The first byte of a COMPRESSED column's value: 0 if the rest is plain, or else these flags and the number of bytes
// in the plain size.
const (
	deflatedFlag  = 0x80
	unwrappedFlag = 0x08
	sizeSizeMask  = 0x07

	// maxDeflateRatio is the most bytes that one can inflate to.
	maxDeflateRatio = 1032
)

var errDamagedColumn = fmt.Errorf("%w: its compressed value is damaged", errMalformed)

// decompressing puts the reading of MariaDB's COMPRESSED columns before a converter, which may be nil.
func decompressing(convert converter, maxSize int) converter {
	return func(dst, data []byte) (_ []byte, err error) {
		start := len(dst)
		if dst, err = appendDecompressed(dst, data, maxSize); err != nil || convert == nil {
			return dst, err
		}
		end := len(dst)
		dst, err = convert(dst, dst[start:])
		return append(dst[:start], dst[end:]...), err
	}
}

func appendDecompressed(dst, data []byte, maxSize int) ([]byte, error) {
	r := wire.Reader{Rest: data}
	header := r.Byte()
	if header == 0 {
		return append(dst, r.Rest...), nil
	}
	size, wrapped := int(r.Big(int(header&sizeSizeMask))), header&unwrappedFlag == 0
	if wrapped {
		r.Take(2) // zlib's header
	}
	if r.Failed || header&0xF0 != deflatedFlag || size > min(maxSize, maxDeflateRatio*len(r.Rest)) {
		return dst, errDamagedColumn
	}
	dst = slices.Grow(dst, size+1)
	plain := dst[len(dst) : len(dst)+size]
	f := inflaters.Get().(*inflater)
	defer inflaters.Put(f)
	rest, ok := f.fill(plain, r.Rest)
	if !ok || wrapped && (len(rest) != adler32.Size || binary.BigEndian.Uint32(rest) != adler32.Checksum(plain)) {
		return dst, errDamagedColumn
	}
	return dst[:len(dst)+size], nil
}

type inflater struct {
	packed bytes.Reader
	stream io.Reader
}

var inflaters = sync.Pool{New: func() any { return &inflater{stream: flate.NewReader(bytes.NewReader(nil))} }}

// fill inflates exactly as many bytes as plain has, and returns what follows them. plain must have room for one more.
func (f *inflater) fill(plain, packed []byte) (rest []byte, ok bool) {
	f.packed.Reset(packed)
	defer f.packed.Reset(nil)
	err, filled := f.stream.(flate.Resetter).Reset(&f.packed, nil), 0
	for n := 0; err == nil && filled <= len(plain); filled += n {
		n, err = f.stream.Read(plain[filled : len(plain)+1])
	}
	return packed[len(packed)-f.packed.Len():], errors.Is(err, io.EOF) && filled == len(plain)
}
