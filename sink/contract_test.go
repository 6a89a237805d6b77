// Package sink_test holds every sink to the contract of change.Sink.
package sink_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const patience = time.Minute

func TestContract(t *testing.T) {
	for sink, newSubject := range subjects(t) {
		for name, test := range map[string]func(*testing.T, subject){
			"acks each delivery once":      acksEachDeliveryOnce,
			"returns the committed state":  returnsTheCommittedState,
			"closes during a write":        closesDuringAWrite,
			"stays dead once it has ended": staysDead,
			"holds requests until removed": holdsRequests,
			"is new again once dropped":    isNewOnceDropped,
			"rejects only what is unfit":   rejectsOnlyWhatIsUnfit,
		} {
			t.Run(sink+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t, newSubject(t))
			})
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

func holdsRequests(t *testing.T, s subject) {
	store, request := s.Sink.(change.Store), change.Entry{Key: change.RequestPrefix + "1", Value: []byte("{}")}
	w, _ := s.open()
	must(t, w.Commit(t.Context(), s.write(w), checkpoint("1")))
	must(t, w.Close())
	must(t, store.Post(t.Context(), request))
	w, state := s.open()
	waiting, err := w.(change.Inbox).Requests()
	if must(t, err); len(state) != 1 || string(waiting[request.Key]) != "{}" {
		t.Fatalf("the state is %q, and the requests are %q", state, waiting)
	}
	must(t, w.Commit(t.Context(), s.write(w), append(checkpoint("2"), change.Entry{Key: request.Key})))
	must(t, w.Close())
	seen, err := store.Look(t.Context())
	if must(t, err); len(seen.Requests) != 0 || string(seen.State[change.CheckpointKey]) != "2" {
		t.Fatalf("another process sees %+v", seen)
	}
}

func isNewOnceDropped(t *testing.T, s subject) {
	w, _ := s.open()
	must(t, w.Commit(t.Context(), s.write(w), checkpoint("1")))
	must(t, w.Close())
	if peeked, err := s.Peek(t.Context()); string(peeked) != "1" {
		t.Fatalf("before the drop the checkpoint is %q, %v", peeked, err)
	}
	must(t, s.Drop(t.Context()))
	// Kafka deletes a topic a moment after it has agreed to.
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if peeked, err := s.Peek(t.Context()); peeked == nil && err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("after it the checkpoint is %q, %v", peeked, err)
		}
	}
}

func rejectsOnlyWhatIsUnfit(t *testing.T, s subject) {
	w, _ := s.open()
	marks, rejections := make(chan change.Mark, 1), make(chan change.Rejection, 3)
	d := s.deliver([]int{1, overLimit, 1}, func(mark change.Mark) { marks <- mark })
	d.Reject = func(r change.Rejection) error {
		rejections <- r
		return nil
	}
	must(t, w.Write(t.Context(), d))
	must(t, w.Commit(t.Context(), await(t, marks), checkpoint("1")))
	if !s.limited {
		if len(rejections) > 0 {
			t.Fatalf("it rejected %+v", <-rejections)
		}
		return
	}
	if count, r := len(rejections), await(t, rejections); count != 1 || max(r.Row, r.Message) != 2 || r.Reason == nil {
		t.Fatalf("the first of %d rejections is %+v", count, r)
	}
	stop := errors.New("no dead letters")
	d = s.deliver([]int{overLimit}, func(change.Mark) { t.Error("a rejected write was acknowledged") })
	d.Reject = func(change.Rejection) error { return stop }
	_ = w.Write(t.Context(), d) // it may be accepted, and fail later
	if s.expectDead(w); !errors.Is(context.Cause(w.Life()), stop) {
		t.Fatalf("it died of %v", context.Cause(w.Life()))
	}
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
	return s.deliver(slices.Repeat([]int{1}, count), ack)
}

var (
	table = &change.Table{
		TableName: change.TableName{Schema: "contract", Name: "t"}, Key: []int{0},
		Columns: []change.Column{{Name: "id", Type: change.Int, Bits: 64, SQLType: "bigint"}, {Name: "v", Type: change.Text, SQLType: "varchar(100)"}},
	}
	lastID atomic.Int64
)

// deliver returns a transaction of new rows, with texts of these lengths, and a message for each.
func (s subject) deliver(lengths []int, ack func(change.Mark)) change.Delivery {
	b, m := new(change.Batch), new(change.Messages)
	first := lastID.Add(int64(len(lengths))) - int64(len(lengths))
	b.Txns = []change.Txn{{ID: b.Add(fmt.Append(nil, first)), Begins: true, Ends: true, CommitTime: first + 1, Clock: first + 1}}
	for i, length := range lengths {
		id, text := first+int64(i), bytes.Repeat([]byte("x"), length)
		image, values := b.NewImage(2)
		values[0], values[1] = change.IntValue(id), b.Add(text)
		b.Rows = append(b.Rows, change.Row{Table: table, Op: change.Insert, After: image, Ordinal: uint64(i + 1)})
		m.List = append(m.List, change.Message{
			Topic: s.topic, Row: uint32(i + 1), Key: m.ExtendKeys(fmt.Append(m.Keys, id)), Value: m.ExtendValues(fmt.Appendf(m.Values, `{"v":"%s"}`, text)),
		})
	}
	return change.Delivery{
		Batch: b, Messages: m, Ack: ack, Reject: func(r change.Rejection) error { return r.Reason }, CommitEarlier: func() error { return nil },
	}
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

func await[T change.Mark | change.Rejection | struct{}](t *testing.T, c <-chan T) (value T) {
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
