package bucket

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
)

// faulty passes each call through around, one at a time.
type faulty struct {
	folder.Local
	mu     sync.Mutex
	calls  int
	around func(n int, call func() error) error
}

func (f *faulty) do(call func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls++
	return f.around(f.calls, call)
}

func (f *faulty) Names(ctx context.Context, subfolder string) (names []string, err error) {
	err = f.do(func() error { names, err = f.Local.Names(ctx, subfolder); return err })
	return names, err
}

func (f *faulty) Open(ctx context.Context, name string, offset int64) (file io.ReadCloser, err error) {
	err = f.do(func() error { file, err = f.Local.Open(ctx, name, offset); return err })
	return file, err
}

func (f *faulty) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	return f.do(func() error { return f.Local.Put(ctx, name, io.NewSectionReader(content.(io.ReaderAt), 0, size), size) })
}

func (f *faulty) Create(ctx context.Context, name string, content []byte) error {
	return f.do(func() error { return f.Local.Create(ctx, name, content) })
}

func (f *faulty) Remove(ctx context.Context, name string) error {
	return f.do(func() error { return f.Local.Remove(ctx, name) })
}

// Move takes two steps, as in a bucket.
func (f *faulty) Move(ctx context.Context, from, to string) error {
	err := f.do(func() error {
		file, err := os.Open(f.Path(from))
		if err != nil {
			return err
		}
		defer file.Close()
		return f.Local.Put(ctx, to, file, -1)
	})
	if err != nil {
		return err
	}
	if err := f.Remove(ctx, from); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sinkIn(f folder.Folder, c Config) *Sink {
	c.Folder, c.Location, c.Feed, c.Logger = f, "the folder", "feed", slog.New(slog.DiscardHandler)
	return New(c)
}

func newTable(schema, name string) *change.Table {
	return &change.Table{TableName: change.TableName{Schema: schema, Name: name}, Columns: []change.Column{{Name: "v", Type: change.Text}}, Key: []int{0}}
}

// delivery is a transaction with a row, and its message, for each table.
func delivery(clock int64, text string, tables ...*change.Table) change.Delivery {
	b, m := new(change.Batch), new(change.Messages)
	b.Txns = []change.Txn{{ID: b.Add([]byte("txn")), Clock: clock}}
	for i, table := range tables {
		image, values := b.NewImage(1)
		values[0] = b.Add([]byte(text))
		b.Rows = append(b.Rows, change.Row{Table: table, Op: change.Insert, After: image})
		m.List = append(m.List, change.Message{Topic: table.Name, Row: uint32(i + 1), Value: m.ExtendValues(append(m.Values, text...))})
	}
	return change.Delivery{Batch: b, Messages: m, Ack: func(change.Mark) {}}
}

// count does what the engine does: it goes on from the checkpoint, and delivers the numbers up to last to two tables.
// It returns the last that it was told is committed.
func count(ctx context.Context, s *Sink, last int) (committed int, _ error) {
	w, state, err := s.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer w.Close()
	at, _ := strconv.Atoi(string(state[change.CheckpointKey]))
	part := func(n int) string { return fmt.Sprint(change.DictionaryPrefix, n%2) }
	if at > 0 && string(state[part(at)]) != strconv.Itoa(at) {
		return 0, fmt.Errorf("%w at %d: %q", errState, at, state)
	}
	for n := at + 1; n <= last; n++ {
		text := strconv.Itoa(n)
		if err := w.Write(ctx, delivery(1000, text, newTable("s", "a"), newTable("s", "b"))); err != nil {
			return committed, err
		}
		entries := []change.Entry{{Key: part(n), Value: []byte(text)}, {Key: change.CheckpointKey, Value: []byte(text)}, {Key: part(n - 1)}}
		if err := w.Commit(ctx, change.Mark{}, entries); err != nil {
			return committed, err
		}
		committed = n
	}
	return committed, nil
}

var errState = errors.New("the state is wrong")

// filesIn lists what a reader would take, in name order.
func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == stateFolder {
			return fs.SkipDir
		} else if err == nil && !entry.IsDir() {
			names = append(names, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	slices.Sort(names)
	return names
}

func linesIn(t *testing.T, dir string) (lines []string) {
	t.Helper()
	for _, name := range filesIn(t, dir) {
		file, err := os.Open(filepath.Join(dir, name))
		must(t, err)
		unzipped, err := gzip.NewReader(file)
		must(t, err)
		unzipped.Multistream(false)
		text, err := io.ReadAll(unzipped)
		must(t, errors.Join(err, file.Close()))
		lines = append(lines, strings.Fields(string(text))...)
	}
	return lines
}

// expectCounted checks that each table has the numbers from 1, in order, and between least and most of them; and that
// the markers claim no more than is there.
func expectCounted(t *testing.T, dir string, least, most int) {
	t.Helper()
	markers := len(filesIn(t, dir+"/_resolved"))
	for _, table := range []string{"a", "b"} {
		lines := linesIn(t, dir+"/s/"+table)
		for i, line := range lines {
			if line != strconv.Itoa(i+1) {
				t.Fatalf("table %s has %q", table, lines)
			}
		}
		if len(lines) < least || len(lines) > most || markers > len(lines) || markers < least {
			t.Fatalf("table %s has %d rows and there are %d markers, want %d to %d", table, len(lines), markers, least, most)
		}
	}
}

// expectRecovery runs a new process up to last.
func expectRecovery(t *testing.T, dir string, last int) {
	t.Helper()
	_, err := count(t.Context(), sinkIn(folder.Local(dir), Config{}), last)
	must(t, err)
	expectCounted(t, dir, last, last)
	if left := filesIn(t, dir+"/"+stateFolder+"/."); len(left) != 2 {
		t.Fatalf("the state is not one manifest and one part of the dictionary: %q", left)
	}
}

// atEachCall runs a process for each call that it makes to the store, with a fault there, until one ends before that.
func atEachCall(t *testing.T, test func(t *testing.T, dir string, at int) *faulty) {
	t.Parallel()
	for at := 1; ; at++ {
		dir := t.TempDir()
		if f := test(t, dir, at); f.calls < at {
			return
		}
	}
}

var errDown = errors.New("down")

func TestACrashAtAnyCallLosesAndRepeatsNothing(t *testing.T) {
	atEachCall(t, func(t *testing.T, dir string, at int) *faulty {
		f := &faulty{Local: folder.Local(dir), around: func(n int, call func() error) error {
			if n >= at {
				return errDown
			}
			return call()
		}}
		committed, err := count(t.Context(), sinkIn(f, Config{}), 2)
		if f.calls >= at && !errors.Is(err, change.ErrTransient) {
			t.Fatalf("call %d: got %v", at, err)
		}
		saved, err := sinkIn(f.Local, Config{}).Peek(t.Context())
		must(t, err)
		checkpoint, _ := strconv.Atoi(string(saved))
		expectCounted(t, dir, committed, checkpoint)
		expectRecovery(t, dir, 3)
		return f
	})
}

func TestALostReplyIsNoFence(t *testing.T) {
	atEachCall(t, func(t *testing.T, dir string, at int) *faulty {
		f := &faulty{Local: folder.Local(dir), around: func(n int, call func() error) error {
			err := call()
			if n == at && at%2 == 0 {
				return errDown
			} else if n == at { // the client tries again by itself
				return call()
			}
			return err
		}}
		s := sinkIn(f, Config{})
		_, err := count(t.Context(), s, 2)
		if errors.Is(err, change.ErrTransient) {
			_, err = count(t.Context(), s, 2)
		}
		must(t, err)
		expectCounted(t, dir, 2, 2)
		return f
	})
}

// The successor removes the manifest that the frozen process is about to create.
func TestAProcessFrozenAtAnyCallHarmsNoSuccessor(t *testing.T) {
	atEachCall(t, func(t *testing.T, dir string, at int) *faulty {
		var successor change.Writer
		f := &faulty{Local: folder.Local(dir), around: func(n int, call func() error) error {
			if n == at {
				s := sinkIn(folder.Local(dir), Config{})
				_, err := count(t.Context(), s, 3)
				if err == nil {
					successor, _, err = s.Open(t.Context())
				}
				if err != nil {
					t.Error(err)
				}
			}
			return call()
		}}
		committed, err := count(t.Context(), sinkIn(f, Config{}), 2)
		if successor == nil {
			return f
		}
		must(t, successor.Close())
		if err != nil && !errors.Is(err, errState) && !strings.Contains(err.Error(), "another process") || committed > 2 {
			t.Fatalf("call %d: got %v", at, err)
		}
		expectCounted(t, dir, 3, 3)
		expectRecovery(t, dir, 4)
		return f
	})
}

func TestAFencedProcessNeverTakesTheFeedBack(t *testing.T) {
	dir := folder.Local(t.TempDir())
	first := sinkIn(dir, Config{})
	w, _, err := first.Open(t.Context())
	must(t, err)
	defer w.Close()
	_, err = count(t.Context(), sinkIn(dir, Config{}), 1)
	must(t, err)
	<-w.Life().Done()
	if _, _, err := first.Open(t.Context()); err == nil || errors.Is(err, change.ErrTransient) || !strings.Contains(err.Error(), "another process") {
		t.Errorf("opening again gave %v", err)
	}
}

func TestAReusedPrefixKeepsItsFilesAndTheirOrder(t *testing.T) {
	dir := t.TempDir()
	s := sinkIn(folder.Local(dir), Config{})
	_, err := count(t.Context(), s, 2)
	must(t, err)
	other := New(Config{Folder: folder.Local(dir), Feed: "other"})
	if _, _, err := other.Open(t.Context()); !errors.Is(err, change.ErrConfig) || !errors.Is(other.Drop(t.Context()), change.ErrConfig) {
		t.Fatalf("another feed's prefix gave %v", err)
	}
	must(t, s.Drop(t.Context()))
	_, err = count(t.Context(), other, 1)
	must(t, err)
	if got := linesIn(t, dir+"/s/a"); !slices.Equal(got, []string{"1", "2", "1"}) {
		t.Errorf("got %q", got)
	}
	must(t, os.RemoveAll(dir+"/"+stateFolder))
	_, err = count(t.Context(), sinkIn(folder.Local(dir), Config{}), 1)
	must(t, err)
	if got := linesIn(t, dir+"/s/a"); len(got) != 4 {
		t.Errorf("without its state, a feed has left %q", got)
	}
}

func TestADamagedOrNewerManifestIsRefused(t *testing.T) {
	for content, want := range map[string]string{`{"version":2}`: "newer Tailrace", `{"vers`: "damaged", `{"version":1,"sequence":8}`: "damaged"} {
		dir := folder.Local(t.TempDir())
		must(t, dir.Create(t.Context(), manifestName(7), []byte(content)))
		if _, _, err := sinkIn(dir, Config{}).Open(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", content, err)
		}
	}
}
