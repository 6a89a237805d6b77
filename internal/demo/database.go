// Package demo provides a throwaway PostgreSQL and a small shop that writes to it.
//
// The server is looked after by a second copy of this program, the keeper, which cleans up when its standard input
// closes. A deferred call could not: it does not run after kill -9. The keeper can also give up root, as PostgreSQL
// demands, without the caller having to.
package demo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Verb is the only argument with which Start runs this program again. The program must then call Serve.
const Verb = "demo-database"

// Database is a running PostgreSQL that holds the shop's tables and is ready for logical decoding.
type Database struct {
	// URL includes the password.
	URL string

	keeper   *exec.Cmd
	lifeline io.Closer
}

// Start starts the server and creates the shop. It tells stderr if it has to fetch PostgreSQL first.
// The context bounds only the start: the server runs until Close, or until this process ends.
func Start(ctx context.Context, stderr io.Writer) (*Database, error) {
	d, report, err := startKeeper(stderr)
	if err != nil {
		return nil, fmt.Errorf("start the demo's database: %w", err)
	}
	defer context.AfterFunc(ctx, func() { d.lifeline.Close() })()

	if d.URL, err = readReport(report); err == nil {
		err = createShop(ctx, d.URL)
	}
	if err != nil {
		d.Close()
		return nil, fmt.Errorf("start the demo's database: %w", cmp.Or(ctx.Err(), err))
	}
	return d, nil
}

func startKeeper(stderr io.Writer) (d *Database, report io.Reader, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	d = &Database{keeper: exec.Command(program, Verb)}
	d.keeper.Stderr = stderr
	// In a session of its own it is spared the terminal's signals, so the database outlives those who are using it.
	d.keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if d.lifeline, err = d.keeper.StdinPipe(); err != nil {
		return nil, nil, err
	}
	if report, err = d.keeper.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	return d, report, d.keeper.Start()
}

// readReport reads what the keeper prints: a line with the server's URL, or else why there is no server.
func readReport(report io.Reader) (url string, err error) {
	lines := bufio.NewReader(report)
	first, _ := lines.ReadString('\n')
	if strings.HasPrefix(first, scheme) {
		return strings.TrimSpace(first), nil
	}
	rest, _ := io.ReadAll(lines)
	return "", errors.New(cmp.Or(strings.TrimSpace(first+string(rest)), "its process ended without a word"))
}

// Close stops the server, and returns once its data is gone.
func (d *Database) Close() error {
	d.lifeline.Close()
	if err := d.keeper.Wait(); err != nil {
		return fmt.Errorf("stop the demo's database: %w", err)
	}
	return nil
}
