package main

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// filterOptions say which changes are sent, and which updates are split, in any format.
func (s *settings) filterOptions() []option {
	t := &s.transform
	return []option{
		{"skipped.operations", "", operations(&t.Skipped)},
		{"output-raw-change-event", "", rawEvents(&t.Split)},
	}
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
