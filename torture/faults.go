package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// feedTimeout is the silence after which Tailrace is told to give a connection up. Some stalls outlast it.
const feedTimeout = 4 * time.Second

// fault is one kind of mishap. Once inject returns, all but Tailrace is as it was.
type fault struct {
	name string
	// weight is how often it is chosen. Those that take long are rare.
	weight int
	// applies is nil if it always does.
	applies func(*round) bool
	inject  func(*blow, context.Context) error
}

var faults = []fault{
	{"kill", 8, nil, (*blow).kill},
	{"stop", 1, nil, func(b *blow, ctx context.Context) error { return b.victim.stop(ctx) }},
	{"freeze", 2, nil, (*blow).freeze},
	{"successor", 3, nil, (*blow).succeed},
	{"full-disk", 3, (*round).writesToDisk, (*blow).fillDisk},
	{"cut-source", 4, nil, func(b *blow, ctx context.Context) error { return b.cut(ctx, b.from.proxy) }},
	{"stall-source", 2, nil, func(b *blow, ctx context.Context) error { return b.stall(ctx, b.from.proxy) }},
	{"restart-source", 1, nil, func(b *blow, ctx context.Context) error { return b.restartSource(ctx, false) }},
	{"crash-source", 2, nil, func(b *blow, ctx context.Context) error { return b.restartSource(ctx, true) }},
	{"failover", 2, (*round).canFailOver, (*blow).failOver},
	{"cut-sink", 4, (*round).hasSinkProxy, func(b *blow, ctx context.Context) error { return b.cut(ctx, b.to.proxy) }},
	{"stall-sink", 3, (*round).hasSinkProxy, func(b *blow, ctx context.Context) error { return b.stall(ctx, b.to.proxy) }},
	{"kill-stalled", 2, (*round).hasSinkProxy, (*blow).killStalled},
	{"restart-sink", 1, (*round).hasSinkServer, func(b *blow, ctx context.Context) error { return b.restart(ctx, b.to.server, false) }},
	{"crash-sink", 2, (*round).hasSinkServer, func(b *blow, ctx context.Context) error { return b.restart(ctx, b.to.server, true) }},
}

func (r *round) hasSinkProxy() bool  { return r.to.proxy != nil }
func (r *round) hasSinkServer() bool { return r.to.server != nil }

// canFailOver is false without GTIDs, and for an archive, which is one server's.
func (r *round) canFailOver() bool { return r.source != "mysql" && r.sink != "archive" }

func (r *round) writesToDisk() bool {
	return runtime.GOOS == "linux" && (!r.to.stages[len(r.to.stages)-1].fences || r.sink == "folder")
}

// deck returns the faults that apply, each as often as its weight.
func (r *round) deck() (deck []fault) {
	for _, f := range faults {
		if (f.applies == nil || f.applies(r)) && (len(r.only) == 0 || slices.Contains(r.only, f.name)) {
			deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	return deck
}

// blow is one fault as it befalls one stage.
type blow struct {
	*round
	random *rand.Rand
	victim *stage
}

func (b *blow) kill(context.Context) error {
	b.victim.current.kill()
	return nil
}

// hold lets a fault last a while. One time in three, Tailrace is killed during it and started again.
func (b *blow) hold(ctx context.Context, mayOutlastTimeout bool) error {
	length := upTo(b.random, time.Second)
	if mayOutlastTimeout && oneIn(b.random, 5) {
		length += feedTimeout
	}
	if err := sleep(ctx, length); err != nil || !oneIn(b.random, 3) {
		return err
	}
	b.count("kill")
	b.victim.current.kill()
	if _, err := b.victim.revive(); err != nil {
		return err
	}
	return sleep(ctx, upTo(b.random, 200*time.Millisecond))
}

func (b *blow) freeze(ctx context.Context) error {
	p := b.victim.current
	p.signal(syscall.SIGSTOP)
	defer p.signal(syscall.SIGCONT)
	return b.hold(ctx, true)
}

// succeed starts a second process while the first is frozen. One of them must give way: the first if the sink fences,
// and otherwise whichever lacks the state folder's lock.
func (b *blow) succeed(ctx context.Context) error {
	s := b.victim
	if err := s.awaitStreaming(ctx); err != nil {
		return err
	}
	first := s.current
	first.signal(syscall.SIGSTOP)
	defer first.signal(syscall.SIGCONT)
	if s.fences {
		s.current = nil
		if err := s.awaitStreaming(ctx); err != nil {
			return err
		}
	} else {
		second, err := s.challenge(ctx)
		if second == nil {
			return err
		}
		s.current = second // the first was between two connections
	}
	if err := sleep(ctx, upTo(b.random, time.Second)); err != nil {
		return err
	}
	// It may have been frozen just as it attached, so once more proves nothing.
	attaches, _ := first.state()
	first.signal(syscall.SIGCONT)
	return expect(ctx, first.name+" to give way", func() (bool, error) {
		if now, _ := first.state(); now > attaches+1 || now > attaches && !s.current.running() {
			return false, violatef(twoAtOnce, "%s goes on streaming, though another process has taken the feed over", first.name)
		} else if first.running() {
			return false, nil
		}
		first.doomed = true
		return true, first.excuse()
	})
}

// challenge starts a second process, and returns it unless it is refused.
func (s *stage) challenge(ctx context.Context) (*process, error) {
	p, err := s.spawn()
	if err != nil {
		return nil, err
	}
	err = expect(ctx, p.name+" to be refused", func() (bool, error) {
		_, attached := p.state()
		return attached || !p.running(), nil
	})
	switch {
	case err != nil:
		return nil, err
	case p.running():
		return p, nil
	}
	return nil, p.excuse()
}

// fillDisk uses the limit on a process's file size, so that no real disk fills. A write that crosses it is cut short.
func (b *blow) fillDisk(ctx context.Context) error {
	b.victim = b.to.stages[len(b.to.stages)-1]
	p, size := b.victim.current, b.random.Int64N(300)
	if files, _ := filepath.Glob(b.to.grows); len(files) > 0 && !oneIn(b.random, 4) {
		if info, err := os.Stat(files[len(files)-1]); err == nil {
			size = info.Size() + b.random.Int64N(5000)
		}
	}
	if !p.running() {
		return nil
	}
	p.doomed = true
	if err := testserver.LimitFileSize(p.command.Process.Pid, size); err != nil && !errors.Is(err, syscall.ESRCH) {
		return err
	}
	select {
	case <-p.exited:
	case <-ctx.Done():
	case <-time.After(2 * time.Second):
		p.kill() // it had nothing to write
	}
	return nil
}

// cut breaks the connections after some more bytes from the server: in the answer to a request that it has carried out,
// or within a transaction.
func (b *blow) cut(ctx context.Context, proxy *testserver.Proxy) error {
	proxy.CutAfter(b.random.IntN(pick(b.random, []int{1, 200, 5000, 5000})))
	defer proxy.Cut()
	defer proxy.Disarm()
	began := time.Now()
	return await(ctx, "the cut", func() (bool, error) { return !proxy.Armed() || time.Since(began) > time.Second, nil })
}

func (b *blow) stall(ctx context.Context, proxy *testserver.Proxy) error {
	proxy.Freeze()
	defer proxy.Thaw()
	err := b.hold(ctx, true)
	if oneIn(b.random, 2) { // what was held back never arrives
		proxy.Cut()
	}
	return err
}

// killStalled kills a feed that has had time to save checkpoints and confirm its log while the sink got nothing.
func (b *blow) killStalled(ctx context.Context) error {
	b.to.proxy.Freeze()
	defer b.to.proxy.Thaw()
	defer b.to.proxy.Cut()
	defer b.victim.current.kill()
	return sleep(ctx, time.Second+upTo(b.random, time.Second))
}

func (b *blow) restart(ctx context.Context, server *testserver.Process, crash bool) error {
	if crash {
		server.Kill()
	} else if err := server.Stop(); err != nil {
		return err
	}
	if err := b.hold(ctx, false); err != nil {
		return err
	}
	return server.Start()
}

func (b *blow) restartSource(ctx context.Context, crash bool) error {
	return b.from.outage(func() error { return b.restart(ctx, b.from.primary.Load().Process, crash) })
}

// failOver first stalls the feed, so that it has some of the old primary's log to read from the new one.
func (b *blow) failOver(ctx context.Context) error {
	if err := b.awaitStreaming(ctx); err != nil {
		return err
	}
	follower, err := b.startFollower(ctx)
	if err != nil {
		return err
	}
	b.from.proxy.Freeze()
	defer b.from.proxy.Thaw()
	defer b.from.proxy.Cut()
	if err := b.hold(ctx, false); err != nil {
		return err
	}
	return b.from.outage(func() error { return b.promote(follower) })
}
