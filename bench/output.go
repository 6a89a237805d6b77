package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// output is a file or a topic to which one engine delivers.
type output interface {
	// url is the output as Tailrace's --to.
	url() string
	// length counts the messages so far. It is cheap enough to poll while an engine that uses no transactions is timed.
	length(ctx context.Context) (int, error)
	// read visits every message's value, once the engine has stopped.
	read(ctx context.Context, visit func(message []byte) error) error
	// remove deletes the messages.
	remove(ctx context.Context) error
}

// newOutput returns an empty output for the feed or connector of the given name.
func (b *bench) newOutput(ctx context.Context, to sink, from source, name string) (output, error) {
	if to.kafka {
		return b.newTopic(ctx, from, name, nil)
	}
	return &lineFile{path: filepath.Join(b.dir, name+".jsonl")}, nil
}

const longestLine = 4 << 20

type lineFile struct {
	path  string
	tail  *os.File // open at the end of the lines counted so far
	lines int
	block [256 << 10]byte
}

func (f *lineFile) url() string { return "file:" + f.path }

func (f *lineFile) length(context.Context) (_ int, err error) {
	if f.tail == nil {
		if f.tail, err = os.Open(f.path); err != nil {
			return 0, err
		}
	}
	for {
		n, err := f.tail.Read(f.block[:])
		f.lines += bytes.Count(f.block[:n], []byte("\n"))
		if errors.Is(err, io.EOF) {
			return f.lines, nil
		} else if err != nil {
			return 0, err
		}
	}
}

func (f *lineFile) read(ctx context.Context, visit func([]byte) error) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	lines := bufio.NewScanner(file)
	lines.Buffer(f.block[:], longestLine)
	for lines.Scan() {
		if err := visit(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (f *lineFile) remove(context.Context) error {
	f.tail.Close()
	return os.Remove(f.path)
}
