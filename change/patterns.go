package change

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Patterns is a list of regular expressions as Debezium's options take it: each must match a whole name, in any case.
type Patterns []*regexp.Regexp

var listItem = regexp.MustCompile(`(?s)(?:\\.|[^,])+`)

// ParsePatterns reads expressions that commas separate. One within an expression is written \,.
func ParsePatterns(list string) (patterns Patterns, err error) {
	for _, text := range listItem.FindAllString(list, -1) {
		text = strings.ReplaceAll(strings.TrimSpace(text), `\,`, ",")
		// It is compiled alone first, since the anchors' brackets could balance a stray one.
		pattern, err := regexp.Compile(text)
		if err == nil {
			pattern, err = regexp.Compile("(?is)^(?:" + text + ")$")
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not a regular expression in RE2's syntax, which has no lookaround or back references", text)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// Match reports whether any pattern matches the name that the parts make, joined by dots.
func (p Patterns) Match(parts ...string) bool {
	if len(p) == 0 {
		return false
	}
	name := strings.Join(parts, ".")
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
}

// Filter is an include list or an exclude list. The zero Filter lets everything through.
type Filter struct {
	Include, Exclude Patterns
}

// Has reports whether the filter lets a name through.
func (f Filter) Has(parts ...string) bool {
	return (len(f.Include) == 0 || f.Include.Match(parts...)) && !f.Exclude.Match(parts...)
}
