package outbox

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
)

// traceKeys lists what OpenTelemetry propagates by default. No other key becomes a header: they are users' data.
var traceKeys = [...]string{"traceparent", "tracestate", "baggage"}

// traceContext holds the value of each of traceKeys, or nil.
type traceContext [len(traceKeys)][]byte

// readTrace reads the Java properties in the event's trace column. A malformed context is ignored, as W3C asks.
func (e *encoder) readTrace() (trace traceContext) {
	d := &e.event.columns[traceColumn]
	if d.kind != text {
		return trace
	}
	for line := range bytes.Lines(d.data) {
		key, value, _ := bytes.Cut(line, []byte("="))
		for i, wanted := range traceKeys {
			if string(bytes.TrimSpace(key)) == wanted {
				trace[i] = e.unescape(bytes.TrimSpace(value))
			}
		}
	}
	if !isTraceparent(trace[0]) {
		trace[0], trace[1] = nil, nil
	}
	return trace
}

// unescape returns nil unless the value is printable ASCII, as that of each key must be.
func (e *encoder) unescape(value []byte) []byte {
	start := len(e.scratch)
	for i := 0; i < len(value); i++ {
		escaped := value[i] == '\\' && i+1 < len(value)
		if escaped {
			i++
		}
		c := value[i]
		if c < ' ' || c > '~' || escaped && 'a' <= c && c <= 'z' {
			return nil
		}
		e.scratch = append(e.scratch, c)
	}
	return e.scratch[start:]
}

func isTraceparent(value []byte) bool {
	const form = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	if len(value) < len(form) || len(value) > len(form) && value[len(form)] != '-' {
		return false
	}
	for i, c := range value[:len(form)] {
		if isHex := '0' <= c && c <= '9' || 'a' <= c && c <= 'f'; form[i] == '-' && c != '-' || form[i] != '-' && !isHex {
			return false
		}
	}
	return true
}

func (t *traceContext) addHeaders(out *change.Messages) {
	for i, value := range t {
		if len(value) > 0 {
			out.AddHeader(traceKeys[i], append(out.Keys, value...))
		}
	}
}
