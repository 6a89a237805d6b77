package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// checkTables compares a database, the source or a target, with where the history ends.
func (h *history) checkTables(server *testserver.Database) error {
	for _, t := range h.all() {
		rows, err := server.Query(databaseName, "select "+strings.Join(t.layout().names(), ", ")+" from "+t.name)
		if err != nil {
			return violatef(lost, "%v", err)
		}
		if err := t.checkRows(rows, spelling(dialectOf(server))); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) checkRows(rows [][]string, by spelling) error {
	seen := map[int64]bool{}
	for _, values := range rows {
		id, _ := strconv.ParseInt(values[0], 10, 64) // the column is a number
		steps, got := t.steps[id], image{}
		for i, f := range t.layout() {
			got[f.name] = values[i]
		}
		want := rowAfter(steps, len(steps))
		switch differs := got.differs(want, t.layout(), by, nil, nil); {
		case seen[id]:
			return violatef(repeated, "%s has %d twice", t.name, id)
		case want == nil:
			return violatef(invented, "%s has %d at stamp %s, after %v", t.name, id, got["stamp"], steps)
		case differs != "":
			return violatef(wrongValue, "%s %d %s, after %v", t.name, id, differs, steps)
		}
		seen[id] = true
	}
	for _, id := range t.ids() {
		if steps := t.steps[id]; !seen[id] && rowAfter(steps, len(steps)) != nil {
			return violatef(lost, "%s lacks %d, after %v", t.name, id, steps)
		}
	}
	return nil
}

// glimpse is the stamp of each row of some tables, as one statement saw them in a target while the feed ran.
type glimpse map[*table]map[int64]int64

func takeGlimpse(server *testserver.Database, tables []*table) (glimpse, error) {
	g, selects := glimpse{}, []string(nil)
	for i, t := range tables {
		g[t], selects = map[int64]int64{}, append(selects, fmt.Sprintf("select %d, id, stamp from %s", i, t.name))
	}
	rows, err := server.Query(databaseName, strings.Join(selects, " union all "))
	for _, values := range rows {
		var numbers [3]int64
		for i := range numbers {
			numbers[i], _ = strconv.ParseInt(values[i], 10, 64) // the columns are numbers
		}
		g[tables[numbers[0]]][numbers[1]] = numbers[2]
	}
	return g, err
}

// checkGlimpses wants each to show exactly the transactions that its ledger counts, and none to show fewer than the last.
func (h *history) checkGlimpses(glimpses []glimpse) error {
	var reached [writers]int64
	for _, g := range glimpses {
		for writer, before := range reached {
			if reached[writer] = g[h.ledger][int64(writer)*idsPerWriter]; reached[writer] < before {
				return violatef(repeated, "the target's ledger went back from stamp %d to %d", before, reached[writer])
			}
		}
		for t, stamps := range g {
			if t.recopied { // and so perhaps emptied
				continue
			}
			for id, steps := range t.steps {
				limit := reached[writerOf(id)]
				done, _ := slices.BinarySearchFunc(steps, limit+1, func(s *step, stamp int64) int { return int(s.stamp - stamp) })
				want := int64(0)
				if rowAfter(steps, done) != nil {
					want = steps[done-1].stamp
				}
				// A truncate is in no writer's transaction, so the ledger does not count it.
				if truncated := stamps[id] == 0 && done < len(steps) && steps[done].op == truncate; stamps[id] != want && !truncated {
					return violatef(tornCommit, "with its ledger at stamp %d the target had %s %d at %d (0 is no row), of %v", limit, t.name, id, stamps[id], steps)
				}
			}
		}
	}
	return nil
}
