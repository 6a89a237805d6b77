package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// stopPatience is longer than a feed waits for its sink, so only one that is hung is given up.
const stopPatience = 15 * time.Second

// supervisor is the Node.
type supervisor struct {
	server *Server
	// loaded is closed by the first Assign.
	loaded chan struct{}

	mu      sync.Mutex
	runners map[string]*runner
	// leaving has the runners that have been told to stop, and have not yet.
	leaving map[string]*runner
}

func (s *supervisor) Assign(entries []Entry) (wait func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runners == nil {
		defer close(s.loaded)
	}
	lost := s.runners
	s.runners = make(map[string]*runner, len(entries))
	for _, e := range entries {
		r := lost[e.Name]
		if delete(lost, e.Name); r == nil {
			r = s.start(e)
		}
		s.runners[e.Name] = r
		r.update(e)
	}
	for name, r := range lost {
		s.leaving[name] = r
		r.leave()
	}
	return func() {
		patience, cancel := context.WithTimeout(context.Background(), stopPatience)
		defer cancel()
		for _, r := range lost {
			r.await(patience)
		}
	}
}

func (s *supervisor) start(e Entry) *runner {
	r, earlier := newRunner(s.server, e), s.leaving[e.Name]
	go func() {
		if earlier != nil {
			patience, cancel := context.WithTimeout(context.Background(), stopPatience)
			earlier.await(patience)
			cancel()
		}
		r.run()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.leaving[e.Name] == r {
			delete(s.leaving, e.Name)
		}
	}()
	return r
}

// drain waits for all the feeds that are stopping.
func (s *supervisor) drain(patience context.Context) {
	s.mu.Lock()
	leaving := slices.Collect(maps.Values(s.leaving))
	s.mu.Unlock()
	for _, r := range leaving {
		r.await(patience)
	}
}

func (s *supervisor) Status(name string) (Status, bool) {
	if r := s.runner(name); r != nil {
		return r.meter.status(time.Now()), true
	}
	return Status{}, false
}

func (s *supervisor) runner(name string) *runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runners[name]
}

func (s *supervisor) all() []*runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.runners))
}

// sample takes every feed's rates, on one timer for all.
func (s *supervisor) sample(ctx context.Context) error {
	for ticks := time.Tick(samplePause); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			for _, r := range s.all() {
				r.meter.sample(time.Now())
			}
		}
	}
}
