package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// build compiles Tailrace into dir. Faults are planted through an overlay, so the checkout never has them.
func build(ctx context.Context, dir string, planted bool) (binary string, _ error) {
	if !planted {
		return testserver.BuildTailrace(ctx, dir)
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", testserver.Module).Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	overlay, err := writeOverlay(strings.TrimSpace(string(root)), dir)
	if err != nil {
		return "", err
	}
	return testserver.BuildTailrace(ctx, dir, "-overlay", overlay)
}

// writeOverlay makes every plant's edits to copies of the files, and gives each of their packages the variable planted.
func writeOverlay(root, dir string) (string, error) {
	files := map[string]string{}
	for _, p := range plants {
		for _, e := range p.edits {
			path := filepath.Join(root, e.file)
			if _, read := files[path]; !read {
				text, err := os.ReadFile(path)
				if err != nil {
					return "", fmt.Errorf("plant %s: %w: mend torture/planted.go", p.name, err)
				}
				files[path] = string(text)
			}
			if n := strings.Count(files[path], e.old); n != 1 {
				return "", fmt.Errorf("plant %s: %s has %q %d times, and not once: mend torture/planted.go", p.name, e.file, e.old, n)
			}
			files[path] = strings.Replace(files[path], e.old, strings.ReplaceAll(e.new, "PLANTED", fmt.Sprintf("planted == %q", p.name)), 1)
			folder := filepath.Dir(path)
			files[filepath.Join(folder, "planted.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar planted = os.Getenv(%q)\n", filepath.Base(folder), plantedVariable)
		}
	}
	replace := map[string]string{}
	for path, text := range files {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	return overlay, errors.Join(err, os.WriteFile(overlay, text, 0o600))
}
