package chain

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/format/route"
)

var predicates = map[string]func(*Settings) func(*Record) bool{
	"TopicNameMatches": func(s *Settings) func(*Record) bool {
		pattern, err := route.CompileWhole(s.Required("pattern"))
		if err != nil {
			s.Failf("pattern", "it %w", err)
		}
		return func(r *Record) bool { return pattern.MatchString(r.Topic) }
	},
	"HasHeaderKey": func(s *Settings) func(*Record) bool {
		name := s.Required("name")
		return func(r *Record) bool {
			return slices.ContainsFunc(r.Headers, func(h Node) bool { return h.Field == name })
		}
	},
	"RecordIsTombstone": func(*Settings) func(*Record) bool {
		return func(r *Record) bool { return r.Value.IsNull() }
	},
}

// predicate returns that of a transform, or nil if it has none.
func (s *Settings) predicate(defined map[string]func(*Record) bool) func(*Record) bool {
	name, negated := s.Text("predicate", ""), s.Choice("negate", "false", "true") == "true"
	holds, isDefined := defined[name]
	switch {
	case name == "" && negated:
		s.Failf("negate", "the transform has no predicate to negate: add %spredicate", s.prefix)
	case name == "":
	case !isDefined:
		s.Failf("predicate", "the property predicates does not list %s: add it there", name)
	default:
		return func(r *Record) bool { return holds(r) != negated }
	}
	return nil
}
