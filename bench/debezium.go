package main

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// connector returns a Debezium at its default settings, except that it sends the same messages as a feed.
func connector(name string, from source, to output, schemas bool) testserver.DebeziumOptions {
	options := testserver.DebeziumOptions{
		Name: name, Source: from.Database, DB: databaseName, Patience: patience,
		Connector: testserver.Properties{
			"include.schema.changes": "false", "tombstones.on.delete": "false", "extended.headers.enabled": "false",
			"key.converter.schemas.enable": strconv.FormatBool(schemas), "value.converter.schemas.enable": strconv.FormatBool(schemas),
		},
	}
	switch to := to.(type) {
	case *topic:
		options.Kafka = to.broker
	case *lineFile:
		options.File = to.path
	}
	return options
}

// tuned adds the fastest settings that we found for two cores. Larger batches, and fewer threads, were slower.
func tuned(options testserver.DebeziumOptions) testserver.DebeziumOptions {
	options.JVM = []string{"-Xmx2g", "-XX:+UseParallelGC"}
	options.Connector = options.Connector.With(testserver.Properties{
		"max.batch.size": "2048", "max.queue.size": "8192", "poll.interval.ms": "10",
	})
	options.Worker = testserver.Properties{
		"offset.flush.interval.ms": "1000",
		"producer.linger.ms":       "20", "producer.batch.size": "1000000", "producer.compression.type": "lz4",
	}
	return options
}

// bookmark is a place in the log from which several connectors of one name can each start.
type bookmark struct {
	name   string
	primer *testserver.Debezium // for MySQL and MariaDB, a stopped connector; PostgreSQL has a slot for each sink
}

// markEnd bookmarks the end of the log.
func markEnd(ctx context.Context, name string, from source, sinks []sink) (mark bookmark, err error) {
	mark.name = name
	if from.Kind == testserver.Postgres {
		for _, to := range sinks {
			err = errors.Join(err, from.createSlot(mark.slot(to)))
		}
		return mark, err
	}
	options := tuned(connector(name, from, &lineFile{path: os.DevNull}, false))
	options.Connector["heartbeat.interval.ms"] = "100" // Debezium saves a position only along with a message.
	if mark.primer, err = testserver.StartDebezium(options); err != nil {
		return mark, err
	}
	err = await(ctx, "Debezium to save its position", 50*time.Millisecond, func() (bool, error) {
		return mark.primer.HasPosition(), mark.primer.Err()
	})
	return mark, errors.Join(err, mark.primer.Stop())
}

func (m bookmark) slot(to sink) string { return identifier(m.name, to.name) }

func (m bookmark) close() {
	if m.primer != nil {
		m.primer.Close()
	}
}

// drain runs a tuned connector from the bookmark until it has delivered the workload, and counts from its first event.
func (m bookmark) drain(ctx context.Context, from source, to sink, out output, w workload) (cost, error) {
	options := tuned(connector(m.name, from, out, to.schemas))
	options.Connector = options.Connector.With(w.tuning)
	if options.ResumeFrom = m.primer; from.Kind == testserver.Postgres {
		options.Connector["slot.name"] = m.slot(to)
	}
	if to.form != nil {
		options.Connector = options.Connector.With(to.form.connector)
		options.Connector["transforms.outbox.route.topic.replacement"] = m.name + "." + from.table
	}
	if w.reads > 0 {
		options.Copying, options.Connector = true, options.Connector.With(parallelCopy)
		options.Connector["table.include.list"] = strings.Replace(from.table, everyTable, ".*", 1)
	}
	d, err := testserver.StartDebezium(options)
	if err != nil {
		return cost{}, err
	}
	defer d.Close()

	started := time.Now()
	costAt := func(events int, every time.Duration) (cost, error) {
		err := await(ctx, "Debezium's events", every, func() (bool, error) {
			delivered, err := out.length(ctx)
			return delivered >= events, errors.Join(err, d.Err())
		})
		if err != nil {
			return cost{}, err
		}
		spent, err := costSoFar(d.PID())
		spent.Elapsed = time.Since(started)
		return spent, err
	}
	first, err := costAt(1, 20*time.Millisecond)
	if err != nil {
		return cost{}, err
	}
	last, err := costAt(w.total(), 100*time.Millisecond)
	return cost{Elapsed: last.Elapsed - first.Elapsed, CPU: last.CPU - first.CPU, PeakKB: last.PeakKB}, err
}
