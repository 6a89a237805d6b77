package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/source/mysql"
)

type archiveCommand struct{ feedFlags }

func (*archiveCommand) Help() string {
	return "--to is a folder, or an s3://, gs:// or azblob:// URL. --with retention=30d removes older logs."
}

func (c *archiveCommand) Run(ctx context.Context) error {
	if err := c.resolve(); err != nil {
		return err
	}
	var window feed.Config
	if err := c.setWindow(&window); err != nil {
		return err
	}
	switch {
	case !strings.HasPrefix(c.From, "mysql://") && !c.isOffline():
		return change.Configf("only MySQL's and MariaDB's logs can be read again without their server: give --from mysql://user@host:port")
	case c.To == "-":
		return change.Configf("say where the archive is: give --to a folder, or an s3://, gs:// or azblob:// URL")
	case window.Until != change.Waypoint{}:
		return change.Configf("an archive has whole logs: give --until caught-up, or none")
	case window.Start == feed.StartNow:
		window.From.Time = time.Now().Add(time.Hour).Truncate(time.Second)
	}
	streamed := false
	archiving := mysql.Archiving{To: c.To, From: window.From, UntilCaughtUp: window.UntilCaughtUp, OnStreaming: func() { streamed = true }}
	s := newSettings(formats[0], "")
	err := s.set(c.With, append(s.options(), retentionOption(&archiving.Retention)), "mysql", "")
	if err != nil {
		return err
	}
	source, err := mysql.New(mysql.Config{URL: c.From, Timeout: s.timeout})
	if err != nil {
		return err
	}
	err = retry.WhileTransient(ctx, slog.Default(), &streamed, func() error { return source.Archive(ctx, archiving) })
	if errors.Is(err, retry.ErrStopped) && !window.UntilCaughtUp {
		return nil
	}
	return err
}

func retentionOption(target *time.Duration) option {
	return option{"retention", "", custom("DURATION, such as 30d", func(text string) (err error) {
		if *target, err = parseDuration(text); *target == 0 {
			return errBadValue
		}
		return err
	}).byDefault("for ever"), "How long a closed log is kept after its last commit."}
}
