package main

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// messageOptions say which messages there are, and which columns they have.
func (s *settings) messageOptions() []option {
	return []option{
		{"schemas.enable", "", boolean(&s.format.Schemas)},
		{"tombstones.on.delete", "", boolean(&s.format.Tombstones)},
		{"skipped.operations", "", operations(&s.format.Skipped)},
		{"include.schema.changes", "", boolean(&s.format.SchemaChanges)},
	}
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
