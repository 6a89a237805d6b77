package server

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderIsKnownByAnotherName(t *testing.T) {
	feeds, beside := t.TempDir(), t.TempDir()
	alias := filepath.Join(beside, "FEEDS")
	if err := os.Symlink(feeds, alias); err != nil {
		t.Fatal(err)
	}
	if !holds(feeds, filepath.Join(alias, "new", "feed.yaml")) {
		t.Error("a file under the other name is not in the folder")
	}
	if holds(feeds, filepath.Join(beside, "feed.yaml")) {
		t.Error("a file beside the other name is in the folder")
	}
}
