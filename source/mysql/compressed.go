package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// The fields of a payload's header, and the values of the algorithm's.
const (
	payloadAlgorithm, payloadPlainSize = 2, 3
	algorithmZstd, algorithmNone       = 0, 255
	// maxZstdWindow is what the highest level uses.
	maxZstdWindow = 128 << 20
)

// unpacker undoes both servers' compression. It keeps its decompressors and buffers from one event to the next.
type unpacker struct {
	packed bytes.Reader
	zstd   *zstd.Decoder
	zlib   io.ReadCloser
	plain  []byte
	inner  event
}

// unpack passes on, one at a time, the events of a transaction that MySQL has compressed.
func (u *unpacker) unpack(payload *event, use func(*event) error) error {
	from, size, err := u.open(payload)
	if err != nil {
		return err
	}
	for e := &u.inner; size > 0; size -= uint64(len(u.plain)) {
		if u.plain, err = appendFrom(reuse(u.plain), from, headerSize); err != nil {
			return unpackError(err)
		}
		length := uint64(eventSize(u.plain))
		if length < headerSize || length > min(size, maxEventSize) {
			return fmt.Errorf("%w: an event in it has the wrong length", errMalformed)
		}
		if u.plain, err = appendFrom(u.plain, from, int(length)-headerSize); err != nil {
			return unpackError(err)
		}
		e.setHeader(u.plain)
		last := length == size
		if e.isGTID() || e.kind == payloadEvent || e.kind == rotateEvent || e.kind == compressedQueryEvent || rowsForms[e.kind].compressed || e.kind == xidEvent && !last {
			return fmt.Errorf("%w: it holds an event of type %d out of place", errMalformed, e.kind)
		}
		e.offset = payload.offset
		if err := use(e); err != nil {
			return err
		}
	}
	return nil
}

// open returns a payload's events, and the size that it claims for them.
func (u *unpacker) open(payload *event) (from io.Reader, size uint64, err error) {
	r, algorithm := payload.body(), uint64(algorithmNone)
	for field := packedInt(&r); field != 0; field = packedInt(&r) {
		switch value := (wire.Reader{Rest: r.Take(int(packedInt(&r)))}); field {
		case payloadAlgorithm:
			algorithm = packedInt(&value)
		case payloadPlainSize:
			size = packedInt(&value)
		}
	}
	u.packed.Reset(r.Rest)
	packedSize := u.packed.Size()
	if from = &u.packed; payload.tail != nil {
		from, packedSize = io.MultiReader(from, payload.tail), packedSize+payload.tail.Size()
	}
	switch {
	case r.Failed:
		return nil, 0, errMalformed
	case algorithm == algorithmNone:
		return from, uint64(packedSize), nil
	case algorithm != algorithmZstd:
		return nil, 0, fmt.Errorf("%w: it is compressed with the unknown algorithm %d", errMalformed, algorithm)
	case u.zstd == nil:
		u.zstd, err = zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		err = u.zstd.Reset(from)
	}
	return u.zstd, size, unpackError(err)
}

// inflate returns the statement or the rows of an event that MariaDB has compressed. They are good until the next call.
func (u *unpacker) inflate(packed []byte) (_ []byte, err error) {
	r := wire.Reader{Rest: packed}
	first := r.Byte() // a one, the algorithm, and the bytes in the size
	size := r.Big(int(first & 7))
	if r.Failed || first&0xF0 != 0x80 || size > maxEventSize {
		return nil, errMalformed
	}
	if u.packed.Reset(r.Rest); u.zlib == nil {
		u.zlib, err = zlib.NewReader(&u.packed)
	} else {
		err = u.zlib.(zlib.Resetter).Reset(&u.packed, nil)
	}
	if err != nil {
		u.zlib = nil
		return nil, unpackError(err)
	}
	// Asking for a byte more has the stream's own checksum checked.
	u.plain, err = appendFrom(reuse(u.plain), u.zlib, int(size)+1)
	if _, readErr := u.zlib.Read(nil); err == nil || len(u.plain) != int(size) || !errors.Is(readErr, io.EOF) {
		return nil, fmt.Errorf("%w: it does not decompress to the %d bytes that it declares", errMalformed, size)
	}
	return u.plain, nil
}

func unpackError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: it cannot be decompressed: %w", errMalformed, err)
}

func (u *unpacker) close() {
	if u.zstd != nil {
		u.zstd.Close()
		u.zstd = nil
	}
}
