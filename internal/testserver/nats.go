package testserver

import (
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
)

// NATS is a server with JetStream.
type NATS struct{ Server }

// StartNATS takes more lines for the server's configuration file.
func StartNATS(configuration ...string) (*NATS, error) {
	program, err := Tool("nats-server")
	if err != nil {
		return nil, err
	}
	s := new(NATS)
	return s, launch("nats", func(p *Process) error {
		if err := s.attach(p); err != nil {
			return err
		}
		p.ready = func() error { return p.logged("Server is ready") }
		p.argv = []string{program, "-js", "-sd", p.Dir, "-a", loopback, "-p", fmt.Sprint(s.Port), "-c", p.path("nats.conf")}
		return os.WriteFile(p.path("nats.conf"), []byte(strings.Join(append(configuration, "logtime: true\n"), "\n")), 0o600)
	})
}

// Read returns all of a stream's messages.
func (s *NATS) Read(stream string) (messages []*nats.Msg, _ error) {
	conn, err := nats.Connect(s.URL())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	api, err := conn.JetStream(nats.MaxWait(startTimeout))
	if err != nil {
		return nil, err
	}
	info, err := api.StreamInfo(stream)
	if err != nil {
		return nil, err
	}
	all, err := api.SubscribeSync("", nats.BindStream(stream), nats.OrderedConsumer())
	for err == nil && uint64(len(messages)) < info.State.Msgs {
		var m *nats.Msg
		m, err = all.NextMsg(startTimeout)
		messages = append(messages, m)
	}
	return messages, err
}

// URL returns the server's.
func (s *NATS) URL() string { return "nats://" + s.Addr() }
