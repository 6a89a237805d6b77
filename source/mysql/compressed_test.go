package mysql

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

var zstdEncoder, _ = zstd.NewWriter(nil, zstd.WithWindowSize(1<<20), zstd.WithSingleSegment(false), zstd.WithEncoderConcurrency(1))

// innerEvents frames events as a payload has them: with no position and no checksum.
func innerEvents(events ...string) (plain []byte) {
	for _, e := range events {
		plain = binary.LittleEndian.AppendUint32(append(plain, 0, 0, 0, 0, e[0], 1, 0, 0, 0), uint32(headerSize+len(e)-1))
		plain = append(append(plain, zeros(6)...), e[1:]...)
	}
	return plain
}

func payloadOf(plain []byte, size int) string {
	return eventOf(payloadEvent, "\x02\x01\x00\x03\x09\xfe", tableID(size), "\x00", string(zstdEncoder.EncodeAll(plain, nil)))
}

// compressedOf gives a transaction with all after its GTID in a payload.
func compressedOf(events []string) []string {
	plain := innerEvents(events[1:]...)
	return []string{events[0], payloadOf(plain, len(plain))}
}

func zlibOf(text string, size uint32) string {
	packed := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte{0x84}, size))
	w := zlib.NewWriter(packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func mariaDBTransaction(packedRows string) []string {
	const savepoint = "SAVEPOINT a"
	return []string{
		mariaDBGTIDOf(1), eventOf(compressedQueryEvent, queryOf(zlibOf(savepoint, uint32(len(savepoint))))[1:]),
		tableMapOf(1), eventOf(compressedWriteEvent, tableID(1), allColumns, packedRows), xid,
	}
}

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLargeCompressedTransactionTakesLittleMemory(t *testing.T) {
	l := newTestLog(t)
	events := compressedOf(slices.Concat(transactionOf(0)[:3], slices.Repeat([]string{insertOf(1, 100)}, 5000), []string{xid}))
	if allocated := allocatedBy(func() { l.mustSend(t, events...) }); allocated > 4<<20 || l.got.rows != 500_000 {
		t.Errorf("%d rows took %d bytes", l.got.rows, allocated)
	}
}

func TestLengthsInCompressedEventsAreNotTrusted(t *testing.T) {
	plain, row := innerEvents(transactionOf(1)[1:]...), sampleRow()
	huge := slices.Clone(plain)
	binary.LittleEndian.PutUint32(huge[sizeAt:], 1<<30)
	sound, packed := payloadOf(plain, len(plain)), zlibOf(row, uint32(len(row)))
	for name, events := range map[string][]string{
		"a payload that claims more":  {gtidOf(1), payloadOf(plain, 1<<40)},
		"a payload that claims less":  {gtidOf(1), payloadOf(plain, len(plain)-1)},
		"a payload that is cut short": {gtidOf(1), sound[:len(sound)-20]},
		"a payload without a commit":  compressedOf(transactionOf(1)[:4]),
		"a payload in a payload":      compressedOf([]string{gtidOf(1), sound}),
		"an inner event":              {gtidOf(1), payloadOf(huge, 1<<40)},
		"rows that claim more":        mariaDBTransaction(zlibOf(row, 1<<30)),
		"rows that claim less":        mariaDBTransaction(zlibOf(row+row, uint32(len(row)))),
		"rows with a wrong checksum":  mariaDBTransaction(packed[:len(packed)-4] + zeros(4)),
	} {
		l := newTestLog(t)
		if events[0][0] == mariaDBGTIDEvent {
			l = newMariaDBLog(t)
		}
		var err error
		allocated := allocatedBy(func() { err = l.send(events...) })
		if !errors.Is(err, errMalformed) || !strings.Contains(err.Error(), "log.000001:") || allocated > 4<<20 || l.at.offset != firstEventOffset {
			t.Errorf("%s: %v, after %d bytes, at %s", name, err, allocated, l.at)
		}
	}
}

func TestMegabytePacketsCostNoAllocations(t *testing.T) {
	const size = 1 << 20
	packet := append(binary.LittleEndian.AppendUint32(nil, size), make([]byte, size)...)
	packets := packetReader{from: bufio.NewReaderSize(bytes.NewReader(bytes.Repeat(packet, 11)), 64<<10)}
	allocations := testing.AllocsPerRun(10, func() {
		if message, _, err := packets.next(); err != nil || len(message) != size {
			t.Fatalf("%d bytes: %v", len(message), err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations a packet", allocations)
	}
}
