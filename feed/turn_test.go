package feed

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// turnTaker is a format whose encoders overtake each other, and note each batch's first row in their turn.
type turnTaker struct {
	rows   []int64
	failAt int
}

func (f *turnTaker) NewEncoder(change.Server, bool) change.Encoder { return f }

func (f *turnTaker) Encode(b *change.Batch, _ *change.Messages) error {
	if len(b.Rows) == 0 {
		return nil
	}
	first := int64(b.Rows[0].Offset)
	time.Sleep(time.Duration(first*7919%50) * time.Millisecond)
	for range 2 {
		if _, err := b.AwaitTurn(); err != nil {
			return err
		}
	}
	if f.rows = append(f.rows, first); len(f.rows) == f.failAt {
		return errCrash
	}
	return nil
}

func TestEncodersTakeTurnsInLogOrderUntilOneFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		format, config := &turnTaker{failAt: 10}, testConfig(randomLog(rand.New(rand.NewPCG(1, 1)), 200), &fakeSink{})
		config.Format, config.Encoders = format, 4
		if err := New(config).Run(t.Context()); !errors.Is(err, errCrash) || len(format.rows) != format.failAt || !slices.IsSorted(format.rows) {
			t.Errorf("%v after turns at the rows %v", err, format.rows)
		}
	})
}
