package kafka

import (
	"bytes"
	"errors"
	"sync"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// leanLZ4 is the client's LZ4 with other frame settings: no checksum, which a record batch has already, and blocks of
// 256 KiB in place of 4 MiB, for which the client and the broker each keep buffers.
type leanLZ4 struct {
	writers sync.Pool
}

func (c *leanLZ4) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	w, _ := c.writers.Get().(*lz4.Writer)
	if w == nil {
		w = lz4.NewWriter(nil)
	}
	defer c.writers.Put(w)
	w.Reset(dst)
	optionErr := w.Apply(lz4.ChecksumOption(false), lz4.BlockSizeOption(lz4.Block256Kb))
	if _, err := w.Write(src); errors.Join(optionErr, err, w.Close()) != nil {
		return nil, kgo.CodecError
	}
	return dst.Bytes(), kgo.CodecLz4
}
