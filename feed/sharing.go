package feed

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// sharePause spaces the moves of a partner's position, and so bounds what the partner repeats after a crash.
const sharePause = 500 * time.Millisecond

// sharing keeps a partner's position just behind the feed's, in this order: checkpoint saved, partner's position
// moved, source confirmed. The zero sharing is for a feed without one.
type sharing struct {
	share change.Share
	// latest is the last commit, and moved the one that the partner has.
	latest atomic.Pointer[stored]
	moved  *stored
}

func (s *sharing) close() {
	if s.share != nil {
		s.share.Close()
	}
}

// run runs a pipeline. However that ends, the partner is then given its last commit.
func (s *sharing) run(ctx context.Context, p *pipeline) error {
	if s.share == nil {
		return p.run(ctx)
	}
	s.latest.Store(new(p.committer.saved))
	p.committer.confirm = func(at change.Position) {
		p.confirm(at)
		s.latest.Store(new(p.committer.saved))
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	moving, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	ended, failure := make(chan struct{}), make(chan error, 1)
	go func() {
		defer stop()
		failure <- panics.Catch(func() error { return s.follow(moving, p.log, ended) })
	}()
	err := p.run(running)
	close(ended)
	defer time.AfterFunc(p.feed.config.StopTimeout, giveUp).Stop()
	if failed := <-failure; failed != nil && (err == nil || errors.Is(err, context.Canceled)) {
		if moving.Err() != nil {
			return errors.New("stopped before " + s.share.Place() + " had the last position: run again, or else some changes are repeated")
		}
		return failed
	}
	return err
}

func (s *sharing) follow(ctx context.Context, log change.Log, ended <-chan struct{}) error {
	for tick := time.Tick(sharePause); ; {
		select {
		case <-ended:
			return s.move(ctx, log)
		case <-tick:
			if err := s.move(ctx, log); err != nil {
				return err
			}
		}
	}
}

func (s *sharing) move(ctx context.Context, log change.Log) error {
	next := s.latest.Load()
	if next == s.moved {
		return nil
	}
	c := next.checkpoint
	redefined := s.moved == nil || !slices.EqualFunc(c.Layers, s.moved.checkpoint.Layers, slices.Equal) &&
		!maps.EqualFunc(next.sourceDictionary(), s.moved.sourceDictionary(), bytes.Equal)
	if err := s.share.Move(ctx, c.resume().Position, redefined, c.unfinished()); err != nil {
		return err
	}
	s.moved = next
	log.Confirm(c.resume().Position)
	return nil
}

// isShared reports whether the source is confirmed only as the partner's position moves.
func (p *pipeline) isShared() bool {
	return p.feed.config.Partner != nil && p.committer.saved.checkpoint.Partner != ""
}
