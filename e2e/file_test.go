package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// filledFileFeed has delivered the ids 1 to 3 and stopped. It reads MySQL, where nothing but the sink refuses a
// second process or notices lost state.
func filledFileFeed(t *testing.T) *feed {
	f := fileFeed(idTable(newDatabase(t, sharedMySQL(t)))).catchUp()
	f.db.insertIDs(1, 3)
	return f.catchUp()
}

// writingTo returns the same feed with another file.
func (f *feed) writingTo(file string) *feed {
	other := *f
	other.file, other.to = file, "file:"+file
	return &other
}

func fileContent(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func appendToFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, append(fileContent(t, path), text...), 0o600))
}

func expectContent(t *testing.T, path string, want []byte) {
	t.Helper()
	if got := fileContent(t, path); !bytes.Equal(got, want) {
		t.Fatalf("%s holds\n%.2000s\nwant\n%.2000s", path, got, want)
	}
}

// crashInAWrite leaves the file as kill -9 does between a write and its commit.
func (f *feed) crashInAWrite() {
	f.start().awaitStreaming().kill()
	appendToFile(f.t, f.file, `{"key":{"id":99},"value":{"op":"c"}}`+"\n"+`{"topic":"half a li`)
}

func TestFileRefusesASecondProcess(t *testing.T) {
	f := filledFileFeed(t)
	first := f.start().awaitStreaming()
	f.attempt().exits(1, "already running")
	f.drop().exits(1, "already running")
	link := f.file + ".link"
	must(t, os.Symlink(f.file, link))
	for _, path := range []string{f.file, link} {
		fileFeed(f.db).writingTo(path).attempt().exits(1, "another process is writing to "+path)
	}
	f.db.insertIDs(4, 5)
	f.awaitRecords(5)
	stopUndisturbed(first)
	f.expect(inserted(1, 5)...)
}

func TestFileLosesItsUncommittedTailAfterACrash(t *testing.T) {
	for name, next := range map[string]func(*feed){
		"the next run":          func(f *feed) { f.catchUp() },
		"a run into a new file": func(f *feed) { f.writingTo(f.file + ".2").catchUp().expect() },
		"drop":                  func(f *feed) { f.drop().exits(0) },
		"a run that follows the moved file": func(f *feed) {
			must(f.t, os.Rename(f.file, f.file+".2"))
			*f = *f.writingTo(f.file + ".2").catchUp()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := filledFileFeed(t)
			committed := fileContent(t, f.file)
			f.crashInAWrite()
			next(f)
			expectContent(t, f.file, committed)
		})
	}
}

func TestFileMovedAfterACrashIsWarnedOf(t *testing.T) {
	f := filledFileFeed(t)
	length := len(fileContent(t, f.file))
	f.crashInAWrite()
	must(t, os.Rename(f.file, f.file+".old"))
	f.writingTo(f.file+".2").attempt().exits(0).awaitLog("never committed", 1).awaitLog(fmt.Sprint("length=", length), 1)
}

func TestFileKeepsWhatOthersWroteToIt(t *testing.T) {
	f := fileFeed(idTable(newDatabase(t, sharedMySQL(t))))
	const note = `{"key":0,"value":{"op":"note"}}`
	must(t, os.WriteFile(f.file, []byte(note), 0o600))
	f.catchUp().db.insertIDs(1, 1)
	appendToFile(t, f.catchUp().file, note)
	running := f.start().awaitStreaming()
	appendToFile(t, f.file, note+"\n")
	f.db.insertIDs(2, 2)
	running.exits(1, "written to by another program")
	f.catchUp().expect("note 0", `c {"id":1}`, "note 0", "note 0", `c {"id":2}`)
}

func TestFileThatLosesItsLinesStopsTheFeed(t *testing.T) {
	for name, harm := range map[string]func(path string) error{
		"deleted":   os.Remove,
		"moved":     func(path string) error { return os.Rename(path, path+".moved") },
		"emptied":   func(path string) error { return os.Truncate(path, 0) },
		"shortened": func(path string) error { return os.Truncate(path, 100) },
		"replaced": func(path string) error {
			_ = os.Remove(path)
			return os.WriteFile(path, bytes.Repeat([]byte("other\n"), 1000), 0o600)
		},
	} {
		for _, when := range []string{"stopped", "running"} {
			t.Run(name+" while "+when, func(t *testing.T) {
				f := filledFileFeed(t)
				committed := fileContent(t, f.file)
				var running *process
				if when == "running" {
					running = f.start().awaitStreaming()
				}
				must(t, harm(f.file))
				left, leftErr := os.ReadFile(f.file)
				f.db.insertIDs(4, 5)
				if running != nil {
					running.exits(1, f.file, "while the feed ran", "new file name")
				}
				f.attempt().exits(1, f.file, "put the file back", "new file name")
				if now, err := os.ReadFile(f.file); !bytes.Equal(now, left) || os.IsNotExist(err) != os.IsNotExist(leftErr) {
					t.Fatalf("the feed made or changed the file: %v\n%s", err, now)
				}
				if name == "moved" {
					expectContent(t, f.file+".moved", committed)
					must(t, os.Rename(f.file+".moved", f.file))
					f.catchUp().expect(inserted(1, 5)...)
				} else {
					f.writingTo(f.file + ".2").catchUp().expect(inserted(4, 5)...)
				}
			})
		}
	}
}

// stateDamages returns what can become of a state file. Nil stands for its deletion.
func stateDamages(whole []byte) [][]byte {
	damages := [][]byte{nil, {}, whole[:len(whole)/2], whole[:len(whole)-1]}
	if line := bytes.IndexByte(whole, '\n'); line >= 0 {
		damages = append(damages, whole[:line], whole[:line+1])
	}
	for _, at := range []int{0, len(whole) / 3, len(whole) * 3 / 4, len(whole) - 3} {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		damages = append(damages, flipped)
	}
	return damages
}

func TestFileDamagedStateStopsTheFeedAndARestoredOneGoesOn(t *testing.T) {
	f := filledFileFeed(t)
	f.crashInAWrite()
	f.db.insertIDs(4, 5)
	files, err := filepath.Glob(filepath.Join(f.state, f.name, "*"))
	if err != nil || len(files) != 2 {
		t.Fatalf("want a checkpoint and a dictionary, got %v, %v", files, err)
	}
	for _, path := range files {
		whole := fileContent(t, path)
		for _, damaged := range stateDamages(whole) {
			if must(t, os.Remove(path)); damaged != nil {
				must(t, os.WriteFile(path, damaged, 0o600))
			}
			f.attempt().exits(1, "damaged", "restore the state")
			must(t, os.WriteFile(path, whole, 0o600))
		}
	}

	whole := fileContent(t, files[0])
	for _, next := range []string{`,"crc32"`, `,"feed_id"`} {
		must(t, os.WriteFile(files[0], regexp.MustCompile(`{"version":\d+`+next).ReplaceAll(whole, []byte(`{"version":99`+next)), 0o600))
		f.attempt().exits(1, "version 99", "newer Tailrace")
	}
	must(t, os.WriteFile(files[0], whole, 0o600))
	f.catchUp().expect(inserted(1, 5)...)

	must(t, os.Truncate(files[0], 0))
	f.drop().exits(0)
	f.catchUp().expect(inserted(1, 5)...)
}

func TestFileStateMovedUnderARunningFeedStopsIt(t *testing.T) {
	f := filledFileFeed(t)
	running := f.start().awaitStreaming()
	running.signal(syscall.SIGSTOP)
	must(t, os.Rename(f.state, f.state+".moved"))
	must(t, os.MkdirAll(filepath.Join(f.state, f.name), 0o700))
	running.signal(syscall.SIGCONT)
	f.db.insertIDs(4, 5)
	running.exits(1, "state folder", "moved or deleted")
	f.state += ".moved"
	f.catchUp().expect(inserted(1, 5)...)
}

// attemptWithRoom runs the feed with a limit, in blocks of 512 bytes, on the size of the files that it writes.
func (f *feed) attemptWithRoom(blocks int) *process {
	script := fmt.Sprintf(`ulimit -f %d && exec "$0" "$@"`, blocks)
	return startProcess(f.t, exec.Command("sh", append([]string{"-c", script, binary}, f.arguments("run", "--until", "caught-up")...)...))
}

func TestFileOnAFullDiskLosesNothing(t *testing.T) {
	f := filledFileFeed(t)
	f.db.insertIDs(4, 5000)
	f.attemptWithRoom(0).exits(1, "save the checkpoint", "make room")
	f.attemptWithRoom(500).exits(1, f.file, "make room")
	if f.expect(inserted(1, len(f.records()))...); !bytes.HasSuffix(fileContent(t, f.file), []byte("}\n")) {
		t.Fatal("the file ends inside a line")
	}
	f.catchUp().expect(inserted(1, 5000)...)
}

func TestFileRefusesPathsThatItCannotWrite(t *testing.T) {
	f := fileFeed(idTable(newDatabase(t, sharedMySQL(t))))
	must(t, os.WriteFile(f.file, nil, 0o600))
	must(t, syscall.Mkfifo(f.file+".fifo", 0o600))
	for path, fix := range map[string]string{
		f.file + ".missing/events": "folder that exists", f.file + "/events": "folder that exists",
		filepath.Dir(f.file): "not a regular file", f.file + ".fifo": "not a regular file",
	} {
		f.writingTo(path).attempt().exits(2, path, fix)
	}
	f.state = f.file
	f.attempt().exits(2, "--state")
}

// valueLines gives each line of the values layout as its operation and id.
func valueLines(t *testing.T, text string) (lines []string) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value envelope
		must(t, json.Unmarshal([]byte(line), &value))
		if value.After == nil {
			value.After = value.Before
		}
		lines = append(lines, fmt.Sprintf(`%s {"id":%s}`, value.Op, value.After["id"]))
	}
	return lines
}

func TestFileHoldsOneValueALineByDefault(t *testing.T) {
	f := fileFeed(idTable(newDatabase(t, sharedMySQL(t))))
	f.flags = nil
	f.catchUp().db.exec(`insert into t values (1, 'two\nlines')`, "update t set id = 2", "delete from t")
	got := valueLines(t, string(fileContent(t, f.catchUp().file)))
	if want := []string{`c {"id":1}`, `d {"id":1}`, `c {"id":2}`, `d {"id":2}`}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
