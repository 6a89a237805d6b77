package main

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
	"github.com/tailrace-cdc/tailrace/sink/lines"
	"github.com/tailrace-cdc/tailrace/source/mysql"
	"github.com/tailrace-cdc/tailrace/source/postgres"
	"github.com/tailrace-cdc/tailrace/transform"
)

// feedFlags describes a feed. Every verb that acts on one takes them all.
type feedFlags struct {
	From   string   `required:"" placeholder:"URL" help:"postgres://user@host:port/db, mysql://user@host:port[/db], or binlog:DIR for archived files."`
	To     string   `default:"-" placeholder:"URL" help:"- (standard output, the default), file:PATH or kafka://host:port."`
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
	sourceKind, _, _ := strings.Cut(f.From, "://")
	sinkKind, _, _ := strings.Cut(f.To, ":")
	sourceKind = strings.Replace(sourceKind, "postgresql", "postgres", 1)
	if f.isOffline() {
		sourceKind = "mysql"
	}
	switch {
	case sourceKind != "postgres" && sourceKind != "mysql" || sourceKind == f.From:
		return config, change.Configf("--from is not a source that Tailrace reads: write postgres://user@host:port/db, mysql://user@host:port/db or binlog:DIR")
	case f.To != "-" && !strings.HasPrefix(f.To, "file:") && !strings.HasPrefix(f.To, "kafka://"):
		return config, change.Configf("--to is not a sink that Tailrace writes: use -, file:PATH or kafka://host:port")
	}
	if err := s.apply(f.With, sourceKind, sinkKind); err != nil {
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
		return config, change.Configf("a feed to %s needs a name, under which it keeps its place: give --name", sinkKind)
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
	if config.Source, err = f.source(sourceKind, s); err == nil {
		config.Sink, err = f.sink(sinkKind, s)
	}
	return config, err
}

func (f *feedFlags) isOffline() bool { return strings.HasPrefix(f.From, "binlog:") }

func filePath(to string) (path string, isFile bool) {
	path, isFile = strings.CutPrefix(to, "file:")
	return strings.TrimPrefix(path, "//"), isFile
}

func (f *feedFlags) source(kind string, s *settings) (change.Source, error) {
	tables, err := change.ParseSelection(strings.Join(s.tables, ","))
	if err != nil {
		return nil, change.Configf("--tables: %w", err)
	}
	if kind == "mysql" {
		c := s.mysql
		c.URL, c.Tables, c.Timeout = f.From, tables, s.timeout
		return mysql.New(c)
	}
	c := s.postgres
	c.URL, c.Feed, c.Tables, c.Timeout, c.Logger = f.From, f.Name, tables, s.timeout, slog.Default()
	return postgres.New(c)
}

func (f *feedFlags) sink(kind string, s *settings) (change.Sink, error) {
	if kind == "kafka" {
		c := s.kafka
		c.URL, c.Feed, c.Timeout, c.Logger = f.To, f.Name, s.timeout, slog.Default()
		c.Password = cmp.Or(c.Password, os.Getenv("KAFKA_PASSWORD"))
		return kafka.New(c)
	}
	stateDir, err := f.stateDir()
	if kind == "-" || err != nil {
		return &lines.Stream{Out: os.Stdout, Layout: s.lines, StateDir: stateDir}, err
	}
	path, _ := filePath(f.To)
	if path == "" || strings.HasSuffix(path, "/") {
		return nil, change.Configf("--to %s names no file, and folders are not available yet: write it as file:events.jsonl", f.To)
	}
	return lines.File{Path: path, Layout: s.lines, StateDir: stateDir}, nil
}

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
