package main

import (
	"fmt"
	"strings"
)

// tally counts what one round or several have been through.
type tally struct {
	faults                     map[string]int
	transactions, changes, ddl int
	// inDoubt counts the commits whose answer a writer never got.
	inDoubt int
	// repeats are the events that an at-least-once sink got again, with their ids.
	repeats  int
	glimpses int
}

func (t *tally) total() (sum int) {
	for _, count := range t.faults {
		sum += count
	}
	return sum
}

func (t *tally) add(other tally) {
	for name, count := range other.faults {
		t.faults[name] += count
	}
	t.transactions += other.transactions
	t.changes += other.changes
	t.ddl += other.ddl
	t.inDoubt += other.inDoubt
	t.repeats += other.repeats
	t.glimpses += other.glimpses
}

func (t *tally) String() string {
	return fmt.Sprintf("%d faults, %d changes in %d transactions, %d DDL statements", t.total(), t.changes, t.transactions, t.ddl)
}

func (t *tally) details() string {
	var counts []string
	for _, f := range faults {
		if t.faults[f.name] > 0 {
			counts = append(counts, fmt.Sprint(t.faults[f.name], " ", f.name))
		}
	}
	return fmt.Sprintf("Faults: %s.\n%d commits were in doubt, targets were read %d times while they were written, and at-least-once sinks got %d events again.",
		strings.Join(counts, ", "), t.inDoubt, t.glimpses, t.repeats)
}
