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

func (inboxSink) Check(context.Context) change.Problems    { return nil }
func (inboxSink) Post(context.Context, change.Entry) error { return errors.ErrUnsupported }

func (s inboxSink) Look(context.Context) (change.Look, error) {
	requests, err := s.Requests()
	return change.Look{State: s.state, Requests: requests}, err
}

func TestStatusShowsAStoppedTableAndNoRequestThatIsTaken(t *testing.T) {
	taken, waiting := Request{Version: requestVersion}.entry(), Request{Version: requestVersion, Where: "waiting"}.entry()
	c := &checkpoint{place: place{Position: "9"}, Stopped: map[string]place{"s.a": {Position: "4"}}, copyState: copyState{Taken: []string{taken.Key}}}
	sink := inboxSink{fakeSink: &fakeSink{state: change.State{change.CheckpointKey: c.entry().Value, taken.Key: taken.Value, waiting.Key: waiting.Value}}}
	s := New(testConfig(new(fakeLog), sink)).Status(t.Context())
	if s.Position != "9" || s.Stopped["s.a"] != "4" || len(s.Requests) != 1 || s.Requests[0].Where != "waiting" {
		t.Errorf("the status is %+v", s)
	}
}
