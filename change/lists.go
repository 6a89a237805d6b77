package change

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// The lists of regular expressions that narrow a Selection, as Debezium's options do. Each expression is an item of the
// Selection's text, which sources store.
const (
	SchemasIncluded = "schema.include.list"
	SchemasExcluded = "schema.exclude.list"
	TablesIncluded  = "table.include.list"
	TablesExcluded  = "table.exclude.list"
	// TablesAdded is selected whatever the other lists say.
	TablesAdded = "signal.data.collection"
)

var (
	caseMatters = regexp.MustCompile(`\\[A-Zp]|\(\?`)
	capitals    = regexp.MustCompile(`[A-Z]`)
	plainName   = regexp.MustCompile(`^[\w$*-]+(\.[\w$*-]+)?$`)
)

// ListItems returns a list's expressions as items for ParseSelection. They have no commas, and mean the same in lower case.
func ListItems(name, list string) (items []string, _ error) {
	if _, err := ParsePatterns(list); err != nil {
		return nil, err
	}
	for _, text := range listItem.FindAllString(list, -1) {
		text = strings.NewReplacer("%", "%25", ",", "%2c").Replace(strings.TrimSpace(text))
		if caseMatters.MatchString(text) {
			text = capitals.ReplaceAllStringFunc(text, func(letter string) string { return fmt.Sprintf("%%%x", letter) })
		}
		items = append(items, name+"="+text)
	}
	return items, nil
}

type lists struct {
	schemas, tables Filter
	added           Patterns
	// included has the text of each expression that includes, by its list.
	included map[string][]string
}

// add reports whether an item is a list's.
func (l *lists) add(item string) (bool, error) {
	name, escaped, _ := strings.Cut(item, "=")
	target := map[string]*Patterns{
		SchemasIncluded: &l.schemas.Include, SchemasExcluded: &l.schemas.Exclude, TablesIncluded: &l.tables.Include, TablesExcluded: &l.tables.Exclude, TablesAdded: &l.added,
	}[name]
	if target == nil {
		return false, nil
	}
	text, err := url.PathUnescape(escaped)
	if err != nil {
		return true, fmt.Errorf("%s is an option: give it after --with", name)
	}
	patterns, err := ParsePatterns(text)
	if *target = append(*target, patterns...); l.included == nil {
		l.included = map[string][]string{}
	}
	for range patterns {
		l.included[name] = append(l.included[name], text)
	}
	return true, err
}

func (l *lists) includeSome() bool { return len(l.schemas.Include)+len(l.tables.Include) > 0 }

func (l *lists) have(t TableName) bool {
	return l.schemas.Has(t.Schema) && l.tables.Has(t.Schema, t.Name) || l.added.Match(t.Schema, t.Name)
}

func (l *lists) exclude(t TableName) bool {
	return (l.schemas.Exclude.Match(t.Schema) || l.tables.Exclude.Match(t.Schema, t.Name)) && !l.added.Match(t.Schema, t.Name)
}

// globs returns globs that cover what a list includes, or nil if that takes more than names and .* to say.
func (l *lists) globs(name, suffix string) (globs []string) {
	for _, text := range l.included[name] {
		glob := strings.NewReplacer(`\.`, ".", "[.]", ".", ".*", "*", ".+", "*", "^", "").Replace(strings.TrimSuffix(text, "$"))
		if !plainName.MatchString(glob) {
			return nil
		}
		globs = append(globs, glob+suffix)
	}
	return globs
}

// Unmatched is the problem of a selection that has none of the tables in a place. Their names have a form, such as schema.table.
func (s Selection) Unmatched(place, form, moreAdvice string) *Problem {
	var given []string
	if globs := strings.Trim(strings.Join(s.globs, ","), ", "); globs != "" {
		given = append(given, "--tables '"+globs+"'")
	}
	advice := "write the globs as " + form
	if schemas := s.lists.included[SchemasIncluded]; schemas != nil {
		owner, _, _ := strings.Cut(form, ".")
		given, advice = append(given, fmt.Sprintf(`%s.include.list "%s"`, owner, strings.Join(schemas, ","))), "correct the list"
	}
	if tables := s.lists.included[TablesIncluded]; tables != nil {
		given, advice = append(given, fmt.Sprintf(`%s "%s"`, TablesIncluded, strings.Join(tables, ","))), "write each regular expression to match the whole of "+form
	}
	return &Problem{Kind: "glob", Cause: strings.Join(given, " with ") + " matches no table " + place, Advice: advice + moreAdvice}
}
