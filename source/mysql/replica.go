package mysql

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ change.Replica = (*log)(nil)

// Anonymize implements change.Replica.
func (l *log) Anonymize(entries change.Dictionary) (change.Dictionary, error) {
	known, err := l.decodeDictionary(change.Dictionary{headerKey: entries[headerKey]})
	if err != nil {
		return nil, err
	}
	known.ReplicaID, entries = l.newDictionary().ReplicaID, maps.Clone(entries)
	entries[headerKey] = marshal(&known.header)
	return entries, nil
}

// signs returns a condition on each of the named locks by which a replica's dump shows. They guard nothing. There are
// several, since the dumps of dead processes keep theirs until the server notices.
func signs(replicaID uint32, condition string) string {
	var each []string
	for n := range 4 {
		each = append(each, fmt.Sprintf(condition, fmt.Sprintf("'tailrace %d %d'", replicaID, n)))
	}
	return strings.Join(each, " or ")
}

// showReading comes before a dump on the same connection. A server without named locks, as Galera is, refuses.
func (l *log) showReading(ctx context.Context, replicaID uint32) {
	if replicaID != passerby {
		_, _ = l.query(ctx, "show that the feed is running", "select "+signs(replicaID, "get_lock(%s, 0)"))
	}
}

// IsReading implements change.Replica.
func (l *log) IsReading(ctx context.Context, entries change.Dictionary) *bool {
	known, err := l.decodeDictionary(change.Dictionary{headerKey: entries[headerKey]})
	if err != nil {
		return nil
	}
	rows, err := l.query(ctx, "see whether the feed is running",
		"select get_lock(concat('tailrace probe ', connection_id()), 0), "+signs(known.ReplicaID, "is_used_lock(%s) is not null"))
	if err != nil || rows[0][0] != "1" {
		return nil
	}
	return new(rows[0][1] == "1")
}
