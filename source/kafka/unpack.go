package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	decompressor = kgo.DefaultDecompressor()
	errNoRoom    = errors.New("the rest is left for the next fetch")
)

// unpacker decompresses one answer's batches while it has room, and so always the first. A fetch is sized by how well
// the last one was packed, and this one may unpack to hundreds of times as much.
type unpacker struct {
	room    int
	refused bool
}

// Decompress implements kgo.Decompressor. The client stops before a batch for which it fails.
func (u *unpacker) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if u.refused = u.room <= 0; u.refused {
		return nil, errNoRoom
	}
	plain, err := decompressor.Decompress(packed, codec)
	u.room -= len(plain)
	return plain, err
}
