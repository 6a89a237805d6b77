package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/version"
)

// This file has the endpoints under /api, which say what Kafka Connect has no words for.

func (s *Server) describeNode(w http.ResponseWriter, _ *http.Request) error {
	_, to := mask("to", s.config.Defaults.To)
	return reply(w, http.StatusOK, map[string]any{
		"version": version.String(), "worker": s.config.Worker, "default_to": to,
		"memory_budget_bytes": s.budget.Limit(), "memory_used_bytes": s.budget.Used(),
	})
}

type feedView struct {
	Status
	Wanted  State `json:"wanted"`
	Healthy bool  `json:"healthy"`
	// Config is masked.
	Config    map[string]string `json:"config"`
	File      string            `json:"file,omitempty"`
	FileFault string            `json:"file_fault,omitempty"`
}

func (s *Server) viewOf(e Entry) feedView {
	status := s.status(e)
	return feedView{status, e.Wanted, status.Healthy(), masked(e.Config), e.File, e.Fault}
}

func (s *Server) listFeeds(w http.ResponseWriter, _ *http.Request) error {
	views := []feedView{}
	for _, e := range s.config.Store.Entries() {
		views = append(views, s.viewOf(e))
	}
	return reply(w, http.StatusOK, views)
}

func (s *Server) getFeed(w http.ResponseWriter, _ *http.Request, e Entry) error {
	return reply(w, http.StatusOK, s.viewOf(e))
}

// readCandidate takes a feed as properties, or as the text of a file.
func readCandidate(r *http.Request) (c candidate, err error) {
	var body struct {
		Name   string         `json:"name"`
		Config map[string]any `json:"config"`
		Text   string         `json:"text"`
	}
	if err := readJSON(r, &body); err != nil {
		return c, err
	}
	if body.Text == "" {
		c.config, err = definition.Flatten(body.Config)
	} else if own, properties, fault := definition.Decode("", []byte(body.Text)); fault == nil && properties == nil {
		c.config = propertiesOf(own)
	} else {
		c.config, err = properties, fault
	}
	if err != nil {
		return c, change.Configf("%w", err)
	}
	c.name, c.wanted = strings.TrimSpace(cmp.Or(body.Name, c.config["name"])), Running
	return c, nil
}

func (s *Server) createFeed(w http.ResponseWriter, r *http.Request) error {
	c, err := readCandidate(r)
	if err != nil {
		return err
	}
	e, _, err := s.admit(r.Context(), c)
	if err != nil {
		return err
	}
	return reply(w, http.StatusCreated, s.viewOf(e))
}

func (s *Server) deleteFeed(w http.ResponseWriter, r *http.Request, e Entry) error {
	if r.URL.Query().Get("drop") != "true" || e.File != "" {
		return s.deleteConnector(w, r, e)
	}
	stopped, err := s.amend(r.Context(), e.Name, func(e *Entry) bool {
		e.Wanted = Stopped
		return true
	})
	if err == nil {
		err = s.whileStopped(r.Context(), stopped, drop)
	}
	if err == nil {
		err = s.remove(r.Context(), e.Name)
	}
	if err != nil {
		return err
	}
	s.config.Logger.Info("dropped the feed", "feed", e.Name)
	return reply(w, http.StatusNoContent, nil)
}

func (s *Server) restartFeed(w http.ResponseWriter, r *http.Request, e Entry) error {
	if _, err := s.amend(r.Context(), e.Name, restart); err != nil {
		return err
	}
	return reply(w, http.StatusAccepted, nil)
}

type checkReport struct {
	Ready    bool             `json:"ready"`
	Position string           `json:"position,omitempty"`
	Problems []change.Finding `json:"problems"`
}

func (s *Server) checkDefinition(w http.ResponseWriter, r *http.Request) error {
	c, err := readCandidate(r)
	var e Entry
	if err == nil {
		e, _, err = s.prepare(c)
	}
	if err != nil {
		return replyChecked(w, checkReport{}, err)
	}
	return s.checkFeed(w, r, e)
}

func (s *Server) checkFeed(w http.ResponseWriter, r *http.Request, e Entry) error {
	var report checkReport
	err := s.probe(r.Context(), e, func(ctx context.Context, b built) error {
		if err := s.checkUnique(e, b.definition); err != nil {
			return err
		}
		found := feed.New(b.Config).Check(ctx)
		report.Position = found.Position.Brief()
		report.Problems = append(b.scrubber.findings("source", found.Source...), b.scrubber.findings("sink", found.Sink...)...)
		return nil
	})
	return replyChecked(w, report, err)
}

// replyChecked reports a fault in the definition as it does any other problem.
func replyChecked(w http.ResponseWriter, report checkReport, err error) error {
	switch faults := propertyErrors(err); {
	case faults != nil:
		report.Problems = change.Problems(faults.Unwrap()).Findings("definition")
	case errors.Is(err, change.ErrConfig):
		report.Problems = change.Problems{err}.Findings("definition")
	case err != nil:
		return err
	}
	slices.SortStableFunc(report.Problems, func(a, b change.Finding) int { return cmp.Compare(a.Level, b.Level) })
	report.Ready = len(report.Problems) == 0 || report.Problems[0].Level != "error"
	return reply(w, http.StatusOK, report)
}

func (s *Server) recopy(w http.ResponseWriter, r *http.Request, e Entry) error {
	var body struct {
		Table string  `json:"table"`
		Where *string `json:"where"`
	}
	if err := readJSON(r, &body); err != nil {
		return err
	}
	var where string
	if body.Where != nil {
		// A field that was left blank by mistake must not turn into a truncate.
		if where = strings.TrimSpace(*body.Where); where == "" {
			return change.Configf("where is empty: give a condition, or leave it out to copy the whole table")
		} else if e.File != "" {
			return refuse(http.StatusForbidden, "A condition is SQL that would run as the user of the file %s: ask with `tailrace recopy`, or leave out where", e.File)
		}
	}
	var receipt feed.Receipt
	err := s.probe(r.Context(), e, func(ctx context.Context, b built) (err error) {
		receipt, err = feed.New(b.Config).Recopy(ctx, body.Table, where)
		return err
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusAccepted, map[string][]string{"tables": change.Spelled(receipt.Tables), "truncated": change.Spelled(receipt.Truncated)})
}
