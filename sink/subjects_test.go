package sink_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/sink/bucket"
	"github.com/tailrace-cdc/tailrace/sink/database"
	"github.com/tailrace-cdc/tailrace/sink/handler"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
	"github.com/tailrace-cdc/tailrace/sink/lines"
	"github.com/tailrace-cdc/tailrace/sink/nats"
	"github.com/tailrace-cdc/tailrace/sink/webhook"
)

// overLimit is the length of a text that no limited subject takes.
const overLimit = 2 << 20

// subject is a new sink under test.
type subject struct {
	change.Sink
	t     *testing.T
	topic string
	// sabotage makes the open writer fail, at its next write if not before.
	sabotage func() error
	limited  bool
}

// fenced returns a subject that is sabotaged by another process of its feed.
func fenced(t *testing.T, newSink func() change.Sink) subject {
	return subject{Sink: newSink(), t: t, topic: "t", sabotage: func() error {
		w, _ := subject{Sink: newSink(), t: t}.open()
		return w.Close()
	}}
}

func started[S io.Closer](server S, err error) func(*testing.T) S {
	return func(t *testing.T) S {
		must(t, err)
		t.Cleanup(func() { _ = server.Close() })
		return server
	}
}

func subjects(t *testing.T) map[string]func(*testing.T) subject {
	broker := started(testserver.StartKafka(testserver.KafkaOptions{}))(t).Addr()
	jetStream, s3 := started(testserver.StartNATS())(t).Addr(), started(testserver.StartS3())(t)
	postgres, mysql := started(testserver.StartPostgres())(t), started(testserver.StartMySQL())(t)
	for _, variable := range s3.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return map[string]func(*testing.T) subject{
		"stream": streamSubject, "file": fileSubject, "webhook": webhookSubject, "handler": handlerSubject,
		"kafka":               func(t *testing.T) subject { return kafkaSubject(t, broker, false) },
		"kafka at least once": func(t *testing.T) subject { return kafkaSubject(t, broker, true) },
		"folder":              func(t *testing.T) subject { return bucketSubject(t, t.TempDir(), bucket.JSONLines) },
		"s3":                  func(t *testing.T) subject { return bucketSubject(t, s3.URL(rand.Text()), bucket.Parquet) },
		"postgres":            func(t *testing.T) subject { return databaseSubject(t, postgres) },
		"mysql":               func(t *testing.T) subject { return databaseSubject(t, mysql) },
		"nats":                func(t *testing.T) subject { return natsSubject(t, jetStream) },
	}
}

func streamSubject(t *testing.T) subject {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	must(t, err)
	t.Cleanup(func() { _ = out.Close() })
	return subject{Sink: &lines.Stream{Out: out, Layout: lines.Values, StateDir: t.TempDir()}, t: t, topic: "t", sabotage: out.Close}
}

func fileSubject(t *testing.T) subject {
	file := lines.File{Path: filepath.Join(t.TempDir(), "events"), Layout: lines.Records, StateDir: t.TempDir()}
	return subject{Sink: file, t: t, topic: "t", sabotage: func() error { return os.Truncate(file.Path, 0) }}
}

func kafkaSubject(t *testing.T, broker string, atLeastOnce bool) subject {
	config := kafka.Config{Feed: rand.Text(), AtLeastOnce: atLeastOnce, Compression: "lz4", Logger: slog.Default()}
	config.URL, config.Timeout = "kafka://"+broker, patience
	s := fenced(t, func() change.Sink {
		sink, err := kafka.New(config)
		must(t, err)
		return sink
	})
	s.topic, s.limited = config.Feed+".t", true
	return s
}

func bucketSubject(t *testing.T, location string, format bucket.FileFormat) subject {
	return fenced(t, func() change.Sink {
		sink, err := bucket.At(location, bucket.Config{Feed: "feed", FileFormat: format})
		must(t, err)
		return sink
	})
}

func databaseSubject(t *testing.T, server *testserver.Database) subject {
	name := "db" + strings.ToLower(rand.Text())
	must(t, server.Exec("", "create database "+name))
	narrow := "t"
	if server.Kind == testserver.Postgres {
		narrow = "contract.t"
		must(t, server.Exec(name, "create schema contract"))
	}
	must(t, server.Exec(name, "create table "+narrow+" (id bigint primary key, v varchar(100))"))
	s := fenced(t, func() change.Sink {
		sink, err := database.New(database.Config{URL: server.URL(name), Feed: name})
		must(t, err)
		return sink
	})
	s.limited = true
	return s
}

func webhookSubject(t *testing.T) subject {
	var gone atomic.Bool
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if size, _ := io.Copy(io.Discard, r.Body); size > overLimit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else if gone.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(endpoint.Close)
	sink, err := webhook.New(webhook.Config{URL: endpoint.URL, Feed: "feed", StateDir: t.TempDir()})
	must(t, err)
	return subject{sink, t, "t", func() error { gone.Store(true); return nil }, true}
}

func natsSubject(t *testing.T, server string) subject {
	proxy, name := started(testserver.StartProxy(server))(t), rand.Text()
	sink, err := nats.New(nats.Config{URL: "nats://" + proxy.Addr(), Feed: name, StateDir: t.TempDir(), UnderName: true})
	must(t, err)
	return subject{sink, t, name + ".t", func() error { proxy.Cut(); return nil }, true}
}

func handlerSubject(t *testing.T) subject {
	var broken atomic.Bool
	sink, err := handler.New(t.TempDir(), func(context.Context, []handler.Event) error {
		if broken.Load() {
			return errors.New("broken")
		}
		return nil
	})
	must(t, err)
	return subject{Sink: sink, t: t, topic: "t", sabotage: func() error { broken.Store(true); return nil }}
}
