package main

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// filterOptions say which changes are sent, and which updates are split, in any format.
func (s *settings) filterOptions() []option {
	t := &s.transform
	return []option{
		{"skipped.operations", "", operations(&t.Skipped)},
		{"event-filters", "", ruleList(&t.EventFilters, transform.ParseEventFilters)},
		{"row-filters", "", ruleList(&t.RowFilters, transform.ParseRowFilters)},
		{"output-raw-change-event", "", rawEvents(&t.Split)},
	}
}

// finishFilters comes after all options.
func (s *settings) finishFilters(source string) error {
	s.transform.CaseSensitive = s.format.routes.CaseSensitive
	if source == "postgres" && slices.ContainsFunc(s.transform.EventFilters, transform.EventFilter.ReadsStatements) {
		return change.Configf("--with event-filters has ignore-sql, and PostgreSQL logs no statements: use ignore-event")
	}
	return checkFilter(s.transform.Columns, "column")
}

func rawEvents(target *transform.Split) value {
	var raw bool
	choice := boolean(&raw)
	return value{choice.form, func(text string) error {
		err := choice.set(text)
		if *target = transform.SplitUnique; raw {
			*target = transform.SplitNone
		}
		return err
	}}
}

func operations(target *[]change.Op) value {
	letters := map[string]change.Op{"c": change.Insert, "u": change.Update, "d": change.Delete, "t": change.Truncate}
	return value{"none|c,u,d,t", func(text string) error {
		*target = nil
		for letter := range strings.SplitSeq(text, ",") {
			if op, known := letters[strings.TrimSpace(letter)]; known {
				*target = append(*target, op)
			} else if text != "none" {
				return errBadValue
			}
		}
		return nil
	}}
}
