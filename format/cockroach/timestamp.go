package cockroach

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// timestamp is a hybrid logical clock's reading. Each microsecond of the commit clock belongs to one transaction, whose
// rows count on through the logical part, which is an int32, and then through the nanoseconds.
type timestamp struct{ nanos, logical uint64 }

func timestampOf(txn *change.Txn, row *change.Row) timestamp {
	var n uint64
	if !txn.Copied {
		n = stepOf(row) - uint64(row.Lag)
	}
	return timestamp{uint64(txn.Clock)*1000 + n>>31, n & math.MaxInt32}
}

// resolvedAt is after all rows at a reading of the commit clock, and before those at the next.
func resolvedAt(clock int64) timestamp { return timestamp{nanos: uint64(clock)*1000 + 999} }

func (t timestamp) append(dst []byte) []byte {
	return append(jsonw.Padded(append(jsonw.Uint(append(dst, '"'), t.nanos), '.'), t.logical, 10), '"')
}

// SchemaChangeError stops a feed at a reading of the commit clock, in the words that operators' scripts look for.
func SchemaChangeError(table change.TableName, clock int64) error {
	at := strings.Trim(string(timestamp{nanos: uint64(clock) * 1000}.append(nil)), `"`)
	return fmt.Errorf("schema change occurred at %s in table %s: once the consumers are ready for its new columns, "+
		"run with --with schema_change_accepted=%[1]s", at, table)
}

// ParseClock returns the reading of the commit clock that a timestamp belongs to.
func ParseClock(text string) (int64, error) {
	nanos, _, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(nanos, 10, 64)
	if err != nil || n < 1000 {
		return 0, fmt.Errorf("%q is no timestamp: write it as 1767225600000000000.0000000000", text)
	}
	return n / 1000, nil
}

// stepOf rises through a table's rows in a transaction, and between the halves of an update that has been split.
func stepOf(row *change.Row) uint64 {
	if row.Op == change.Delete {
		return 2*row.Ordinal - 2
	}
	return 2*row.Ordinal - 1
}
