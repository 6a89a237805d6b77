package server

import (
	"context"
	"net/http"
	"time"

	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// differencesNamed is how many of a table's differing rows a result names.
const differencesNamed = 100

// job is a feed's latest verification, which runs on past its request.
type job struct {
	// State is running, done, failed or cancelled.
	State   string             `json:"state"`
	Repair  bool               `json:"repair"`
	Started time.Time          `json:"started"`
	Ended   time.Time          `json:"ended,omitzero"`
	Result  *feed.Verification `json:"result"`
	Error   string             `json:"error,omitempty"`
	cancel  context.CancelFunc
}

func (s *Server) startVerify(w http.ResponseWriter, r *http.Request, run *runner) error {
	var body struct {
		Tables []string `json:"tables"`
		Repair bool     `json:"repair"`
	}
	if err := readJSON(r, &body); err != nil {
		return err
	}
	// A repair would otherwise run the feed itself, behind the runner's back.
	if body.Repair && run.meter.status(time.Now()).State != Running {
		return refuse(http.StatusConflict, "Feed %s repairs its sink only while it runs: resume it first", r.PathValue("name"))
	}
	ctx, cancel := context.WithCancel(run.life)
	j := job{State: "running", Repair: body.Repair, Started: time.Now(), cancel: cancel}
	run.mu.Lock()
	e, busy := run.entry, run.job != nil && run.job.Ended.IsZero()
	if !busy {
		run.job = new(j)
	}
	run.mu.Unlock()
	if busy {
		cancel()
		return refuse(http.StatusConflict, "Feed %s is being verified already: wait for that, or cancel it", e.Name)
	}
	go run.verify(ctx, e, j, feed.VerifyOptions{Tables: body.Tables, Repair: body.Repair, Named: differencesNamed})
	return reply(w, http.StatusAccepted, j)
}

func (r *runner) verify(ctx context.Context, e Entry, j job, options feed.VerifyOptions) {
	defer j.cancel()
	var b built
	err := panics.Catch(func() (err error) {
		if b, err = r.server.build(e, r.server.config.Logger.With("feed", e.Name)); err != nil {
			return err
		}
		result, err := feed.New(b.Config).Verify(ctx, options)
		if err == nil {
			j.Result = &result
		}
		return err
	})
	switch j.State, j.Ended = "done", time.Now(); {
	case err != nil && ctx.Err() != nil:
		j.State = "cancelled"
	case err != nil:
		j.State, j.Error = "failed", b.scrubber.text(err.Error())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.job = &j
}

func (r *runner) latestJob() (*job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.job == nil {
		return nil, refuse(http.StatusNotFound, "Feed %s has not been verified since it came to this node", r.entry.Name)
	}
	return r.job, nil
}

func (s *Server) getVerify(w http.ResponseWriter, _ *http.Request, run *runner) error {
	j, err := run.latestJob()
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, j)
}

func (s *Server) cancelVerify(w http.ResponseWriter, _ *http.Request, run *runner) error {
	j, err := run.latestJob()
	if err != nil {
		return err
	}
	j.cancel()
	return reply(w, http.StatusAccepted, nil)
}
