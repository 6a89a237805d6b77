package feed

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// dictionaryPart keeps each stored value below Kafka's default record limit.
const dictionaryPart = 512 << 10

// layers is a stored dictionary, the oldest entries first. Each layer has under half the entries of the one before,
// so there are few, and a storm of DDL does not store ten thousand schemas again at every commit.
type layers []layer

type layer struct {
	// An empty value removes an older layer's entry.
	entries change.Dictionary
	keys    []string
}

func (l layers) keys() (keys [][]string) {
	for _, layer := range l {
		keys = append(keys, layer.keys)
	}
	return keys
}

// merged returns the entries that hold in the end, removals included.
func (l layers) merged() change.Dictionary {
	all := change.Dictionary{}
	for _, layer := range l {
		maps.Copy(all, layer.entries)
	}
	return all
}

func (l layers) dictionary() change.Dictionary {
	all := l.merged()
	maps.DeleteFunc(all, func(_ string, value []byte) bool { return len(value) == 0 })
	return all
}

// with returns the layers after some changes, and the parts to store for that.
func (l layers) with(changes change.Dictionary) (_ layers, parts []change.Entry) {
	if len(changes) == 0 {
		return l, nil
	}
	kept, size := len(l), len(changes)
	for ; kept > 0 && len(l[kept-1].entries) <= 2*size; kept-- {
		size += len(l[kept-1].entries)
	}
	folded := append(slices.Clone(l[kept:]), layer{entries: changes})
	top := layer{entries: folded.merged()}
	if kept == 0 {
		top.entries = folded.dictionary()
	}
	// Each part goes under its own hash, so that a new version never overwrites the one in use.
	for part := range slices.Chunk(pack(top.entries), dictionaryPart) {
		key := partKey(part)
		top.keys, parts = append(top.keys, key), append(parts, change.Entry{Key: key, Value: part})
	}
	return append(l[:kept:kept], top), parts
}

func partKey(part []byte) string {
	sum := sha256.Sum256(part)
	return fmt.Sprintf("%s%x", change.DictionaryPrefix, sum[:12])
}

// pack compresses the format version and then each key and value, each after its size.
func pack(entries change.Dictionary) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write([]byte{stateVersion}) // a bytes.Buffer cannot fail
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		head := append(binary.LittleEndian.AppendUint32(nil, uint32(len(key))), key...)
		_, _ = w.Write(binary.LittleEndian.AppendUint32(head, uint32(len(entries[key]))))
		_, _ = w.Write(entries[key])
	}
	_ = w.Close()
	return packed.Bytes()
}

func unpack(packed io.Reader) (change.Dictionary, error) {
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(unzipped)
	r, entries := wire.Reader{Rest: data}, change.Dictionary{}
	if err != nil || r.Byte() == '{' { // version 1 stored the source's JSON as it was
		return change.Dictionary{change.WholeDictionary: data}, err
	}
	for len(r.Rest) > 0 {
		key := string(r.Take(int(r.Little(4))))
		entries[key] = r.Take(int(r.Little(4)))
	}
	if r.Failed {
		return nil, errors.New("a layer is cut short")
	}
	return entries, nil
}

func loadLayers(state change.State, keys [][]string) (l layers, err error) {
	for _, parts := range keys {
		var packed bytes.Buffer
		for _, key := range parts {
			if partKey(state[key]) != key {
				return nil, fmt.Errorf("%s is missing or altered", key)
			}
			packed.Write(state[key])
		}
		entries, err := unpack(&packed)
		if err != nil {
			return nil, err
		}
		l = append(l, layer{entries, parts})
	}
	return l, nil
}

// overlay adds later changes to earlier ones, which may be nil.
func overlay(earlier, later change.Dictionary) change.Dictionary {
	if earlier == nil {
		return later
	}
	maps.Copy(earlier, later)
	return earlier
}
