package outbox

import (
	"github.com/tailrace-cdc/tailrace/change"
)

// Topics implements change.ReadableFormat, for the tables that are no outboxes.
func (f *Format) Topics(server change.Server) (func(change.TableName) string, error) {
	return change.TopicsOf(f.others, server)
}
