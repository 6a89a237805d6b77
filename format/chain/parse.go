package chain

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// Fault is what is wrong with one property.
type Fault struct {
	Property string
	Err      error
}

// Settings is the properties of one transform or predicate. Those that nobody asks for are faults.
type Settings struct {
	*parser
	prefix string
	asked  []string
}

// Kinds makes transforms, by their classes without the package.
type Kinds map[string]func(*Settings) Transform

type parser struct {
	properties map[string]string
	faults     []Fault
}

// Packages of classes.
const (
	connectPackage  = "org.apache.kafka.connect.transforms."
	debeziumPackage = "io.debezium.transforms."
)

var packages = strings.NewReplacer(connectPackage+"predicates.", "", connectPackage, "", debeziumPackage+"outbox.", "", debeziumPackage, "")

// ShortClass returns the class of a transform or predicate without its package, if that is Kafka's or Debezium's.
func ShortClass(class string) string { return packages.Replace(strings.TrimSpace(class)) }

// Parse reads transforms, predicates and the properties under them. As in Kafka Connect, those of a name that
// is not listed have no effect; it returns them as unused.
func Parse(properties map[string]string, more ...Kinds) (c Chain, unused []string, _ []Fault) {
	p := &parser{properties: properties}
	kinds := maps.Clone(builtIn)
	for _, others := range more {
		maps.Copy(kinds, others)
	}
	conditions := map[string]func(*Record) bool{}
	listed := p.each("predicates", func(name string, s *Settings) {
		conditions[name] = build(s, predicates)
	})
	listed = append(listed, p.each("transforms", func(name string, s *Settings) {
		c = append(c, Step{Name: name, When: s.predicate(conditions), Transform: build(s, kinds)})
	})...)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if strings.Contains(key, ".") && !slices.ContainsFunc(listed, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			unused = append(unused, key)
		}
	}
	if p.faults == nil {
		p.checkOutbox(c)
	}
	return c, unused, p.faults
}

// maxSteps keeps the time that parsing takes in proportion to the properties.
const maxSteps = 100

// each returns the prefixes of the listed names.
func (p *parser) each(list string, visit func(name string, s *Settings)) (prefixes []string) {
	names := List(p.properties[list])
	if len(names) > maxSteps {
		p.faults, names = append(p.faults, Fault{list, fmt.Errorf("it lists more than %d: remove some", maxSteps)}), nil
	}
	for _, name := range names {
		s := &Settings{parser: p, prefix: list + "." + name + ".", asked: []string{"plugin.version"}}
		if slices.Contains(prefixes, s.prefix) {
			p.faults = append(p.faults, Fault{list, fmt.Errorf("it lists %s twice: give each its own name", name)})
			continue
		}
		prefixes = append(prefixes, s.prefix)
		visit(name, s)
	}
	return prefixes
}

func build[T any, K ~map[string]func(*Settings) T](s *Settings, kinds K) (built T) {
	class := ShortClass(s.Required("type"))
	kind, known := kinds[class]
	if !known {
		if names := slices.Sorted(maps.Keys(kinds)); class != "" {
			s.Failf("type", "%s is not supported: the nearest is %s, of %s", class, suggest.Nearest(class, names), strings.Join(names, ", "))
		}
		return built
	}
	built = kind(s)
	for _, property := range slices.Sorted(maps.Keys(s.properties)) {
		if key, under := strings.CutPrefix(property, s.prefix); under && !slices.Contains(s.asked, key) {
			s.Failf(key, "%s has no such property that Tailrace supports: did you mean %s?", class, s.prefix+suggest.Nearest(key, s.asked))
		}
	}
	return built
}

// List splits a list as Kafka does.
func List(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Prefix returns what the keys of the properties begin with.
func (s *Settings) Prefix() string { return s.prefix }

// Lookup returns a property, and whether it is given.
func (s *Settings) Lookup(key string) (string, bool) {
	s.asked = append(s.asked, key)
	value, given := s.properties[s.prefix+key]
	return strings.TrimSpace(value), given
}

// Text returns a property, or its default.
func (s *Settings) Text(key, otherwise string) string {
	if value, given := s.Lookup(key); given {
		return value
	}
	return otherwise
}

// Required returns a property that must not be empty.
func (s *Settings) Required(key string) string {
	value, _ := s.Lookup(key)
	if value == "" {
		s.Fail(key, errors.New("it is missing: add it"))
	}
	return value
}

// Choice returns one of the choices, of which the first is the default.
func (s *Settings) Choice(key string, choices ...string) string {
	value := strings.ToLower(s.Text(key, choices[0]))
	if !slices.Contains(choices, value) {
		s.Failf(key, "Tailrace cannot take this value: write %s", strings.Join(choices, "|"))
	}
	return value
}

// Ignore accepts properties that change nothing.
func (s *Settings) Ignore(keys ...string) { s.asked = append(s.asked, keys...) }

// Fail notes a fault, unless err is nil.
func (s *Settings) Fail(key string, err error) {
	if err != nil {
		s.faults = append(s.faults, Fault{s.prefix + key, err})
	}
}

// Failf is Fail with fmt.Errorf.
func (s *Settings) Failf(key, format string, args ...any) { s.Fail(key, fmt.Errorf(format, args...)) }
