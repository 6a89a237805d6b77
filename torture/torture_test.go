package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestAShortRun has one binary for both halves: with no plant turned on, it is Tailrace.
func TestAShortRun(t *testing.T) {
	const seed, parallel = 1, 4
	binary, err := build(t.Context(), t.TempDir(), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Run("loses nothing", func(t *testing.T) {
		t.Parallel()
		var plans []*plan
		for source, sink := range map[string]string{"postgres": "file", "mysql": "nats", "mysql-gtid": "folder", "mariadb": "postgres"} {
			plans = append(plans, newPlan(seed, source, sink, 10))
		}
		if err := playAll(t.Context(), t.Output(), binary, plans, parallel); err != nil {
			t.Error(err)
		}
	})
	t.Run("catches what is planted", func(t *testing.T) {
		t.Parallel()
		if err := catchAll(t.Context(), t.Output(), binary, seed, parallel); err != nil {
			t.Error(err)
		}
	})
}

func TestAPlantThatNoLongerFitsTheSourceIsAnError(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, plants[0].edits[0].file)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("package feed\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := writeOverlay(root, t.TempDir()); err == nil || !strings.Contains(err.Error(), "0 times") {
		t.Errorf("got %v", err)
	}
}
