package change

import (
	"context"
	"errors"
	"time"
)

// Waypoint is a place in a log as a user names it: a commit time or a position. The zero Waypoint is a log's outer edge.
type Waypoint struct {
	Time     time.Time
	Position string
}

func (p Waypoint) String() string {
	switch {
	case p.Position != "":
		return p.Position
	case p.Time.IsZero():
		return "earliest"
	}
	return p.Time.UTC().Format(time.RFC3339Nano)
}

// Seeker is a Log in which a feed can begin and end at points.
type Seeker interface {
	// CheckStart is Check for a feed that is to read from one point until another. It refuses a start that is earlier
	// than the log and its schemas allow, and names that bound.
	CheckStart(ctx context.Context, from, until Waypoint) error
	// CreateAt is Create for a feed that has passed CheckStart, perhaps in an earlier run.
	CreateAt(ctx context.Context, from, until Waypoint) (Start, error)
	// PositionOf reads a Waypoint's Position as the place that a run is to reach.
	PositionOf(ctx context.Context, text string) (Position, error)
}

// Mover is a Log whose Waypoints may name only a part of a position.
type Mover interface {
	// Move returns the start at a point, with all else as it was. It changes nothing.
	Move(ctx context.Context, from Start, to Waypoint) (Start, error)
}

// Retainer is a Source that keeps its log for a feed however far behind that is.
type Retainer interface {
	NewCapper() Capper
}

// Capper watches the log that is kept for a feed. It connects when it must, and is for one goroutine.
type Capper interface {
	// Cap gives up the log if it has more bytes than the limit, and returns how many it had. That ends any Stream.
	// With hasCheckpoint, what has the feed's name is known to be the feed's.
	Cap(ctx context.Context, limit int64, hasCheckpoint bool) (givenUp int64, err error)
	Close()
}

// ErrEndOfLog ends the Stream of a log that does not grow, between two transactions.
var ErrEndOfLog = errors.New("the log has been read to its end")

// TooEarly refuses a start. The cause completes the sentence "It is too early because…".
func TooEarly(from Waypoint, cause string, earliest Position, since time.Time) error {
	bound := "--start " + earliest.Brief()
	if !since.IsZero() {
		bound += " or --start " + Waypoint{Time: since}.String()
	}
	return Configf("--start %s is too early, because %s: the earliest start is %s", from, cause, bound)
}
