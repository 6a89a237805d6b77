package kafka

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// replay is one of so many partitions that each keeps the fewest ids.
type replay struct {
	t *testing.T
	stream
	// rows has the value of each key's last delivered message.
	rows      map[string]string
	delivered int
}

func newReplay(t *testing.T) *replay {
	r := &replay{t: t, stream: stream{log: &log{Source: new(Source)}}, rows: map[string]string{}}
	r.decoder, _ = envelope.NewDecoder(t.Context(), envelope.Config{Logger: slog.New(slog.DiscardHandler)}, change.Postgres, nil, nil)
	shared := &topic{topicState: new(topicState)}
	for range idsKept / minIDsKept {
		r.partitions = append(r.partitions, &partition{partitionState: new(partitionState), topic: shared})
	}
	return r
}

func (r *replay) send(key, value string) {
	p := r.partitions[0]
	if err := r.decoder.Scan(&p.head, &kgo.Record{Topic: "t", Key: []byte(key), Value: []byte(value)}); err != nil {
		r.t.Fatal(err)
	}
	switch {
	case r.isRepeat(p):
	case p.head.Kind == envelope.Truncate:
		clear(r.rows)
		r.noteBarrier(p, true)
	default:
		r.rows[key], r.delivered = value, r.delivered+1
		r.noteRow(p)
	}
}

func TestAReplayOfAnyLengthLeavesNoRowStale(t *testing.T) {
	const written, keys = 3*minIDsKept + 10, 7
	message := func(n int) (key, value string) {
		return fmt.Sprintf("[%d]", n%keys), fmt.Sprintf(`{"after":{"id":%d,"n":%d},"updated":"%d.0000000000"}`, n%keys, n, 1767225600000000000+n)
	}
	for length := 1; length <= written; length += 37 {
		r := newReplay(t)
		for _, from := range []int{0, written - length} {
			for n := from; n < written; n++ {
				r.send(message(n))
			}
		}
		for n := written - keys; n < written; n++ {
			if key, want := message(n); r.rows[key] != want {
				t.Fatalf("after a replay of %d the row is %s, want %s", length, r.rows[key], want)
			}
		}
		if length <= minIDsKept && r.delivered != written {
			t.Errorf("%d of a replay of %d were delivered", r.delivered-written, length)
		}
	}
}

func TestARepeatedTruncateIsFollowedByItsRowsAgain(t *testing.T) {
	const source = `"source":{"version":"1.Tailrace","connector":"postgresql","schema":"public","table":"t","lsn":%d}`
	r := newReplay(t)
	for range 2 {
		r.send("", fmt.Sprintf(`{"op":"t","id":"a",`+source+`}`, 1))
		r.send(`{"id":1}`, fmt.Sprintf(`{"op":"c","id":"b","after":{"id":1},`+source+`}`, 2))
	}
	if len(r.rows) != 1 {
		t.Errorf("the table has %v", r.rows)
	}
}
