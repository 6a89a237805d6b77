package e2e

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal runs tailrace to its end on a pseudo-terminal, and returns all that it wrote.
func onTerminal(t *testing.T, arguments []string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), binary, arguments...)
	command.Env = append(os.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 24, Cols: 100})
	must(t, err)
	defer terminal.Close()
	written, _ := io.ReadAll(terminal) // it ends with an error when the program does
	if err := command.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, written)
	}
	return strings.ReplaceAll(string(written), "\r\n", "\n")
}

var eraseLines = regexp.MustCompile(`\x1b\[(\d+)A\x1b\[J`)

// screen plays the one sequence that bars use, and returns the lines that are left.
func screen(written string) (lines []string) {
	erasures := eraseLines.FindAllStringSubmatch(written, -1)
	for i, text := range eraseLines.Split(written, -1) {
		if lines = slices.AppendSeq(lines, strings.Lines(text)); i < len(erasures) {
			count, _ := strconv.Atoi(erasures[i][1])
			lines = lines[:len(lines)-count]
		}
	}
	return lines
}

func TestBarsShareATerminalWithTheLogAndNotWithEvents(t *testing.T) {
	const hostile = "\"a\x1b[31mb\""
	db := pgDatabase(t, "create table "+hostile+" (id int primary key)", pgTable)
	db.exec(db.insertRange(hostile, 1, 1500), db.insertRange("t", 1, 1500), "analyze")
	slowly := []string{"--start", "snapshot", "--until", "caught-up", "--with", "snapshot.rows.per.second=1000", "--with", "snapshot.max.threads=1"}
	written := onTerminal(t, fileFeed(db).arguments("run", slowly...))
	for _, pattern := range []string{`public\.t +\[=+>-+\] +\d+%  [\d.k]+ rows  [\d.k]+/s  \ds left`, `public\.a\\x1b\[31mb +\[`, `Copied 1 of 2 tables, [\d,]+ rows, [\d.k]+/s`} {
		if !regexp.MustCompile(pattern).MatchString(written) {
			t.Errorf("nothing matches %s", pattern)
		}
	}
	left := screen(written)
	if slices.ContainsFunc(left, func(line string) bool { return !strings.HasPrefix(line, "time=") || strings.Contains(line, "\x1b") }) ||
		!strings.Contains(left[len(left)-2], "the copy is whole") || !strings.Contains(left[len(left)-1], "caught up") {
		t.Errorf("the screen is left with:\n%s", left)
	}
	if t.Failed() {
		t.Log(strings.ReplaceAll(written, "\x1b", "␛"))
	}

	written = onTerminal(t, slices.Concat([]string{"run", "--from", db.url(), "--tables", "public.t"}, slowly))
	if strings.Count(written, `"op":"r"`) != 1500 || strings.Contains(written, "\x1b") {
		t.Errorf("beside events: %.2000q", written)
	}
}

func TestProgressIsLoggedWithoutATerminalAndShownByStatus(t *testing.T) {
	db := pgDatabase(t, pgTable)
	db.exec(db.insertRange("t", 1, 20000), "analyze")
	f := fileFeed(db, "--start", "snapshot", "--with", "snapshot.rows.per.second=100")
	run := f.start().awaitLog("copy progress", 1)
	if log := run.stderr.String(); !regexp.MustCompile(`tables=0/1 rows=\d+ rows/s=\d+ reading="public.t: [\d,]+ of about 20,000 rows \(\d+%\), \w+ left"\n`).MatchString(log) {
		t.Errorf("the log is:\n%s", log)
	}
	run.kill()
	if s := f.status(0); s.State != "stopped" || s.Copying.Left != 1 || s.Copying.Active[0].Rows < 100 {
		t.Errorf("the status is %+v, copying %+v", s, s.Copying)
	}
	f.do("recopy", "t", "--where", "id = 1").exits(2, "is being copied whole")
}
