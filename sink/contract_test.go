// Package sink_test holds every sink to the contract of change.Sink.
package sink_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
	"github.com/tailrace-cdc/tailrace/sink/lines"
)

const patience = time.Minute

// subject is a new sink under test.
type subject struct {
	change.Sink
	t     *testing.T
	topic string
	// sabotage makes the open writer fail, at its next write if not before.
	sabotage func() error
}

func subjects(broker string) map[string]func(*testing.T) subject {
	stream := func(t *testing.T, stateDir string) subject {
		out, err := os.Create(filepath.Join(t.TempDir(), "out"))
		must(t, err)
		t.Cleanup(func() { _ = out.Close() })
		return subject{&lines.Stream{Out: out, Layout: lines.Values, StateDir: stateDir}, t, "t", out.Close}
	}
	topics := func(t *testing.T, atLeastOnce bool) subject {
		config := kafka.Config{URL: "kafka://" + broker, Feed: rand.Text(), AtLeastOnce: atLeastOnce, Compression: "lz4", Timeout: patience, Logger: slog.Default()}
		sink, err := kafka.New(config)
		must(t, err)
		return subject{sink, t, config.Feed + ".t", func() error {
			rival, err := kafka.New(config)
			must(t, err)
			w, _ := subject{Sink: rival, t: t}.open()
			return w.Close()
		}}
	}
	return map[string]func(*testing.T) subject{
		"unnamed stream": func(t *testing.T) subject { return stream(t, "") },
		"named stream":   func(t *testing.T) subject { return stream(t, t.TempDir()) },
		"file": func(t *testing.T) subject {
			path := filepath.Join(t.TempDir(), "events")
			return subject{lines.File{Path: path, Layout: lines.Records, StateDir: t.TempDir()}, t, "t", func() error { return os.Truncate(path, 0) }}
		},
		"kafka":               func(t *testing.T) subject { return topics(t, false) },
		"kafka at least once": func(t *testing.T) subject { return topics(t, true) },
	}
}

func TestContract(t *testing.T) {
	broker, err := testserver.StartKafka(testserver.KafkaOptions{Properties: testserver.Properties{"message.max.bytes": "100000"}})
	must(t, err)
	t.Cleanup(func() { _ = broker.Close() })
	for sink, newSubject := range subjects(broker.Addr()) {
		for name, test := range map[string]func(*testing.T, subject){
			"acks each delivery once":      acksEachDeliveryOnce,
			"returns the committed state":  returnsTheCommittedState,
			"closes during a write":        closesDuringAWrite,
			"stays dead once it has ended": staysDead,
		} {
			t.Run(sink+"/"+name, func(t *testing.T) { test(t, newSubject(t)) })
		}
	}
}

func acksEachDeliveryOnce(t *testing.T, s subject) {
	w, _ := s.open()
	var acks [200]atomic.Int32
	marks := make(chan change.Mark, 2*len(acks))
	for i := range acks {
		must(t, w.Write(t.Context(), s.delivery(1+i%50, func(mark change.Mark) {
			acks[i].Add(1)
			marks <- mark
		})))
	}
	var last change.Mark
	for range acks {
		last = await(t, marks)
	}
	must(t, w.Commit(t.Context(), last, checkpoint("1")))
	must(t, w.Close())
	for i := range acks {
		if count := acks[i].Load(); count != 1 {
			t.Errorf("delivery %d was acknowledged %d times", i, count)
		}
	}
}

func returnsTheCommittedState(t *testing.T, s subject) {
	const large, small, absent = change.DictionaryPrefix + "large", change.DictionaryPrefix + "small", change.DictionaryPrefix + "absent"
	part := make([]byte, 512<<10)
	_, _ = rand.Read(part)
	want := change.State{}
	for _, entries := range [][]change.Entry{
		slices.Concat([]change.Entry{{Key: large, Value: part}}, checkpoint("1")),
		slices.Concat([]change.Entry{{Key: small, Value: []byte("two\nlines")}}, checkpoint("2")),
		slices.Concat(checkpoint("3"), []change.Entry{{Key: large}, {Key: absent}}),
		checkpoint("4"),
	} {
		w, state := s.open()
		if !maps.EqualFunc(state, want, bytes.Equal) {
			t.Fatalf("got the state %.20q, want %.20q", state, want)
		}
		must(t, w.Commit(t.Context(), s.write(w), entries))
		must(t, w.Close())
		for _, entry := range entries {
			if want[entry.Key] = entry.Value; entry.Value == nil {
				delete(want, entry.Key)
			}
		}
	}
}

func closesDuringAWrite(t *testing.T, s subject) {
	w, _ := s.open()
	must(t, w.Commit(t.Context(), s.write(w), checkpoint("1")))
	acked, ended := make(chan struct{}, 1), make(chan struct{})
	go func() {
		var err error
		for err == nil {
			err = w.Write(context.Background(), s.delivery(1000, func(change.Mark) {
				select {
				case acked <- struct{}{}:
				default:
				}
			}))
		}
		close(ended)
	}()
	await(t, acked)
	must(t, w.Close())
	await(t, ended)
	s.expectDead(w)
}

func staysDead(t *testing.T, s subject) {
	w, _ := s.open()
	must(t, w.Commit(t.Context(), s.write(w), checkpoint("1")))
	must(t, s.sabotage())
	_ = w.Write(t.Context(), s.delivery(1, func(change.Mark) {})) // it may be accepted, and fail later
	s.expectDead(w)
}

func (s subject) expectDead(w change.Writer) {
	s.t.Helper()
	await(s.t, w.Life().Done())
	cause := context.Cause(w.Life()).Error()
	for range 10 {
		writeErr := w.Write(s.t.Context(), s.delivery(1, func(change.Mark) { s.t.Error("a dead writer acknowledged a write") }))
		commitErr := w.Commit(s.t.Context(), change.Mark{}, checkpoint("2"))
		if fmt.Sprint(writeErr) != cause || fmt.Sprint(commitErr) != cause {
			s.t.Fatalf("after %q, a write gave %v and a commit %v", cause, writeErr, commitErr)
		}
	}
}

func (s subject) open() (change.Writer, change.State) {
	s.t.Helper()
	w, state, err := s.Open(s.t.Context())
	must(s.t, err)
	s.t.Cleanup(func() { _ = w.Close() })
	return w, state
}

func (s subject) delivery(count int, ack func(change.Mark)) change.Delivery {
	const line = `{"id":1}` + "\n"
	messages, text := &change.Messages{Keys: []byte(line), Values: bytes.Repeat([]byte(line), count)}, len(line)-1
	for i := range count {
		messages.List = append(messages.List, change.Message{
			Topic: s.topic, Key: change.Range{End: text}, Value: change.Range{Start: i * len(line), End: i*len(line) + text},
		})
	}
	return change.Delivery{Batch: new(change.Batch), Messages: messages, Ack: ack}
}

// write delivers one message, and waits for its ack.
func (s subject) write(w change.Writer) change.Mark {
	s.t.Helper()
	marks := make(chan change.Mark, 1)
	must(s.t, w.Write(s.t.Context(), s.delivery(1, func(mark change.Mark) { marks <- mark })))
	return await(s.t, marks)
}

func checkpoint(value string) []change.Entry {
	return []change.Entry{{Key: change.CheckpointKey, Value: []byte(value)}}
}

func await[T change.Mark | struct{}](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
