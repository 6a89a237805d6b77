package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// filterOptions say which changes are sent, and which updates are split, in any format.
func (s *settings) filterOptions() []option {
	t := &s.transform
	return []option{
		{"skipped.operations", "", operations(&t.Skipped).byDefault("`none`"),
			"Inserts, updates, deletes and truncates that give no message."},
		{"skip.messages.without.change", "", boolean(&t.SkipUnchanged),
			"Whether to drop an update that is known to change only excluded columns."},
		{"event-filters", "", ruleList(&t.EventFilters, transform.ParseEventFilters),
			"Kinds of change to drop, for some tables."},
		{"row-filters", "", ruleList(&t.RowFilters, transform.ParseRowFilters),
			"Conditions that the rows of some tables must meet."},
		{"output-raw-change-event", "", rawEvents(&t.Split),
			"Whether an update of a key stays one event. With `false`, that of any unique key becomes a delete and an insert."},
	}
}

// listOptions choose tables by regular expressions, within --tables.
func (s *settings) listOptions() []option {
	list := func(name string) value {
		return custom(patternsForm, func(text string) error {
			items, err := change.ListItems(name, text)
			if s.listed = append(s.listed, items...); err != nil {
				return explained{err}
			}
			return nil
		})
	}
	return []option{
		{"table.include.list", "postgres mysql", list(change.TablesIncluded),
			"The only tables to capture, of those in `--tables`."},
		{"table.exclude.list", "postgres mysql", list(change.TablesExcluded),
			"Tables to leave out."},
		{"schema.include.list", "postgres", list(change.SchemasIncluded),
			"The only schemas to capture."},
		{"schema.exclude.list", "postgres", list(change.SchemasExcluded),
			"Schemas to leave out."},
		{"database.include.list", "mysql", list(change.SchemasIncluded),
			"The only databases to capture."},
		{"database.exclude.list", "mysql", list(change.SchemasExcluded),
			"Databases to leave out."},
		{"signal.data.collection", "postgres mysql", custom("TABLE,…", func(text string) error {
			names := regexp.QuoteMeta(strings.ReplaceAll(text, `"`, ""))
			return cmp.Or(patterns(&s.copy.snapshots.Signals).set(names), list(change.TablesAdded).set(names))
		}),
			"The table whose new rows are Debezium's signals."},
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
	return custom(choice.form, func(text string) error {
		err := choice.set(text)
		if *target = transform.SplitUnique; raw {
			*target = transform.SplitNone
		}
		return err
	})
}

func operations(target *[]change.Op) value {
	letters := map[string]change.Op{"c": change.Insert, "u": change.Update, "d": change.Delete, "t": change.Truncate}
	return custom("none|c,u,d,t", func(text string) error {
		*target = nil
		for letter := range strings.SplitSeq(text, ",") {
			if op, known := letters[strings.TrimSpace(letter)]; known {
				*target = append(*target, op)
			} else if text != "none" {
				return errBadValue
			}
		}
		return nil
	})
}
