package e2e

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

func stdoutFeed(t *testing.T) *feed {
	f := fileFeed(idTable(newDatabase(t, sharedMySQL(t))))
	f.to, f.flags = "-", nil
	return f.catchUp()
}

// startInto gives the feed its own copy of out as standard output.
func (f *feed) startInto(out *os.File) *process {
	defer out.Close()
	command := exec.Command(binary, f.arguments("run")...)
	command.Stdout = out
	return startProcess(f.t, command)
}

func (f *feed) expectPrinted(want ...string) {
	f.t.Helper()
	expectLines(f.t, valueLines(f.t, f.attempt().exits(0).stdout.String()), want)
}

func TestStdoutFeedWithANameResumes(t *testing.T) {
	f := stdoutFeed(t)
	f.db.insertIDs(1, 3)
	f.expectPrinted(inserted(1, 3)...)
	f.expectPrinted()
	f.db.insertIDs(4, 5)
	f.expectPrinted(inserted(4, 5)...)

	running := f.start().awaitStreaming()
	f.attempt().exits(1, "already running")
	running.kill()
	f.db.insertIDs(6, 7)
	f.expectPrinted(inserted(6, 7)...)

	f.db.insertIDs(8, 9)
	file := f.writingTo(f.file)
	file.catchUp("--with", "lines=records").expect(inserted(8, 9)...)
	f.attempt().exits(2, "--to file:"+f.file)
}

func TestStdoutClosedPipeLosesNothing(t *testing.T) {
	f := stdoutFeed(t)
	f.db.insertIDs(1, 3)
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	f.startInto(writer).exits(1, "standard output has ended")
	f.expectPrinted(inserted(1, 3)...)
}

func TestStdoutOnAFullDiskLosesNothing(t *testing.T) {
	f := stdoutFeed(t)
	f.db.insertIDs(1, 3)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	f.startInto(full).exits(1, "no space left", "make room")
	f.expectPrinted(inserted(1, 3)...)
}

func TestStdoutStalledReaderDoesNotHoldUpSIGTERM(t *testing.T) {
	f := stdoutFeed(t)
	f.db.exec(f.db.insertRange("t", 1, 100, "repeat('x', 60000)"))
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	running := f.startInto(writer)
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	running.signal(syscall.SIGTERM)
	running.exits(1, "the next run delivers them")

	// The pipe had room for the first line at most.
	got := valueLines(t, f.attempt().exits(0).stdout.String())
	if !slices.Equal(got, inserted(1, 100)) && !slices.Equal(got, inserted(2, 100)) {
		t.Fatalf("the next run printed %v", got)
	}
}
