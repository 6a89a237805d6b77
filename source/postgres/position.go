package postgres

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// lsn is a place in the write-ahead log.
type lsn uint64

func (n lsn) append(dst []byte) []byte {
	start := len(dst)
	dst = strconv.AppendUint(append(strconv.AppendUint(dst, uint64(n>>32), 16), '/'), uint64(uint32(n)), 16)
	for i := start; i < len(dst); i++ {
		if dst[i] >= 'a' {
			dst[i] -= 'a' - 'A'
		}
	}
	return dst
}

func (n lsn) String() string { return string(n.append(nil)) }

// parseLSN reads text that the server or String wrote, or the start of a position.
func parseLSN[T ~string | ~[]byte](text T) lsn { return lsn(change.ParseLSN(text)) }

// position is what a change.Position holds.
type position struct {
	// at is where a restart would send the next undelivered transaction first: the end of the last commit record, a
	// keepalive's position, or, during a transaction, the start of its commit record.
	at lsn
	// last is inside the record that ended the newest transaction delivered, in whole or in part. An idle feed moves on
	// from there, over log that a failover may lose without harm.
	last lsn
	// lastTime is the newest commit time. What has none of its own, such as a message outside a transaction, takes this one.
	lastTime int64
}

func (p position) encode() change.Position {
	return change.Position(fmt.Sprintf("%s %s %d", p.at, p.last, p.lastTime))
}

// parsePosition also reads an LSN alone, of which it must assume that a delivered transaction ends there.
func parsePosition(text change.Position) position {
	p := position{at: parseLSN(text)}
	p.last, p.lastTime = p.at-1, time.Now().UnixMicro()
	if fields := strings.Fields(string(text)); len(fields) == 3 {
		p.last = parseLSN(fields[1])
		p.lastTime, _ = strconv.ParseInt(fields[2], 10, 64)
	}
	return p
}

// Precedes implements change.Ordered.
func (*log) Precedes(a, b change.Position) bool { return parseLSN(a) < parseLSN(b) }

func bytesBetween(from, to lsn) int64 { return max(0, int64(to)-int64(from)) }
