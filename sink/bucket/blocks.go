package bucket

import (
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// compressing holds a token for each block that is being made.
var compressing = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

// blocks is a file's content. Its blocks are compressed each by itself, so that this runs in parallel and an open file
// needs no compressor of its own.
type blocks struct {
	list    []*[]byte
	pending sync.WaitGroup
	// size counts the blocks that are made.
	size atomic.Int64
	// fault is set if a block could not be made.
	fault atomic.Pointer[error]
	// trailer, if set, gives the last block once the others are made.
	trailer func() []byte
}

func (b *blocks) add(block []byte) {
	b.list = append(b.list, &block)
	b.size.Add(int64(len(block)))
}

// addLater waits for a processor, and makes the next block on it.
func (b *blocks) addLater(produce func() []byte) {
	block := new([]byte)
	b.list = append(b.list, block)
	compressing <- struct{}{}
	b.pending.Go(func() {
		defer func() { <-compressing }()
		defer panics.Recover(func(err error) { b.fault.Store(&err) })
		*block = produce()
		b.size.Add(int64(len(*block)))
	})
}

// wait returns the whole content. Nothing can be added after it.
func (b *blocks) wait() joined {
	if b.pending.Wait(); b.trailer != nil {
		b.add(b.trailer())
	}
	j := joined{b.list, make([]int64, len(b.list)+1)}
	for i, block := range b.list {
		j.starts[i+1] = j.starts[i] + int64(len(*block))
	}
	return j
}

// joined reads blocks from any offset, which lets a client send them again.
type joined struct {
	list []*[]byte
	// starts has each block's offset, and then the size.
	starts []int64
}

func (j joined) size() int64 { return j.starts[len(j.list)] }

func (j joined) ReadAt(p []byte, offset int64) (n int, _ error) {
	i, _ := slices.BinarySearch(j.starts, offset+1)
	for i--; n < len(p) && i < len(j.list); i++ {
		n += copy(p[n:], (*j.list[i])[offset+int64(n)-j.starts[i]:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
