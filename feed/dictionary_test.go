package feed

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestTheDictionaryMovesWithTheCheckpoint(t *testing.T) {
	large := make([]byte, 3*dictionaryPart)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	log, sink := plainLog(2, 1), &fakeSink{}
	log.beforeRow = func(row loggedRow, out change.Receiver) error {
		if row.id == 1 {
			out.Remember("large", large)
			out.Remember("first", nil)
		}
		return nil
	}
	for _, want := range []change.Dictionary{{"first": []byte("1")}, {"large": large}} {
		if err := New(testConfig(log, sink)).Run(t.Context()); err != nil || !reflect.DeepEqual(log.dictionary, want) {
			t.Fatalf("the source got the entries %v: %v", slices.Collect(maps.Keys(log.dictionary)), err)
		}
	}
	if parts := slices.Concat(savedIn(t, sink).Layers...); len(parts) != 4 || len(sink.state) != 5 {
		t.Errorf("the state has %d keys for a checkpoint and the parts %v", len(sink.state), parts)
	}
}

func TestAnUnfinishedTransactionLeavesTheDictionary(t *testing.T) {
	log, sink := plainLog(1, 3), &fakeSink{}
	log.beforeRow = func(row loggedRow, out change.Receiver) error {
		if out.Remember("first", nil); row.id == 2 {
			return errCrash
		}
		return nil
	}
	for range 2 {
		if err := New(testConfig(log, sink)).Run(t.Context()); !errors.Is(err, errCrash) || log.dictionary["first"] == nil {
			t.Fatalf("the source got %q: %v", log.dictionary, err)
		}
	}
}

func store(state change.State, entries []change.Entry) (written int) {
	for _, entry := range entries {
		if state[entry.Key], written = entry.Value, written+len(entry.Value); entry.Value == nil {
			delete(state, entry.Key)
		}
	}
	return written
}

func TestSmallChangesToALargeDictionaryStoreLittle(t *testing.T) {
	random, state, want := rand.New(rand.NewPCG(1, 2)), change.State{}, change.Dictionary{}
	value := func() []byte { return fmt.Append(nil, random.Uint64(), random.Uint64(), random.Uint64()) }
	for i := range 10000 {
		want[fmt.Sprint(i)] = value()
	}
	saved, entries := stored{}.next(new(checkpoint), maps.Clone(want))
	whole, written := store(state, entries), 0
	for i := range 1000 {
		key := fmt.Sprint(random.IntN(10000))
		changes := change.Dictionary{key: value()}
		if want[key] = changes[key]; i%5 == 0 {
			changes[key] = nil
			delete(want, key)
		}
		saved, entries = saved.next(new(checkpoint), changes)
		written += store(state, entries)
	}
	loaded, err := loadState(state)
	if err != nil || !reflect.DeepEqual(loaded.layers.dictionary(), want) || len(state) > 12 || written > 3*whole {
		t.Errorf("%d keys, after writing %d bytes to a dictionary of %d: %v", len(state), written, whole, err)
	}
}

// What users have stored must open in every later release, so these bytes never change.
func TestVersionOnesDictionaryOpens(t *testing.T) {
	const key = "dictionary-da5c737bff4b8a31f8ae9be1"
	state := change.State{
		change.CheckpointKey: []byte(`{"version":1,"crc32":1994848420,"checkpoint":{"source":"one","position":"1","dictionary":["dictionary-da5c737bff4b8a31f8ae9be1"]}}`),
		key:                  []byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xab\x56\x2a\x4b\x2d\x2a\xce\xcc\xcf\x53\xb2\x32\xac\x05\x00\x33\x9a\x30\x71\x0d\x00\x00\x00"),
	}
	saved, err := loadState(state)
	if err != nil || string(saved.layers.dictionary()[change.WholeDictionary]) != `{"version":1}` {
		t.Fatalf("got %q, %v", saved.layers.dictionary(), err)
	}
	_, entries := saved.next(new(checkpoint), change.Dictionary{change.WholeDictionary: nil, "new": []byte("1")})
	store(state, entries)
	if saved, err = loadState(state); err != nil || len(saved.layers.dictionary()) != 1 || state[key] != nil {
		t.Errorf("after the migration: %q, %v", saved.layers.dictionary(), err)
	}
}
