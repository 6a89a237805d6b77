package statedir

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestOnlyTheStatesOwnFilesAreReadAndRemoved(t *testing.T) {
	path := t.TempDir()
	for _, name := range []string{"checkpoint", "dictionary-1", ".checkpoint123", ".dictionary-2456", "checkpoint.bak", "events.jsonl"} {
		if err := os.WriteFile(filepath.Join(path, name), []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expectFiles := func(want ...string) {
		t.Helper()
		files, err := os.ReadDir(path)
		if !slices.EqualFunc(files, want, func(file os.DirEntry, name string) bool { return file.Name() == name }) {
			t.Fatalf("the folder holds %v (%v), want %v", files, err, want)
		}
	}
	dir, state, err := Open(path)
	if err != nil || len(state) != 2 || string(state[change.CheckpointKey]) != "checkpoint" {
		t.Fatalf("got %q, %v", state, err)
	}
	if Remove(path) == nil {
		t.Error("the state was removed while in use")
	}
	expectFiles("checkpoint", "checkpoint.bak", "dictionary-1", "events.jsonl")
	if err := dir.Close(); err != nil {
		t.Fatal(err)
	}
	if err := Remove(path); err != nil {
		t.Fatal(err)
	}
	expectFiles("checkpoint.bak", "events.jsonl")
}
