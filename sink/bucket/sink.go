// Package bucket writes changes as files in a bucket or a folder, exactly once.
//
// A file is first staged under a name that no reader looks for. A commit creates the next manifest, on condition that
// it does not exist; that one object holds the checkpoint and lists the staged files. Only then are they moved to their
// names, by this process or by the next.
package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// FileFormat says what files hold. CSV and Parquet are made of rows, so their feed needs no change.Format.
type FileFormat string

// The file formats.
const (
	JSONLines FileFormat = "jsonl"
	CSV       FileFormat = "csv"
	Parquet   FileFormat = "parquet"
)

// Config describes a sink. Only Feed must be set, and for New also Folder and Location.
type Config struct {
	Folder folder.Folder
	// Location names the folder in messages.
	Location, Feed string

	FileFormat  FileFormat
	Compression Compression
	Partition   Partition
	// Records makes a line of JSON a whole record, and not only its value.
	Records bool
	// Changefeed names files as CockroachDB does, and takes resolved markers from the format.
	Changefeed bool
	// UnfitAside keeps in a column of notes a value that its own column cannot hold, where it would be rejected.
	UnfitAside bool
	// FileSize is the number of bytes, after compression, at which a file is closed.
	FileSize int64
	// Interval is the least time between two commits.
	Interval time.Duration
	Timeout  time.Duration
	Logger   *slog.Logger
}

// Sink is one process's access to a feed's folder.
type Sink struct {
	config Config
	store  store
	// owner tells this process's manifests from another's.
	owner string
	// claimed says that the feed has been this process's, so that it must not take it back from a successor.
	claimed bool
}

// At is New for a folder's path or a bucket's URL, written as for --to.
func At(url string, c Config) (_ *Sink, err error) {
	if c.Folder, err = folder.At(url); err != nil {
		return nil, change.Configf("--to %s: %w", secret.Mask(url), err)
	}
	c.Location, _, _ = strings.Cut(url, "?")
	return New(c), nil
}

// New connects to nothing.
func New(c Config) *Sink {
	c.FileFormat, c.Partition = cmp.Or(c.FileFormat, JSONLines), cmp.Or(c.Partition, Daily)
	c.FileSize, c.Interval = cmp.Or(c.FileSize, 16<<20), cmp.Or(c.Interval, 10*time.Second)
	c.Timeout, c.Logger = cmp.Or(c.Timeout, change.DefaultTimeout), cmp.Or(c.Logger, slog.Default())
	switch {
	case c.Compression != "":
	case c.Changefeed:
		c.Compression = None
	case c.FileFormat == Parquet:
		c.Compression = Zstd
	default:
		c.Compression = Gzip
	}
	return &Sink{config: c, store: store{withFewerSyncs(c.Folder), c.Location, c.Timeout}, owner: rand.Text()}
}

// IsLocal reports whether the folder is on this machine.
func (s *Sink) IsLocal() bool {
	_, local := s.config.Folder.(folder.Local)
	return local
}

// Traits implements change.Sink.
func (s *Sink) Traits() change.Traits {
	return change.Traits{ValuesOnly: !s.config.Records, Transactional: true, CommitPause: s.config.Interval}
}

// Open implements change.Sink.
func (s *Sink) Open(ctx context.Context) (change.Writer, change.State, error) {
	m, err := s.takeOver(ctx, func(m *manifest) error {
		if s.claimed && m.Sequence > 0 && m.Owner != s.owner {
			return s.fencedError()
		}
		m.Feed = s.config.Feed
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	s.claimed = true
	state, err := s.store.readState(ctx, m)
	if err != nil {
		return nil, nil, err
	}
	w, err := s.startWriter(ctx, m)
	return w, state, err
}

// Drop leaves a manifest without a feed. It fences any process that still runs, and makes a later feed's files sort
// after this one's.
func (s *Sink) Drop(ctx context.Context) error {
	if m, err := s.latest(ctx); err != nil || m.Sequence == 0 {
		return err
	}
	_, err := s.takeOver(ctx, func(m *manifest) error {
		m.Feed, m.Checkpoint, m.State, m.Resolved = "", "", nil, max(m.Resolved, m.Stamp)
		return nil
	})
	if err != nil {
		return err
	}
	found, err := s.store.listState(ctx)
	if err != nil {
		return err
	}
	return s.store.removeAll(ctx, stateFolder, found.requests)
}

// takeOver fences other processes with a manifest of its own, and then finishes or undoes what they have left.
// That manifest still lists the files to publish, so the latest always has all that recovery needs.
func (s *Sink) takeOver(ctx context.Context, amend func(*manifest) error) (m manifest, err error) {
	for err = errOvertaken; errors.Is(err, errOvertaken); err = s.store.add(ctx, m) {
		if m, err = s.latest(ctx); err != nil {
			return m, err
		}
		if err := amend(&m); err != nil {
			return m, err
		}
		m.Sequence, m.Owner = m.Sequence+1, s.owner
	}
	if err != nil {
		return m, err
	}
	if err := s.store.probe(ctx, manifestName(m.Sequence), m.encode()); err != nil {
		if found, _ := s.store.listState(ctx); found.newest > m.Sequence { // and so this manifest had been removed
			return m, s.fencedError()
		}
		return m, err
	}
	if err := s.publish(ctx, m, true); err != nil {
		return m, err
	}
	m.Files, m.Marker = nil, nil
	return m, s.store.sweep(ctx, m)
}

// latest refuses another feed's manifest.
func (s *Sink) latest(ctx context.Context) (manifest, error) {
	m, err := s.store.latest(ctx)
	if err == nil && m.Checkpoint != "" && m.Feed != s.config.Feed {
		err = change.Configf("%s holds the feed %q: give --name %[2]s, or another prefix in --to", s.config.Location, m.Feed)
	}
	return m, err
}

func (s *Sink) fencedError() error {
	return change.Fencedf("another process has taken over or dropped the feed in %s: run only one under a name; nothing is lost", s.config.Location)
}
