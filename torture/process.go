package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// maxFalseStarts allows for a server that is slow to come back: a run that has not yet streamed exits rather than waits.
// Timeouts, which a busy machine causes, do not count.
const maxFalseStarts = 5

var (
	copying  = regexp.MustCompile(`msg=copying table=\w+\.(\w+)`)
	timedOut = regexp.MustCompile(`no answer|answered|i/o timeout|deadline exceeded`)
)

// stage is one command line of Tailrace's, and the process that runs it now.
type stage struct {
	round     *round
	arguments []string
	env       []string
	// fences says that a second process takes over from the first. Otherwise it is refused.
	fences bool

	current *process
	// begun says that some process has streamed.
	begun atomic.Bool
}

// process is a running or ended Tailrace.
type process struct {
	stage   *stage
	name    string
	command *exec.Cmd
	exited  <-chan struct{}
	// doomed says that a fault has given it cause to end.
	doomed bool

	mu             sync.Mutex
	stdout         []byte
	unfinishedLine []byte
	lastLine       string
	// attaches counts the times that it has begun to read the log, and attached says that it has not lost it since.
	attaches int
	attached bool
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func (s *stage) spawn(more ...string) (*process, error) {
	r := s.round
	p := &process{stage: s, name: fmt.Sprint("tailrace ", len(r.processes)+1), command: exec.Command(r.binary, slices.Concat(s.arguments, more)...)}
	p.command.Env = append(append(os.Environ(), s.env...), plantedVariable+"="+r.planted, "TMPDIR="+r.dir)
	p.command.Stderr, p.command.Stdout = writerFunc(p.readLog), writerFunc(p.readOutput)
	r.log("%s starts: %s", p.name, strings.Join(p.command.Args[1:], " "))
	var err error
	if p.exited, err = testserver.Spawn(p.command, syscall.SIGKILL); err != nil {
		return nil, err
	}
	r.processes = append(r.processes, p)
	return p, nil
}

func (p *process) readOutput(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stdout = append(p.stdout, data...)
}

func (p *process) readLog(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unfinishedLine = append(p.unfinishedLine, data...)
	for {
		line, rest, whole := bytes.Cut(p.unfinishedLine, []byte("\n"))
		if !whole {
			return
		}
		p.unfinishedLine, p.lastLine = rest, string(line)
		p.stage.round.log("  %s: %s", p.name, line)
		if strings.Contains(p.lastLine, "msg=streaming") {
			p.attaches, p.attached = p.attaches+1, true
			p.stage.begun.Store(true)
		} else if strings.Contains(p.lastLine, "msg=reconnecting") {
			p.attached = false
		} else if match := copying.FindStringSubmatch(p.lastLine); match != nil {
			p.stage.round.recopied.Store(match[1], true)
		}
	}
}

func (p *process) state() (attaches int, attached bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.attaches, p.attached
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) } // it fails only if it has ended

// kill ends it, unless it has ended by itself, which the stage must then hear of.
func (p *process) kill() {
	p.doomed = p.doomed || p.running()
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// ending describes how it has ended.
func (p *process) ending() string {
	return fmt.Sprintf("%s ended with %s: %s", p.name, p.command.ProcessState, p.lastLine)
}

func (p *process) code() int { return p.command.ProcessState.ExitCode() }

func (p *process) awaitExit(ctx context.Context, why string) error {
	return expect(ctx, p.name+" to end "+why, func() (bool, error) { return !p.running(), nil })
}

// excuse fails unless an ended process had cause: a fault that it cannot outlive, or a server that was away at its start.
func (p *process) excuse() error {
	attaches, _ := p.state()
	explained := p.code() > 0 && strings.HasPrefix(p.lastLine, "tailrace: ")
	if panicked := p.code() > 0 && !explained; panicked || !p.doomed && (attaches > 0 || !explained) {
		return violatef(stopped, "%s", p.ending())
	}
	return nil
}

// revive starts a process if none is running, as a supervisor would.
func (s *stage) revive() (started bool, err error) {
	if s.current != nil {
		if s.current.running() {
			return false, nil
		}
		if err := s.current.excuse(); err != nil {
			return false, err
		}
	}
	s.current, err = s.spawn()
	return true, err
}

// awaitStreaming is called with every fault healed.
func (s *stage) awaitStreaming(ctx context.Context) error {
	starts := 0
	return expect(ctx, "the feed to stream", func() (bool, error) {
		if starts > maxFalseStarts && !s.current.running() {
			return false, violatef(stopped, "it cannot start again: %s", s.current.ending())
		}
		last := s.current
		started, err := s.revive()
		if err != nil {
			return false, err
		}
		if started && (last == nil || !timedOut.MatchString(last.lastLine)) {
			starts++
		}
		_, attached := s.current.state()
		return attached && s.current.running(), nil
	})
}

// stop ends the process with SIGTERM, which it must take as a clean stop, unless it runs out of time for that.
func (s *stage) stop(ctx context.Context) error {
	if err := s.awaitStreaming(ctx); err != nil {
		return err
	}
	p := s.current
	p.signal(syscall.SIGTERM)
	if err := p.awaitExit(ctx, "after SIGTERM"); err != nil {
		return err
	}
	if slowSink := strings.Contains(p.lastLine, "stopped before the sink had taken"); p.code() != 0 && !p.doomed && !slowSink {
		return violatef(stopped, "after SIGTERM %s", p.ending())
	}
	p.doomed = true
	return nil
}

// catchUp runs a process to the log's end, in the place of any other.
func (s *stage) catchUp(ctx context.Context) error {
	for starts := 0; ; starts++ {
		p, err := s.spawn("--until", "caught-up")
		if err != nil {
			return err
		}
		if err := p.awaitExit(ctx, "once it has caught up"); err != nil || p.code() == 0 {
			return err
		}
		if p.excuse() != nil || starts == maxFalseStarts {
			return violatef(stopped, "it cannot catch up: %s", p.ending())
		}
	}
}
