package feed

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

type evictingLog struct {
	*fakeLog
	evicted func()
}

func (l evictingLog) Evict(context.Context) error {
	l.evicted()
	return nil
}

func TestANodeThatHasLostItsFeedDisturbsNobody(t *testing.T) {
	errLost, started := errors.New("lost"), change.State{change.CheckpointKey: []byte("{}")}
	for _, c := range []struct {
		state    change.State
		confirms int
		want     string
	}{
		{started, 0, "ask"},
		{started, 1, "ask open ask"},
		{started, 2, "ask open ask evict"},
		{nil, 2, "ask open ask"}, // nothing shows that the slot is the feed's
	} {
		var steps []string
		asked := 0
		f := New(Config{
			Sink: spySink{fakeSink: &fakeSink{state: c.state}, opened: func(*fakeWriter) { steps = append(steps, "open") }},
			Tenure: func(context.Context) error {
				if steps, asked = append(steps, "ask"), asked+1; asked > c.confirms {
					return errLost
				}
				return nil
			},
		})
		_, _, err := f.openSink(t.Context(), evictingLog{plainLog(1, 1), func() { steps = append(steps, "evict") }})
		if got := strings.Join(steps, " "); got != c.want || errors.Is(err, errLost) != (c.confirms < 2) {
			t.Errorf("with %d confirmations: got %q and %v, want %q", c.confirms, got, err, c.want)
		}
	}
}
