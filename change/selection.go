package change

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Selection is a set of tables, given as globs over schema.table. The zero Selection holds every table.
type Selection struct {
	text             string
	include, exclude []*regexp.Regexp
	includeGlobs     []string
	// globs is the text without the items of lists.
	globs []string
	lists lists
}

// ParseSelection reads globs such as "public.*,!public.tmp_*". A * stands for any run of characters and a ? for one.
// A table is selected if it matches no glob that starts with ! and, where there are others, one of those.
// The text may also hold ListItems, which narrow that.
func ParseSelection(text string) (Selection, error) {
	s := Selection{text: text}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	for glob := range strings.SplitSeq(text, ",") {
		if isListed, err := s.lists.add(glob); err != nil {
			return s, err
		} else if isListed {
			continue
		}
		s.globs = append(s.globs, glob)
		glob, excluded := strings.CutPrefix(strings.TrimSpace(glob), "!")
		if glob == "" {
			continue
		}
		if !strings.ContainsAny(glob, ".*") {
			return s, fmt.Errorf("%q names no schema or database: write it as SCHEMA.%s or *.%s", glob, glob, glob)
		}
		pattern, err := regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(glob)) + "$")
		if err != nil {
			return s, fmt.Errorf("%q is not UTF-8 text: retype it", glob)
		}
		if excluded {
			s.exclude = append(s.exclude, pattern)
		} else {
			s.include, s.includeGlobs = append(s.include, pattern), append(s.includeGlobs, glob)
		}
	}
	return s, nil
}

func (s Selection) String() string { return s.text }

// NamesTables reports whether the selection asks for particular tables, instead of all but some.
func (s Selection) NamesTables() bool { return len(s.include) > 0 || s.lists.includeSome() }

// Reach returns globs that cover the selected tables, or nil if it has none narrower than all.
func (s Selection) Reach() []string {
	if s.includeGlobs != nil {
		return s.includeGlobs
	} else if globs := s.lists.globs(TablesIncluded, ""); globs != nil {
		return globs
	}
	return s.lists.globs(SchemasIncluded, ".*")
}

// Has reports whether the table is selected.
func (s Selection) Has(table TableName) bool {
	return !s.Excludes(table) && (len(s.include) == 0 || matchesAny(s.include, table)) && s.lists.have(table)
}

// Excludes reports whether a glob that starts with !, or an exclude list, matches the table.
func (s Selection) Excludes(table TableName) bool {
	return matchesAny(s.exclude, table) || s.lists.exclude(table)
}

// Without returns the flag that selects the same tables but these, for messages that offer it as a fix. It does not spell out
// a list too long to read.
func (s Selection) Without(tables ...TableName) string {
	if len(tables) > 20 {
		return "--tables"
	}
	globs := strings.Join(s.globs, ",")
	for _, table := range tables {
		globs += ",!" + strings.ReplaceAll(table.String(), ",", "?")
	}
	return "--tables '" + strings.ReplaceAll(strings.TrimPrefix(globs, ","), "'", `'\''`) + "'"
}

// Review checks the selection against the tables that exist, and those that earlier runs captured and it does not
// select. Their changes would be passed over for good, so beside a glob that matches nothing they count as a typing
// error. The rest are warnings.
func (s Selection) Review(existing, leaving []TableName) (found Problems) {
	unasked := slices.DeleteFunc(slices.Clone(leaving), s.Excludes)
	texts := slices.Concat(s.includeGlobs, s.lists.included[TablesIncluded])
	for i, pattern := range slices.Concat(s.include, s.lists.tables.Include) {
		if slices.ContainsFunc(existing, func(t TableName) bool { return pattern.MatchString(t.String()) }) {
			continue
		}
		p := &Problem{Kind: "glob", Cause: fmt.Sprintf("--tables has %q, which matches no table", texts[i])}
		if p.Advice = "correct it, unless that table is yet to be made"; i < len(s.include) {
			p.Advice += "; letter case counts"
		} else {
			p.Cause = strings.Replace(p.Cause, "--tables", TablesIncluded, 1)
		}
		if p.Warning = len(unasked) == 0; !p.Warning {
			p.Cause += fmt.Sprintf(", and lacks %s, whose changes would be lost", unasked[0])
			p.Advice = "correct it, or leave that table out with " + s.Without(unasked...)
		}
		found.Add(p)
	}
	if len(leaving) > 0 {
		found.Add(&Problem{
			Kind: "leaving", Warning: true, Tables: leaving, Advice: "add it to --tables to keep it",
			Cause: "no longer capturing " + Subject(leaving) + ", so its changes that are not yet delivered are passed over",
		})
	}
	return found
}

func matchesAny(patterns []*regexp.Regexp, table TableName) bool {
	name := table.String()
	return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
}
