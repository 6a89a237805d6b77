package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/transform"
)

// feedFlags describes a feed. Every verb that acts on one takes them all.
type feedFlags struct {
	From   string   `required:"" placeholder:"URL" help:"${sources}."`
	To     string   `default:"-" placeholder:"URL" help:"${sinks}. Default: -, which is standard output."`
	Name   string   `placeholder:"NAME" help:"Names the slot, the state and the topic prefix. Without one the run leaves nothing behind."`
	Tables []string `sep:"none" placeholder:"GLOBS" help:"Such as 'public.*,!public.tmp_*'. Default: all tables of the URL's database."`
	Format string   `default:"json" placeholder:"NAME" help:"${formats}. Default: json."`
	With   []string `sep:"none" placeholder:"KEY=VALUE" help:"An option. May be repeated."`
	Start  string   `placeholder:"WHERE" help:"Where a feed's first run begins: snapshot (the default), now, earliest, a time such as -2h, or a position. Later runs resume."`
	Until  string   `placeholder:"WHERE" help:"Where to exit: caught-up, a time or a position."`
	State  string   `placeholder:"DIR" help:"Where the checkpoint lives when the sink cannot hold it. Default: the user's state folder."`
}

// The longest name leaves room for a suffix in PostgreSQL's 63 bytes.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,54}$`)

func (f *feedFlags) build() (config feed.Config, err error) {
	if f.Name != "" && !validName.MatchString(f.Name) {
		return config, change.Configf("--name %q cannot name a slot and topics: use up to 55 letters, digits, dots, hyphens and underscores, starting with a letter or digit", secret.Mask(f.Name))
	}
	chosen, err := findFormat(f.Format)
	if err != nil {
		return config, err
	}
	s := newSettings(chosen, cmp.Or(f.Name, "tailrace"))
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
	s.kafka.Scope = scope(format, f.Tables, s.format.routes)
	config = feed.Config{Format: format, Transform: s.transform, Heartbeat: s.heartbeat, Throwaway: f.Name == ""}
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
