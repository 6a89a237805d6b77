package postgres

import (
	"slices"
	"testing"
)

// The table (id, a) has had a renamed to b, then c added, and then b dropped. The feed reads all that afterwards.
func TestAColumnThatWasRenamedAndThenDroppedIsNotTakenForALaterOne(t *testing.T) {
	now := new(description)
	now.columns, now.Logged = []catalogColumn{{Number: 1, Name: "id"}, {Number: 3, Name: "c"}}, []string{"id", "c"}
	last := []numberedColumn{{"id", 1}, {"a", 2}}
	for _, want := range [][]numberedColumn{{{"id", 1}, {"b", 0}}, {{"id", 1}, {"b", 0}, {"c", 3}}, {{"id", 1}, {"c", 3}}} {
		var message []loggedColumn
		for _, c := range want {
			message = append(message, loggedColumn{name: c.Name})
		}
		if last, _ = now.number(message, last); !slices.Equal(last, want) {
			t.Fatalf("got %v, want %v", last, want)
		}
	}
}
