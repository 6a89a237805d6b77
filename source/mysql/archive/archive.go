// Package archive stores binary logs in a folder or bucket, each with an index of its times and schemas. It also reads
// a folder of logs that something else has copied. It knows nothing of their events.
package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// Archive is one server's logs. It is usable until its context ends.
type Archive struct {
	ctx    context.Context
	folder folder.Folder
	// local is empty for a bucket.
	local    folder.Local
	location string
	// only is the file that the location names, if it is no folder.
	only string
}

// Open does not yet read the location.
func Open(ctx context.Context, location string) (_ *Archive, err error) {
	a := &Archive{ctx: ctx, location: secret.Mask(location)}
	if a.folder, err = folder.At(location); err != nil {
		return nil, change.Configf("open the archive %s: %w", a, err)
	}
	a.local, _ = a.folder.(folder.Local)
	if path := string(a.local); isFile(path) {
		a.local, a.only = folder.Local(filepath.Dir(path)), filepath.Base(path)
		a.folder = a.local
	}
	return a, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func (a *Archive) String() string { return a.location }

// IsRemote reports whether the archive is in a bucket.
func (a *Archive) IsRemote() bool { return a.local == "" }

// failed sorts a failure to reach the archive: a bucket's may pass.
func (a *Archive) failed(doing string, err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return change.Configf("%s in the archive %s: %w: check that it is there, and the permissions", doing, a, err)
	case a.IsRemote():
		return change.Transientf("%s in the archive %s: %w: check the URL, and that the store is up", doing, a, err)
	}
	return fmt.Errorf("%s in the archive %s: %w: make room on that disk or repair it, and run again", doing, a, err)
}

// File is a binary log.
type File struct {
	// Name is the server's, and Stored has any suffix of a compression too.
	Name, Stored string
	Number       uint64
	// Size is that of what is stored.
	Size int64
}

var logName = regexp.MustCompile(`^(([^.].*)\.(\d{6,9}))(?:\.gz|\.zst|\.zstd)?$`)

// List returns the logs, oldest first. It passes over other files, also the numbered ones of a server's data folder.
func (a *Archive) List() (files []File, _ error) {
	entries, err := a.folder.List(a.ctx)
	if err != nil {
		return nil, a.failed("list the files", err)
	}
	var base string
	for _, entry := range entries {
		m := logName.FindStringSubmatch(entry.Name)
		if m == nil || strings.Contains(m[2], "relay-") || m[2] == "aria_log" || a.only != "" && entry.Name != a.only {
			continue
		}
		if base = cmp.Or(base, m[2]); base != m[2] {
			return nil, change.Configf("%s has the logs of two servers, such as %s and %s: keep each server's in a folder of its own", a, files[0].Stored, entry.Name)
		}
		number, _ := strconv.ParseUint(m[3], 10, 64)
		files = append(files, File{m[1], entry.Name, number, entry.Size})
	}
	// Of a file that is being compressed, the plain one is whole.
	slices.SortFunc(files, func(x, y File) int { return cmp.Or(cmp.Compare(x.Number, y.Number), cmp.Compare(x.Stored, y.Stored)) })
	return slices.CompactFunc(files, func(x, y File) bool { return x.Number == y.Number }), nil
}

// Reader gives a log's plain bytes.
type Reader struct {
	archive *Archive
	stored  File
	file    io.ReadCloser
	// plain reads the file itself unless it is compressed, and offset counts what it has given.
	plain      io.Reader
	compressed bool
	offset     int64
}

// Read tells a compressed file by its first bytes.
func (a *Archive) Read(f File) (r *Reader, err error) {
	r = &Reader{archive: a, stored: f, compressed: true}
	if err := r.open(); err != nil {
		return nil, err
	}
	peeked := bufio.NewReader(r.plain)
	switch magic, _ := peeked.Peek(4); { // a later read meets the error too
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		r.plain, err = gzip.NewReader(peeked)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}), bytes.Equal(magic, []byte{0x50, 0x2a, 0x4d, 0x18}): // the second is pzstd's
		r.plain, err = zstd.NewReader(peeked)
	default:
		r.plain, r.compressed = peeked, false
	}
	if err != nil {
		_ = r.file.Close()
		return nil, fmt.Errorf("decompress %s in %s: %w: copy the file again", f.Stored, a, err)
	}
	return r, nil
}

func (r *Reader) open() error {
	a, name := r.archive, r.stored.Stored
	file, err := a.folder.Open(a.ctx, name, r.offset)
	if err != nil {
		return a.failed("open "+name, err)
	}
	r.file, r.plain = file, failing{file, func(err error) error { return a.failed("read "+name, err) }}
	return nil
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.plain.Read(p)
	r.offset += int64(n)
	return n, err
}

type failing struct {
	from    io.Reader
	explain func(error) error
}

func (f failing) Read(p []byte) (int, error) {
	n, err := f.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = f.explain(err)
	}
	return n, err
}

// Skip passes over bytes, without reading those of a plain file.
func (r *Reader) Skip(size int64) error {
	if r.compressed || r.offset+size > r.stored.Size {
		_, err := io.CopyN(io.Discard, r, size)
		return err
	}
	// The last byte is read, since a store refuses a range that begins at a file's end.
	_ = r.file.Close()
	r.offset += size - 1
	err := r.open()
	if err == nil {
		_, err = io.CopyN(io.Discard, r, 1)
	}
	return err
}

// Close ends the reading.
func (r *Reader) Close() {
	if decoder, is := r.plain.(*zstd.Decoder); is {
		decoder.Close()
	}
	_ = r.file.Close()
}
