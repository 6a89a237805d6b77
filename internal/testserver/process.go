package testserver

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// Process is a program with a temporary folder, which can be stopped and started again on the same data.
// Start, Stop, Kill and Close must not run beside each other.
type Process struct {
	// Dir is the folder, removed by Close.
	Dir string

	name     string
	argv     []string
	user     *syscall.Credential // nil for the current one
	ready    func() error        // nil once the program is fit for use
	patience time.Duration       // how long it may take to be ready
	stop     syscall.Signal      // ends it cleanly
	kill     syscall.Signal      // ends it, and its children, at once
	owned    []io.Closer         // closed with it

	child  *os.Process // nil while stopped
	exited <-chan struct{}
}

// launch makes a Process, lets configure fill it in, and starts it. A failure leaves nothing behind.
func launch(name string, configure func(*Process) error) error {
	dir, err := os.MkdirTemp("", "tailrace-"+name+"-")
	if err != nil {
		return err
	}
	p := &Process{Dir: dir, name: name, patience: startTimeout, stop: syscall.SIGTERM, kill: syscall.SIGKILL}
	if err = configure(p); err == nil {
		err = p.Start()
	}
	if err != nil {
		return errors.Join(err, p.Close())
	}
	return nil
}

func (p *Process) path(name string) string { return filepath.Join(p.Dir, name) }

func (p *Process) command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = p.Dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.user}
	return cmd
}

// prepare runs a command that sets up the data folder.
func (p *Process) prepare(argv ...string) error {
	if output, err := p.command(argv).CombinedOutput(); err != nil {
		return fmt.Errorf("prepare %s: %w\n%s", p.name, err, output)
	}
	return nil
}

// Start runs the program again after Stop or Kill, on the same ports and data, and waits until it is ready.
func (p *Process) Start() error {
	if p.child != nil {
		return fmt.Errorf("start %s: it is running", p.name)
	}
	if err := p.spawn(); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	for deadline := time.Now().Add(p.patience); ; time.Sleep(20 * time.Millisecond) {
		err := p.ready()
		if err == nil {
			return nil
		}
		if !p.running() || time.Now().After(deadline) {
			p.Kill()
			return p.failure(fmt.Errorf("did not start: %w", err))
		}
	}
}

func (p *Process) spawn() error {
	log, err := os.Create(p.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.command(p.argv)
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := Spawn(cmd, p.kill)
	if err != nil {
		return err
	}
	p.child, p.exited = cmd.Process, exited
	return nil
}

// Spawn starts a command that on Linux gets a signal when this process dies. The channel closes once it has been waited for.
func Spawn(cmd *exec.Cmd, whenOrphaned syscall.Signal) (<-chan struct{}, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	// In a group of its own, it is spared the terminal's Ctrl-C, and the parent can stop things in order.
	cmd.SysProcAttr.Setpgid = true
	signalWhenOrphaned(cmd.SysProcAttr, whenOrphaned)
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// To the kernel the parent is the thread that forked, so that thread has to outlive the child.
		runtime.LockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The caller has ProcessState.
		}
	}()
	return exited, <-started
}

func (p *Process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.child != nil
	}
}

// Stop shuts the program down cleanly and keeps its data. If that takes too long, it kills it and says so.
func (p *Process) Stop() error {
	if p.child == nil {
		return nil
	}
	defer p.Kill()
	_ = p.child.Signal(p.stop) // Fails only if it has ended already.
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		return p.failure(fmt.Errorf("did not stop in %v", stopTimeout))
	}
}

// Kill ends the program as a crash would, and keeps its data.
func (p *Process) Kill() {
	if p.child != nil {
		_ = p.child.Signal(p.kill) // Fails only if it has ended already.
		<-p.exited
		p.child = nil
	}
}

// Close kills the program and removes its data.
func (p *Process) Close() error {
	p.Kill()
	for _, resource := range p.owned {
		resource.Close()
	}
	return os.RemoveAll(p.Dir)
}

// PID returns the id of the running process.
func (p *Process) PID() int { return p.child.Pid }

// Log returns what the program has printed since it was last started.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.path("log"))
	return string(text)
}

// logged returns an error until the log holds text.
func (p *Process) logged(text string) error {
	if !strings.Contains(p.Log(), text) {
		return fmt.Errorf("it has not logged %q", text)
	}
	return nil
}

// failure adds the program's name and the end of its log to err.
func (p *Process) failure(err error) error {
	log := p.Log()
	return fmt.Errorf("%s %w; its log ends:\n%s", p.name, err, log[max(0, len(log)-4000):])
}

// Server is a Process that listens on loopback.
type Server struct {
	*Process
	Port int
}

// Addr returns the server's host:port.
func (s Server) Addr() string { return address(s.Port) }

func (s *Server) attach(p *Process) (err error) {
	s.Process = p
	s.Port, err = p.reservePort()
	return err
}
