package verify

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/spool"
)

const (
	// parts is the number of values of one byte of a hash.
	parts     = 256
	blockSize = 8 << 10
	// A block begins with the place of the one before it.
	blockHeader = 16
)

// pile sorts facts into parts by a byte of their keys' hashes, in bounded memory. Each part keeps their order.
type pile struct {
	// level is the byte.
	level int

	mu     sync.Mutex
	blocks spool.Buffer
	parts  [parts]part
}

type part struct {
	open []byte
	last block
	size int64
}

type block struct{ offset, size int64 }

func (p *pile) add(f fact) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := &p.parts[byte(f.hash()>>(8*p.level))]
	if len(at.open) > blockHeader && len(at.open)+len(f) > blockSize {
		if err := p.seal(at); err != nil {
			return err
		}
	}
	if at.open == nil {
		at.open = make([]byte, blockHeader, blockSize)
	}
	at.open, at.size = append(at.open, f...), at.size+int64(len(f))
	return nil
}

func (p *pile) seal(at *part) error {
	binary.LittleEndian.PutUint64(at.open, uint64(at.last.offset))
	binary.LittleEndian.PutUint64(at.open[8:], uint64(at.last.size))
	at.last = block{p.blocks.Size(), int64(len(at.open))}
	_, err := p.blocks.Write(at.open)
	at.open = at.open[:blockHeader]
	return err
}

// each gives out a part's facts in order. Nothing may be added meanwhile.
func (p *pile) each(part int, use func(fact) error) error {
	var chain []block
	var data []byte
	read := func(b block) error {
		data = slices.Grow(data[:0], int(b.size))[:b.size]
		if _, err := p.blocks.ReadAt(data, b.offset); err != nil {
			return fmt.Errorf("read back a temporary file: %w", err)
		}
		return nil
	}
	at := &p.parts[part]
	for b := at.last; b.size > 0; b = (block{int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint64(data[8:]))}) {
		if err := read(block{b.offset, blockHeader}); err != nil {
			return err
		}
		chain = append(chain, b)
	}
	for _, b := range slices.Backward(chain) {
		if err := read(b); err != nil {
			return err
		}
		if err := eachFact(data, use); err != nil {
			return err
		}
	}
	return eachFact(at.open, use)
}

func eachFact(block []byte, use func(fact) error) error {
	for rest := block[min(blockHeader, len(block)):]; len(rest) > 0; {
		size := binary.LittleEndian.Uint32(rest)
		if err := use(fact(rest[:size])); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}

func (p *pile) close() { p.blocks.Reset() }
