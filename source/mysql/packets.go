package mysql

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/tailrace-cdc/tailrace/internal/spool"
)

// keptBuffer is the largest buffer that outlives the event for which it grew.
const keptBuffer = 8 << 20

// reuse empties a buffer, or lets an oversized one go.
func reuse(buffer []byte) []byte {
	if cap(buffer) > keptBuffer {
		return nil
	}
	return buffer[:0]
}

// appendFrom reads so many bytes. It grows dst as they arrive, so the size need not be true.
func appendFrom(dst []byte, from io.Reader, size int) ([]byte, error) {
	for size > 0 {
		step := min(size, max(len(dst), cap(dst)-len(dst), 64<<10))
		dst = slices.Grow(dst, step)
		n, err := io.ReadFull(from, dst[len(dst):len(dst)+step])
		if dst, size = dst[:len(dst)+n], size-n; err != nil {
			return dst, err
		}
	}
	return dst, nil
}

// packetReader reads the protocol's packets in place. The library's reader copies each into memory of its own.
type packetReader struct {
	from *bufio.Reader
	// joined holds a message that does not fit the reader's buffer, and tail the most of a large compressed transaction.
	joined []byte
	tail   spool.Buffer
	// failure is the tail's, as against the connection's.
	failure error
	// rows says that the messages are a query's, and no events.
	rows bool
}

// next returns a message, which is good until the next call.
func (p *packetReader) next() (message []byte, tail *io.SectionReader, err error) {
	size, err := p.header()
	if err != nil {
		return nil, nil, err
	}
	p.joined = reuse(p.joined)
	p.tail.Reset()
	if size <= p.from.Size() {
		if message, err = p.from.Peek(size); err == nil {
			_, err = p.from.Discard(size)
		}
		return message, nil, err
	}
	// A compressed transaction is one event of up to a gigabyte. It cannot be read as it arrives: its checksum comes last.
	const head = 1 << 10
	if p.joined, err = appendFrom(p.joined, p.from, head); err != nil {
		return nil, nil, err
	}
	spools := !p.rows && size > spool.MemoryLimit && p.joined[0] == gomysql.OK_HEADER && p.joined[1+kindAt] == payloadEvent
	for unread := size - head; ; unread = size {
		if spools {
			err = p.spool(unread)
		} else {
			p.joined, err = appendFrom(p.joined, p.from, unread)
		}
		if err != nil || size < gomysql.MaxPayloadLen {
			break
		}
		if size, err = p.header(); err != nil {
			break
		}
	}
	if spools {
		tail = p.tail.Reader()
	}
	return p.joined, tail, err
}

func (p *packetReader) header() (size int, err error) {
	header, err := p.from.Peek(4)
	if err != nil {
		return 0, err
	}
	_, err = p.from.Discard(4)
	return int(binary.LittleEndian.Uint32(header)) & gomysql.MaxPayloadLen, err
}

func (p *packetReader) spool(size int) error {
	for size > 0 {
		part, err := p.from.Peek(min(size, p.from.Size()))
		if err != nil {
			return err
		}
		if _, p.failure = p.tail.Write(part); p.failure != nil {
			return p.failure
		}
		_, _ = p.from.Discard(len(part)) // they were just peeked at
		size -= len(part)
	}
	return nil
}
