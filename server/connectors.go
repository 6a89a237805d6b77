package server

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/internal/version"
)

// This file has Kafka Connect's endpoints for connectors. A feed is a source connector with one task.

// connectVersion is the Kafka Connect whose API this is. Clients choose their requests by it.
const connectVersion = "4.0.0"

func (s *Server) describeServer(w http.ResponseWriter, r *http.Request) error {
	if s.config.Console != nil && strings.Contains(r.Header.Get("Accept"), "text/html") && r.Header.Get("Upgrade-Insecure-Requests") != "" {
		w.Header().Set("Location", "console/")
		return reply(w, http.StatusFound, nil)
	}
	return reply(w, http.StatusOK, map[string]string{"version": connectVersion, "commit": "tailrace " + version.String(), "kafka_cluster_id": ownClass})
}

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

type connectorInfo struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

func tasksOf(e Entry) []taskID {
	if e.Wanted == Stopped {
		return []taskID{}
	}
	return []taskID{{Connector: e.Name}}
}

func infoOf(e Entry) connectorInfo {
	return connectorInfo{e.Name, masked(e.Config), tasksOf(e), "source"}
}

type partState struct {
	State  string `json:"state"`
	Worker string `json:"worker_id"`
	Trace  string `json:"trace,omitempty"`
}

type taskState struct {
	ID int `json:"id"`
	partState
}

type connectorState struct {
	Name      string      `json:"name"`
	Connector partState   `json:"connector"`
	Tasks     []taskState `json:"tasks"`
	Type      string      `json:"type"`
}

// connectStates has the connector's and the task's. A task is running only once it streams, so a script can wait for that.
var connectStates = map[State][2]string{
	Unassigned: {"UNASSIGNED", "UNASSIGNED"}, Starting: {"RUNNING", "UNASSIGNED"}, Running: {"RUNNING", "RUNNING"}, Reconnecting: {"RUNNING", "RUNNING"},
	Finished: {"RUNNING", "RUNNING"}, Failed: {"RUNNING", "FAILED"}, Paused: {"PAUSED", "PAUSED"}, Stopped: {"STOPPED", ""},
}

func (s *Server) stateOf(e Entry) connectorState {
	status := s.status(e)
	names := connectStates[status.State]
	state := connectorState{e.Name, partState{State: names[0], Worker: status.Worker}, []taskState{}, "source"}
	if task := (partState{State: names[1], Worker: status.Worker}); task.State != "" {
		if p := status.Problem; p != nil && status.State == Failed {
			task.Trace = (&change.Problem{Cause: p.Cause, SQL: p.SQL, Advice: p.Advice, RDS: p.RDS, CloudSQL: p.CloudSQL}).Error()
		}
		state.Tasks = []taskState{{0, task}}
	}
	return state
}

func (s *Server) listConnectors(w http.ResponseWriter, r *http.Request) error {
	expansions, expands := r.URL.Query()["expand"]
	names, expanded := []string{}, map[string]map[string]any{}
	for _, e := range s.config.Store.Entries() {
		names, expanded[e.Name] = append(names, e.Name), map[string]any{}
		if slices.Contains(expansions, "status") {
			expanded[e.Name]["status"] = s.stateOf(e)
		}
		if slices.Contains(expansions, "info") {
			expanded[e.Name]["info"] = infoOf(e)
		}
	}
	if expands {
		return reply(w, http.StatusOK, expanded)
	}
	return reply(w, http.StatusOK, names)
}

// configOf flattens a configuration, which may repeat the connector's name but not differ from it.
func configOf(name string, values map[string]any) (map[string]string, error) {
	config, err := definition.Flatten(values)
	if err != nil {
		return nil, change.Configf("%w", err)
	} else if inner, has := config["name"]; has && inner != name {
		return nil, change.Configf("Connector name configuration (%s) doesn't match connector name in the URL (%s)", inner, name)
	}
	return config, nil
}

// unwrap takes the configuration out of a document that has it beside a name, and leaves a bare one as it is.
func unwrap(document map[string]any) map[string]any {
	if config, wrapped := document["config"].(map[string]any); wrapped {
		return config
	}
	return document
}

func (s *Server) createConnector(w http.ResponseWriter, r *http.Request) (err error) {
	var document map[string]any
	if err := readJSON(r, &document); err != nil {
		return err
	}
	name, _ := document["name"].(string)
	initial, _ := document["initial_state"].(string)
	delete(document, "initial_state")
	c := candidate{name: strings.TrimSpace(name), wanted: cmp.Or(State(strings.ToLower(initial)), Running), connects: true}
	if !slices.Contains([]State{Running, Paused, Stopped}, c.wanted) {
		return change.Configf("initial_state must be RUNNING, PAUSED or STOPPED")
	}
	if c.config, err = configOf(c.name, unwrap(document)); err != nil {
		return err
	}
	return s.replyAdmitted(w, r, c)
}

func (s *Server) replyAdmitted(w http.ResponseWriter, r *http.Request, c candidate) error {
	e, created, err := s.admit(r.Context(), c)
	if err != nil {
		return err
	} else if !created {
		return reply(w, http.StatusOK, infoOf(e))
	}
	w.Header().Set("Location", s.scheme()+r.Host+"/connectors/"+url.PathEscape(e.Name))
	return reply(w, http.StatusCreated, infoOf(e))
}

func (s *Server) scheme() string {
	if s.config.TLS != nil {
		return "https://"
	}
	return "http://"
}

func (s *Server) putConfig(w http.ResponseWriter, r *http.Request) (err error) {
	var document map[string]any
	if err := readJSON(r, &document); err != nil {
		return err
	}
	c := candidate{name: r.PathValue("name"), wanted: Running, replaces: true, connects: true}
	if c.config, err = configOf(c.name, unwrap(document)); err != nil {
		return err
	}
	return s.replyAdmitted(w, r, c)
}

func (s *Server) patchConfig(w http.ResponseWriter, r *http.Request, e Entry) (err error) {
	var document map[string]any
	if err := readJSON(r, &document); err != nil {
		return err
	}
	c := candidate{name: e.Name, replaces: true, patch: []string{}, connects: true}
	for key, value := range document {
		if value == nil {
			c.patch = append(c.patch, key)
		}
	}
	if c.config, err = configOf(c.name, document); err != nil {
		return err
	}
	return s.replyAdmitted(w, r, c)
}

func (s *Server) getConnector(w http.ResponseWriter, _ *http.Request, e Entry) error {
	return reply(w, http.StatusOK, infoOf(e))
}

func (s *Server) getConfig(w http.ResponseWriter, _ *http.Request, e Entry) error {
	return reply(w, http.StatusOK, masked(e.Config))
}

func (s *Server) deleteConnector(w http.ResponseWriter, r *http.Request, e Entry) error {
	if err := checkEditable(e); err != nil {
		return err
	} else if err := s.remove(r.Context(), e.Name); err != nil {
		return err
	}
	s.config.Logger.Warn("removed the feed: a PostgreSQL slot of its keeps WAL until it is dropped", "feed", e.Name)
	return reply(w, http.StatusNoContent, nil)
}

func (s *Server) getStatus(w http.ResponseWriter, r *http.Request) error {
	e, found := s.config.Store.Entry(r.PathValue("name"))
	if !found {
		return refuse(http.StatusNotFound, "No status found for connector %s", r.PathValue("name"))
	}
	return reply(w, http.StatusOK, s.stateOf(e))
}

func (s *Server) getTasks(w http.ResponseWriter, _ *http.Request, e Entry) error {
	tasks := []map[string]any{}
	for _, id := range tasksOf(e) {
		tasks = append(tasks, map[string]any{"id": id, "config": masked(e.Config)})
	}
	return reply(w, http.StatusOK, tasks)
}

func (s *Server) getTasksConfig(w http.ResponseWriter, _ *http.Request, e Entry) error {
	configs := map[string]map[string]string{}
	for range tasksOf(e) {
		configs[e.Name+"-0"] = masked(e.Config)
	}
	return reply(w, http.StatusOK, configs)
}

func (s *Server) getTaskStatus(w http.ResponseWriter, r *http.Request) error {
	if e, found := s.config.Store.Entry(r.PathValue("name")); found && r.PathValue("task") == "0" {
		if tasks := s.stateOf(e).Tasks; len(tasks) > 0 {
			return reply(w, http.StatusOK, tasks[0])
		}
	}
	return refuse(http.StatusNotFound, "No status found for task %s-%s", r.PathValue("name"), r.PathValue("task"))
}

func restart(e *Entry) bool { return e.Wanted == Running }

func (s *Server) restartTask(w http.ResponseWriter, r *http.Request, e Entry) error {
	if r.PathValue("task") != "0" || e.Wanted == Stopped {
		return refuse(http.StatusNotFound, "Unknown task: %s-%s", e.Name, r.PathValue("task"))
	} else if _, err := s.amend(r.Context(), e.Name, restart); err != nil {
		return err
	}
	return reply(w, http.StatusNoContent, nil)
}

// restartConnector restarts the feed also when Kafka Connect would leave its task alone, since there is nothing else to restart.
func (s *Server) restartConnector(w http.ResponseWriter, r *http.Request, e Entry) error {
	isSet := func(flag string) bool { return strings.EqualFold(r.URL.Query().Get(flag), "true") }
	state := s.stateOf(e)
	if e.Wanted == Running && (!isSet("onlyFailed") || s.status(e).State == Failed) {
		if _, err := s.amend(r.Context(), e.Name, restart); err != nil {
			return err
		}
		restarting := partState{State: "RESTARTING", Worker: state.Connector.Worker}
		if state.Tasks = []taskState{{0, restarting}}; !isSet("onlyFailed") {
			state.Connector = restarting
		}
	}
	if !isSet("onlyFailed") && !isSet("includeTasks") {
		return reply(w, http.StatusNoContent, nil)
	}
	return reply(w, http.StatusAccepted, state)
}

func (s *Server) want(state State, code int) func(http.ResponseWriter, *http.Request, Entry) error {
	return func(w http.ResponseWriter, r *http.Request, e Entry) error {
		_, err := s.amend(r.Context(), e.Name, func(e *Entry) (changed bool) {
			changed, e.Wanted = e.Wanted != state, state
			return changed
		})
		if err != nil {
			return err
		}
		return reply(w, code, nil)
	}
}

func (s *Server) getTopics(w http.ResponseWriter, r *http.Request, run *runner) error {
	return reply(w, http.StatusOK, map[string]map[string][]string{r.PathValue("name"): {"topics": run.meter.usedTopics()}})
}

func (s *Server) resetTopics(w http.ResponseWriter, _ *http.Request, run *runner) error {
	run.meter.forgetTopics()
	return reply(w, http.StatusAccepted, nil)
}
