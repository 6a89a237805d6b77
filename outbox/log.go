package outbox

import (
	"cmp"
	"context"
	"fmt"
)

// Log is an outbox without a table: it writes events straight to PostgreSQL's log. A feed reads them with
// --with outbox.prefix=PREFIX, and never sees those from before its first run.
type Log struct {
	// Prefix is outbox, if it is empty.
	Prefix string
	// Trace may be nil.
	Trace Tracer
}

// Publish writes an event, and returns its id. After an error the transaction must be rolled back.
func (l Log) Publish(ctx context.Context, tx Tx, e Event) (id string, err error) {
	members, err := e.columns(ctx, l.Trace)
	if err != nil {
		return "", err
	}
	content, err := marshal(members)
	if err == nil {
		err = tx(ctx, "select pg_logical_emit_message(true, $1::text, $2::bytea)", cmp.Or(l.Prefix, "outbox"), []byte(content))
	}
	if err != nil {
		return "", fmt.Errorf("outbox: write %s to the log: %w", e.Type, err)
	}
	return e.ID, nil
}
