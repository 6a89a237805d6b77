package kafka

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

// inbox has the requests in the state topic.
type inbox struct {
	// from is the offset at which the writer's first reading of the state ended.
	from int64

	mu       sync.Mutex
	requests change.State
}

func isRequest(key string) bool { return strings.HasPrefix(key, change.RequestPrefix) }

// takeRequests moves them out of the state.
func takeRequests(state change.State) change.State {
	requests := maps.Clone(state)
	maps.DeleteFunc(requests, func(key string, _ []byte) bool { return !isRequest(key) })
	maps.DeleteFunc(state, func(key string, _ []byte) bool { return isRequest(key) })
	return requests
}

// Post implements change.Store. It writes outside any transaction, and makes no claim, so it fences nobody.
func (s *Sink) Post(ctx context.Context, request change.Entry) error {
	return s.visit(ctx, func(w *writer) error {
		// It is idempotent, unlike the control client: a retry that landed after the feed had taken the request would repeat it.
		client, err := s.cluster.NewClient(kgo.SeedBrokers(w.advertised...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
		if err != nil {
			return err
		}
		defer context.AfterFunc(w.life, client.Close)()
		defer client.Close()
		r := &kgo.Record{Topic: s.stateTopic(), Partition: statePartition, Key: []byte(request.Key), Value: request.Value}
		return w.explain("write the request to topic "+r.Topic, client.ProduceSync(w.life, r).FirstErr())
	})
}

func (w *writer) Requests() (change.State, error) {
	w.inbox.mu.Lock()
	defer w.inbox.mu.Unlock()
	return maps.Clone(w.inbox.requests), nil
}

// watchRequests follows the state topic for as long as the writer lives. It rests after each answer, so that the
// feed's own commits do not cost a fetch each.
func (w *writer) watchRequests() {
	defer panics.Recover(w.die)
	reader, err := w.stateReader(kgo.NewOffset().At(w.inbox.from), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(10*time.Second))
	if err != nil {
		w.die(err)
		return
	}
	defer reader.Close()
	for w.life.Err() == nil {
		fetches := reader.PollFetches(w.life)
		w.inbox.mu.Lock()
		for r := range fetches.RecordsAll() {
			if isRequest(string(r.Key)) {
				apply(w.inbox.requests, r)
			}
		}
		w.inbox.mu.Unlock()
		// After an error the client goes on by itself, and the claim's watch reports a topic that is gone.
		retry.Pause(w.life, 500*time.Millisecond)
	}
}
