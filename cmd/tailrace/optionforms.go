package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailrace-cdc/tailrace/change"
)

var errBadValue = errors.New("bad value")

// explained is a value's fault that says more than the option's form does.
type explained struct{ error }

func explainf(format string, args ...any) error { return explained{fmt.Errorf(format, args...)} }

func custom(form string, set func(string) error) value { return value{form: form, set: set} }

// startingAt takes the default from what the target holds before any option is set.
func startingAt[T comparable](v value, initial T) value {
	if initial != *new(T) {
		v.usual = fmt.Sprintf("`%v`", initial)
	}
	return v
}

// byDefault states a default that is settled only after the options are set.
func (v value) byDefault(usual string) value {
	v.usual = usual
	return v
}

// then has setting the value call after too.
func (v value) then(after func()) value {
	set := v.set
	v.set = func(text string) error {
		defer after()
		return set(text)
	}
	return v
}

func text(target *string, form string) value {
	return startingAt(custom(form, func(text string) error {
		if *target = text; text == "" {
			return errBadValue
		}
		return nil
	}), *target)
}

// parsed takes what parse makes of the text. Its error says the fix.
func parsed[T any](form string, target *T, parse func(string) (T, error)) value {
	return custom(form, func(text string) (err error) {
		if *target, err = parse(text); err != nil {
			return explained{err}
		}
		return nil
	})
}

// ruleList adds to a list, so that the option may be repeated.
func ruleList[T any](target *[]T, parse func(string) ([]T, error)) value {
	return parsed("TOML", target, func(text string) ([]T, error) {
		more, err := parse(text)
		return append(*target, more...), err
	})
}

func oneOf[T ~string](target *T, choices ...T) value {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return startingAt(custom(strings.Join(names, "|"), func(text string) error {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
		if i < 0 {
			return errBadValue
		}
		*target = choices[i]
		return nil
	}), *target)
}

func either(target *bool, off, on string) value {
	chosen := off
	if *target {
		chosen = on
	}
	choice := oneOf(&chosen, off, on)
	return choice.then(func() { *target = chosen == on })
}

func boolean(target *bool) value {
	v := either(target, "false", "true")
	v.form = "true|false"
	return v
}

// count takes Kafka's -1 for the broker's default.
func count(target *int) value {
	return custom("NUMBER", func(text string) error {
		n, err := strconv.ParseInt(text, 10, 16)
		if *target = int(n); n == 0 || n < -1 {
			return errBadValue
		}
		return err
	})
}

// timeout is how long to wait for an answer.
func timeout(target *time.Duration) value {
	return duration(target, "DURATION (1s to 5m)", time.Second, 5*time.Minute)
}

func duration(target *time.Duration, form string, least, most time.Duration) value {
	return startingAt(custom(form, func(text string) (err error) {
		if *target, err = time.ParseDuration(text); *target < least || *target > most {
			return errBadValue
		}
		return err
	}), *target)
}

// parseSize reads one such as 50GB, and reports whether it is within the bounds.
func parseSize(text string, least, most uint64) (int64, bool) {
	size, err := humanize.ParseBytes(text)
	return int64(size), err == nil && least <= size && size <= most
}

// matching takes what a pattern matches. The rule says that in words.
func matching(target *string, pattern *regexp.Regexp, rule string) value {
	return startingAt(custom("NAME", func(text string) error {
		if *target = text; !pattern.MatchString(text) {
			return explainf("%s", rule)
		}
		return nil
	}), *target)
}

const patternsForm = "REGEX,…"

// patterns adds to a list, so that an option given twice never uncovers a column.
func patterns(target *change.Patterns) value {
	return custom(patternsForm, func(text string) error {
		more, err := change.ParsePatterns(text)
		if *target = append(*target, more...); err != nil {
			return explained{err}
		}
		return nil
	})
}

func milliseconds(target *time.Duration) value {
	return custom("MILLISECONDS", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		*target = time.Duration(n) * time.Millisecond
		return err
	})
}

// switchOrBit takes obcdc's 1 and 0 too.
func switchOrBit(target **bool) value {
	return custom("true|false", func(text string) error {
		on, err := strconv.ParseBool(text)
		*target = &on
		return err
	})
}
