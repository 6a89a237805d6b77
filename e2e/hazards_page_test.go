package e2e

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryTestThatTheHazardsPageNamesExists(t *testing.T) {
	declaration, declared := regexp.MustCompile(`(?m)^func (Test\w+)\(`), map[string]bool{}
	must(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "_test.go") {
			for _, match := range declaration.FindAllSubmatch(fileContent(t, path), -1) {
				declared[string(match[1])] = true
			}
		}
		return err
	}))
	rows := regexp.MustCompile(`(?m)^\| [A-Z]\d+ \|.*`).FindAllString(string(fileContent(t, "../docs/hazards.md")), -1)
	if len(rows) == 0 {
		t.Fatal("the page has no rows")
	}
	name := regexp.MustCompile("`(Test\\w+)`")
	for _, row := range rows {
		tests := name.FindAllStringSubmatch(row, -1)
		if tests == nil {
			t.Errorf("this row names no test: %s", row)
		}
		for _, test := range tests {
			if !declared[test[1]] {
				t.Errorf("there is no %s: name the test that has taken its place", test[1])
			}
		}
	}
}
