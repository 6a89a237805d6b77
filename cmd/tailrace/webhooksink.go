package main

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/cockroach"
	"github.com/tailrace-cdc/tailrace/sink/lines"
	"github.com/tailrace-cdc/tailrace/sink/webhook"
)

// webhookSettings is a webhook, with the options that its Config has in another form.
type webhookSettings struct {
	webhook.Config
	ids *bool
}

func newWebhookSettings() *webhookSettings {
	return &webhookSettings{Config: webhook.Config{Headers: http.Header{}}}
}

func (w *webhookSettings) options() []option {
	return slices.Concat([]option{
		{"webhook_secret", "webhook", custom("whsec_…", w.addSecrets).byDefault("`$WEBHOOK_SECRET`"),
			"Signs each request. Several, with commas between, each give a signature."},
		{"webhook_auth_header", "webhook", text(&w.Authorization, "TEXT").byDefault("`$WEBHOOK_AUTH_HEADER`"),
			"The value of `Authorization`."},
		{"webhook_header", "webhook", custom("NAME:VALUE", w.addHeader).byDefault("`$WEBHOOK_HEADER`, one a line"),
			"Another header. May be repeated."},
		{"webhook_client_timeout", "webhook", timeout(&w.Timeout).byDefault("as `timeout`"),
			"The longest that a request and its answer may take."},
		{"webhook_sink_config", "webhook", parsed("JSON", &w.Tuning, webhook.ParseTuning),
			"Batches and retries, as in CockroachDB."},
		{"webhook_parallelism", "webhook", upTo(&w.Parallelism, 256).byDefault("`8`; `32` for single CloudEvents"),
			"The most requests at once."},
		{"webhook_max_refusals", "webhook", upTo(&w.MaxRefusals, 1_000_000_000).byDefault("`100`"),
			"The most events in a row that go to the dead letters. The next one stops the feed."},
		{"webhook_ids", "webhook", switchOrBit(&w.ids).byDefault("`true`; `false` for `cockroach`"),
			"Whether the body has `ids`."},
		{"compression", "webhook", oneOf(&w.Compression, "none", "gzip", "zstd").byDefault("`none`"),
			"How a body is compressed. The signature is that of the body before it."},
	}, tlsOptions("webhook", &w.CAFile, &w.CertFile, &w.KeyFile))
}

func setUpWebhook(s *settings) setup[change.Sink] {
	w := newWebhookSettings()
	return setup[change.Sink]{
		options: w.options(),
		prepare: func() error { return w.chooseBody(s) },
		build:   func(f *feedFlags, config *feed.Config) (change.Sink, error) { return w.build(s, f, config.Format) },
	}
}

func splitSecrets(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
}

func (w *webhookSettings) addSecrets(text string) error {
	more := splitSecrets(text)
	if w.Secrets = append(w.Secrets, more...); len(more) == 0 {
		return errBadValue
	}
	return nil
}

func (w *webhookSettings) addHeader(line string) error {
	name, text, found := strings.Cut(line, ":")
	if !found {
		return explainf("a header has no colon: write it as 'Name: value'")
	}
	w.Headers.Add(strings.TrimSpace(name), strings.TrimSpace(text))
	return nil
}

func (w *webhookSettings) chooseBody(s *settings) error {
	switch envelope := s.outbox.envelope; {
	case envelope == nil || envelope.CloudEvents == nil:
		// An outbox's event has its type in the topic, and its id in a header.
		if s.lines == lines.Records || s.outbox.tables != "" || s.outbox.Prefixes != nil {
			w.Body = webhook.Records
		}
	case s.lines == lines.Records:
		return change.Configf("a webhook posts CloudEvents in their own content modes: leave out --with lines=records")
	case envelope.CloudEvents.Binary:
		w.Body = webhook.Binary
	case envelope.CloudEvents.Batched:
		w.Body = webhook.Batched
	default:
		w.Body = webhook.Structured
	}
	s.valuesOnly = w.Body.ValuesOnly()
	return nil
}

// addLogin takes from the environment what the options have not given.
func (w *webhookSettings) addLogin(s *settings, url string, format change.Format) error {
	if w.Secrets == nil {
		w.Secrets = splitSecrets(s.credential("WEBHOOK_SECRET"))
	}
	if len(w.Headers) == 0 {
		for _, line := range strings.FieldsFunc(s.credential("WEBHOOK_HEADER"), func(c rune) bool { return c == '\r' || c == '\n' }) {
			if err := w.addHeader(line); err != nil {
				return change.Configf("WEBHOOK_HEADER: %w", err)
			}
		}
	}
	w.URL, w.Authorization = url, cmp.Or(w.Authorization, s.credential("WEBHOOK_AUTH_HEADER"))
	changefeed, _ := format.(cockroach.Config)
	for _, header := range changefeed.ExtraHeaders {
		w.Headers.Add(header.Name, header.Value)
	}
	return nil
}

func (w *webhookSettings) build(s *settings, f *feedFlags, format change.Format) (_ change.Sink, err error) {
	if f.Format == "sql" {
		return nil, change.Configf("--format sql writes a script: give --to - or file:PATH")
	}
	if err := w.addLogin(s, f.To, format); err != nil {
		return nil, err
	}
	w.Renew = func() (webhook.Config, error) {
		now := newWebhookSettings()
		f, err := s.renew(now.options()...)
		if err == nil {
			err = now.addLogin(s, f.To, format)
		}
		return now.Config, err
	}
	// A receiver that was written for CockroachDB gets no member that it does not know.
	_, isChangefeed := format.(cockroach.Config)
	w.IDs, w.BareWatermarks = *cmp.Or(w.ids, new(!isChangefeed)), isChangefeed && w.Body == webhook.Values
	w.Feed, w.Timeout, w.Logger = f.Name, cmp.Or(w.Timeout, s.timeout), s.logger
	if w.StateDir, err = f.stateDir(); err != nil {
		return nil, err
	}
	return webhook.New(w.Config)
}
