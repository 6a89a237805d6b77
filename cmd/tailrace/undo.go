package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/sql"
	"github.com/tailrace-cdc/tailrace/sink/lines"
)

func undoes(config feed.Config) bool {
	f, isSQL := config.Format.(sql.Config)
	return isSQL && f.Undo
}

// asUndo turns the flags into those of a run that keeps nothing, and leaves a feed of that name as it is.
func (f *feedFlags) asUndo() (feedFlags, error) {
	run := *f
	if run.Name, run.To = "", "-"; run.Until == "" {
		run.Until = caughtUp
	}
	if f.Name != "" && strings.HasPrefix(f.From, "postgres") {
		run.With = append([]string{"start.slot=" + f.Name}, f.With...)
	}
	if f.Start == "" || f.Start == feed.StartSnapshot || f.Start == feed.StartNow {
		return run, change.Configf("--with undo needs to know since when: give --start a time, a position or earliest")
	}
	return run, nil
}

// undo writes nothing unless every change can be reversed.
func (f *feedFlags) undo(ctx context.Context) error {
	run, err := f.asUndo()
	if err != nil {
		return err
	}
	config, err := run.build()
	if err != nil {
		return err
	}
	path, toFile := filePath(f.To)
	if info, err := os.Stat(path); toFile && err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		return change.Configf("%s is not an empty file, and an undo is a script of its own: give another --to", path)
	}
	spool, err := os.CreateTemp("", "tailrace-")
	if err == nil {
		defer spool.Close()
		err = os.Remove(spool.Name())
	}
	if err != nil {
		return fmt.Errorf("set the statements aside: %w: make room there, or set TMPDIR", err)
	}
	config.Sink, config.Drift, config.NewTables, config.Once = &lines.Stream{Out: spool, Layout: lines.Values}, stopUnlessWarn(config.Drift), stopUnlessWarn(config.NewTables), true
	if err := feed.New(config).Run(ctx); err != nil {
		return fmt.Errorf("%w; no statement has been written", err)
	}
	server := change.MySQL
	if strings.HasPrefix(f.From, "postgres") {
		server = change.Postgres
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	write := func(to io.Writer) error { return sql.WriteReversed(to, server, io.NewSectionReader(spool, 0, size)) }
	if !toFile {
		if err := write(os.Stdout); !errors.Is(err, syscall.EPIPE) {
			return err
		}
		return nil
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return change.Configf("--to: %w: give a file in a folder that can be written", err)
	}
	defer func() { _ = file.Cleanup() }()
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// stopUnlessWarn never copies: today's rows are no part of an undo.
func stopUnlessWarn(p feed.Policy) feed.Policy {
	if p == feed.Warn {
		return p
	}
	return feed.Stop
}
