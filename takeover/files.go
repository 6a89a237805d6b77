package takeover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/tailrace-cdc/tailrace/change"
)

// store is a topic or a file that holds offsets or a schema history.
type store interface {
	fmt.Stringer
	// read gives out all that it holds, or at least what is new since the last read. One that does not exist is empty.
	read(ctx context.Context, visit func(pair) error) error
	// write adds records durably. One with a key replaces an earlier one that read has given out.
	write(ctx context.Context, records ...pair) error
	close()
}

type file string

func (f file) String() string { return "file " + string(f) }

func (file) close() {}

func (f file) load() ([]byte, error) {
	data, err := os.ReadFile(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, change.Configf("read the connector's %s: %w", f, err)
	}
	return data, nil
}

// replace never leaves half a file, which Debezium could not start from.
func (f file) replace(data []byte) error {
	path := string(f)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return change.Configf("write the connector's %s: %w: let this user write in its folder", f, err)
	}
	return nil
}

// offsetsFile is that of a standalone worker or of Debezium Server.
type offsetsFile struct{ file }

func (f offsetsFile) pairs() ([]pair, error) {
	data, err := f.load()
	if err != nil {
		return nil, err
	}
	pairs, err := decodeJavaMap(data)
	if err != nil {
		return nil, change.Configf("read %s: %w: correct offset.storage.file.filename", f, err)
	}
	return pairs, nil
}

func (f offsetsFile) read(_ context.Context, visit func(pair) error) error {
	pairs, err := f.pairs()
	for i := 0; i < len(pairs) && err == nil; i++ {
		err = visit(pairs[i])
	}
	return err
}

func (f offsetsFile) write(_ context.Context, records ...pair) error {
	pairs, err := f.pairs()
	if err != nil {
		return err
	}
	for _, record := range records {
		pairs = append(slices.DeleteFunc(pairs, func(p pair) bool { return p.has(record.key) }), record)
	}
	return f.replace(encodeJavaMap(pairs))
}

// historyFile has a record a line.
type historyFile struct{ file }

func (f historyFile) read(_ context.Context, visit func(pair) error) error {
	data, err := f.load()
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		if line = bytes.TrimSpace(line); err == nil && len(line) > 0 {
			err = visit(pair{value: line})
		}
	}
	return err
}

func (f historyFile) write(_ context.Context, records ...pair) error {
	data, err := f.load()
	if err != nil {
		return err
	}
	if len(data) > 0 && data[len(data)-1] != '\n' {
		data = append(data, '\n')
	}
	for _, record := range records {
		data = append(append(data, record.value...), '\n')
	}
	return f.replace(data)
}
