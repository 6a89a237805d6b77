package change

import (
	"errors"
	"strings"
)

// Matcher is the tables that one of TiCDC's rules is for.
type Matcher struct {
	tables, lowerCase Selection
}

// ParseMatcher reads globs as ParseSelection does.
func ParseMatcher(globs []string) (m Matcher, err error) {
	text := strings.Join(globs, ",")
	if m.tables, err = ParseSelection(text); err != nil {
		return m, err
	}
	if !m.tables.NamesTables() {
		return m, errors.New(`its matcher names no tables: for all of them, write matcher = ["*.*"]`)
	}
	m.lowerCase, err = ParseSelection(strings.ToLower(text))
	return m, err
}

func (m Matcher) String() string { return m.tables.String() }

// Has reports whether the rule is for a table.
func (m Matcher) Has(table TableName, caseSensitive bool) bool {
	if caseSensitive {
		return m.tables.Has(table)
	}
	return m.lowerCase.Has(TableName{strings.ToLower(table.Schema), strings.ToLower(table.Name)})
}
