package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// throughput is the result of one case: a server, a workload and a sink.
type throughput struct {
	kind     testserver.Kind
	workload workload
	sink     sink
	costs    map[engine]cost
	limit    time.Duration // what the server alone needs to send the backlog
}

func caseName(kind testserver.Kind, parts ...string) string {
	return string(kind) + "/" + path.Join(parts...)
}

// identifier joins words into a name fit for a feed, a slot or a topic.
func identifier(words ...string) string {
	return strings.NewReplacer("-", "_", "/", "_").Replace(path.Join(words...))
}

func (b *bench) selectedSinks(kind testserver.Kind, w workload) []sink {
	selected := func(w string, to sink) bool {
		return b.selection.MatchString(caseName(kind, w, to.name)) && (w != oneTransaction && w != copyTenfold || b.runs(tailrace))
	}
	return slices.DeleteFunc(slices.Clone(w.sinks), func(to sink) bool {
		isYardstick := w.name == bulk && to == fileSink && selected(oneTransaction, to) || to.form != nil && to.form.name == yardstickForm &&
			slices.ContainsFunc(w.sinks, func(other sink) bool { return other.kafka == to.kafka && selected(w.name, other) })
		return !selected(w.name, to) && !isYardstick
	})
}

// backlog is a workload in a server's log, and every reader's place just before it. Writing it takes longer than
// reading it, so all the workload's cases share one.
type backlog struct {
	source
	workload workload
	feeds    map[sink]primedFeed // empty if Tailrace does not run
	bookmark *bookmark           // nil if Debezium does not
	table    digest              // zero but for the table of orders
}

type primedFeed struct {
	feed
	output output
}

// throughput runs the selected cases of one workload on one kind of server.
func (b *bench) throughput(ctx context.Context, kind testserver.Kind, w workload) error {
	sinks := b.selectedSinks(kind, w)
	startUpName, timesStartUp := b.startUpCase(kind, w)
	if len(sinks) == 0 && !timesStartUp {
		return nil
	}
	log.Printf("%s: creating tables", caseName(kind, w.name))
	from, err := startSource(ctx, kind, w.schema)
	if err != nil {
		return fmt.Errorf("%s: %w", caseName(kind, w.name), err)
	}
	defer from.Close()
	if timesStartUp {
		if err := b.timeStartUp(ctx, startUpName, from); err != nil {
			return fmt.Errorf("%s: %w", startUpName, err)
		}
	}
	if len(sinks) == 0 {
		return nil
	}
	if w.reads > 0 {
		return b.raceToCopy(ctx, from, w, sinks)
	}
	return b.raceToSinks(ctx, from, w, sinks)
}

// raceToSinks writes the backlog, and has both engines deliver it to each sink.
func (b *bench) raceToSinks(ctx context.Context, from source, w workload, sinks []sink) error {
	name := caseName(from.Kind, w.name)
	log.Printf("%s: writing %d changes", name, w.total())
	pending := &backlog{source: from, workload: w, feeds: map[sink]primedFeed{}}
	if b.runs(debezium) && w.name != oneTransaction && slices.ContainsFunc(sinks, sink.raced) {
		mark, err := markEnd(ctx, identifier(string(debezium), name), from, sinks)
		defer mark.close()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		pending.bookmark = &mark
	}
	limit, err := b.write(ctx, pending, sinks)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return b.raceEach(ctx, pending, sinks, limit)
}

func (b *bench) raceEach(ctx context.Context, pending *backlog, sinks []sink, limit time.Duration) error {
	kind, w := pending.Kind, pending.workload
	for _, to := range sinks {
		name := caseName(kind, w.name, to.name)
		log.Printf("%s: racing", name)
		costs, err := b.race(ctx, pending, to)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		b.report.throughputs = append(b.report.throughputs, throughput{kind, w, to, costs, limit})
	}
	return nil
}

func (b *bench) addFeed(ctx context.Context, pending *backlog, to sink, flags ...string) error {
	if !b.runs(tailrace) {
		return nil
	}
	name := identifier(string(tailrace), caseName(pending.Kind, pending.workload.name, to.name))
	out, err := b.newOutput(ctx, to, pending.source, name)
	if err != nil {
		return err
	}
	if to.form == nil {
		flags = append(flags, envelope("debezium", to.schemas)...)
	} else if flags = append(flags, to.form.flags...); to.form.avro {
		flags = append(flags, "--with", "schema.registry.url="+b.registry.URL())
	} else if to.form.name == routedForm {
		flags = append(flags, "--with", "route.topic.replacement="+name+"."+pending.source.table)
	}
	pending.feeds[to] = primedFeed{b.newFeed(name, pending.source, out.url(), flags...), out}
	return nil
}

// write primes the feeds and runs the workload. It returns the time that the server needs to send it.
func (b *bench) write(ctx context.Context, pending *backlog, sinks []sink) (limit time.Duration, err error) {
	w := pending.workload
	for _, to := range sinks {
		if err = b.addFeed(ctx, pending, to); err == nil && b.runs(tailrace) {
			_, err = pending.feeds[to].catchUp(ctx)
		}
		if err != nil {
			return 0, err
		}
	}
	tries := 3
	if w.name == oneTransaction || !w.everyday() {
		tries = 1
	}
	timeServer, err := prepareLimit(pending.source, w.total(), tries)
	if err != nil {
		return 0, err
	}
	var sending time.Duration
	err = interruptibly(ctx, func() (err error) {
		if err := pending.Exec(databaseName, w.statements...); err != nil {
			return err
		}
		if w.everyday() {
			if pending.table, err = pending.digest(w.inserts); err != nil {
				return err
			}
		}
		settle()
		sending, err = timeServer()
		return err
	})
	if err != nil {
		return 0, err
	}
	return sending, nil
}

// settle lets earlier steps end before the next is timed: their pages are written out, and the broker's compiler,
// which they set going, has a moment to finish.
func settle() {
	syscall.Sync()
	time.Sleep(2 * time.Second)
}

// race has each engine deliver the backlog to one kind of sink, and checks what arrived.
func (b *bench) race(ctx context.Context, pending *backlog, to sink) (map[engine]cost, error) {
	costs, tallies := map[engine]cost{}, map[engine]tally{}
	run := func(e engine, out output, deliver func() (cost, error)) error {
		settle()
		events := tally{schemas: to.schemas, countOnly: !pending.workload.everyday(), byBuyer: to.form != nil}
		spent, err := deliver()
		if err == nil {
			err = out.read(ctx, events.add)
		}
		if err == nil {
			err = events.check(pending.workload.operations, pending.table)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e, err)
		}
		spent.Bytes, events.bytes = events.bytes, 0 // The engines' names differ, and so do their sizes.
		costs[e], tallies[e] = spent, events
		return out.remove(ctx)
	}

	if f, ok := pending.feeds[to]; ok {
		if err := run(tailrace, f.output, func() (cost, error) { return f.catchUp(ctx) }); err != nil {
			return nil, err
		}
		if err := f.drop(ctx); err != nil {
			return nil, err
		}
	}
	if mark := pending.bookmark; mark != nil && to.raced() {
		out, err := b.newOutput(ctx, to, pending.source, mark.name)
		if err != nil {
			return nil, err
		}
		err = run(debezium, out, func() (cost, error) { return mark.drain(ctx, pending.source, to, out, pending.workload) })
		if err != nil {
			return nil, err
		}
	}
	// The table cannot vouch for a row that was later changed or deleted: both of its images could be wrong alike.
	if len(tallies) == 2 && tallies[tailrace] != tallies[debezium] {
		return nil, errors.New("the two engines delivered different values")
	}
	return costs, nil
}
