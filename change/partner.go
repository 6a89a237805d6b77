package change

import "context"

// Partner is another program that takes turns with a feed at delivering one log, and keeps a position of its own.
type Partner interface {
	// Find returns nil if the partner has no position. It fails if there should be one: because the feed has met the
	// partner at a place, or because the feed has not begun and the partner has left traces. It changes nothing.
	Find(ctx context.Context, log Log, begun bool, place string) (Share, error)
	// Keeps reports whether the partner may need what the feed keeps at its source.
	Keeps(ctx context.Context) (bool, error)
}

// Share is a partner's position, as one connection to the log has found it.
type Share interface {
	// Place tells a person where it is kept.
	Place() string
	// Leads reports whether the partner has moved it since the feed last did.
	Leads() bool
	// CheckStopped returns why the partner seems to be running.
	CheckStopped(ctx context.Context) error
	// Resume returns it in the log's terms. It changes nothing.
	Resume(ctx context.Context) (Handover, error)
	// Claim marks it as the feed's, without moving it.
	Claim(ctx context.Context) error
	// Forget removes it, so that the partner would begin anew too.
	Forget(ctx context.Context) error
	// Move follows the feed to a position that it has committed. It may run beside the log's Stream. Unless redefined,
	// the source's dictionary is as it was at the last call.
	Move(ctx context.Context, to Position, redefined, copying bool) error
	Close()
}

// Handover is how far a partner has delivered.
type Handover struct {
	// Start has no position if the feed is to begin at the log's end.
	Start
	// Copying says that the partner had not finished its copy of the tables.
	Copying bool
	// Recopy lists the tables that it had been asked to copy again, and had not finished.
	Recopy []TableName
	// Delivered, if it is set, picks out the first rows of the next transaction, which the partner has sent.
	Delivered func(b *Batch, txn *Txn, row *Row) bool
}
