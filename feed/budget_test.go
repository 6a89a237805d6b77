package feed

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestHungSinksCannotStarveAFeedOfSharedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, hung, batch = 100_000, 5, 4000
		budget := NewBudget(limit)
		configure := func(delay time.Duration) (Config, *fakeSink) {
			log, sink := plainLog(1000, 1), &fakeSink{traits: sinkKinds["at least once"], delay: func() time.Duration { return delay }}
			log.rowBytes = 1000
			config := testConfig(log, sink)
			config.Budget = budget
			return config, sink
		}
		var stops []func() error
		for range hung {
			config, _ := configure(time.Hour)
			stops = append(stops, startLive(t, config))
		}
		synctest.Wait()
		if used := budget.Used(); used < limit-batch || used > limit+hung*batch {
			t.Errorf("the hung feeds hold %d bytes of %d", used, limit)
		}
		config, sink := configure(time.Millisecond)
		began := time.Now()
		if err := New(config).Run(t.Context()); err != nil || len(sink.ids()) != 1000 || time.Since(began) > time.Minute {
			t.Errorf("the sound feed delivered %d rows in %s: %v", len(sink.ids()), time.Since(began), err)
		}
		for _, stop := range stops {
			wantError(t, stop(), "stopped before the sink")
		}
		if used := budget.Used(); used != 0 {
			t.Errorf("%d bytes were never given back", used)
		}
	})
}

// panicking is a format, or a sink, that panics at its third call.
type panicking struct {
	change.Sink
	change.Writer
	calls *int
}

func (p panicking) call() {
	if *p.calls++; *p.calls == 3 {
		panic("injected panic")
	}
}

func (p panicking) NewEncoder(change.Server, bool) change.Encoder { return p }

func (p panicking) Encode(*change.Batch, *change.Messages) error {
	p.call()
	return nil
}

func (p panicking) Open(ctx context.Context) (_ change.Writer, state change.State, err error) {
	p.Writer, state, err = p.Sink.Open(ctx)
	return p, state, err
}

func (p panicking) Write(ctx context.Context, d change.Delivery) error {
	p.call()
	return p.Writer.Write(ctx, d)
}

func TestAPanicFailsOnlyItsFeedAndLosesNothing(t *testing.T) {
	for part, inject := range map[string]func(*Config, *fakeLog, panicking){
		"source": func(_ *Config, log *fakeLog, p panicking) {
			log.beforeRow = func(loggedRow, change.Receiver) error { p.call(); return nil }
		},
		"format": func(c *Config, _ *fakeLog, p panicking) { c.Format, c.Encoders = p, 1 },
		"sink":   func(c *Config, _ *fakeLog, p panicking) { c.Sink = p },
	} {
		t.Run(part, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log, sink := plainLog(50, 2), &fakeSink{traits: sinkKinds["transactional"]}
				config := testConfig(log, sink)
				inject(&config, log, panicking{Sink: sink, calls: new(0)})
				wantError(t, New(config).Run(t.Context()), "injected panic")
				if part == "format" { // which sends nothing
					return
				}
				if err := New(config).Run(t.Context()); err != nil || len(sink.ids()) != 100 {
					t.Errorf("the next run brought the sink to %d rows of 100: %v", len(sink.ids()), err)
				}
			})
		})
	}
}
