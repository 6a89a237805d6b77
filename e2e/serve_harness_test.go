package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/server"
)

// served is a running tailrace serve.
type served struct {
	*process
	url, token string
	client     *http.Client
}

var listeningAt = regexp.MustCompile(`msg=listening address=(\S+)`)

// serve starts a server on a free port.
func serve(t *testing.T, env []string, state string, flags ...string) *served {
	t.Helper()
	p := tailrace(t, env, append([]string{"serve", "--listen", "127.0.0.1:0", "--state", state}, flags...)...).awaitLog("msg=listening", 1)
	return &served{process: p, url: "http://" + listeningAt.FindStringSubmatch(p.stderr.String())[1], client: http.DefaultClient}
}

func (s *served) shutDown() {
	s.t.Helper()
	s.signal(syscall.SIGTERM)
	s.exits(0)
}

// send takes a body as a string or as what to encode, and headers as names and values.
func (s *served) send(method, path string, body any, headers ...string) (code int, answer string) {
	s.t.Helper()
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		must(s.t, err)
		text = string(encoded)
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(text))
	must(s.t, err)
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := s.client.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(content)
}

// expect returns an answer that has the code and all the fragments.
func (s *served) expect(code int, method, path string, body any, fragments ...string) string {
	s.t.Helper()
	got, answer := s.send(method, path, body)
	if got != code {
		s.t.Fatalf("%s %s gave %d, want %d: %s\n%s", method, path, got, code, answer, &s.stderr)
	}
	for _, fragment := range fragments {
		if !strings.Contains(answer, fragment) {
			s.t.Fatalf("%s %s lacks %s: %s", method, path, fragment, answer)
		}
	}
	return answer
}

// await waits for a path to answer with all the fragments.
func (s *served) await(path string, fragments ...string) (answer string) {
	s.t.Helper()
	var found bool
	defer func() {
		if !found {
			s.t.Logf("the last answer was %s\n%s", answer, &s.stderr)
		}
	}()
	eventually(s.t, path+" to say "+strings.Join(fragments, " and "), func() bool {
		_, answer = s.send("GET", path, nil)
		found = true
		for _, fragment := range fragments {
			found = found && strings.Contains(answer, fragment)
		}
		return found
	})
	return answer
}

func (s *served) awaitState(name string, state server.State) (status server.Status) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.await("/api/feeds/"+name, `"state":"`+string(state)+`"`)), &status))
	return status
}

// servedConfig is the feed as the API takes it, with more keys and values.
func (f *feed) servedConfig(more ...string) map[string]any {
	config := map[string]any{"connector.class": "tailrace", "from": f.from, "to": f.to}
	if f.file != "" {
		config["lines"] = "records"
	}
	for i := 0; i < len(more); i += 2 {
		config[more[i]] = more[i+1]
	}
	return config
}

// create starts the feed through Kafka Connect's API, and waits until it streams.
func (s *served) create(f *feed, more ...string) {
	s.t.Helper()
	s.expect(http.StatusCreated, "POST", "/connectors", map[string]any{"name": f.name, "config": f.servedConfig(more...)})
	s.awaitState(f.name, server.Running)
}
