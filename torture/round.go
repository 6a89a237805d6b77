package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// round is one source and one sink, on servers of their own, from empty tables to the verdict.
type round struct {
	*plan
	binary, dir string
	logger      *log.Logger

	from *source
	to   *sink
	load *workload

	processes []*process
	servers   []*testserver.Process
	closers   []func()
	glimpses  []glimpse
	// recopied has the names of the tables that Tailrace has said it copies, other than at its start.
	recopied sync.Map
	tally    tally
}

// play runs a round. If that fails, its folder stays, with the logs and the servers' data.
func play(ctx context.Context, binary string, p *plan) (result tally, dir string, err error) {
	if dir, err = os.MkdirTemp("", "tailrace-torture-"); err != nil {
		return result, "", err
	}
	r := &round{plan: p, binary: binary, dir: dir, tally: tally{faults: map[string]int{}}}
	logFile, err := os.Create(r.path("log"))
	if err != nil {
		return result, dir, err
	}
	defer logFile.Close()
	r.logger = log.New(logFile, "", log.Ltime|log.Lmicroseconds)
	r.log("%s: %s", p, p.command())

	// Every wait has a limit of its own. This one is for a server that hangs in the midst of a statement.
	limited, cancel := context.WithTimeoutCause(ctx, 5*patience+time.Duration(p.faults)*time.Minute, errors.New("the round took too long"))
	defer cancel()
	if err = r.run(limited); err == nil || ctx.Err() != nil {
		return r.tally, "", errors.Join(ctx.Err(), os.RemoveAll(dir))
	}
	r.log("%v", err)
	return r.tally, dir, err
}

func (r *round) log(format string, arguments ...any) { r.logger.Printf(format, arguments...) }

func (r *round) path(name string) string { return filepath.Join(r.dir, name) }

func (r *round) own(server *testserver.Process) { r.servers = append(r.servers, server) }

func (r *round) startProxy(target string) (*testserver.Proxy, error) {
	proxy, err := testserver.StartProxy(target)
	if err == nil {
		r.closers = append(r.closers, func() { _ = proxy.Close() })
	}
	return proxy, err
}

func (r *round) close() {
	for _, p := range r.processes {
		p.kill()
	}
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
	for i, server := range r.servers {
		server.Kill()
		_ = os.Rename(server.Dir, r.path(fmt.Sprint("server-", i+1))) // so that a failed round keeps its log and data
		_ = server.Close()
	}
}

func (r *round) run(ctx context.Context) error {
	// The others end when the servers do, whatever they are waiting for.
	var others sync.WaitGroup
	defer others.Wait()
	defer r.close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if err := r.setUp(ctx); err != nil {
		return err
	}

	busy, rest := context.WithCancel(ctx)
	defer rest()
	keepDoing := func(purpose string, longestPause time.Duration, work func() error) {
		others.Go(func() {
			if err := repeat(busy.Done(), r.random(purpose), longestPause, work); err != nil {
				fail(err)
			}
		})
	}
	for i, w := range r.load.writers {
		keepDoing(fmt.Sprint("pauses ", i), 60*time.Millisecond, func() error { return w.randomTransaction(ctx) })
	}
	if tables := r.load.all(); r.to.target != nil && !r.copies { // during a copy a target has parts of transactions
		keepDoing("glimpses", time.Second, func() error {
			if g, err := takeGlimpse(r.to.target, tables); err == nil { // the target may be down, or lack a table as yet
				r.glimpses = append(r.glimpses, g)
			}
			return nil
		})
	}
	keepDoing("ddl", 1500*time.Millisecond, r.load.alter)

	if err := r.torment(ctx); err != nil {
		return err
	}
	if err := r.awaitDelivery(ctx); err != nil {
		return err
	}
	rest()
	rested := make(chan struct{})
	go func() {
		others.Wait()
		close(rested)
	}()
	select {
	case <-rested:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := r.finish(ctx); err != nil {
		return err
	}
	return r.check(ctx)
}

func (r *round) setUp(ctx context.Context) (err error) {
	if r.from, err = r.startSource(); err != nil {
		return err
	}
	if r.to, err = sinkNamed(r.sink).start(r); err != nil {
		return err
	}
	feed := r.to.stages[0]
	if r.load, err = newWorkload(r.plan, r.from, r.log, feed.begun.Load); err != nil {
		return err
	}
	if r.copies {
		// A row that is to be copied is known by its last step, so those before the feed are in the history too.
		return r.load.writeEverywhere(ctx, func(w *writer, t *table) { w.fill(t, w.base, w.base+bulkIDs/2) })
	}
	if err := feed.awaitStreaming(ctx); err != nil {
		return err
	}
	return r.load.writeEverywhere(ctx, (*writer).writeRow)
}

func (r *round) awaitStreaming(ctx context.Context) error {
	for _, s := range r.to.stages {
		if err := s.awaitStreaming(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) count(fault string) {
	r.log("FAULT %s", fault)
	r.tally.faults[fault]++
}

// torment deals the faults. Most fall on a feed that streams, and the rest on one that is starting or reconnecting.
func (r *round) torment(ctx context.Context) error {
	deck := r.deck()
	if len(deck) == 0 {
		return nil
	}
	for n := 0; r.tally.total() < r.faults; n++ {
		random := r.random(fmt.Sprint("fault ", n))
		for _, s := range r.to.stages {
			if _, err := s.revive(); err != nil {
				return err
			}
		}
		pause := upTo(random, 150*time.Millisecond)
		if !oneIn(random, 4) {
			if err := r.awaitStreaming(ctx); err != nil {
				return err
			}
			pause = upTo(random, time.Second)
		}
		r.load.renew()
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		f := pick(random, deck)
		r.count(f.name)
		if err := f.inject(&blow{r, random, pick(random, r.to.stages)}, ctx); err != nil {
			return err
		}
	}
	return nil
}
