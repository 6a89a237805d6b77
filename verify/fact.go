package verify

import (
	"encoding/binary"
	"hash/maphash"
)

// seed differs from run to run, so that no difference can hide behind the same digests twice.
var seed = maphash.MakeSeed()

// cell is the digest of a value, unless it is one of these.
type cell uint32

const (
	// hole leaves a column as it was.
	hole cell = iota
	// vague is a value that the sink has, and cannot show.
	vague
	// matched takes the place of a sink's value once the source has had it.
	matched
	null
	// foreign is a value that the source's column cannot hold.
	foreign
	jsonNull
	firstDigest
)

func digest(data []byte) cell { return max(cell(maphash.Bytes(seed, data)), firstDigest) }

// verb is what a fact does to its key.
type verb byte

const (
	// put replaces the row, and so does read, which only a copy gives.
	put verb = iota
	read
	merge
	remove
	// A row without a key is its own key, and is counted.
	increase
	decrease

	// late marks a change that the sink may not have had when it was read.
	late verb = 0x80
)

// place is where in a topic a record is.
type place struct {
	partition    int32
	offset, time int64
}

// fact is one thing that a side says of one key: its size, the key's hash, the verb, the key's size, the table's number and
// the key, the cells and, from a topic, the place.
type fact []byte

const (
	hashAt, verbAt, keySizeAt, identityAt = 4, 12, 13, 17
	tableIDSize                           = 4
	placeSize                             = 20
)

func (f fact) hash() uint64    { return binary.LittleEndian.Uint64(f[hashAt:]) }
func (f fact) verb() verb      { return verb(f[verbAt]) }
func (f fact) tableID() uint32 { return binary.LittleEndian.Uint32(f[identityAt:]) }

// split returns the table's number with the key, and what follows them.
func (f fact) split() (identity, rest []byte) {
	end := identityAt + binary.LittleEndian.Uint32(f[keySizeAt:])
	return f[identityAt:end], f[end:]
}

func (f fact) place() place {
	p := f[len(f)-placeSize:]
	return place{int32(binary.LittleEndian.Uint32(p)), int64(binary.LittleEndian.Uint64(p[4:])), int64(binary.LittleEndian.Uint64(p[12:]))}
}

// newFact returns one to which the caller appends the key, before endKey.
func newFact(dst []byte, t *Table, v verb) fact {
	dst = append(dst[:0], make([]byte, identityAt)...)
	dst[verbAt] = byte(v)
	return binary.LittleEndian.AppendUint32(dst, t.id)
}

func (f fact) endKey() fact {
	binary.LittleEndian.PutUint64(f[hashAt:], maphash.Bytes(seed, f[identityAt:]))
	binary.LittleEndian.PutUint32(f[keySizeAt:], uint32(len(f)-identityAt))
	return f
}

func (f fact) with(c cell) fact { return binary.LittleEndian.AppendUint32(f, uint32(c)) }

func (f fact) at(p place) fact {
	f = binary.LittleEndian.AppendUint32(f, uint32(p.partition))
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(f, uint64(p.offset)), uint64(p.time))
}

func (f fact) end() fact {
	binary.LittleEndian.PutUint32(f, uint32(len(f)))
	return f
}

// apply changes a row's cells by those of a fact whose verb has them.
func apply(cells []cell, v verb, data []byte) {
	for i := range cells {
		if c := cell(binary.LittleEndian.Uint32(data[4*i:])); c != hole || v != merge {
			cells[i] = c
		}
	}
}
