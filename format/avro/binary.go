package avro

import (
	"encoding/binary"
	"math"
	"slices"
)

// AppendLong appends an int or a long.
func AppendLong(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

// AppendBytes appends bytes or a string.
func AppendBytes(dst, data []byte) []byte { return append(AppendLong(dst, int64(len(data))), data...) }

// The first three branches of a union, as longs.
const (
	firstBranch  = 0
	secondBranch = 2
	thirdBranch  = 4
)

// AppendNull appends a null of a type that can be.
func (u Union) AppendNull(dst []byte) []byte {
	if u == NullLast {
		return append(dst, secondBranch)
	}
	return append(dst, firstBranch)
}

// AppendBranch appends what comes before a value that is not null.
func (u Union) AppendBranch(dst []byte) []byte {
	switch u {
	case NotNull:
		return dst
	case NullLast:
		return append(dst, firstBranch)
	}
	return append(dst, secondBranch)
}

// setLong fills in the byte that was left at a place for a count or a length, and makes room if it needs more.
func setLong(dst []byte, place, n int) []byte {
	var room [binary.MaxVarintLen64]byte
	size := binary.PutVarint(room[:], int64(n))
	if dst[place] = room[0]; size == 1 {
		return dst
	}
	return slices.Insert(dst, place+1, room[1:size]...)
}

// appendFloat writes NaN as Java does, since a key's bytes decide its partition.
func appendFloat(dst []byte, f float64, kind Kind) []byte {
	if math.IsNaN(f) {
		f = math.Float64frombits(0x7FF8 << 48)
	}
	if kind == Float {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}
