package webhook

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/percent"
	"github.com/tailrace-cdc/tailrace/internal/records"
)

// request is what all attempts at some events share. It is good until the next render.
type request struct {
	id     string
	header http.Header
	// body is what is signed, and wire what is sent: the same, or that compressed.
	body, wire []byte

	// Memory that is only kept for reuse.
	ids, scratch []byte
	compressed   bytes.Buffer
	compressor   compressor
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newCompressor(name string) (c compressor) {
	switch name { // neither fails with constant options
	case "gzip":
		c, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed)
	case "zstd":
		c, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(256<<10))
	}
	return c
}

func (r *request) render(c *Config, events []event) {
	r.identify(c.Feed, events)
	r.header = http.Header{"Content-Type": {"application/json"}}
	switch first := events[0]; {
	case c.Body == Binary:
		r.addHeaders(first)
		r.body = append(r.body[:0], first.value()...)
	case c.Body == Structured:
		r.header.Set("Content-Type", "application/cloudevents+json")
		r.body = append(r.body[:0], first.value()...)
	case c.Body == Batched:
		r.header.Set("Content-Type", "application/cloudevents-batch+json")
		r.body = appendList(r.body[:0], c.Body, events)
	case c.isBare(first):
		r.body = records.AppendAsJSON(r.body[:0], first.value(), first.ValueForm)
	default:
		r.body = appendList(append(r.body[:0], `{"payload":`...), c.Body, events)
		if r.body = jsonw.Int(append(r.body, `,"length":`...), int64(len(events))); c.IDs {
			r.body = append(append(r.body, `,"ids":`...), r.ids...)
		}
		r.body = append(r.body, '}')
	}
	if r.wire = r.body; r.compressor != nil && len(r.body) > 0 {
		r.compressed.Reset()
		r.compressor.Reset(&r.compressed)
		_, _ = r.compressor.Write(r.body) // a buffer takes all
		_ = r.compressor.Close()
		r.wire = r.compressed.Bytes()
		r.header.Set("Content-Encoding", c.Compression)
	}
}

// identify lists the events' ids, and makes the request's of them. That one is a hash, since it may have no dots.
func (r *request) identify(feed string, events []event) {
	r.ids = append(r.ids[:0], '[')
	for i, e := range events {
		r.scratch = e.of.AppendID(r.scratch[:0], e.Message)
		r.ids = records.AppendAsJSON(jsonw.Comma(r.ids, i), r.scratch, change.FormText)
	}
	r.ids = append(r.ids, ']')
	hash := sha256.New()
	hash.Write([]byte(feed))
	hash.Write(r.ids)
	r.id = "msg_" + hex.EncodeToString(hash.Sum(nil)[:16])
}

func appendList(dst []byte, body Body, events []event) []byte {
	dst = append(dst, '[')
	for i, e := range events {
		if dst = jsonw.Comma(dst, i); body == Records {
			dst = records.Append(dst, e.Topic, e.Message, e.of.Messages)
			dst = dst[:len(dst)-1] // the newline
		} else {
			dst = records.AppendAsJSON(dst, e.value(), e.ValueForm)
		}
	}
	return append(dst, ']')
}

// addHeaders turns the headers of CloudEvents' Kafka binding into those of its HTTP binding.
func (r *request) addHeaders(e event) {
	for _, header := range e.headers() {
		name, value := header.Name, e.of.Messages.Key(header.Value)
		if attribute, is := strings.CutPrefix(name, "ce_"); is {
			name = "ce-" + attribute
		}
		switch name = http.CanonicalHeaderKey(percent.Token.Escape(name)); {
		case value == nil || name == "" || isOwnHeader(name):
		case name == "Content-Type":
			r.header.Set(name, mediaType.Escape(string(value)))
		default:
			r.header.Set(name, percent.Attribute.Escape(string(value)))
		}
	}
}

var mediaType = func() *percent.Set {
	set := percent.Printable("")
	set[' '] = true
	return set
}()
