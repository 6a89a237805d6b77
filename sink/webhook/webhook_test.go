package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/sink/internal/sinktest"
)

var must = sinktest.Must

// receiver keeps the changes of each request that its judge gives a 200.
type receiver struct {
	url string
	mu  sync.Mutex
	got []sinktest.Change
}

type posted struct {
	*http.Request
	body    []byte
	Payload []sinktest.Change
}

func receive(t *testing.T, judge func(http.ResponseWriter, posted) int) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		p := posted{Request: request}
		p.body, _ = io.ReadAll(request.Body)
		_ = json.Unmarshal(p.body, &p)
		status := judge(w, p)
		if status == http.StatusOK {
			r.mu.Lock()
			r.got = append(r.got, p.Payload...)
			r.mu.Unlock()
		} else if status != 0 {
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) changes() []sinktest.Change {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

func open(t *testing.T, c Config) change.Writer {
	c.StateDir, c.Logger, c.Retry.Backoff = t.TempDir(), slog.New(slog.DiscardHandler), cmp.Or(c.Retry.Backoff, span(time.Millisecond))
	s, err := New(c)
	must(t, err)
	return sinktest.Open(t, s)
}

func updates(first, last, keys int) *sinktest.Delivery {
	return sinktest.NewDelivery("t", sinktest.Updates(first, last, keys))
}

func TestOrderHoldsThroughFailures(t *testing.T) {
	r := receive(t, func(http.ResponseWriter, posted) int {
		time.Sleep(rand.N(time.Millisecond))
		return []int{200, 200, 200, 503, 429, 408}[rand.N(6)]
	})
	c := Config{URL: r.url}
	c.Flush.Messages = 20
	var deliveries []*sinktest.Delivery
	random := rand.New(rand.NewPCG(1, 1))
	for first := 1; first < 5000; first += 100 {
		changes := sinktest.Updates(first, first+99, 37)
		for range random.IntN(3) {
			changes[random.IntN(100)].Op = change.Truncate
		}
		deliveries = append(deliveries, sinktest.NewDelivery("t", changes))
	}
	must(t, sinktest.Write(t, open(t, c), deliveries...))
	sinktest.ExpectOrder(t, r.changes(), 5000)
}

func TestAStuckKeyHoldsBackOnlyItsLaneAndTheWatermark(t *testing.T) {
	others, watermarks := make(chan struct{}), make(chan int, 1)
	var once sync.Once
	var r *receiver
	r = receive(t, func(_ http.ResponseWriter, p posted) int {
		switch {
		case p.Payload == nil:
			watermarks <- len(r.changes())
		case p.Payload[0].N == 1:
			<-others
		default:
			once.Do(func() { close(others) })
		}
		return http.StatusOK
	})
	watermark := sinktest.NewDelivery("", []sinktest.Change{{}})
	watermark.Messages.List[0].Row, watermark.Messages.List[0].Partition.By = 0, change.EveryTopic
	must(t, sinktest.Write(t, open(t, Config{URL: r.url, BareWatermarks: true}), updates(1, 200, 100), watermark, updates(201, 300, 100)))
	if before := <-watermarks; before != 200 {
		t.Errorf("the watermark came after %d changes", before)
	}
	sinktest.ExpectOrder(t, r.changes(), 300)
}

func TestARetryHasTheSameIDAndBody(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter, *http.Request){
		"no answer": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"half an answer": func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write([]byte("work"))
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		},
		"a cut connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var first atomic.Pointer[string]
			r := receive(t, func(w http.ResponseWriter, p posted) int {
				attempt := p.Header.Get("Webhook-Id") + string(p.body)
				if first.CompareAndSwap(nil, &attempt) {
					fail(w, p.Request)
					return 0
				} else if attempt != *first.Load() {
					t.Errorf("got %s after %s", attempt, *first.Load())
				}
				return http.StatusOK
			})
			must(t, sinktest.Write(t, open(t, Config{URL: r.url, Timeout: 500 * time.Millisecond}), updates(1, 3, 1)))
			if len(r.changes()) == 0 {
				t.Error("it was acknowledged without a retry")
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	const date = "Mon, 02 Jan 2006 15:04:05 GMT"
	for text, want := range map[string]time.Duration{
		"7": 7 * time.Second, "99999999999999999999": time.Hour, "Mon, 02 Jan 2006 15:04:35 GMT": 30 * time.Second, "soon": 0, "-1": 0,
	} {
		if got := retryAfter(http.Header{"Retry-After": {text}, "Date": {date}}); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	var asked atomic.Pointer[time.Time]
	r := receive(t, func(w http.ResponseWriter, _ posted) int {
		if asked.CompareAndSwap(nil, new(time.Now())) {
			w.Header().Set("Retry-After", "1")
			return http.StatusTooManyRequests
		} else if waited := time.Since(*asked.Load()); waited < time.Second {
			t.Errorf("it waited for %s", waited)
		}
		return http.StatusOK
	})
	must(t, sinktest.Write(t, open(t, Config{URL: r.url}), updates(1, 1, 1)))
}

func TestRetriesRunOut(t *testing.T) {
	var attempts atomic.Int32
	c := Config{URL: receive(t, func(http.ResponseWriter, posted) int { attempts.Add(1); return http.StatusBadGateway }).url}
	c.Retry.Max = 3
	if err := sinktest.Write(t, open(t, c), updates(1, 1, 1)); !errors.Is(err, change.ErrTransient) || attempts.Load() != 4 {
		t.Errorf("got %v after %d attempts", err, attempts.Load())
	}
}

func TestOnlyTheEventsAtFaultAreRejected(t *testing.T) {
	r := receive(t, func(_ http.ResponseWriter, p posted) int {
		if len(p.body) > 2000 {
			return http.StatusRequestEntityTooLarge
		} else if bytes.Contains(p.body, []byte("poison")) {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	changes := sinktest.Updates(1, 500, 1)
	changes[6].Filler, changes[399].Filler = "poison", strings.Repeat("x", 2000)
	var rejected []int
	d := sinktest.NewDelivery("t", changes)
	d.Reject = func(r change.Rejection) error { rejected = append(rejected, r.Message); return nil }
	w := open(t, Config{URL: r.url})
	must(t, sinktest.Write(t, w, d))
	if sinktest.ExpectOrder(t, r.changes(), 498); !slices.Equal(rejected, []int{7, 400}) {
		t.Errorf("it rejected %v", rejected)
	}
	sinktest.ExpectError(t, sinktest.Write(t, w, sinktest.NewDelivery("t", changes)), "422 Unprocessable Entity")
}

func TestAnswersAboutEveryEventStopTheFeedAndKeepSecrets(t *testing.T) {
	elsewhere := receive(t, func(http.ResponseWriter, posted) int {
		t.Error("a redirect was followed")
		return http.StatusOK
	})
	for status, fix := range map[int]string{
		301: "final URL", 302: "final URL", 303: "final URL", 307: "final URL", 308: "final URL",
		401: "credentials", 403: "credentials", 404: "path", 405: "POST", 410: "path", 415: "--format", 431: "shorten",
	} {
		r := receive(t, func(w http.ResponseWriter, p posted) int {
			w.Header().Set("Location", elsewhere.url)
			w.WriteHeader(status)
			_, password, _ := p.BasicAuth()
			_, _ = fmt.Fprintln(w, p.URL, p.Header.Get("X-Key"), password, p.Header.Get("Authorization"))
			return 0
		})
		d := updates(1, 1, 1)
		d.Reject = func(change.Rejection) error { return nil }
		url := strings.Replace(r.url, "//", "//me:hunter1@", 1) + "/hunter2?key=hunter3"
		err := sinktest.Write(t, open(t, Config{URL: url, Headers: http.Header{"X-Key": {"hunter4"}}}), d)
		if sinktest.ExpectError(t, err, fmt.Sprint(status), fix); !errors.Is(err, change.ErrConfig) || strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), "bWU6") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABatchWaitsToFill(t *testing.T) {
	tuning, err := ParseTuning(`{"Flush":{"Messages":3,"Frequency":"1h"},"Retry":{"Max":"inf"}}`)
	must(t, err)
	r := receive(t, func(_ http.ResponseWriter, p posted) int {
		if len(p.Payload) != 3 {
			t.Errorf("got %s", p.body)
		}
		return http.StatusOK
	})
	must(t, sinktest.Write(t, open(t, Config{URL: r.url, Tuning: tuning}), updates(1, 1, 1), updates(2, 5, 1), updates(6, 6, 1)))
}

func TestCompression(t *testing.T) {
	for name, unpack := range map[string]func(io.Reader) (io.Reader, error){
		"gzip": func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		"zstd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	} {
		var total atomic.Int64
		r := receive(t, func(_ http.ResponseWriter, p posted) int {
			body, err := unpack(bytes.NewReader(p.body))
			if err != nil || json.NewDecoder(body).Decode(&p) != nil || p.Header.Get("Content-Encoding") != name {
				return http.StatusUnsupportedMediaType
			}
			total.Add(int64(len(p.Payload)))
			return http.StatusOK
		})
		if must(t, sinktest.Write(t, open(t, Config{URL: r.url, Compression: name}), updates(1, 9000, 1))); total.Load() != 9000 {
			t.Errorf("%s: got %d changes", name, total.Load())
		}
	}
}

func TestTextStaysTextInHeaders(t *testing.T) {
	headers := make(chan http.Header, 1)
	r := receive(t, func(_ http.ResponseWriter, p posted) int { headers <- p.Header; return http.StatusOK })
	d := updates(1, 1, 1)
	for _, header := range [][2]string{{"ce_type", "é \"1%\"\r\nX-Admin: 1"}, {"a b:", "c"}, {"authorization", "forged"}, {"webhook-signature", "forged"}} {
		d.Messages.AddHeader(header[0], append(d.Messages.Keys, header[1]...))
		d.Messages.List[0].Headers.End++
	}
	must(t, sinktest.Write(t, open(t, Config{URL: r.url, Body: Binary, Authorization: "real"}), d))
	got := <-headers
	for name, want := range map[string]string{
		"ce-type": "%C3%A9%20%221%25%22%0D%0AX-Admin:%201", "a%20b%3A": "c", "X-Admin": "", "Authorization": "real", "Webhook-Signature": "",
	} {
		if got.Get(name) != want {
			t.Errorf("%s: got %q, want %q", name, got.Get(name), want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for want, c := range map[string]Config{
		"names no host":        {URL: "https:///hunter2"},
		"percent-encode":       {URL: "https://me:hunter/2@example.invalid"},
		"write https://":       {URL: "http://example.invalid?client_key=hunter2"},
		"holds no certificate": {URL: "webhook-https://example.invalid?ca_cert=hunter2"},
		"and its key":          {URL: "https://example.invalid?client_key=hunter2"},
		"openssl rand":         {URL: "https://example.invalid", Secrets: []string{"hunter2"}},
		"line break":           {URL: "https://example.invalid", Authorization: "hunter2\r\nX: y"},
		"two values":           {URL: "https://hunter2@example.invalid", Authorization: "hunter2"},
		"by itself":            {URL: "https://example.invalid", Headers: http.Header{"Webhook-Id": {"hunter2"}}},
	} {
		_, err := New(c)
		if sinktest.ExpectError(t, err, want); !errors.Is(err, change.ErrConfig) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v", err)
		}
	}
	for _, text := range []string{`{"Flush":{"Message":1}}`, `{"Flush":{"Bytes":-1}}`, `{"Retry":{"Max":0}}`, `{"Retry":{"Backoff":"1"}}`, `{}}`} {
		_, err := ParseTuning(text)
		sinktest.ExpectError(t, err, "write some of")
	}
}
