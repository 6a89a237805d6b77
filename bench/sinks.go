package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/nats-io/nats.go"
	"github.com/parquet-go/parquet-go"

	"github.com/tailrace-cdc/tailrace/internal/folder"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// sinkTarget is the share of the file sink's rate that the others should reach.
const sinkTarget = 0.5

// destination is a running sink.
type destination struct {
	url   string
	flags []string
	// count returns the number of changes that have arrived. It is nil for a database, which verify checks.
	count func(context.Context) (int, error)
	close func() error
}

func (d destination) expect(ctx context.Context, changes int) error {
	arrived, err := d.count(ctx)
	if err == nil && arrived != changes {
		return fmt.Errorf("%d changes have arrived, of %d", arrived, changes)
	}
	return err
}

// otherSinks times each of them, with default options, against a file on the same backlog.
func (b *bench) otherSinks(ctx context.Context) error {
	type starter struct {
		name  string
		start func() (destination, error)
	}
	selected := slices.DeleteFunc([]starter{
		{"webhook", startWebhook}, {"folder", func() (destination, error) { return b.startFolder("sinks") }}, {"nats", startNATS},
		{"s3", func() (destination, error) { return startS3() }},
		{"s3-parquet", func() (destination, error) { return startS3("--with", "file_format=parquet") }},
	}, func(s starter) bool { return !b.selection.MatchString(caseName(testserver.MySQL, "sinks", s.name)) })
	if len(selected) == 0 || !b.runs(tailrace) {
		return nil
	}
	w := workloads(testserver.MySQL, b.changes)[0]
	from, err := startSource(ctx, testserver.MySQL, w.schema)
	if err != nil {
		return err
	}
	defer from.Close()
	end, err := from.Query("", "show binary log status")
	if err = cmp.Or(err, from.Exec(databaseName, w.statements...)); err != nil {
		return err
	}
	drain := func(name string, to destination) (cost, error) {
		log.Printf("%s: racing", caseName(from.Kind, "sinks", name))
		f := b.newFeed(identifier("sinks", name), from, to.url, append(to.flags, "--start", end[0][0]+":"+end[0][1])...)
		if _, err := measure(ctx, f.argv("run", "--until", end[0][0]+":"+end[0][1])); err != nil {
			return cost{}, err
		}
		settle()
		spent, err := f.catchUp(ctx)
		if err != nil {
			return spent, err
		}
		return spent, to.expect(ctx, w.total())
	}
	file := &lineFile{path: filepath.Join(b.dir, "sinks.jsonl")}
	yardstick, err := drain("file", destination{url: file.url(), count: file.length})
	if err = cmp.Or(err, file.remove(ctx)); err != nil {
		return err
	}
	for _, s := range selected {
		to, err := s.start()
		if err != nil {
			return err
		}
		spent, err := drain(s.name, to)
		if err = errors.Join(err, to.close()); err != nil {
			return err
		}
		b.report.rivalries = append(b.report.rivalries, rivalry{caseName(from.Kind, "sinks", s.name), "a file", w.total(), spent, yardstick.Elapsed, sinkTarget})
	}
	return nil
}

func startWebhook() (destination, error) {
	var arrived atomic.Int64
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(body)
		body.Reset()
		_, _ = body.ReadFrom(r.Body) // the count then falls short
		arrived.Add(int64(bytes.Count(body.Bytes(), []byte(`"op":`))))
	}))
	return destination{
		url: endpoint.URL, count: func(context.Context) (int, error) { return int(arrived.Load()), nil },
		close: func() error { endpoint.Close(); return nil },
	}, nil
}

func startNATS() (destination, error) {
	server, err := testserver.StartNATS()
	if err != nil {
		return destination{}, err
	}
	return destination{url: server.URL(), close: server.Close, count: func(context.Context) (total int, _ error) {
		conn, err := nats.Connect(server.URL())
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		api, err := conn.JetStream()
		if err != nil {
			return 0, err
		}
		for stream := range api.Streams() {
			total += int(stream.State.Msgs)
		}
		return total, nil
	}}, nil
}

func (b *bench) startFolder(feed string) (destination, error) {
	dir := filepath.Join(b.dir, feed+".folder")
	return bucketAt("file:"+dir+"/", func() error { return os.RemoveAll(dir) }), nil
}

func startS3(flags ...string) (destination, error) {
	store, err := testserver.StartS3()
	if err != nil {
		return destination{}, err
	}
	for _, variable := range store.Env() {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	to := bucketAt(store.URL("bench"), store.Close)
	to.flags = flags
	return to, err
}

// bucketAt counts the rows of the files that the markers list.
func bucketAt(url string, remove func() error) destination {
	began := time.Now()
	return destination{url: url, close: remove, count: func(ctx context.Context) (total int, _ error) {
		files, err := folder.At(url)
		if err != nil {
			return 0, err
		}
		for _, day := range slices.Compact([]string{began.UTC().Format(time.DateOnly), time.Now().UTC().Format(time.DateOnly)}) {
			markers, err := files.Names(ctx, "_resolved/"+day)
			if err != nil {
				return 0, err
			}
			for _, marker := range markers {
				rows, err := countListed(ctx, files, path.Join("_resolved", day, marker))
				if total += rows; err != nil {
					return 0, err
				}
			}
		}
		return total, nil
	}}
}

func countListed(ctx context.Context, files folder.Folder, marker string) (total int, _ error) {
	var listed struct{ Files []string }
	content, err := folder.ReadFile(ctx, files, marker)
	if err = cmp.Or(err, json.Unmarshal(content, &listed)); err != nil {
		return 0, err
	}
	for _, name := range listed.Files {
		content, err := folder.ReadFile(ctx, files, name)
		if err != nil {
			return 0, err
		}
		rows, err := countRows(name, content)
		if total += rows; err != nil {
			return 0, err
		}
	}
	return total, nil
}

func countRows(name string, content []byte) (int, error) {
	if strings.HasSuffix(name, ".parquet") {
		file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			return 0, err
		}
		return int(file.NumRows()), nil
	}
	plain, err := gzip.NewReader(bytes.NewReader(content))
	if err == nil {
		content, err = io.ReadAll(plain)
	}
	return bytes.Count(content, []byte("\n")), err
}
