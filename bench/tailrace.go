package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// feed is a Tailrace feed, driven through the command line as a user would.
type feed struct {
	binary string
	flags  []string
	log    string
}

func (b *bench) newFeed(name string, from source, to string, flags ...string) feed {
	return feed{b.binary, append([]string{
		"--from", from.URL(databaseName), "--to", to, "--name", name, "--tables", from.table,
		"--state", filepath.Join(b.dir, name), "--start", "now",
	}, flags...), filepath.Join(b.dir, name+".log")}
}

// with returns the feed with more flags, each of which replaces any earlier one but for --with.
func (f feed) with(flags ...string) feed {
	f.flags = slices.Concat(f.flags, flags)
	return f
}

// file returns the feed as serve takes it, which gives it its name and its state. JSON is YAML.
func (f feed) file() string {
	keys, options := map[string]any{}, []string{}
	for flag := range slices.Chunk(f.flags, 2) {
		switch key := strings.TrimPrefix(flag[0], "--"); key {
		case "name", "state":
		case "with":
			options = append(options, flag[1])
		default:
			keys[key] = flag[1]
		}
	}
	keys["with"] = options
	text, _ := json.Marshal(keys) // Strings cannot fail.
	return string(text)
}

func (f feed) argv(verb string, more ...string) []string {
	return slices.Concat([]string{f.binary, verb}, f.flags, more)
}

// catchUp delivers all that is in the log. The first call finds nothing, and leaves a position at the log's end.
func (f feed) catchUp(ctx context.Context) (cost, error) {
	return measure(ctx, f.argv("run", "--until", "caught-up"))
}

func (f feed) drop(ctx context.Context) error {
	_, err := measure(ctx, f.argv("drop"))
	return err
}

// whileStreaming calls work once the feed is live, and stops the feed afterwards. If the feed ends, so does work's context.
func (f feed) whileStreaming(ctx context.Context, work func(context.Context) error) error {
	log, err := os.Create(f.log)
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, stop := context.WithCancel(ctx)
	cmd := command(ctx, f.argv("run"))
	cmd.Stderr = log
	exited := make(chan error, 1)
	go func() {
		defer stop()
		exited <- cmd.Run()
	}()

	var logged []byte
	err = await(ctx, "Tailrace to stream", 20*time.Millisecond, func() (_ bool, err error) {
		logged, err = os.ReadFile(f.log)
		return strings.Contains(string(logged), "streaming"), err
	})
	if err == nil {
		err = work(ctx)
	}
	stop()
	// Run reports a clean exit after our signal as the context's error.
	if exit := <-exited; !errors.Is(exit, context.Canceled) {
		logged, _ = os.ReadFile(f.log)
		return fmt.Errorf("tailrace run: %w\n%s", errors.Join(exit, err), logged)
	}
	return err
}
