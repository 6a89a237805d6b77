package e2e

import (
	"slices"
	"strings"
	"testing"
)

// expectLines ends the test if the lists differ. It shows the first difference by itself, since lists and lines can be long.
func expectLines(t *testing.T, got, want []string) {
	t.Helper()
	if slices.Equal(got, want) {
		return
	}
	g, w, at := strings.Join(got, "\n"), strings.Join(want, "\n"), 0
	for at < min(len(g), len(w)) && g[at] == w[at] {
		at++
	}
	from := max(0, at-40)
	t.Fatalf("got %d lines, want %d; line %d has %.200q, want %.200q\ngot:\n%.3000s\nwant:\n%.3000s",
		len(got), len(want), strings.Count(g[:at], "\n")+1, g[from:], w[from:], g, w)
}

// expectSomeLines is expectLines where two empty lists would prove nothing.
func expectSomeLines(t *testing.T, got, want []string) {
	t.Helper()
	if len(want) == 0 {
		t.Fatal("there is nothing to compare with")
	}
	expectLines(t, got, want)
}
