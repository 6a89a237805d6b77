package shadow

import (
	"fmt"
	"strings"
	"testing"
)

func asTombstone(m *message) { m.value = nil }

// Debezium's topics are read from before Tailrace's start, and a key's tombstones are all alike.
func TestAnEarlierTombstoneOfTheSameKeyIsNotTheMatch(t *testing.T) {
	b := newBench()
	remove := func(to *side, order, lsn int) {
		b.send(to, order, "1", strings.Replace(envelope(lsn), `"u"`, `"d"`, 1))
		b.send(to, order+1, "1", "", asTombstone)
	}
	remove(b.ours, 1, 100)
	remove(b.theirs, 1, 1)
	for i := 3; i < 10; i++ { // The connector is behind.
		b.send(b.theirs, i, "2", envelope(i))
		b.now = b.now.Add(b.patience / 2)
		b.judge(b.now)
	}
	remove(b.theirs, 10, 100)
	if b.expect(t); b.summary.Same != 2 || b.summary.Repeated != 0 {
		t.Fatalf("%+v", b.summary)
	}
}

// A flat row does not name its change, so it may be like one from before Tailrace's start.
func TestARowThatRecursDoesNotMoveTheStartBack(t *testing.T) {
	for _, oursFirst := range []bool{true, false} {
		b := newBench()
		sendAll := func(to *side, values ...string) {
			for i, value := range values {
				b.send(to, i+1, "1", fmt.Sprintf(`{"id":1,"state":%q}`, value))
			}
		}
		if oursFirst {
			sendAll(b.ours, "paid", "open")
		}
		if sendAll(b.theirs, "open", "held", "paid", "open"); !oursFirst {
			sendAll(b.ours, "paid", "open")
		}
		if b.expect(t); b.summary.Same != 2 {
			t.Fatalf("%+v", b.summary)
		}
	}
}
