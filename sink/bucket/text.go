package bucket

import (
	"bytes"
	"hash/crc32"
)

// textBlock is the size of text that is compressed at a time.
const textBlock = 512 << 10

// textFile is the content of a file of JSON lines or CSV.
type textFile struct {
	compression Compression
	out         *blocks
	// raw is where lines are appended.
	raw              []byte
	checksum, length uint32
}

func newTextFile(compression Compression, out *blocks) *textFile {
	if compression == Gzip {
		out.add(gzipHeader)
	}
	return &textFile{compression: compression, out: out}
}

func (t *textFile) pending() int { return len(t.raw) }
func (t *textFile) memory() int  { return cap(t.raw) }

func (t *textFile) flush(busy bool) {
	raw := t.raw
	if t.raw = nil; busy {
		t.raw = buffers.take()
	}
	if t.compression == Gzip {
		t.checksum, t.length = crc32.Update(t.checksum, crc32.IEEETable, raw), t.length+uint32(len(raw))
	}
	t.out.addLater(func() []byte {
		defer recycle(raw)
		if t.compression == None {
			return bytes.Clone(raw)
		}
		packed := t.compression.appendBlock(buffers.take(), raw)
		defer recycle(packed)
		return bytes.Clone(packed)
	})
}

func (t *textFile) trailer() []byte {
	if t.compression != Gzip {
		return nil
	}
	return appendGzipTrailer(nil, t.checksum, t.length)
}

// recycle lets go of a buffer that has grown for a large row.
func recycle(buffer []byte) {
	if cap(buffer) <= 2*textBlock {
		buffers.put(buffer[:0])
	}
}
