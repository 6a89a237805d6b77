package archive

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// markSpacing is about the most that is read to get from a mark to a transaction.
const markSpacing = 1 << 20

// Writer adds to an archive. A log's schemas and first index are stored before it, and its bytes before each later
// index, so whatever a crash leaves, an index holds for its log.
type Writer struct {
	*Archive
	// Name and Index are those of the log being written, and Written its length so far.
	Name string
	*Index
	Written int64

	lock *flock.Flock
	// file is the log itself or, since a bucket's objects cannot grow, a temporary copy.
	file   *os.File
	buffer *bufio.Writer
	// unpublished says that the index has news, which are due at a time.
	unpublished bool
	due         time.Time
}

// NewWriter goes on with the last log. Its Index is nil if there is none.
func (a *Archive) NewWriter() (_ *Writer, err error) {
	w := &Writer{Archive: a, buffer: bufio.NewWriterSize(nil, 1<<20)}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	if a.only != "" {
		return nil, change.Configf("--to %s is a file: give a folder or a bucket", a)
	}
	if !a.IsRemote() {
		if err := os.MkdirAll(string(a.local), 0o750); err != nil {
			return nil, a.failed("make the folder", err)
		}
		w.lock = flock.New(string(a.local), flock.SetFlag(os.O_RDONLY))
		if locked, err := w.lock.TryLock(); !locked {
			return nil, cmp.Or(a.failed("lock the folder", err), fmt.Errorf("another process is writing the archive %s: stop one of the two", a))
		}
	}
	files, err := a.List()
	if err != nil || len(files) == 0 {
		return w, err
	}
	last := files[len(files)-1]
	if w.Index, err = a.Index(last.Name); w.Index == nil {
		return nil, cmp.Or(err, change.Configf("%s has logs that Tailrace has not put there, such as %s: give an empty folder", a, last.Stored))
	}
	w.Learned = slices.DeleteFunc(w.Learned, func(l Learned) bool { return int64(l.Offset) >= w.Size })
	if w.Name, w.Written = last.Name, w.Size; w.Next != "" {
		return w, nil
	}
	return w, w.reopen(last)
}

// reopen cuts off what a crash has left past the index.
func (w *Writer) reopen(f File) error {
	if err := w.open(); err != nil {
		return err
	}
	size := f.Size
	if w.IsRemote() || f.Stored != f.Name {
		r, err := w.Read(f)
		if err != nil {
			return err
		}
		defer r.Close()
		if size, err = io.Copy(w.file, r); err != nil {
			return err
		}
	}
	if size < w.Size {
		return fmt.Errorf("%s in %s has %d bytes, and had %d: restore it; or remove it, so that it is fetched again", f.Stored, w.Archive, size, w.Size)
	}
	_, err := w.file.Seek(w.Size, io.SeekStart)
	return w.failed("write "+w.Name, cmp.Or(err, w.file.Truncate(w.Size)))
}

func (w *Writer) open() (err error) {
	if !w.IsRemote() {
		if w.file, err = os.OpenFile(w.local.Path(w.Name), os.O_RDWR|os.O_CREATE, 0o640); err == nil { //nolint:gosec // a group may read it, as on the server
			err = statedir.SyncFolder(string(w.local))
		}
	} else if w.file, err = os.CreateTemp("", "tailrace-"); err == nil {
		err = os.Remove(w.file.Name())
	}
	w.buffer.Reset(w.file)
	return w.failed("write "+w.Name, err)
}

// Begin ends the log being written, which must be whole, and starts the next.
func (w *Writer) Begin(name string, server map[string]string, start Mark, dictionary Entries) error {
	if !logName.MatchString(name) || !filepath.IsLocal(name) || filepath.Base(name) != name {
		return fmt.Errorf("the server calls a binary log %q, which cannot name a file", name)
	}
	if w.Index != nil && w.Next == "" {
		w.Next, w.Size, w.unpublished = start.Position, w.Written, true
		if err := w.Publish(); err != nil {
			return err
		}
	}
	_ = w.file.Close() // it is synced, or nil
	w.file, w.Name, w.Index, w.Written = nil, name, &Index{Server: server, Marks: []Mark{start}}, 0
	if err := store(w.Archive, schemasName(name), &dictionary); err != nil {
		return err
	}
	if err := store(w.Archive, indexName(name), w.Index); err != nil {
		return err
	}
	return w.open()
}

func (w *Writer) Write(data []byte) (int, error) {
	n, err := w.buffer.Write(data)
	w.Written += int64(n)
	if err != nil {
		return n, w.failed("write "+w.Name, err)
	}
	return n, nil
}

// Mark notes a place in what is written. It replaces the last mark, unless that is far enough from the one before.
func (w *Writer) Mark(m Mark) {
	if m.Offset <= w.Size {
		return
	}
	if n := len(w.Marks); n > 1 && w.Marks[n-1].Offset-w.Marks[n-2].Offset < markSpacing {
		changes := Entries{}
		maps.Copy(changes, w.Last().Changes)
		maps.Copy(changes, m.Changes)
		m.Changes, w.Marks = changes, w.Marks[:n-1]
	}
	w.Marks, w.Size, w.unpublished = append(w.Marks, m), m.Offset, true
}

// Wants reports whether a place is worth a Mark now.
func (w *Writer) Wants(offset int64) bool { return offset-w.Size >= markSpacing }

// NoteBlind keeps the latest for each table.
func (w *Writer) NoteBlind(b Blind) {
	w.Blind = append(slices.DeleteFunc(w.Blind, func(old Blind) bool { return old.Table == b.Table }), b)
}

// Due reports whether it is time to Publish.
func (w *Writer) Due() bool { return !time.Now().Before(w.due) }

// Publish makes the log durable up to its last mark.
func (w *Writer) Publish() error {
	if !w.unpublished {
		return nil
	}
	began, pause := time.Now(), time.Second
	err := w.buffer.Flush()
	switch {
	case err != nil:
	case !w.IsRemote():
		err = w.file.Sync()
	default:
		pause, err = time.Minute, w.folder.Put(w.ctx, w.Name, io.NewSectionReader(w.file, 0, w.Size), w.Size)
	}
	if err != nil {
		w.unpublished = false // a sync that has failed once may seem to work next time
		return w.failed("write "+w.Name, err)
	}
	err = store(w.Archive, indexName(w.Name), w.Index)
	w.unpublished, w.due = false, time.Now().Add(max(pause, 10*time.Since(began)))
	return err
}

// Expire removes the oldest logs, as long as they are whole and have no commit from a time on.
func (w *Writer) Expire(before time.Time) (removed []string, _ error) {
	files, err := w.List()
	for _, f := range files[:max(0, len(files)-1)] {
		x, err := w.Archive.Index(f.Name)
		if x == nil || x.Next == "" || x.Last().Latest >= before.UnixMicro() {
			return removed, err
		}
		// A log that was compressed while it was open is there twice.
		for _, name := range []string{f.Name + ".gz", f.Name + ".zst", f.Name + ".zstd", f.Name, indexName(f.Name), schemasName(f.Name)} {
			if err := w.folder.Remove(w.ctx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return removed, w.failed("remove "+name, err)
			}
		}
		removed = append(removed, f.Name)
	}
	return removed, err
}

// Close does not publish. It leaves the file at its last mark, since other programs know of no index.
func (w *Writer) Close() {
	if w.file != nil {
		_ = errors.Join(w.file.Truncate(min(w.Size, w.length())), w.file.Close())
	}
	if w.lock != nil {
		_ = w.lock.Unlock()
	}
}

func (w *Writer) length() int64 {
	size, _ := w.file.Seek(0, io.SeekEnd)
	return size
}
