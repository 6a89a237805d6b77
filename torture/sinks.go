package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const feedName = "feed"

// sinkKind is a way from the source to something that can be read back.
type sinkKind struct {
	name                       string
	start                      func(*round) (*sink, error)
	exactlyOnce, hasWatermarks bool
	// unordered sinks keep only each key's order.
	unordered bool
}

var sinkKinds = []sinkKind{
	{name: "file", start: toFile, exactlyOnce: true, hasWatermarks: true},
	{name: "stdout", start: toStdout, hasWatermarks: true},
	{name: "kafka", start: toKafka, exactlyOnce: true, hasWatermarks: true},
	{name: "postgres", start: toDatabase, exactlyOnce: true},
	{name: "mysql", start: toDatabase, exactlyOnce: true},
	{name: "folder", start: toFolder, exactlyOnce: true},
	{name: "s3", start: toS3, exactlyOnce: true},
	{name: "webhook", start: toWebhook, hasWatermarks: true, unordered: true},
	{name: "nats", start: toNATS, hasWatermarks: true},
	{name: "relay", start: throughKafka, exactlyOnce: true, unordered: true},
	{name: "archive", start: throughArchive, exactlyOnce: true},
}

func sinkNamed(name string) sinkKind {
	return sinkKinds[slices.IndexFunc(sinkKinds, func(k sinkKind) bool { return k.name == name })]
}

// sink is a round's Tailrace processes and what they write to.
type sink struct {
	// stages run all the time, and replay once at the end, if there is one.
	stages []*stage
	replay *stage
	// It has one of these two.
	read   func(context.Context) ([]message, error)
	target *testserver.Database

	// The rest is for faults, and may be absent.
	server *testserver.Process
	proxy  *testserver.Proxy
	// grows is a pattern for the files that Tailrace appends to.
	grows string
}

// feed returns the stage that reads the round's database.
func (r *round) feed(to string, options ...string) *stage {
	start := "now"
	if r.copies {
		// Slow enough for faults to fall within it.
		start, options = "snapshot", append(options, "snapshot.rows.per.second=2000")
	}
	format := "json"
	if r.watermarks {
		format, options = "cockroach", append(options, "diff", "updated", "topic_in_value", "resolved=200ms", "schema_change_policy=nobackfill")
	}
	s := r.stage("run", r.from.url(), to, feedName, options...)
	if s.arguments = append(s.arguments, "--start", start); r.sink != "postgres" && r.sink != "mysql" {
		s.arguments = append(s.arguments, "--format", format)
	}
	return s
}

func (r *round) stage(verb, from, to, name string, options ...string) *stage {
	s := &stage{round: r, arguments: []string{verb, "--from", from, "--to", to, "--name", name, "--state", r.path("state")}}
	for _, option := range append(options, fmt.Sprint("timeout=", feedTimeout)) {
		s.arguments = append(s.arguments, "--with", option)
	}
	return s
}

func fencing(s *stage) []*stage {
	s.fences = true
	return []*stage{s}
}

// lines leaves out a last line that a killed or running process has not finished.
func lines(lane string, data []byte) (messages []message) {
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		messages = append(messages, message{lane, line})
	}
	return messages
}

func (r *round) eventsFile() string { return r.path("events.jsonl") }

func (r *round) readFile(context.Context) ([]message, error) {
	data, err := os.ReadFile(r.eventsFile())
	return lines("", data), err
}

func toFile(r *round) (*sink, error) {
	return &sink{stages: []*stage{r.feed("file:" + r.eventsFile())}, read: r.readFile, grows: r.eventsFile()}, nil
}

func toStdout(r *round) (*sink, error) {
	s := r.feed("-")
	return &sink{stages: []*stage{s}, read: func(context.Context) (messages []message, _ error) {
		for _, p := range r.processes {
			p.mu.Lock()
			messages = append(messages, lines("", p.stdout)...)
			p.mu.Unlock()
		}
		return messages, nil
	}}, nil
}

func toKafka(r *round) (*sink, error) {
	broker, err := testserver.StartKafka(testserver.KafkaOptions{Proxied: true, QuickStart: true, Properties: testserver.Properties{"broker.session.timeout.ms": "3000"}})
	if err != nil {
		return nil, err
	}
	r.own(broker.Process)
	s := r.feed("kafka://"+broker.Proxy.Addr(), fmt.Sprint("topic.creation.default.partitions=", r.partitions))
	return &sink{stages: fencing(s), server: broker.Process, proxy: broker.Proxy, read: func(ctx context.Context) (messages []message, _ error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		records, err := testserver.ReadCommitted(ctx, broker.Addr(), "")
		for _, record := range records {
			if record.Value != nil && !strings.HasPrefix(record.Topic, "_") {
				messages = append(messages, message{fmt.Sprint(record.Topic, "/", record.Partition), record.Value})
			}
		}
		return messages, err
	}}, nil
}

// throughKafka has a second feed read the first one's topics.
func throughKafka(r *round) (*sink, error) {
	s, err := toKafka(r)
	if err != nil {
		return nil, err
	}
	s.stages = append(s.stages, r.stage("run", "kafka://"+s.proxy.Addr()+"/"+feedName+".*", "file:"+r.eventsFile(), "relay"))
	s.read, s.grows = r.readFile, r.eventsFile()
	return s, nil
}

// throughArchive has the faults befall an archiver, and then replays its files with no server.
func throughArchive(r *round) (*sink, error) {
	folder := r.path("archive")
	return &sink{
		stages: []*stage{r.stage("archive", r.from.url(), folder, "archiver")}, grows: filepath.Join(folder, "binlog.*"),
		replay: r.stage("run", "binlog:"+folder, "file:"+r.eventsFile(), feedName), read: r.readFile,
	}, nil
}

func toDatabase(r *round) (*sink, error) {
	var flags []string
	if r.sink == "mysql" {
		flags = []string{crashSafe}
	}
	server, err := r.startDatabase(r.sink, flags...)
	if err != nil {
		return nil, err
	}
	proxy, err := r.startProxy(server.Addr())
	if err != nil {
		return nil, err
	}
	// A feed that began without a copy would otherwise only warn of values that DDL has set and the log lacks.
	s := r.feed(urlVia(proxy, server.URL(databaseName), server.Addr()), "drift=copy")
	return &sink{stages: fencing(s), target: server, server: server.Process, proxy: proxy}, nil
}

func (r *round) bucketFeed(to string) *stage {
	return r.feed(to, "commit_interval=200ms", "compression=none", "file_size=256KiB")
}

// readBucket reads each table's files in the order of their names.
func readBucket(folder string) (messages []message, _ error) {
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "_"):
			return fs.SkipDir
		case filepath.Ext(path) != ".jsonl":
			return nil
		}
		data, err := os.ReadFile(path)
		messages = append(messages, lines(filepath.Dir(filepath.Dir(path)), data)...)
		return err
	})
	return messages, err
}

func toFolder(r *round) (*sink, error) {
	folder := r.path("bucket")
	return &sink{stages: fencing(r.bucketFeed("file:" + folder + "/")), read: func(context.Context) ([]message, error) { return readBucket(folder) }}, nil
}

// toS3 spares the store itself, which is not made to be killed.
func toS3(r *round) (*sink, error) {
	store, err := testserver.StartS3()
	if err != nil {
		return nil, err
	}
	r.own(store.Process)
	proxy, err := r.startProxy(store.Addr())
	if err != nil {
		return nil, err
	}
	s := r.bucketFeed(urlVia(proxy, store.URL(feedName), store.Addr()))
	s.env = store.Env()
	return &sink{stages: fencing(s), proxy: proxy, read: func(context.Context) ([]message, error) {
		if err := store.Download(feedName, r.path("bucket")); err != nil {
			return nil, err
		}
		return readBucket(r.path("bucket"))
	}}, nil
}

func toNATS(r *round) (*sink, error) {
	server, err := testserver.StartNATS()
	if err != nil {
		return nil, err
	}
	r.own(server.Process)
	proxy, err := r.startProxy(server.Addr())
	if err != nil {
		return nil, err
	}
	s := r.feed(urlVia(proxy, server.URL(), server.Addr()))
	return &sink{stages: []*stage{s}, server: server.Process, proxy: proxy, read: func(context.Context) (messages []message, _ error) {
		stored, err := server.Read(feedName)
		if err != nil {
			return nil, err
		}
		for _, m := range stored {
			messages = append(messages, message{"", m.Data})
		}
		return messages, nil
	}}, nil
}
