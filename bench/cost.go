package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// cost is what an engine spent on a backlog. It is zero for an engine that did not run.
type cost struct {
	Elapsed, CPU time.Duration
	PeakKB       int64
	ReadBytes    int64
	Bytes        int // of the values that were delivered
}

// measureVerb makes this program a small go-between that runs a command and prints its cost. Linux counts the peak
// memory of a parent into that of its child, and the benchmark itself grows far larger than Tailrace.
const measureVerb = "measure"

// command is stopped with SIGTERM when ctx ends, and killed if it lingers.
func command(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 20 * time.Second
	return cmd
}

// measure runs argv to its end, through the go-between.
func measure(ctx context.Context, argv []string) (spent cost, err error) {
	self, err := os.Executable()
	if err != nil {
		return spent, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := command(ctx, append([]string{self, measureVerb}, argv...))
	cmd.WaitDelay *= 2 // The go-between must live to kill its child.
	var log strings.Builder
	cmd.Stderr = &log
	printed, err := cmd.Output()
	if err != nil {
		return spent, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, log.String())
	}
	return spent, json.Unmarshal(printed, &spent)
}

func printCost(ctx context.Context, argv []string) error {
	cmd := command(ctx, argv)
	cmd.Stderr = os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	state := cmd.ProcessState
	spent := cost{Elapsed: time.Since(began), CPU: state.UserTime() + state.SystemTime(), PeakKB: state.SysUsage().(*syscall.Rusage).Maxrss}
	// A process's own count takes in those of the children that it has waited for.
	counts, err := os.ReadFile("/proc/self/io")
	if err == nil {
		_, err = fmt.Sscanf(string(counts), "rchar: %d", &spent.ReadBytes)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(spent)
}

// costSoFar reads a running process's CPU time and peak memory. This peak, unlike a dead child's, is its own alone.
func costSoFar(pid int) (spent cost, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return spent, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return spent, err
	}
	const tick = 10 * time.Millisecond
	_, afterName, _ := strings.Cut(string(stat), ") ")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var user, system time.Duration
	fields := strings.Fields(afterName)
	_, err = fmt.Sscan(fields[11]+" "+fields[12]+" "+peak, &user, &system, &spent.PeakKB)
	spent.CPU = (user + system) * tick
	return spent, err
}
