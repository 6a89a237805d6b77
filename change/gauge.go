package change

import "context"

// Gauger measures the log without reading it, and so may be asked every few seconds. A Source that is one makes a
// connection for each question. A Log that is one may be asked while it streams.
type Gauger interface {
	Gauge(ctx context.Context, at Position) (Backlog, error)
}

// Backlog is a log's size in bytes, whatever tables it is about.
type Backlog struct {
	// Behind is the part after a position, and Retained the part that the server keeps.
	Behind, Retained int64
}
