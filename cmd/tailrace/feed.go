package main

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/transform"
)

// feedFlags describes a feed. Every verb that acts on one takes them all.
type feedFlags definition.Feed

// surroundings is what a feed takes from the process that runs it.
type surroundings struct {
	// resolver reads references, and also the variables that hold passwords.
	resolver definition.Resolver
	logger   *slog.Logger
	// current returns the feed with its secrets as they are now.
	current func() (feedFlags, error)
	// rehearsal is set for a feed that runs beside its connector.
	rehearsal *shadowCommand
}

func ownSurroundings() surroundings {
	return surroundings{resolver: definition.Local, logger: slog.Default()}
}

// getenv returns "" for a variable that the feed may not read.
func (s surroundings) getenv(name string) string {
	value, _, err := s.resolver.Env(name)
	if err != nil {
		return ""
	}
	return value
}

// buildFeed resolves a feed's references, and connects to nothing. A fault in an option that was made of a connector's
// property is a *definition.PropertyError.
func buildFeed(d definition.Feed, around surroundings) (feed.Config, error) {
	f, err := resolveFeed(d, around.resolver)
	if err != nil {
		return feed.Config{}, err
	}
	resolved := definition.Feed(*f)
	around.current = func() (feedFlags, error) {
		now, err := d.Renew(resolved, around.resolver)
		return feedFlags(now), err
	}
	return f.assemble(around)
}

// resolveFeed also fills in the defaults.
func resolveFeed(d definition.Feed, r definition.Resolver) (*feedFlags, error) {
	switch {
	case d.From == "":
		return nil, change.Configf("say what to read: give --from URL, or a FILE that has from")
	case d.To == "" && d.Origins != nil: // Standard output would use up the changes that the connector's slot holds.
		return nil, change.Configf("the connector does not name its brokers: give --to kafka://HOST:PORT")
	}
	d, err := d.Resolve(r)
	d.To, d.Format = cmp.Or(d.To, "-"), cmp.Or(d.Format, "json")
	return (*feedFlags)(&d), err
}

func (f *feedFlags) build() (feed.Config, error) {
	return buildFeed(definition.Feed(*f), ownSurroundings())
}

// The longest name leaves room for a suffix in PostgreSQL's 63 bytes.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,54}$`)

func (f *feedFlags) assemble(around surroundings) (config feed.Config, err error) {
	if f.Name != "" && !validName.MatchString(f.Name) {
		return config, change.Configf("--name %q cannot name a slot and topics: use up to 55 letters, digits, dots, hyphens and underscores, starting with a letter or digit", secret.Mask(f.Name))
	}
	chosen, err := findFormat(f.Format)
	if err != nil {
		return config, err
	}
	s := newSettings(chosen, prefixOf(f.With, cmp.Or(f.Name, "tailrace")))
	s.surroundings, s.origins = around, f.Origins
	source, err := findSource(f.From)
	if err != nil {
		return config, err
	}
	sink, err := findSink(f.To)
	if err != nil {
		return config, err
	}
	if err := s.apply(f.With, source.name, sink.name); err != nil {
		return config, err
	}
	format, err := s.format.build()
	if err != nil {
		return config, err
	}
	if err := s.finishClaimCheck(format); err != nil {
		return config, err
	}
	if format, err = s.wrapInOutbox(format, f.From, f.Tables); err != nil {
		return config, err
	}
	s.kafka.Scope = scope(format, slices.Concat(f.Tables, s.listed), s.format.routes)
	config = feed.Config{Format: format, Transform: s.transform, Heartbeat: s.heartbeat, Throwaway: f.Name == "", Logger: s.logger}
	if f.To != "-" && f.Name == "" && !undoes(config) {
		return config, change.Configf("a feed to %s needs a name, under which it keeps its place: give --name", sink.name)
	}
	if err := f.setWindow(&config); err != nil {
		return config, err
	}
	if err := s.checkHistory(f); err != nil {
		return config, err
	}
	if err := s.copy.configure(&config); err != nil {
		return config, err
	}
	s.postgres.LooksUpGenerated = s.transform.Unlogged == transform.LookUp && s.transform.Virtual != nil && *s.transform.Virtual && !s.transform.NullVirtual
	if config.Source, err = s.sources[source.name].build(f, &config); err == nil {
		config.Sink, err = s.sinks[sink.name].build(f, &config)
	}
	if err == nil {
		err = s.configureIncidents(f, &config)
	}
	if err == nil {
		err = s.configureTakeover(f, &config)
	}
	return config, err
}

func (f *feedFlags) isOffline() bool { return strings.HasPrefix(f.From, "binlog:") }

// stateDir returns the feed's own folder, or "" for a feed without a name.
func (f *feedFlags) stateDir() (string, error) {
	switch xdg := os.Getenv("XDG_STATE_HOME"); {
	case f.Name == "":
		return "", nil
	case f.State != "":
		return filepath.Join(f.State, f.Name), nil
	case xdg != "":
		return filepath.Join(xdg, "tailrace", f.Name), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", change.Configf("find the state folder: %w: give one with --state", err)
	}
	return filepath.Join(home, ".local", "state", "tailrace", f.Name), nil
}
