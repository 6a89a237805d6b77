package main

import (
	"os"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/sink/lines"
)

func setUpStream(s *settings) setup[change.Sink] {
	return setup[change.Sink]{prepare: s.prepareLines, build: func(f *feedFlags, _ *feed.Config) (change.Sink, error) {
		stateDir, err := f.stateDir()
		return &lines.Stream{Out: os.Stdout, Layout: s.lines, StateDir: stateDir}, err
	}}
}

func setUpFile(s *settings) setup[change.Sink] {
	return setup[change.Sink]{prepare: s.prepareLines, build: func(f *feedFlags, _ *feed.Config) (change.Sink, error) {
		path, _ := filePath(f.To)
		if path == "" {
			return nil, change.Configf("--to %s names no file: write it as file:events.jsonl", f.To)
		}
		stateDir, err := f.stateDir()
		return lines.File{Path: path, Layout: s.lines, StateDir: stateDir, Logger: s.logger}, err
	}}
}

func (s *settings) prepareLines() error {
	s.valuesOnly = s.lines == lines.Values
	return nil
}

func filePath(to string) (path string, isFile bool) {
	path, isFile = strings.CutPrefix(to, "file:")
	return strings.TrimPrefix(path, "//"), isFile
}
