package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const (
	commitInterval = time.Millisecond
	// The first commits are not sampled: they meet a cold JVM and new connections.
	warmUpCommits = 5000
)

// matchup pairs one of Tailrace's delivery modes with the Debezium that it has to equal.
type matchup struct {
	name  string
	flags []string
	tuned bool
}

var matchups = []matchup{
	{name: "at-least-once", flags: []string{"--with", "delivery=at-least-once"}, tuned: true},
	{name: "exactly-once"},
}

// latency is the result of one matchup on one kind of server.
type latency struct {
	name    string
	matchup matchup
	delays  map[engine]delays
}

// delays are the sorted times from sending a transaction to a consumer's holding its event.
type delays []time.Duration

func (d delays) percentile(p int) time.Duration {
	if len(d) == 0 {
		return 0
	}
	return d[(len(d)-1)*p/100]
}

func (b *bench) latencies(ctx context.Context, kind testserver.Kind) error {
	if kind == testserver.MariaDB {
		return nil
	}
	for _, m := range matchups {
		result := latency{caseName(kind, "latency", m.name), m, map[engine]delays{}}
		if !b.selection.MatchString(result.name) {
			continue
		}
		for _, e := range []engine{tailrace, debezium} {
			if !b.runs(e) {
				continue
			}
			log.Printf("%s: sampling %s", result.name, e)
			var err error
			if result.delays[e], err = b.latency(ctx, kind, m, e); err != nil {
				return fmt.Errorf("%s: %s: %w", result.name, e, err)
			}
		}
		b.report.latencies = append(b.report.latencies, result)
	}
	return nil
}

func (b *bench) latency(ctx context.Context, kind testserver.Kind, m matchup, e engine) (sampled delays, err error) {
	from, err := startSource(ctx, kind, orders(kind))
	if err != nil {
		return nil, err
	}
	defer from.Close()
	name := identifier(string(e), caseName(kind, m.name))
	out, err := b.newTopic(ctx, from, name, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, out.remove(context.WithoutCancel(ctx))) }()
	settle()
	work := func(ctx context.Context) (err error) {
		sampled, err = sample(ctx, from, out, warmUpCommits+int(b.duration/commitInterval))
		return err
	}

	if e == tailrace {
		err = b.newFeed(name, from, out.url(), append(envelope("debezium", false), m.flags...)...).whileStreaming(ctx, work)
		return sampled, err
	}
	options := connector(name, from, out, false)
	if m.tuned {
		options = tuned(options)
	}
	d, err := testserver.StartDebezium(options)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	err = errors.Join(work(ctx), d.Err())
	return sampled, err
}

// sample commits n rows, one a transaction at a steady rate, while it consumes their events.
func sample(ctx context.Context, from source, out *topic, n int) (delays, error) {
	var sent, received []time.Time
	var events tally
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		sent, err = commitSteadily(ctx, from, n)
		return err
	})
	group.Go(func() error {
		return out.consume(ctx, func(record *kgo.Record) (done bool, err error) {
			if !record.Attrs.IsControl() {
				received = append(received, time.Now())
				err = events.add(record.Value)
			}
			return len(received) == n, err
		})
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	table, err := from.digest(n)
	if err != nil {
		return nil, err
	}
	// With one writer and one partition, events arrive in the order of their commits.
	var sampled delays
	for i := warmUpCommits; i < n; i++ {
		sampled = append(sampled, received[i].Sub(sent[i]))
	}
	slices.Sort(sampled)
	return sampled, events.check(operations{inserts: n}, table)
}

func commitSteadily(ctx context.Context, from source, n int) (sent []time.Time, err error) {
	conn, err := from.Connect(databaseName)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	began := time.Now()
	for i := range n {
		time.Sleep(time.Until(began.Add(time.Duration(i) * commitInterval)))
		sent = append(sent, time.Now())
		if err := errors.Join(ctx.Err(), conn.Exec(fmt.Sprintf("call place(%d, 1)", i))); err != nil {
			return nil, err
		}
	}
	if took, planned := time.Since(began), time.Duration(n)*commitInterval; took > planned+planned/20 {
		return nil, fmt.Errorf("%d commits took %v instead of %v: the machine is too busy to hold the rate", n, took, planned)
	}
	return sent, nil
}
