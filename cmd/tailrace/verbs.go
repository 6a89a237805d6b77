package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/demo"
	"github.com/tailrace-cdc/tailrace/sink/lines"
)

type runCommand struct{ feedFlags }

func (c *runCommand) Run(ctx context.Context) error {
	config, err := c.build()
	if err != nil {
		return err
	} else if !undoes(config) {
		return c.run(ctx, config)
	}
	if err := c.resolve(); err != nil {
		return err
	}
	return c.undo(ctx)
}

// run takes a closed pipe, as after head, for the end of a throwaway feed, which has nothing to lose.
func (f *feedFlags) run(ctx context.Context, config feed.Config) error {
	progress := startProgress(f.To == "-")
	defer progress.close()
	config.OnProgress = progress.latest.Store
	if err := feed.New(config).Run(ctx); f.Name != "" || !errors.Is(err, lines.ErrNoReader) {
		return err
	}
	return nil
}

// existing returns a feed for a verb that acts on what it has stored.
func (f *feedFlags) existing(purpose string) (*feed.Feed, error) {
	if f.Name == "" {
		return nil, change.Configf("say which feed to %s: give the --name, --from, --to and --state that it runs with", purpose)
	}
	f.Start, f.Until = "", ""
	config, err := f.build()
	return feed.New(config), err
}

type dropCommand struct{ feedFlags }

func (c *dropCommand) Run(ctx context.Context) error {
	f, err := c.existing("drop")
	if err != nil {
		return err
	}
	return f.Drop(ctx)
}

type demoCommand struct {
	For    time.Duration `placeholder:"DURATION" help:"End after this long, such as 10s. Default: at Ctrl-C."`
	Format string        `default:"json" placeholder:"NAME" help:"${formats}."`
	With   []string      `sep:"none" placeholder:"KEY=VALUE" help:"An option, as for run."`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	if c.For < 0 {
		return change.Configf("--for cannot be negative: give a length of time, such as 10s")
	}
	flags := feedFlags{From: "postgres://", To: "-", Format: c.Format, With: c.With, Start: feed.StartNow}
	if _, err := flags.build(); err != nil {
		return err
	}
	database, err := demo.Start(ctx, os.Stderr)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("start the demo's PostgreSQL: %w", err)
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	flags.From = database.URL
	config, err := flags.build()
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	config.OnStreaming = func() {
		if c.For > 0 {
			time.AfterFunc(c.For, stop)
		}
		group.Go(func() error { return demo.Shop(ctx, database.URL) })
	}
	group.Go(func() error {
		defer stop()
		return flags.run(ctx, config)
	})
	return group.Wait()
}

// demoDatabaseCommand is the process that the demo runs its PostgreSQL under.
type demoDatabaseCommand struct{}

func (demoDatabaseCommand) Run() error { return demo.Serve(os.Stdin, os.Stdout) }
