package feed

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const watermarkName = "watermark"

// markingFormat gives a message for each batch that has rows or a watermark.
type markingFormat struct{}

func (f markingFormat) NewEncoder(change.Server, bool) change.Encoder { return f }
func (markingFormat) WatermarkInterval() time.Duration                { return 50 * time.Microsecond }

func (markingFormat) Encode(b *change.Batch, out *change.Messages) error {
	if len(b.Rows) > 0 || b.PublishWatermark {
		out.List = append(out.List, change.Message{})
	}
	return nil
}

// The source's clock is far behind this machine's, so every idle tick changes the clock of what follows.
func TestWatermarksHoldAndClocksRepeatWhateverCrashes(t *testing.T) {
	for seed := range uint64(16) {
		random, log := rand.New(rand.NewPCG(seed, 3)), newLiveLog(seed, 0)
		sink := &fakeSink{traits: change.Traits{Transactional: seed%2 == 0, CommitPause: 20 * time.Millisecond}}
		sink.fault = func(string) error {
			if log.write(2); random.IntN(25) == 0 {
				return errCrash
			}
			return nil
		}
		config := testConfig(log, sink)
		config.Format, config.UntilCaughtUp, log.writesLeft = markingFormat{}, false, 400
		for !config.UntilCaughtUp {
			config.UntilCaughtUp = log.write(0) == 400
			if err := New(config).Run(t.Context()); errors.Is(err, errCrash) {
				config.UntilCaughtUp = false
			} else if err != nil {
				t.Fatal(err)
			}
		}
		var watermark int64
		clocks, marks := map[string]int64{}, 0
		for _, row := range sink.written {
			first, repeated := clocks[row.name]
			switch {
			case row.name == watermarkName && row.clock < watermark:
				t.Fatalf("seed %d: watermark %d follows %d", seed, row.clock, watermark)
			case row.name == watermarkName:
				watermark, marks = row.clock, marks+1
			case row.clock <= watermark:
				t.Fatalf("seed %d: a change at %d follows watermark %d", seed, row.clock, watermark)
			case repeated && first != row.clock:
				t.Fatalf("seed %d: %s came at %d, and again at %d", seed, row.name, first, row.clock)
			default:
				clocks[row.name] = row.clock
			}
		}
		if last := sink.written[len(sink.written)-1]; len(clocks) != 400 || marks < 3 || last.name != watermarkName {
			t.Fatalf("seed %d: %d changes and %d watermarks, and the last is %s", seed, len(clocks), marks, last.name)
		}
	}
}

func TestNoWatermarkComesBeforeTheCopyIsWhole(t *testing.T) {
	sink := &fakeSink{traits: change.Traits{Transactional: true}}
	config := copyConfig(newLiveLog(1, 500), sink, 2)
	config.Format = markingFormat{}
	if err := New(config).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for i, row := range sink.written {
		if (row.name == watermarkName) != (i == len(sink.written)-1) {
			t.Fatalf("message %d of %d is %s", i+1, len(sink.written), row.name)
		}
	}
}
