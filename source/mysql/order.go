package mysql

import "github.com/tailrace-cdc/tailrace/change"

// Precedes implements change.Ordered. Offsets in two servers' logs say nothing of each other.
func (*log) Precedes(a, b change.Position) bool {
	first, _, _ := decodePosition(a)
	second, _, _ := decodePosition(b)
	return first.server != second.server && first.server != "" || first.order() < second.order()
}
