package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
)

const (
	classKey = "connector.class"
	// ownClass is that of a feed which is written with Tailrace's own keys.
	ownClass    = "tailrace"
	longestName = 200
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func checkName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > longestName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return change.Configf("name: give one of up to %d bytes, without control characters", longestName)
	}
	return nil
}

// revised returns the entry with a revision that it has never had, even before it was deleted and made again.
func revised(e Entry) *Entry {
	e.Revision = max(e.Revision+1, time.Now().UnixMicro())
	return &e
}

func isOwn(config map[string]string) bool {
	class := strings.TrimSpace(config[classKey])
	return class == ownClass || class == "" && config["from"] != ""
}

// repeated matches the key of an option's second value, and later ones.
var repeated = regexp.MustCompile(`^(.*)\[(\d{1,6})\]$`)

func cutRepeat(key string) (option string, place int) {
	if m := repeated.FindStringSubmatch(key); m != nil {
		place, _ = strconv.Atoi(m[2])
		return m[1], place
	}
	return key, 1
}

// propertiesOf writes a feed as a connector's configuration: a key for each flag, and one for each option.
func propertiesOf(f definition.Feed) map[string]string {
	config := map[string]string{classKey: ownClass, "tables": strings.Join(f.Tables, ",")}
	for key, value := range f.Texts() {
		config[key] = *value
	}
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	counts := map[string]int{}
	for _, pair := range f.With {
		key, value, hasValue := definition.CutOption(pair)
		if key = strings.TrimSpace(key); !hasValue {
			value = "true"
		}
		if _, isFlag := f.Texts()[key]; isFlag || key == "tables" || key == classKey {
			counts[key] = max(1, counts[key])
		}
		if counts[key]++; counts[key] > 1 {
			key = fmt.Sprintf("%s[%d]", key, counts[key])
		}
		config[key] = value
	}
	return config
}

// feedOf undoes propertiesOf.
func feedOf(config map[string]string) (f definition.Feed) {
	flags := f.Texts()
	for _, key := range slices.SortedFunc(maps.Keys(config), func(a, b string) int {
		x, i := cutRepeat(a)
		y, j := cutRepeat(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(i, j))
	}) {
		switch option, _ := cutRepeat(key); {
		case flags[key] != nil:
			*flags[key] = strings.TrimSpace(config[key])
		case key == "tables":
			f.Tables = []string{config[key]}
		case key != classKey && key != "tasks.max":
			f.With = append(f.With, option+"="+config[key])
		}
	}
	return f
}

// define returns an entry's feed, with its references and without the server's defaults.
func (s *Server) define(e Entry) (f definition.Feed, err error) {
	resolver := s.resolverFor(e)
	switch {
	case e.File != "" && e.Text == nil:
		err = change.Configf("%s", e.Fault)
	case e.File != "":
		f, err = definition.Parse(e.File, e.Text, resolver)
	case isOwn(e.Config):
		f = feedOf(e.Config)
	default:
		var faults definition.Errors
		if f, faults = definition.Translate(e.Config, resolver); faults != nil {
			err = faults
		}
	}
	f.Name = cmp.Or(f.Name, e.Name)
	return f, err
}

// built is a feed that is ready to connect.
type built struct {
	feed.Config
	// definition has the server's defaults, and its references are resolved.
	definition definition.Feed
	scrubber   scrubber
}

// build returns a scrubber even when it fails. Its error may need that.
func (s *Server) build(e Entry, logger *slog.Logger) (b built, err error) {
	b.scrubber = scrubberOf(e.Config)
	own, err := s.define(e)
	if err != nil {
		return b, err
	}
	resolver := s.resolverFor(e)
	if own.To == "" && s.config.Defaults.To == "" {
		return b, change.Configf("the feed does not say where to deliver: give it a to, or start the server with --to kafka://HOST:PORT")
	}
	if e.File == "" {
		if own, resolver, err = s.confine(own); err != nil {
			return b, err
		}
	}
	if own.State = cmp.Or(own.State, s.config.Defaults.State); own.To == "" {
		own.To, own.With = s.config.Defaults.To, slices.Concat(s.defaultOptionsFor(own), own.With)
	}
	if b.definition, err = own.Resolve(resolver); err != nil {
		return b, err
	}
	b.scrubber = scrubberOf(e.Config, propertiesOf(b.definition))
	b.Config, err = s.config.Build(own, resolver, logger)
	return b, err
}

// remove leaves the feed's position and slot, as Kafka Connect does.
func (s *Server) remove(ctx context.Context, name string) error {
	err := s.config.Store.Update(ctx, name, func(old *Entry) (*Entry, error) {
		if old == nil {
			return nil, notFound(name)
		}
		return nil, nil
	})
	if err == nil {
		_ = os.Remove(s.schemasPath(name)) // it may have none
	}
	return err
}

// amend changes an entry that exists, and starts its feed again unless edit returns false.
func (s *Server) amend(ctx context.Context, name string, edit func(*Entry) bool) (amended Entry, err error) {
	err = s.config.Store.Update(ctx, name, func(e *Entry) (*Entry, error) {
		if e == nil {
			return nil, notFound(name)
		} else if edit(e) {
			e = revised(*e)
		}
		amended = *e
		return e, nil
	})
	return amended, err
}

func checkEditable(e Entry) error {
	if e.File != "" {
		return refuse(http.StatusConflict, "Connector %s is defined by the file %s: change or remove that", e.Name, e.File)
	}
	return nil
}

// defaultOptionsFor leaves out where Kafka Connect keeps its offsets, for a feed that takes over from no connector.
func (s *Server) defaultOptionsFor(f definition.Feed) []string {
	keyOf := func(pair string) string {
		key, _, _ := definition.CutOption(pair)
		return strings.TrimSpace(key)
	}
	if slices.ContainsFunc(f.With, func(pair string) bool { return keyOf(pair) == "connector.name" }) {
		return s.config.Defaults.With
	}
	return slices.DeleteFunc(slices.Clone(s.config.Defaults.With), func(pair string) bool { return strings.HasPrefix(keyOf(pair), "offset.storage.") })
}
