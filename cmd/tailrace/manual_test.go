package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode = regexp.MustCompile("``.*?``|`[^`\n]*`")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
)

// readPages returns the project's Markdown by its path, without the blocks of code.
func readPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			var text []byte
			text, err = os.ReadFile(path)
			pages[path] = fencedCode.ReplaceAllString(string(text), "")
		}
		return err
	})
	if err != nil || pages[referencePath] == "" {
		t.Fatalf("found %d pages, without the reference: %v", len(pages), err)
	}
	return pages
}

func TestEveryLinkResolves(t *testing.T) {
	pages, anchors := readPages(t), map[string]bool{}
	for path, text := range pages {
		repeats := map[string]int{}
		for _, found := range heading.FindAllStringSubmatch(text, -1) {
			anchor := path + "#" + anchorOf(found[1])
			if repeats[anchor]++; repeats[anchor] > 1 {
				anchor += fmt.Sprint("-", repeats[anchor]-1)
			}
			anchors[anchor] = true
		}
	}
	for path, text := range pages {
		for _, found := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(text, ""), -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(found[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil || hasAnchor && !anchors[target+"#"+anchor] {
				t.Errorf("%s links to %s, which is not there", strings.TrimPrefix(path, "../../"), found[1])
			}
		}
	}
}
