package main

import (
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// endpoint is a webhook's receiver. Now and then it refuses a request, or takes one and says that it did not.
type endpoint struct {
	mu       sync.Mutex
	random   *rand.Rand
	messages []message
}

func toWebhook(r *round) (*sink, error) {
	e := &endpoint{random: r.random("webhook")}
	server := httptest.NewServer(e)
	r.closers = append(r.closers, server.Close)
	proxy, err := r.startProxy(server.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	s := r.feed("http://"+proxy.Addr()+"/changes", `webhook_sink_config={"Retry":{"Backoff":"20ms"}}`)
	return &sink{stages: []*stage{s}, proxy: proxy, read: e.read}, nil
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		w.WriteHeader(http.StatusRequestTimeout)
		return
	}
	var batch struct{ Payload []json.RawMessage }
	if json.Unmarshal(body, &batch) != nil || batch.Payload == nil {
		batch.Payload = []json.RawMessage{body} // a resolved timestamp, or damage for the check to find
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	fails := oneIn(e.random, 200)
	if !fails || oneIn(e.random, 2) {
		for _, value := range batch.Payload {
			e.messages = append(e.messages, message{"", value})
		}
	}
	if fails {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (e *endpoint) read(context.Context) ([]message, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.messages), nil
}
