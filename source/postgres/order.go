package postgres

import "github.com/tailrace-cdc/tailrace/change"

// Precedes implements change.Ordered.
func (*log) Precedes(a, b change.Position) bool { return parseLSN(a) < parseLSN(b) }
