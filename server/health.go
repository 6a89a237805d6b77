package server

import "net/http"

// health is the node's own. It leaves out the feeds, since a probe that restarts the node for one would stop them all.
func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	if !s.isReady() {
		return reply(w, http.StatusServiceUnavailable, map[string]string{"status": "starting", "message": "The server is reading its feeds."})
	}
	return reply(w, http.StatusOK, map[string]string{"status": "healthy", "message": "The server is ready for requests."})
}

func (s *Server) feedsHealth(w http.ResponseWriter, _ *http.Request) error {
	return s.judge(w, s.config.Store.Entries())
}

func (s *Server) feedHealth(w http.ResponseWriter, _ *http.Request, e Entry) error {
	return s.judge(w, []Entry{e})
}

func (s *Server) judge(w http.ResponseWriter, entries []Entry) error {
	verdict, code, unhealthy := "healthy", http.StatusOK, map[string]State{}
	for _, e := range entries {
		if status := s.status(e); !status.Healthy() {
			if verdict, code, unhealthy[e.Name] = "unhealthy", http.StatusServiceUnavailable, status.State; status.Stuck {
				unhealthy[e.Name] = "stuck"
			}
		}
	}
	return reply(w, code, map[string]any{"status": verdict, "unhealthy": unhealthy})
}
