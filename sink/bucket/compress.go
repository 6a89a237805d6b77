package bucket

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
)

// Compression is that of a file of text, or of the pages of a Parquet file.
type Compression string

// The choices.
const (
	None Compression = "none"
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
)

var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(512<<10), zstd.WithEncoderConcurrency(cap(compressing))) // these are sound
		return e
	})
	deflaters = make(freeList[*flate.Writer], cap(compressing))
	// buffers holds memory for blocks on their way through compression.
	buffers = make(freeList[[]byte], 2*cap(compressing)+2)

	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}
)

// freeList keeps a few things for reuse. A sync.Pool would lose them at each collection.
type freeList[T any] chan T

// take returns the zero value if there is none.
func (l freeList[T]) take() (item T) {
	select {
	case item = <-l:
	default:
	}
	return item
}

func (l freeList[T]) put(item T) {
	select {
	case l <- item:
	default:
	}
}

// appendBlock appends a zstd frame, or deflate's blocks without a last one: some readers stop after one member of gzip.
func (c Compression) appendBlock(dst, raw []byte) []byte {
	switch c {
	case Zstd:
		return zstdEncoder().EncodeAll(raw, dst)
	case Gzip:
		out, w := bytes.NewBuffer(dst), deflaters.take()
		if w == nil {
			w, _ = flate.NewWriter(nil, flate.BestSpeed)
		}
		defer deflaters.put(w)
		w.Reset(out)
		_, _ = w.Write(raw) // a bytes.Buffer cannot fail
		_ = w.Flush()
		return out.Bytes()
	}
	return append(dst, raw...)
}

// appendWhole appends a complete stream.
func (c Compression) appendWhole(dst, raw []byte) []byte {
	if c != Gzip {
		return c.appendBlock(dst, raw)
	}
	return appendGzipTrailer(c.appendBlock(append(dst, gzipHeader...), raw), crc32.ChecksumIEEE(raw), uint32(len(raw)))
}

// appendGzipTrailer begins with an empty last block.
func appendGzipTrailer(dst []byte, checksum, length uint32) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(append(dst, 3, 0), checksum), length)
}
