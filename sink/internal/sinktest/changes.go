// Package sinktest makes deliveries for the tests of sinks that let messages pass each other.
package sinktest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// Change is a row of one table, and the value of its message.
type Change struct {
	Op change.Op
	// N rises from one change to the next, and makes its id.
	N, Key int
	Filler string
}

var table = &change.Table{TableName: change.TableName{Schema: "s", Name: "t"}, Columns: []change.Column{{Name: "id"}}, Key: []int{0}}

// Updates returns the changes from first to last, which take so many keys in turn.
func Updates(first, last, keys int) (changes []Change) {
	for n := first; n <= last; n++ {
		changes = append(changes, Change{Op: change.Update, N: n, Key: n % keys})
	}
	return changes
}

// Delivery is a change.Delivery that a test can wait for. Its Reject fails.
type Delivery struct {
	change.Delivery
	Acked chan struct{}
}

// NewDelivery gives each change one message for the topic.
func NewDelivery(topic string, changes []Change) *Delivery {
	b, out := new(change.Batch), new(change.Messages)
	b.Txns = []change.Txn{{ID: b.Add([]byte("txn"))}}
	for i, c := range changes {
		image, values := b.NewImage(1)
		values[0] = change.IntValue(int64(c.Key))
		b.Rows = append(b.Rows, change.Row{Table: table, Op: c.Op, After: image, Before: image, Ordinal: uint64(c.N)})
		value := fmt.Appendf(out.Values, `{"Op":%d,"N":%d,"Key":%d,"Filler":%q}`, c.Op, c.N, c.Key, c.Filler)
		out.List = append(out.List, change.Message{Topic: topic, Row: uint32(i + 1), Value: out.ExtendValues(value)})
	}
	acked := make(chan struct{})
	return &Delivery{change.Delivery{
		Batch: b, Messages: out, Ack: func(change.Mark) { close(acked) }, Reject: func(r change.Rejection) error { return r.Reason },
	}, acked}
}

// Patience is how long a test waits for what should happen.
const Patience = time.Minute

// Write returns once all are acknowledged, or with the cause of the writer's death.
func Write(t *testing.T, w change.Writer, deliveries ...*Delivery) error {
	t.Helper()
	for _, d := range deliveries {
		if err := w.Write(t.Context(), d.Delivery); err != nil {
			return err
		}
	}
	for _, d := range deliveries {
		select {
		case <-d.Acked:
		case <-w.Life().Done():
			return w.Write(t.Context(), d.Delivery)
		case <-time.After(Patience):
			t.Error("gave up waiting for an ack")
		}
	}
	return nil
}

// Open returns a writer that is closed at the end of the test.
func Open(t *testing.T, s change.Sink) change.Writer {
	t.Helper()
	w, _, err := s.Open(t.Context())
	Must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// ExpectOrder fails unless there are so many changes, each after all earlier ones of its key, and no truncate is passed.
func ExpectOrder(t *testing.T, got []Change, count int) {
	t.Helper()
	latest, truncated, greatest := map[int]int{}, 0, 0
	for _, c := range got {
		if c.N <= latest[c.Key] || c.N < truncated || c.Op == change.Truncate && c.N < greatest {
			t.Fatalf("change %d is out of order, or repeated", c.N)
		}
		if latest[c.Key], greatest = c.N, max(greatest, c.N); c.Op == change.Truncate {
			truncated = c.N
		}
	}
	if len(got) != count {
		t.Fatalf("got %d changes, want %d", len(got), count)
	}
}

// Must ends a test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ExpectError fails unless there is an error with all the fragments.
func ExpectError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("got %v, want an error with %q", err, fragment)
		}
	}
}
