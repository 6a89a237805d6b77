package testserver

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

// Module is the import path of Tailrace's module.
const Module = "github.com/tailrace-cdc/tailrace"

// BuildTailrace compiles the command into dir, with more flags for go build, and returns its path.
// It leaves out debugging information, to link faster.
func BuildTailrace(ctx context.Context, dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "tailrace")
	arguments := slices.Concat([]string{"build", "-ldflags=-w", "-o", binary}, flags, []string{Module + "/cmd/tailrace"})
	if output, err := exec.CommandContext(ctx, "go", arguments...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tailrace: %w\n%s", err, output)
	}
	return binary, nil
}
