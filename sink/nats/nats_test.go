package nats

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/sink/internal/sinktest"
)

var must = sinktest.Must

// fixture is a server, on which the feed f writes the subject f.t.
type fixture struct {
	*testing.T
	*testserver.NATS
	api jetstream.JetStream
}

func start(t *testing.T, configuration ...string) fixture {
	t.Parallel()
	server, err := testserver.StartNATS(configuration...)
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	f := fixture{T: t, NATS: server}
	if conn, err := nats.Connect(server.URL()); err == nil {
		t.Cleanup(conn.Close)
		f.api, _ = jetstream.New(conn)
	}
	return f
}

func (f fixture) sink(c Config) *Sink {
	if c.URL == "" {
		c.URL = f.URL()
	}
	c.Feed, c.StateDir, c.UnderName, c.Logger = "f", f.TempDir(), true, slog.New(slog.DiscardHandler)
	s, err := New(c)
	must(f.T, err)
	return s
}

// open returns a writer that chains its messages, or one that knows that it cannot.
func (f fixture) open(shared bool, c Config) change.Writer {
	w := sinktest.Open(f.T, f.sink(c))
	w.(*writer).shared = shared
	return w
}

func (f fixture) setStream(c jetstream.StreamConfig) {
	c.Name, c.Subjects, c.Discard = "f", []string{"f.>"}, jetstream.DiscardNew
	_, err := f.api.CreateOrUpdateStream(f.Context(), c)
	must(f.T, err)
}

func (f fixture) messages(stream string) []*nats.Msg {
	messages, err := f.Read(stream)
	must(f.T, err)
	return messages
}

func (f fixture) changes() (changes []sinktest.Change) {
	for _, m := range f.messages("f") {
		if c := new(sinktest.Change); json.Unmarshal(m.Data, c) == nil {
			changes = append(changes, *c)
		}
	}
	return changes
}

func (f fixture) write(w change.Writer, changes []sinktest.Change) error {
	return sinktest.Write(f.T, w, sinktest.NewDelivery("f.t", changes))
}

func bothWays(t *testing.T, test func(f fixture, shared bool)) {
	t.Parallel()
	for _, shared := range []bool{false, true} {
		t.Run(fmt.Sprint("shared=", shared), func(t *testing.T) { test(start(t, "max_payload: 20000"), shared) })
	}
}

// A large message does not fit, while the small ones after it would.
func TestNothingPassesAMessageThatAFullStreamRefuses(t *testing.T) {
	bothWays(t, func(f fixture, shared bool) {
		changes := sinktest.Updates(1, 150, 7)
		changes[120].Filler, changes[40].Op = strings.Repeat("x", 19000), change.Truncate
		f.setStream(jetstream.StreamConfig{MaxBytes: 30000})
		sinktest.ExpectError(f.T, f.write(f.open(shared, Config{Timeout: 2 * time.Second}), changes), "no room", "maximum bytes exceeded")
		f.setStream(jetstream.StreamConfig{})
		must(f.T, f.write(f.open(shared, Config{}), changes))
		got := f.changes()
		if sinktest.ExpectOrder(f.T, got, 150); !shared && !slices.Equal(got, changes) {
			f.Error("the stream does not have the log's order")
		}
	})
}

func TestOnlyWhatIsTooLargeIsRejected(t *testing.T) {
	bothWays(t, func(f fixture, shared bool) {
		f.setStream(jetstream.StreamConfig{MaxMsgSize: 5000})
		changes := sinktest.Updates(1, 3000, 50)
		changes[0].Filler, changes[999].Filler, changes[2999].Filler = strings.Repeat("x", 6000), strings.Repeat("x", 30000), strings.Repeat("x", 6000)
		changes[1999].Filler = strings.Repeat("x", 4890) // it fits, but for the header of a chain
		var rejected []int
		d, w := sinktest.NewDelivery("f.t", changes), f.open(shared, Config{})
		d.Reject = func(r change.Rejection) error { rejected = append(rejected, r.Message); return nil }
		must(f.T, sinktest.Write(f.T, w, d))
		if sinktest.ExpectOrder(f.T, f.changes(), 2997); !slices.Equal(rejected, []int{1, 1000, 3000}) {
			f.Errorf("it rejected %v", rejected)
		}
		sinktest.ExpectError(f.T, f.write(w, changes[999:1000]), "too large", "max_payload is 20000")
	})
}

// The first changes are out of the window, as if they had never been stored, and the later ones are still in it.
func TestAReplayAcrossTheWindowsEndLeavesEachKeyItsLatest(t *testing.T) {
	bothWays(t, func(f fixture, shared bool) {
		changes := sinktest.Updates(1, 100, 10)
		must(f.T, f.write(f.open(shared, Config{}), changes[45:]))
		for range 2 {
			must(f.T, f.write(f.open(shared, Config{}), changes))
			sinktest.ExpectOrder(f.T, f.changes()[55:], 100)
		}
	})
}

func TestAnotherWriterCostsNeitherOrderNorRepeats(t *testing.T) {
	f := start(t)
	writers, failures := []change.Writer{f.open(false, Config{}), f.open(false, Config{})}, make(chan error)
	for i, w := range writers {
		go func() { failures <- f.write(w, sinktest.Updates(1+i*10000, (i+1)*10000, 500)) }()
	}
	must(t, errors.Join(<-failures, <-failures))
	got := f.changes()
	sinktest.ExpectOrder(t, slices.DeleteFunc(slices.Clone(got), func(c sinktest.Change) bool { return c.N > 10000 }), 10000)
	sinktest.ExpectOrder(t, slices.DeleteFunc(got, func(c sinktest.Change) bool { return c.N <= 10000 }), 10000)
}

func TestSubjectsFindTheirStreams(t *testing.T) {
	f := start(t)
	_, err := f.api.CreateStream(t.Context(), jetstream.StreamConfig{Name: "theirs", Subjects: []string{"cdc.*"}})
	must(t, err)
	w := f.open(false, Config{})
	for i, topic := range []string{"f.t", "cdc.t", "orders", "f..t.", "$JS.API.> *", "f"} {
		must(t, sinktest.Write(t, w, sinktest.NewDelivery(topic, sinktest.Updates(i+1, i+1, 1))))
	}
	var got []string
	for _, m := range append(f.messages("f"), f.messages("theirs")...) {
		got = append(got, m.Subject)
	}
	if want := []string{"f.t", "orders", "f.%.t.%", "%24JS.API.%3E%20%2A", "f", "cdc.t"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	err = sinktest.Write(t, f.open(false, Config{Stream: "theirs"}), sinktest.NewDelivery("other", sinktest.Updates(9, 9, 1)))
	sinktest.ExpectError(t, err, "no stream has the subject other", "not this feed's")
}

func TestTextStaysTextInHeaders(t *testing.T) {
	f := start(t)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	headers := [][4]string{
		{"plain", "é 1", "plain", "é 1"},
		{"a b:", "x\r\nNats-Rollup: all", "a%20b%3A-Base64", encode("x\r\nNats-Rollup: all")},
		{"Nats-Rollup", "all", "Nats%2DRollup", "all"},
		{"Nats", " ", "Nats%2DBase64", encode(" ")},
		{"Tailrace-Key", "1", "Tailrace%2DKey", "1"},
		{"Status", "100", "%Status", "100"},
		{"shadow", "Nats-Msg-Id", "shadow-Base64", encode("Nats-Msg-Id")},
		{"ce_type", "a b", "ce-type", "a%20b"},
	}
	w := f.open(false, Config{})
	for range 10 { // headers go in any order, and the server reads the first that looks like its own
		d := sinktest.NewDelivery("f.t", sinktest.Updates(1, 1, 1))
		for _, h := range headers {
			d.Messages.AddHeader(h[0], append(d.Messages.Keys, h[1]...))
			d.Messages.List[0].Headers.End++
		}
		must(t, sinktest.Write(t, w, d))
	}
	got := f.messages("f")
	for _, h := range headers {
		if len(got) != 1 || got[0].Header.Get(h[2]) != h[3] {
			t.Errorf("%s: got %d messages, the first with %v", h[0], len(got), got[0].Header)
		}
	}
}

func TestCredentialsAndTLS(t *testing.T) {
	c, err := testserver.NewCertificates()
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	f := start(t, fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true}", c.Cert, c.Key, c.CA),
		`authorization {users: [{user: me, password: "hunter2@,"}, {user: mute, password: hunter2, permissions: {publish: {deny: "f.>"}}}]}`)
	as := func(login string) Config {
		return Config{URL: "nats://" + login + "@" + f.Addr() + "," + f.Addr(), CAFile: c.CA, CertFile: c.Cert, KeyFile: c.Key}
	}
	must(t, f.write(f.open(false, as("me:hunter2%40,")), sinktest.Updates(1, 1, 1)))
	sinktest.ExpectError(t, f.write(f.open(false, as("mute:hunter2")), sinktest.Updates(2, 2, 1)), "Permissions Violation", "let the user publish")
	for want, config := range map[string]Config{"right user and password": as("me:hunter3"), "ssl.ca.location": {}} {
		err := f.sink(config).Check(t.Context()).Err()
		if sinktest.ExpectError(t, err, want); !errors.Is(err, change.ErrConfig) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAToken(t *testing.T) {
	f := start(t, "authorization {token: hunter2}")
	must(t, f.sink(Config{Token: "hunter2"}).Check(t.Context()).Err())
	must(t, f.sink(Config{URL: "nats://hunter2@" + f.Addr()}).Check(t.Context()).Err())
	sinktest.ExpectError(t, f.sink(Config{}).Check(t.Context()).Err(), "nats.token")
}
