package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
)

// endpoint answers a request, or returns why it cannot.
type endpoint func(http.ResponseWriter, *http.Request) error

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]endpoint{
		"GET /{$}":                 s.describeServer,
		"GET /health/feeds":        s.feedsHealth,
		"GET /health/feeds/{name}": s.named(s.feedHealth),
		"GET /metrics":             s.metrics(),

		"GET /connectors":                                 s.listConnectors,
		"POST /connectors":                                s.createConnector,
		"GET /connectors/{name}":                          s.named(s.getConnector),
		"DELETE /connectors/{name}":                       s.named(s.deleteConnector),
		"GET /connectors/{name}/config":                   s.named(s.getConfig),
		"PUT /connectors/{name}/config":                   s.putConfig,
		"PATCH /connectors/{name}/config":                 s.named(s.patchConfig),
		"GET /connectors/{name}/status":                   s.getStatus,
		"GET /connectors/{name}/tasks":                    s.named(s.getTasks),
		"GET /connectors/{name}/tasks-config":             s.named(s.getTasksConfig),
		"GET /connectors/{name}/tasks/{task}/status":      s.getTaskStatus,
		"POST /connectors/{name}/tasks/{task}/restart":    s.named(s.restartTask),
		"POST /connectors/{name}/restart":                 s.named(s.restartConnector),
		"PUT /connectors/{name}/pause":                    s.named(s.want(Paused, http.StatusAccepted)),
		"PUT /connectors/{name}/resume":                   s.named(s.want(Running, http.StatusAccepted)),
		"PUT /connectors/{name}/stop":                     s.named(s.want(Stopped, http.StatusNoContent)),
		"GET /connectors/{name}/topics":                   s.owned(s.getTopics),
		"PUT /connectors/{name}/topics/reset":             s.owned(s.resetTopics),
		"GET /connectors/{name}/offsets":                  s.named(s.getOffsets),
		"PATCH /connectors/{name}/offsets":                s.named(s.alterOffsets),
		"DELETE /connectors/{name}/offsets":               s.named(s.resetOffsets),
		"GET /connector-plugins":                          s.listPlugins,
		"GET /connector-plugins/{plugin}/config":          s.describePlugin,
		"PUT /connector-plugins/{plugin}/config/validate": s.validate,

		"GET /api/server":                 s.describeNode,
		"POST /api/check":                 s.checkDefinition,
		"GET /api/feeds":                  s.listFeeds,
		"POST /api/feeds":                 s.createFeed,
		"GET /api/feeds/{name}":           s.named(s.getFeed),
		"DELETE /api/feeds/{name}":        s.named(s.deleteFeed),
		"POST /api/feeds/{name}/pause":    s.named(s.want(Paused, http.StatusAccepted)),
		"POST /api/feeds/{name}/resume":   s.named(s.want(Running, http.StatusAccepted)),
		"POST /api/feeds/{name}/restart":  s.named(s.restartFeed),
		"POST /api/feeds/{name}/check":    s.named(s.checkFeed),
		"POST /api/feeds/{name}/recopy":   s.named(s.recopy),
		"POST /api/feeds/{name}/verify":   s.owned(s.startVerify),
		"GET /api/feeds/{name}/verify":    s.owned(s.getVerify),
		"DELETE /api/feeds/{name}/verify": s.owned(s.cancelVerify),
		"GET /api/feeds/{name}/history":   s.owned(listing(func(r *runner) []timedSample { return r.meter.samples() })),
		"GET /api/feeds/{name}/copies":    s.owned(listing(func(r *runner) []tableCopy { return r.meter.tableCopies() })),
		"GET /api/feeds/{name}/events":    s.owned(listing(func(r *runner) []event { return r.events.list() })),
		"GET /api/feeds/{name}/schemas":   s.owned(listing(func(r *runner) []tableVersion { return r.meter.schemas.list() })),
		"GET /api/feeds/{name}/tail":      s.owned(s.streamTail),
	} {
		mux.Handle(pattern, s.whenReady(answer))
	}
	mux.Handle(healthPattern, endpoint(s.health))
	if s.config.Console != nil {
		mux.Handle("GET /console/", s.config.Console)
	}
	return s.guard(route(mux))
}

// route takes a path with a last slash for the same without, and words its own refusals as all others.
func route(mux *http.ServeMux) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		_, pattern := mux.Handler(r)
		if pattern == "" && len(r.URL.Path) > 1 {
			r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
			_, pattern = mux.Handler(r)
		}
		if pattern != "" {
			mux.ServeHTTP(w, r)
			return nil
		}
		code := codeCatcher{ResponseWriter: w}
		mux.ServeHTTP(&code, r)
		return refuse(code.code, "HTTP %d %s", code.code, http.StatusText(code.code))
	}
}

// codeCatcher lets only the headers through.
type codeCatcher struct {
	http.ResponseWriter
	code int
}

func (c *codeCatcher) WriteHeader(code int)      { c.code = code }
func (*codeCatcher) Write(p []byte) (int, error) { return len(p), nil }

func (s *Server) whenReady(answer endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.isReady() {
			patience, cancel := context.WithTimeout(r.Context(), clientPatience)
			defer cancel()
			select {
			case <-s.ready:
			case <-patience.Done():
				return refuse(http.StatusServiceUnavailable, "The server is still starting: try again")
			}
		}
		return answer(w, r)
	}
}

// named is for an endpoint about one feed.
func (s *Server) named(answer func(http.ResponseWriter, *http.Request, Entry) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		e, found := s.config.Store.Entry(r.PathValue("name"))
		if !found {
			return notFound(r.PathValue("name"))
		}
		return answer(w, r, e)
	}
}

// owned is for an endpoint that only the feed's own node can answer.
func (s *Server) owned(answer func(http.ResponseWriter, *http.Request, *runner) error) endpoint {
	return s.named(func(w http.ResponseWriter, r *http.Request, e Entry) error {
		if run := s.supervisor.runner(e.Name); run != nil {
			return answer(w, r, run)
		} else if owner := s.config.Store.Elsewhere(e.Name); owner != nil {
			owner.ServeHTTP(w, r)
			return nil
		}
		return refuse(http.StatusConflict, "Feed %s is moving between nodes: try again", e.Name)
	})
}

func listing[T any](list func(*runner) []T) func(http.ResponseWriter, *http.Request, *runner) error {
	return func(w http.ResponseWriter, _ *http.Request, run *runner) error {
		return reply(w, http.StatusOK, list(run))
	}
}

// refusal is an error in the shape that Kafka Connect gives.
type refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(code int, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func notFound(name string) error { return refuse(http.StatusNotFound, "Connector %s not found", name) }

var errShuttingDown = refuse(http.StatusServiceUnavailable, "The server is shutting down")

func (answer endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := answer(w, r)
	if err == nil {
		return
	}
	why, known := errors.AsType[*refusal](err)
	if !known {
		if why = (&refusal{http.StatusInternalServerError, err.Error()}); errors.Is(err, change.ErrConfig) {
			why.Code = http.StatusBadRequest
		}
	}
	_ = reply(w, why.Code, why)
}

// reply sends a body as JSON, unless it is nil.
func reply(w http.ResponseWriter, code int, body any) error {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(clientPatience))
	w.WriteHeader(code)
	_, _ = w.Write(encoded) // a client that has gone needs no answer
	return nil
}

// readJSON leaves body as it is if the request has none.
func readJSON(r *http.Request, body any) error {
	content, err := io.ReadAll(r.Body)
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "The request's body did not arrive within %s", clientPatience)
	case err != nil:
		return refuse(http.StatusBadRequest, "The request's body is cut short")
	case len(content) == 0:
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(definition.DecodeText(content)))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(body); err == nil && decoder.More() {
		err = errors.New("there is more after the closing brace")
	} else if syntax, is := errors.AsType[*json.SyntaxError](err); is { // whose message quotes a character, perhaps of a secret
		err = fmt.Errorf("look near byte %d for a comment, a missing or spare comma, or a quote or backslash that is not escaped", syntax.Offset)
	} else if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mismatch.Field, "it"), mismatch.Value)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "The request's body is not the JSON that is expected: %s", err)
	}
	return nil
}
