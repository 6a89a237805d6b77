package server

import (
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// State is what a feed is doing.
type State string

// The states.
const (
	Unassigned   State = "unassigned"
	Starting     State = "starting"
	Running      State = "running"
	Reconnecting State = "reconnecting"
	Paused       State = "paused"
	Stopped      State = "stopped"
	Failed       State = "failed"
	Finished     State = "finished"
)

var states = []State{Unassigned, Starting, Running, Reconnecting, Paused, Stopped, Failed, Finished}

// Status is what a node says of a feed. It holds no secret.
type Status struct {
	Name  string    `json:"name"`
	State State     `json:"state"`
	Since time.Time `json:"since,omitzero"`
	// Revision is that of the entry which it describes.
	Revision int64  `json:"revision,string"`
	Worker   string `json:"worker"`
	// Stuck says that the feed has had work, and has made no progress, for too long.
	Stuck bool `json:"stuck"`
	// Problem is why it has failed or is reconnecting. RetryAt is set if a failed feed will be run again by itself.
	Problem *change.Finding `json:"problem"`
	RetryAt time.Time       `json:"retry_at,omitzero"`

	Position string    `json:"position,omitempty"`
	Saved    time.Time `json:"saved,omitzero"`
	Sample
	RetainedBytes *int64             `json:"retained_bytes"`
	Copying       *snapshot.Progress `json:"copying"`
	DeadLetters   int64              `json:"dead_letters"`
	Totals        Totals             `json:"totals"`
}

// Sample is a feed's lag and rates at one time. What is not known is nil.
type Sample struct {
	LagSeconds       *float64 `json:"lag_seconds"`
	LagBytes         *int64   `json:"lag_bytes"`
	ChangesPerSecond float64  `json:"changes_per_second"`
	BytesPerSecond   float64  `json:"bytes_per_second"`
}

// Totals counts from when the feed came to its node. Changes includes the Copied rows.
type Totals struct {
	Changes  int64 `json:"changes"`
	Copied   int64 `json:"copied"`
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
	Errors   int64 `json:"errors"`
}

// Healthy reports whether the feed is doing what is wanted of it.
func (s Status) Healthy() bool { return s.State != Failed && s.State != Unassigned && !s.Stuck }

// status describes any feed, on whichever node.
func (s *Server) status(e Entry) Status {
	status, known := s.config.Store.Status(e.Name)
	switch {
	case !known:
		return Status{Name: e.Name, State: Unassigned}
	case status.Revision != e.Revision && e.Wanted == Running:
		status.State, status.Problem, status.RetryAt, status.Stuck = Starting, nil, time.Time{}, false
	}
	return status
}
