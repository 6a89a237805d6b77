package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// packedBatch holds one record of a producer's transaction, of a mebibyte that packs into almost nothing.
func packedBatch(t *testing.T, at, producer int64) []byte {
	const transactional, crcAt = 0x10, 17
	record := kmsg.Record{Value: make([]byte, 1<<20)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	if err != nil {
		t.Fatal(err)
	}
	packed, codec := compressor.Compress(new(bytes.Buffer), record.AppendTo(nil))
	batch := (&kmsg.RecordBatch{
		FirstOffset: at, Length: int32(batchHeaderSize - batchEpochAt + len(packed)), Magic: 2,
		Attributes: int16(codec) | transactional, ProducerID: producer, NumRecords: 1, Records: packed,
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func TestAnAnswerIsUnpackedOnlyAsFarAsThereIsRoom(t *testing.T) {
	const room, aborter, committer = 3 << 20, 1, 2
	var log [][]byte
	var committed []int64
	for at := range int64(20) {
		if at >= 2 && at < 10 {
			log = append(log, packedBatch(t, at, aborter))
		} else {
			log, committed = append(log, packedBatch(t, at, committer)), append(committed, at)
		}
	}
	var read []int64
	for at := int64(0); at < int64(len(log)); {
		f := fetched{want: want{offset: offset{at: at}, size: maxFetchBytes}}
		f.take(&kmsg.FetchResponseTopicPartition{
			RecordBatches: slices.Concat(log[at:]...), LastStableOffset: int64(len(log)),
			AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: aborter, FirstOffset: 2}},
		}, room)
		if f.err != nil || f.next != min(at+3, int64(len(log))) {
			t.Fatalf("a fetch from %d went to %d, with the error %v", at, f.next, f.err)
		}
		if used := len(slices.Concat(log[at:f.next]...)); f.wire != used {
			t.Errorf("a fetch from %d used %d bytes, and counts %d", at, used, f.wire)
		}
		for _, r := range f.records {
			read = append(read, r.Offset)
		}
		at = f.next
	}
	if !slices.Equal(read, committed) {
		t.Errorf("read the offsets %v, and not %v", read, committed)
	}
}
