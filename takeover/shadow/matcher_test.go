package shadow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// bench feeds a matcher on a clock of its own.
type bench struct {
	*matcher
	now   time.Time
	found []string
}

func newBench() *bench {
	b := &bench{now: time.Unix(1e9, 0)}
	b.matcher = newMatcher(b.now, time.Minute, false, func(d Difference) {
		b.found = append(b.found, strings.TrimSpace(fmt.Sprint(d.Kind, " ", d.Key, " ", d.Field, " ", d.Known)))
	})
	b.partitions["t"] = 1
	return b
}

func (b *bench) send(to *side, order int, key, value string, alter ...func(*message)) {
	m := &message{topic: "t", key: []byte(key), value: []byte(value), order: int64(order), arrived: b.now}
	for _, change := range alter {
		change(m)
	}
	m.identify()
	b.add(to, m)
}

func (b *bench) wait() {
	b.now = b.now.Add(b.patience)
	b.judge(b.now)
}

func (b *bench) expect(t *testing.T, want ...string) {
	t.Helper()
	b.end(b.now)
	b.wait()
	if b.finish(); !slices.Equal(b.found, want) || b.ours.bytes+b.theirs.bytes != 0 {
		t.Fatalf("found %q, want %q; %d and %d bytes are left", b.found, want, b.ours.bytes, b.theirs.bytes)
	}
}

func envelope(lsn int) string {
	return fmt.Sprintf(`{"op":"u","ts_ms":%d,"after":{},"source":{"connector":"postgresql","version":"%[1]d","lsn":%[2]d}}`, rand.Int(), lsn)
}

func TestAnyInterleavingOfTheSameChangesIsNoDifference(t *testing.T) {
	for seed := range uint64(50) {
		random, b := rand.New(rand.NewPCG(seed, 0)), newBench()
		// Debezium begins earlier, ends later, and goes back once.
		var theirs []int
		for i := range 120 {
			if theirs = append(theirs, i); i == 60 {
				theirs = append(theirs, 58, 59, 60)
			}
		}
		value := func(i int) string { return []string{envelope(i), fmt.Sprint(i)}[seed%2] }
		for ours, sent := 10, 0; ours < 110 || sent < len(theirs); b.judge(b.now) {
			if random.IntN(2) == 0 && ours < 110 {
				b.send(b.ours, ours, fmt.Sprint(ours%7), value(ours))
				ours++
			} else if sent < len(theirs) {
				b.send(b.theirs, sent+1, fmt.Sprint(theirs[sent]%7), value(theirs[sent]))
				sent++
			}
		}
		if b.expect(t); b.summary.Same != 100 || b.summary.Repeated != 3 {
			t.Fatalf("seed %d: %+v", seed, b.summary)
		}
	}
}

func TestEachKindOfDifference(t *testing.T) {
	b := newBench()
	both := func(order int, key, value string, alter ...func(*message)) {
		b.send(b.ours, order, key, value)
		b.send(b.theirs, order, key, value, alter...)
	}
	both(1, "1", "{}")
	both(2, "2", "{}", func(m *message) { m.partition = 1 })
	both(3, "3", envelope(3), func(m *message) { m.addHeader("h", []byte("x")) })
	both(4, "4", envelope(4), func(m *message) { m.addHeader("__debezium.context.taskId", []byte("0")) })
	both(5, "5", envelope(5), func(m *message) { m.topic = "u" })
	both(6, "6", envelope(6), func(m *message) { m.key = []byte("7") })
	both(7, "8", `{"ts_ms":1,"id":8}`, func(m *message) { m.value = []byte(`{"ts_ms":2,"id":8}`) })
	b.send(b.ours, 8, "9", `{"op":"t"}`)
	b.send(b.theirs, 8, "10", "{}")
	b.send(b.theirs, 8, "12", `{"status":"BEGIN","id":"5:100"}`)
	b.send(b.theirs, 8, "13", `{"status":"END","id":"5:200","event_count":0}`)
	both(9, "11", "{}")
	const empty = "  a transaction that touches no captured table"
	b.expect(t, "partition 2", "header 3 h", "topic 5", "key 7", "value 8 ts_ms", "extra 9  TRUNCATE", "missing 10", "missing 12"+empty, "missing 13"+empty)
}

func TestAConnectorThatIsOnlyBehindIsWaitedFor(t *testing.T) {
	b := newBench()
	b.send(b.ours, 1, "1", "new")
	for i := range 10 {
		b.now = b.now.Add(b.patience / 2)
		b.send(b.theirs, i+1, "1", fmt.Sprint("old", i))
		b.judge(b.now)
	}
	b.send(b.theirs, 11, "1", "new")
	b.expect(t)
}

func TestUnmatchedMessagesAreLetGoWhileBothSidesFlow(t *testing.T) {
	b := newBench()
	for i := 1; i < 200; i += 2 {
		b.send(b.ours, i, "both", fmt.Sprint(i))
		b.send(b.theirs, i, "both", fmt.Sprint(i))
		b.send(b.ours, i+1, "ours", fmt.Sprint(i))
		b.send(b.theirs, i+1, "theirs", fmt.Sprint(i))
		b.now = b.now.Add(b.patience / 4)
		if b.judge(b.now); len(b.ours.waiting) > 10 || len(b.theirs.waiting) > 10 {
			t.Fatalf("%d and %d are waiting", len(b.ours.waiting), len(b.theirs.waiting))
		}
	}
	if found := b.summary.Differences; found[Extra] < 90 || found[Missing] < 90 {
		t.Fatal(found)
	}
}
