package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// process is a running tailrace. It is killed at the end of the test.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// tailrace starts the program with these variables added to its environment.
func tailrace(t *testing.T, env []string, arguments ...string) *process {
	t.Helper()
	command := exec.Command(binary, arguments...)
	command.Env = append(os.Environ(), env...)
	return startProcess(t, command)
}

// startProcess collects the command's output, unless that already has somewhere to go.
func startProcess(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, done: make(chan struct{})}
	if command.Stderr = &p.stderr; command.Stdout == nil {
		command.Stdout = &p.stdout
	}
	must(t, command.Start())
	go func() {
		_ = command.Wait()
		close(p.done)
	}()
	t.Cleanup(p.kill)
	return p
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// kill is kill -9.
func (p *process) kill() {
	p.signal(os.Kill)
	<-p.done
}

// awaitLog waits until standard error has the text so many times.
func (p *process) awaitLog(text string, times int) *process {
	p.t.Helper()
	eventually(p.t, "the log to say "+text, func() bool {
		running, logged := p.running(), strings.Count(p.stderr.String(), text) >= times
		if !running && !logged {
			p.t.Fatalf("tailrace ended without saying %q:\n%s", text, &p.stderr)
		}
		return logged
	})
	return p
}

func (p *process) awaitStreaming() *process {
	p.t.Helper()
	return p.awaitLog("msg=streaming", 1)
}

// exits waits for the exit code. A failure must end in one line that has all the fragments.
func (p *process) exits(code int, fragments ...string) *process {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("tailrace has not ended:\n%s", &p.stderr)
	}
	log := strings.TrimSpace(p.stderr.String())
	if got := p.command.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("exit code %d, want %d:\n%s", got, code, log)
	}
	message := log[strings.LastIndex(log, "\n")+1:]
	if code != 0 && !strings.HasPrefix(message, "tailrace: ") {
		p.t.Fatalf("the failure is not one message:\n%s", log)
	}
	for _, fragment := range fragments {
		if !strings.Contains(message, fragment) {
			p.t.Fatalf("the message lacks %q:\n%s", fragment, log)
		}
	}
	return p
}

// says looks in standard output alone, and expectSaid in the log too.
func (p *process) says(fragments ...string) {
	p.t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(p.stdout.String(), fragment) {
			p.t.Errorf("it does not say %q:\n%s", fragment, &p.stdout)
		}
	}
}

func (p *process) expectSaid(text string) {
	p.t.Helper()
	if said := p.stdout.String() + p.stderr.String(); !strings.Contains(said, text) {
		p.t.Errorf("%q is not in:\n%s", text, said)
	}
}
