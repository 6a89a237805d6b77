package chain

import (
	"fmt"
	"slices"
)

// Transform changes the description of a kind of message.
type Transform interface {
	Apply(*Record) error
}

type transformFunc func(*Record) error

func (f transformFunc) Apply(r *Record) error { return f(r) }

// Step is a transform in its place in a chain.
type Step struct {
	Transform
	// Name is the user's, and is empty for a step that an option makes.
	Name string
	// When is nil unless the step has a predicate.
	When func(*Record) bool
}

func (s *Step) takes(r *Record) bool { return s.When == nil || s.When(r) }

// Chain is transforms in order.
type Chain []Step

// Apply runs the steps until one drops the record.
func (c Chain) Apply(r *Record) error {
	for i := 0; i < len(c) && !r.Dropped; i++ {
		if !c[i].takes(r) {
			continue
		}
		if err := c[i].Apply(r); err != nil && c[i].Name != "" {
			return fmt.Errorf("transforms.%s, on a message for topic %s: %w", c[i].Name, r.Topic, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// OnlyRoutes reports whether every message is sent with the key and the value that it had.
func (c Chain) OnlyRoutes() bool {
	return !slices.ContainsFunc(c, func(s Step) bool {
		_, routes := s.Transform.(regexRouter)
		return !routes
	})
}

// Conceals reports whether a column of this name may be masked or left out, whatever the predicates say.
func (c Chain) Conceals(column string) bool {
	names := []string{column}
	for _, s := range c {
		switch t := s.Transform.(type) {
		case maskField:
			if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(t.fields, name) }) {
				return true
			}
		case replaceField:
			for _, name := range names {
				if !t.keeps(name) && t.side == valueSide {
					return true
				} else if renamed, is := t.renames[name]; is {
					names = append(names, renamed)
				}
			}
		}
	}
	return false
}
