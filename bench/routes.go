package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// The sweep's sources that are not a database. MySQL's changes reach them first.
const viaArchive, viaKafka = "archive", "kafka"

// route is one way for a load's changes to go. Its zero value is from the log, under run, as json, to a file.
type route struct {
	name string
	// via is empty, viaArchive or viaKafka.
	via          string
	format       []string
	start        func(context.Context, string) (destination, error)
	copy, served bool
}

func (r route) caseName(kind testserver.Kind, l load) string {
	if r.via != "" {
		kind = testserver.Kind(r.via)
	}
	return "sweep/" + caseName(kind, l.name, r.name)
}

// routes changes one thing at a time: every load comes from every source, and sysbench goes every way.
func (b *bench) routes(kind testserver.Kind, l load) []route {
	all := []route{{name: "file"}}
	if kind == testserver.MySQL {
		all = append(all, route{name: "file", via: viaArchive}, route{name: "file", via: viaKafka})
	}
	if l.name == sysbenchName {
		for _, r := range slices.Clone(all) {
			all = append(all, route{name: "serve", via: r.via, served: true})
		}
	} else if l.generate == nil && kind != testserver.MariaDB {
		all = append(all, route{name: "copy", copy: true})
	}
	if !b.crossed && l.name != sysbenchName {
		return all
	}
	all = append(all, route{name: "database", start: func(context.Context, string) (destination, error) { return startDatabase(kind) }})
	if !b.crossed && kind != testserver.MySQL {
		return all
	}
	other := bySyntax(kind, testserver.MySQL, testserver.Postgres)
	all = append(all,
		route{name: "other-database", start: func(context.Context, string) (destination, error) { return startDatabase(other) }},
		route{name: "kafka", start: b.startTopic},
		route{name: "webhook", start: func(context.Context, string) (destination, error) { return startWebhook() }},
		route{name: "folder", start: func(_ context.Context, feed string) (destination, error) { return b.startFolder(feed) }},
		route{name: "s3", start: func(context.Context, string) (destination, error) { return startS3() }},
		route{name: "s3-parquet", start: func(context.Context, string) (destination, error) { return startS3("--with", "file_format=parquet") }},
		route{name: "avro", format: append(envelope("debezium", false), "--with", "encoding=avro", "--with", "schema.registry.url="+b.registry.URL()), start: b.startTopic},
		route{name: "debezium", format: envelope("debezium", true)},
		route{name: "cloudevents", format: envelope("cloudevents", false)})
	if l.name != hugeName { // which is over NATS's max_payload
		all = append(all, route{name: "nats", start: func(context.Context, string) (destination, error) { return startNATS() }})
	}
	if l.name != manyTablesName { // whose DDL gives more messages in these
		all = append(all, route{name: "sql", format: []string{"--format", "sql"}, start: b.startScript}, route{name: "cockroach", format: formatFlags("cockroach")})
		if kind != testserver.Postgres {
			all = append(all, route{name: "ticdc", format: formatFlags("ticdc")}, route{name: "canal", format: formatFlags("canal")})
		}
	}
	return all
}

func (b *bench) startFile(_ context.Context, feed string) (destination, error) {
	file := &lineFile{path: filepath.Join(b.dir, feed+".jsonl")}
	return destination{url: file.url(), count: file.length, close: func() error { return file.remove(context.Background()) }}, nil
}

// startScript counts the statements that change rows.
func (b *bench) startScript(ctx context.Context, feed string) (destination, error) {
	to, err := b.startFile(ctx, feed)
	to.count = func(ctx context.Context) (total int, err error) {
		err = (&lineFile{path: filepath.Join(b.dir, feed+".jsonl")}).read(ctx, func(line []byte) error {
			if verb, _, _ := bytes.Cut(line, []byte(" ")); slices.Contains([]string{"INSERT", "UPDATE", "DELETE"}, string(verb)) {
				total++
			}
			return nil
		})
		return total, err
	}
	return to, err
}

// startTopic takes all of a feed's tables, whose rows may be larger than Kafka allows by default.
func (b *bench) startTopic(ctx context.Context, feed string) (destination, error) {
	t, err := b.newTopic(ctx, source{table: "all"}, feed, map[string]*string{"max.message.bytes": new(fmt.Sprint(longestLine))})
	if err != nil {
		return destination{}, err
	}
	to := destination{url: t.url(), flags: []string{"--with", "topic=" + t.name}, close: func() error { return t.remove(ctx) }}
	to.count = func(ctx context.Context) (total int, err error) {
		err = t.read(ctx, func(value []byte) error {
			if value != nil {
				total++
			}
			return nil
		})
		return total, err
	}
	return to, nil
}

func startDatabase(kind testserver.Kind) (destination, error) {
	target, err := startServer(kind)
	if err != nil {
		return destination{}, err
	}
	if err := target.Exec("", "create database "+databaseName); err != nil {
		return destination{}, errors.Join(err, target.Close())
	}
	return destination{url: target.URL(databaseName), flags: []string{"--start", "snapshot"}, close: target.Close}, nil
}
