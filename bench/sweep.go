package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const (
	growth = 10
	// timeTarget and memoryTarget are the most by which each may grow with the load.
	timeTarget, memoryTarget = 1.5 * growth, 2
	sweepPatience            = 3 * time.Minute
)

// swept is one case of the sweep, at both sizes.
type swept struct {
	name    string
	changes int
	costs   []cost
	err     error
}

// sweep runs each case on a tenth of its load, and then on all. A failure ends only its own case.
func (b *bench) sweep(ctx context.Context) error {
	for _, kind := range []testserver.Kind{testserver.MySQL, testserver.MariaDB, testserver.Postgres} {
		small := loads(kind, b.changes/growth)
		for i, large := range loads(kind, b.changes) {
			var trials []*trial
			for _, r := range b.routes(kind, large) {
				if name := r.caseName(kind, large); b.runs(tailrace) && b.selection.MatchString(name) {
					trials = append(trials, &trial{route: r, swept: swept{name: name, changes: large.total()}})
				}
			}
			for _, l := range []load{small[i], large} {
				b.sweepLoad(ctx, kind, l, slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t.err != nil }))
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			for _, t := range trials {
				b.report.sweeps = append(b.report.sweeps, t.swept)
			}
		}
	}
	return nil
}

// trial is a case under way.
type trial struct {
	route route
	swept
	// feed takes the changes from the database, and id is its name.
	feed feed
	id   string
	to   destination
}

func (t *trial) step(ctx context.Context, work func(context.Context) error) {
	if t.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sweepPatience)
	defer cancel()
	if t.err = work(ctx); t.err != nil {
		log.Printf("%s: %v", t.name, t.err)
	}
}

// sweepLoad writes one backlog, which all the trials drain.
func (b *bench) sweepLoad(ctx context.Context, kind testserver.Kind, l load, trials []*trial) {
	if len(trials) == 0 {
		return
	}
	stepAll := func(work func(context.Context, *trial) error) {
		for _, t := range trials {
			t.step(ctx, func(ctx context.Context) error { return work(ctx, t) })
		}
	}
	log.Printf("sweep/%s: %d changes", caseName(kind, l.name), l.total())
	from, err := startServer(kind)
	if err == nil {
		defer from.Close()
		from.table = from.qualify(l.schema.captured)
		err = interruptibly(ctx, func() error {
			return cmp.Or(from.Exec("", "create database "+databaseName), l.prepare.run(ctx, from), from.Exec(databaseName, l.schema.statements...))
		})
	}
	stepAll(func(ctx context.Context, t *trial) error {
		if err != nil {
			return err
		}
		return b.prime(ctx, t, from, l)
	})
	if err == nil {
		err = interruptibly(ctx, func() error {
			// As on a server that is in use, the catalog has statistics.
			return cmp.Or(l.generate.run(ctx, from), from.Exec(databaseName, slices.Concat(l.statements, bySyntax(kind, []string{"vacuum analyze"}, nil))...))
		})
	}
	stepAll(func(ctx context.Context, t *trial) error {
		if err != nil {
			return err
		}
		return b.drain(ctx, t, from, l)
	})
	for _, t := range trials {
		if t.to.close != nil {
			t.err = cmp.Or(t.err, t.to.close())
			t.to = destination{}
		}
	}
}

// prime starts a trial's sink, and leaves its feed at the end of the log.
func (b *bench) prime(ctx context.Context, t *trial, from source, l load) (err error) {
	r, start := t.route, t.route.start
	if r.format == nil {
		r.format = []string{"--with", "include.schema.changes=false"}
	}
	if r.via == viaKafka {
		r.format, start = envelope("debezium", true), b.startTopic
	} else if start == nil {
		start = b.startFile
	}
	t.id = identifier(t.name, fmt.Sprint(l.total()))
	if t.to, err = start(context.WithoutCancel(ctx), t.id); err != nil {
		return err
	}
	if t.to.count == nil || slices.Contains(t.to.flags, "file_format=parquet") { // They take rows, and no format.
		r.format = nil
	}
	t.feed = b.newFeed(t.id, from, t.to.url, slices.Concat(r.format, t.to.flags)...)
	switch {
	case r.copy:
		t.feed = t.feed.with("--start", "snapshot")
		return nil
	case r.via == viaArchive:
		end, err := from.Query("", "show binary log status")
		if err == nil {
			t.feed = t.feed.with("--from", "binlog:"+b.archiveOf(t), "--start", end[0][0]+":"+end[0][1])
		}
		return err
	}
	_, err = t.feed.catchUp(ctx)
	return err
}

func (b *bench) archiveOf(t *trial) string { return filepath.Join(b.dir, t.id+".archive") }

// drain times the backlog's last stretch, and checks what has arrived.
func (b *bench) drain(ctx context.Context, t *trial, from source, l load) (err error) {
	f, name, to := t.feed, t.id, t.to
	switch t.route.via {
	case viaArchive:
		defer os.RemoveAll(b.archiveOf(t))
		_, err = measure(ctx, []string{b.binary, "archive", "--from", from.URL(""), "--to", b.archiveOf(t), "--until", "caught-up"})
	case viaKafka:
		name = identifier(t.id, "reader")
		to, _ = b.startFile(ctx, name) // It cannot fail.
		defer to.close()               //nolint:errcheck // Its folder is removed in the end.
		_, err = f.catchUp(ctx)
		f = b.newFeed(name, from, to.url, "--from", t.to.url+"/"+t.id+".all", "--start", "earliest", "--with", "include.schema.changes=false")
	}
	if err != nil {
		return err
	}
	syscall.Sync()
	var spent cost
	if t.route.served {
		spent, err = b.catchUpWatched(ctx, name, f)
	} else {
		spent, err = f.catchUp(ctx)
	}
	if t.costs = append(t.costs, spent); err != nil {
		return err
	}
	log.Printf("%s: %.2f s, %.2f s of CPU, %.0f MB", t.name, spent.Elapsed.Seconds(), spent.CPU.Seconds(), spent.peakMB())
	if to.count == nil {
		_, err = measure(ctx, f.argv("verify"))
		return err
	}
	return to.expect(ctx, l.total())
}

func (s swept) row() []string {
	if s.err != nil {
		return []string{s.name, figure(float64(s.changes), 0), "**failed**", unmeasured, unmeasured, unmeasured}
	}
	small, large := s.costs[0], s.costs[1]
	grown := func(before, after, target float64, decimals int) string {
		if after > target*before {
			return pair(before, after, decimals) + ", " + missed
		}
		return pair(before, after, decimals)
	}
	return []string{
		s.name, figure(float64(s.changes), 0), figure(float64(s.changes)/large.Elapsed.Seconds(), 0),
		grown(small.Elapsed.Seconds(), large.Elapsed.Seconds(), timeTarget, 2), pair(small.CPU.Seconds(), large.CPU.Seconds(), 2),
		grown(small.peakMB(), large.peakMB(), memoryTarget, 0),
	}
}

func (r *report) failures() (err error) {
	for _, s := range r.sweeps {
		if s.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, s.err))
		}
	}
	return err
}
