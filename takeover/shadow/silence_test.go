package shadow

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestValuesThatDifferAreNeverTheSame(t *testing.T) {
	const wrapped = `{"schema":{"type":"struct"},"payload":%s}`
	for _, pair := range [][2]string{
		{`{"id":1,"schema":"a"}`, `{"id":1,"schema":"b"}`},
		{`{"id":1,"schema":"a"}`, `{"id":2,"schema":"a"}`},
		{`{"schema":"a","payload":1}`, `{"schema":"b","payload":1}`},
		{fmt.Sprintf(wrapped, `{"id":1,"schema":"a"}`), fmt.Sprintf(wrapped, `{"id":1,"schema":"b"}`)},
		{fmt.Sprintf(wrapped, `{"schema":"a","payload":1}`), fmt.Sprintf(wrapped, `{"schema":"b","payload":1}`)},
		{`{"op":"r","id":1}`, `{"op":"r","id":2}`},
		{`{"ts_ms":1}`, `{"ts_ms":1,"id":1}`},
		{`1] a`, `1] b`},
		{"\"\xfe\"", "\"\xff\""},
		{`null`, ``},
	} {
		b := newBench()
		b.send(b.ours, 1, "1", pair[0])
		b.send(b.theirs, 1, "1", pair[1], func(m *message) {
			if pair[1] == "" {
				asTombstone(m)
			}
		})
		if b.wait(); b.found == nil || b.summary.Same != 0 {
			t.Errorf("%q and %q: %+v", pair[0], pair[1], b.summary)
		}
	}
}

func TestBinaryHeadersAreCompared(t *testing.T) {
	b := newBench()
	b.send(b.ours, 1, "1", envelope(1), func(m *message) { m.addHeader("id", []byte{0xfe}) })
	b.send(b.theirs, 1, "1", envelope(1), func(m *message) { m.addHeader("id", []byte{0xff}) })
	b.expect(t, "header 1 id")
}

// A flat row has no commit time, and no match of Tailrace's shows that it is within the rehearsal.
func TestFlatRowsThatOnlyDebeziumSendsAreMissing(t *testing.T) {
	b := newBench()
	after := func(d time.Duration) int { return int(b.now.Add(d).UnixMilli()) }
	b.send(b.theirs, after(-time.Second), "1", `{"id":1}`)
	b.send(b.theirs, after(time.Minute), "2", `{"id":2}`)
	b.send(b.theirs, after(time.Minute), `{"serverName":"shop"}`, `{"ts_ms":1}`)
	b.send(b.theirs, after(3*time.Minute), "3", `{"id":3}`)
	b.now = b.now.Add(2 * time.Minute)
	b.expect(t, "missing 2")
}

func TestFlatRowsFromBeforeTheStartMakeRoom(t *testing.T) {
	b := newBench()
	b.began = 1000
	b.send(b.ours, 1, "1", `{"id":1}`)
	large := func(m *message) { m.addHeader("h", []byte(strings.Repeat("x", 1<<20))) }
	for i := range budget>>20 + 1 {
		b.send(b.theirs, i+1, "2", fmt.Sprint(i), large)
	}
	if !b.theirs.full() {
		t.Fatal("headers take no room")
	}
	if b.judge(b.now); b.theirs.full() {
		t.Fatal("no more of Debezium's can be read")
	}
	b.send(b.theirs, 1001, "1", `{"id":1}`)
	b.expect(t)
}
