package feed

import (
	"bytes"
	"maps"
	"reflect"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

// What users have stored must open in every later release, so this text never changes.
const versionOne = `{"version":1,"crc32":3793096174,"checkpoint":{"source":"one","position":"9","clock":5,"txn":"t","rows":{"s.a":2},` +
	`"stopped":{"s.b":{"position":"4","clock":2}},"rewind":{"position":"3","clock":1}}}`

func TestVersionOneOpens(t *testing.T) {
	got, err := loadState(change.State{change.CheckpointKey: []byte(versionOne)})
	want := &checkpoint{
		Source: "one", place: place{Position: "9", Clock: 5, Txn: "t", Rows: map[string]uint64{"s.a": 2}},
		Stopped: map[string]place{"s.b": {Position: "4", Clock: 2}}, Rewind: &place{Position: "3", Clock: 1},
	}
	if err != nil || !reflect.DeepEqual(got.checkpoint, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	_, err := loadState(change.State{change.CheckpointKey: []byte(`{"version":3}`)})
	wantError(t, err, "run a newer Tailrace")
}

func TestDamageIsNeverReadAsOtherState(t *testing.T) {
	whole, saved := change.State{}, &checkpoint{Source: "one", place: place{Position: "12345", Clock: 77}}
	_, entries := stored{}.next(saved, change.Dictionary{"key": []byte("value")})
	for _, entry := range entries {
		whole[entry.Key] = entry.Value
	}
	for key, value := range whole {
		for i := range value {
			flipped := bytes.Clone(value)
			flipped[i] ^= 1
			for _, damage := range [][]byte{flipped, value[:i]} {
				state := maps.Clone(whole)
				state[key] = damage
				if got, err := loadState(state); err == nil {
					t.Fatalf("%s, damaged to %q, was read as %+v", key, damage, got)
				}
			}
		}
	}
}
