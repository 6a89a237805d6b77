package main

import (
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// columnOptions say which columns rows have, in any format.
func (s *settings) columnOptions() []option {
	t := &s.transform
	return []option{
		{"column.include.list", "", patterns(&t.Columns.Include),
			"The only columns that rows have."},
		{"column.exclude.list", "", patterns(&t.Columns.Exclude),
			"Columns that rows do not have."},
		{"column-selectors", "", ruleList(&t.Selectors, transform.ParseSelectors),
			"The columns of some tables, by globs, as in TiCDC."},
		{"column.truncate.to.N.chars", "", s.truncation(),
			"Columns that are cut to N characters."},
		{"column.mask.with.N.chars", "", s.asterisks(),
			"Columns that become N asterisks."},
		{"column.mask.hash.v2.ALGORITHM.with.salt.SALT", "", s.digest(false),
			"Columns that become the digest of the salt and their UTF-8."},
		{"column.mask.hash.ALGORITHM.with.salt.SALT", "", s.digest(true),
			"Columns that become the digest of the salt and the value as Java serializes it."},
		{"message.key.columns", "", keyColumns(&t.Keys),
			"Other keys for some tables."},
		{"enable_output_virtual_generated_column", "", switchOrBit(&t.Virtual).byDefault("`true`; `false` for PostgreSQL, `ticdc`, `canal` and `cockroach`"),
			"Whether rows have their virtual generated columns."},
		{"unlogged", "", oneOf(&t.Unlogged, transform.Mark, transform.LookUp, transform.Fail).byDefault("`mark`; `lookup` for `ticdc`, `canal` and `cockroach`"),
			"Whether a column that the log lacks is marked as such, is read from the table, or stops the feed."},
	}
}

// checkFilter refuses an include list beside an exclude list.
func checkFilter(f change.Filter, key string) error {
	if len(f.Include) > 0 && len(f.Exclude) > 0 {
		return change.Configf("--with %s.include.list cannot go with %[1]s.exclude.list: give only one", key)
	}
	return nil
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
	return custom(patternsForm, func(text string) error {
		var columns change.Patterns
		if err := patterns(&columns).set(text); err != nil {
			return err
		}
		if len(columns) == 0 {
			return errBadValue
		}
		return add(columns)
	})
}

func keyColumns(target *[]change.Patterns) value {
	return custom("TABLE:COLUMN,…;…", func(text string) error {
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
	})
}
