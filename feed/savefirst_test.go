package feed

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// Copied rows get new ids when they are read again, so without a key only a truncate can tell a consumer to drop the first ones.
func TestAKeylessCopyThatWasSeenAndNotCommittedBeginsAgainWithATruncate(t *testing.T) {
	log, keyless := newLiveLog(0, 0), liveTables[1]
	sink := &fakeSink{traits: change.Traits{CommitPause: time.Hour}}
	sink.fault = func(string) error {
		if slices.ContainsFunc(sink.written, func(row deliveredRow) bool { return row.table == keyless }) {
			return errCrash
		}
		return nil
	}
	if err := New(copyConfig(log, sink, 1)).Run(t.Context()); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	sink.fault = nil
	if err := New(copyConfig(log, sink, 1)).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	rows := 0
	for _, row := range sink.written {
		if row.table != keyless {
			continue
		}
		if rows++; row.op == change.Truncate {
			rows = 0
		}
	}
	if rows != len(log.rows[keyless]) {
		t.Errorf("a consumer has %d rows, and the table %d", rows, len(log.rows[keyless]))
	}
}
