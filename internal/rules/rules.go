// Package rules reads the lists in which TiCDC's settings give tables rules of their own.
package rules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Kind describes a setting, for messages.
type Kind struct {
	// Name is what one rule is called, and Keys lists those that it can have.
	Name, Keys, Example string
}

// Parse reads TOML: a list of inline tables, or one alone. Each is decoded into an Entry, of which parse makes a Rule.
func Parse[Entry, Rule any](kind Kind, text string, parse func(Entry) (Rule, error)) (_ []Rule, err error) {
	if strings.HasPrefix(text, "{") {
		text = "[" + text + "]"
	}
	var file struct{ Rules []Entry }
	if err := toml.NewDecoder(strings.NewReader("rules = " + text)).DisallowUnknownFields().Decode(&file); err != nil {
		if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
			key := unknown.Errors[0].Key()
			return nil, fmt.Errorf("the %s has no %s: use %s", kind.Name, key[len(key)-1], kind.Keys)
		}
		return nil, fmt.Errorf("%w: write it as [%s]", err, kind.Example)
	}
	list := make([]Rule, len(file.Rules))
	for i, entry := range file.Rules {
		if list[i], err = parse(entry); err != nil {
			return nil, fmt.Errorf("%s %d: %w", kind.Name, i+1, err)
		}
	}
	return list, nil
}
