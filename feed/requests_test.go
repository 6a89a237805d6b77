package feed

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

// inboxSink keeps requests, and can crash between a commit's checkpoint and its removal of them, as a folder can.
type inboxSink struct {
	*fakeSink
	crashes func() bool
}

type inboxWriter struct {
	change.Writer
	inboxSink
}

func (s inboxSink) Open(ctx context.Context) (change.Writer, change.State, error) {
	w, state, err := s.fakeSink.Open(ctx)
	return inboxWriter{w, s}, state, err
}

func (s inboxSink) Requests() (change.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := maps.Clone(s.state)
	maps.DeleteFunc(requests, func(key string, _ []byte) bool { return !strings.HasPrefix(key, change.RequestPrefix) })
	return requests, nil
}

func (w inboxWriter) Commit(ctx context.Context, mark change.Mark, entries []change.Entry) error {
	if last := len(entries) - 1; strings.HasPrefix(entries[last].Key, change.RequestPrefix) && w.crashes() {
		return errors.Join(errCrash, w.Writer.Commit(ctx, mark, entries[:last]))
	}
	return w.Writer.Commit(ctx, mark, entries)
}

func TestARequestIsDoneExactlyOnceWhateverCrashes(t *testing.T) {
	for seed := range uint64(20) {
		random, log := rand.New(rand.NewPCG(seed, 4)), newLiveLog(seed, 0)
		sink := inboxSink{&fakeSink{traits: change.Traits{Transactional: true}}, func() bool { return random.IntN(2) == 0 }}
		config := testConfig(log, sink)
		run := func() {
			for err := errCrash; err != nil; {
				if err = New(config).Run(t.Context()); err != nil && !errors.Is(err, errCrash) {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		}
		run()
		sink.fault = func(string) error {
			if random.IntN(12) == 0 {
				return errCrash
			}
			return nil
		}
		const rounds = 3
		for range rounds {
			entry := Request{Version: requestVersion, Tables: []change.TableName{liveTables[2].TableName}}.entry()
			sink.state[entry.Key] = entry.Value
			run()
		}
		run()
		counts := map[change.Op]int{}
		for _, row := range sink.visible {
			counts[row.op]++
		}
		if counts[change.Truncate] != rounds || counts[change.Read] != rounds*len(log.rows[liveTables[2]]) {
			t.Fatalf("seed %d: %d requests gave %v", seed, rounds, counts)
		}
	}
}
