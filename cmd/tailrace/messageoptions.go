package main

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/transform"
)

// messageOptions say which messages there are, and which columns they have.
func (s *settings) messageOptions() []option {
	f, t := &s.format, &s.transform
	adjustments := []connect.Adjustment{connect.AdjustNone, connect.AdjustAvro, connect.AdjustAvroUnicode}
	return []option{
		{"schemas.enable", "", boolean(&f.Schemas)},
		{"tombstones.on.delete", "", boolean(&f.Tombstones)},
		{"skipped.operations", "", operations(&f.Skipped)},
		{"include.schema.changes", "", boolean(&f.SchemaChanges)},
		{"include.schema.comments", "mysql", switchOrBit(&f.Comments)},
		{"message.prefix.include.list", "postgres", patterns(&f.MessagePrefixes.Include)},
		{"message.prefix.exclude.list", "postgres", patterns(&f.MessagePrefixes.Exclude)},
		{"provide.transaction.metadata", "", boolean(&f.Transactions)},
		{"topic.transaction", "", topicPart(&f.TransactionTopic)},
		{"heartbeat.interval.ms", "", milliseconds(&s.heartbeat)},
		{"topic.heartbeat.prefix", "", topicPart(&f.HeartbeatPrefix)},
		{"extended.headers.enabled", "", oneOf(new(string), "false")},
		{"schema.name.adjustment.mode", "", oneOf(&f.SchemaNames, adjustments...)},
		{"field.name.adjustment.mode", "", oneOf(&f.FieldNames, adjustments...)},
		{"column.propagate.source.type", "", patterns(&f.TypedColumns)},
		{"datatype.propagate.source.type", "", patterns(&f.TypedTypes)},

		{"column.include.list", "", patterns(&t.Columns.Include)},
		{"column.exclude.list", "", patterns(&t.Columns.Exclude)},
		{"column.truncate.to.N.chars", "", s.truncation()},
		{"column.mask.with.N.chars", "", s.asterisks()},
		{"column.mask.hash.v2.ALGORITHM.with.salt.SALT", "", s.digest(false)},
		{"column.mask.hash.ALGORITHM.with.salt.SALT", "", s.digest(true)},
		{"message.key.columns", "", keyColumns(&t.Keys)},
		{"enable_output_virtual_generated_column", "", switchOrBit(&t.Virtual)},
		{"unlogged", "", oneOf(&t.Unlogged, transform.Mark, transform.LookUp, transform.Fail)},
	}
}

// checkMessageOptions finds options that cannot go together.
func (s *settings) checkMessageOptions() error {
	both := func(f change.Filter) bool { return len(f.Include) > 0 && len(f.Exclude) > 0 }
	switch f := &s.format; {
	case both(s.transform.Columns):
		return change.Configf("--with column.include.list cannot go with column.exclude.list: give only one")
	case both(f.MessagePrefixes):
		return change.Configf("--with message.prefix.include.list cannot go with message.prefix.exclude.list: give only one")
	case f.TransactionTopic == "message":
		return change.Configf("--with topic.transaction=message names the topic of logical messages: choose another")
	case f.HeartbeatPrefix == "_tailrace":
		return change.Configf("--with topic.heartbeat.prefix=_tailrace names the topic of the feed's state: choose another")
	}
	return nil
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

const patternsForm = "REGEX,…"

// patterns adds to a list, so that an option given twice never uncovers a column.
func patterns(target *change.Patterns) value {
	return value{patternsForm, func(text string) error {
		more, err := change.ParsePatterns(text)
		if *target = append(*target, more...); err != nil {
			return explained{err}
		}
		return nil
	}}
}

// maxAsterisks keeps a slip of the hand from making every message huge.
const maxAsterisks = 1 << 16

func (s *settings) asterisks() value {
	return columnRule(func(columns change.Patterns) error {
		n, err := strconv.Atoi(s.blanks[0])
		if err != nil || n > maxAsterisks {
			return explainf("N can be %d at most", maxAsterisks)
		}
		s.transform.Masks = append(s.transform.Masks, transform.Mask{Columns: columns, Asterisks: n})
		return nil
	})
}

func (s *settings) digest(serialized bool) value {
	return columnRule(func(columns change.Patterns) error {
		algorithm := transform.Hashes[strings.ToUpper(s.blanks[0])]
		if algorithm == nil {
			return explainf("ALGORITHM must be MD5, SHA-1, or one of the SHA-2 and SHA-3 families, such as SHA-256 or SHA3-512")
		}
		s.transform.Masks = append(s.transform.Masks, transform.Mask{Columns: columns, Hash: algorithm, Salt: []byte(s.blanks[1]), Serialized: serialized})
		return nil
	})
}

func (s *settings) truncation() value {
	return columnRule(func(columns change.Patterns) error {
		n, err := strconv.ParseInt(s.blanks[0], 10, 32)
		if err != nil {
			return explainf("N can be %d at most", math.MaxInt32)
		}
		s.transform.Truncations = append(s.transform.Truncations, transform.Truncation{Columns: columns, Length: int(n)})
		return nil
	})
}

func columnRule(add func(change.Patterns) error) value {
	return value{patternsForm, func(text string) error {
		var columns change.Patterns
		if err := patterns(&columns).set(text); err != nil {
			return err
		}
		if len(columns) == 0 {
			return errBadValue
		}
		return add(columns)
	}}
}

func keyColumns(target *[]change.Patterns) value {
	return value{"TABLE:COLUMN,…;…", func(text string) error {
		for rule := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' }) {
			table, columns, _ := strings.Cut(rule, ":")
			for column := range strings.SplitSeq(columns, ",") {
				if table, column = strings.TrimSpace(table), strings.TrimSpace(column); table == "" || column == "" {
					return errBadValue
				}
				pattern, err := change.ParsePatterns(table + "." + column)
				if err != nil {
					return explained{err}
				}
				*target = append(*target, pattern)
			}
		}
		return nil
	}}
}

var validTopicPart = regexp.MustCompile(`^[A-Za-z0-9._-]{1,190}$`)

func topicPart(target *string) value {
	return value{"NAME", func(text string) error {
		if *target = text; !validTopicPart.MatchString(text) {
			return explainf("a topic's name takes up to 190 letters, digits, dots, hyphens and underscores")
		}
		return nil
	}}
}

func milliseconds(target *time.Duration) value {
	return value{"MILLISECONDS", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		*target = time.Duration(n) * time.Millisecond
		return err
	}}
}

// switchOrBit takes obcdc's 1 and 0 too.
func switchOrBit(target **bool) value {
	return value{"true|false", func(text string) error {
		on, err := strconv.ParseBool(text)
		*target = &on
		return err
	}}
}
