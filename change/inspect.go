package change

import (
	"context"
	"time"
)

// What is here looks at a feed from another process. None of it disturbs one that is running.

// Inspector is a Source that can report in one pass all that a run would meet one at a time.
type Inspector interface {
	// Inspect goes on past each problem as far as it can. It changes nothing.
	Inspect(ctx context.Context, plan Plan) Problems
}

// Plan is what a feed's next run would ask of its source.
type Plan struct {
	// Dictionary is nil for a feed that has yet to start.
	Dictionary Dictionary
	// Begun says that a first run has been through its checks, and may have made a part of what it needs; or that it is
	// to begin at a point, which a Seeker judges.
	Begun bool
	// Reads says that it would read the tables, and not only the log.
	Reads bool
}

// Surveyor is a Log that can answer for a feed that it does not stream.
type Surveyor interface {
	// CheckPosition returns why Stream could not begin at a position, such as a gap.
	CheckPosition(ctx context.Context, at Position) error
	// Survey describes the log that the server keeps for the feed.
	Survey(ctx context.Context) (Survey, error)
	// Lag measures the log after a position that has passed CheckPosition.
	Lag(ctx context.Context, at Position) (Lag, error)
	// CheckCopy returns the captured tables that a user's name stands for, if they can be copied under a condition,
	// which may be empty.
	CheckCopy(ctx context.Context, known Dictionary, table, where string) ([]TableName, error)
}

// Genealogist is a Surveyor whose tables may be partitions.
type Genealogist interface {
	// Ancestors returns the Table.Ancestors of each of the tables.
	Ancestors(ctx context.Context, known Dictionary, tables []TableName) (map[TableName][]TableName, error)
}

// Survey describes the log that a server keeps.
type Survey struct {
	// Earliest is the first position at which a feed can begin, if there is one, and Since its time, if that is known.
	Earliest Position
	Since    time.Time
	// Limit completes the sentence "No feed can begin earlier because…".
	Limit string
	// Bytes is the size of that log.
	Bytes int64
	// Running is nil unless the server can tell whether the feed is reading.
	Running *bool
}

// Lag is zero if no transaction is waiting to be delivered.
type Lag struct {
	Bytes int64
	// Time is the age of the oldest that is or, with AtMost, a bound on that.
	Time   time.Duration
	AtMost bool
}

// RequestPrefix begins the key of a request to a feed. A commit removes it as it does any entry, but Open leaves it
// out of the State.
const RequestPrefix = "request-"

// Store is a Sink whose state other processes can reach. Its Writers are Inboxes.
type Store interface {
	// Check reports why the feed could not open the sink or write to it. It changes nothing.
	Check(ctx context.Context) Problems
	// Look reads the committed state and the requests. A request that is missing because the feed has taken it shows
	// in the checkpoint. Parts of the dictionary may be missing if the feed has replaced them meanwhile.
	Look(ctx context.Context) (Look, error)
	// Post durably adds a request to a feed that has a checkpoint.
	Post(ctx context.Context, request Entry) error
}

// Look is a feed's state as another process sees it.
type Look struct {
	State, Requests State
	// Saved is when the checkpoint was.
	Saved time.Time
	// Running is nil unless the sink can tell whether a process has it open.
	Running *bool
}

// Inbox is a Writer that hears of requests.
type Inbox interface {
	// Requests returns those in the store: all that were there when it was opened, and later ones after a moment.
	// One is gone only once a commit has removed it. It may run beside any other method.
	Requests() (State, error)
}

// EnoughRetention is the least time for which a server can keep a stopped feed's log without a warning: a long weekend.
const EnoughRetention = 72 * time.Hour

// KeylessConditionError refuses a condition on a table without a key.
func KeylessConditionError(table TableName) error {
	return Configf("table %s has no key, so some of its rows could not replace those already delivered: leave out --where, to copy it all", table)
}
