// Package records writes messages as JSON, whatever their keys and values are.
package records

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Append appends a message as the line {"topic":…,"key":…,"value":…,"headers":{…}}.
func Append(dst []byte, topic string, m *change.Message, messages *change.Messages) []byte {
	dst = jsonw.Name(append(dst, `{"topic":`...), topic)
	dst = AppendAsJSON(append(dst, `,"key":`...), messages.Key(m.Key), m.KeyForm)
	dst = AppendAsJSON(append(dst, `,"value":`...), messages.Value(m.Value), m.ValueForm)
	dst = append(dst, `,"headers":{`...)
	for i, header := range messages.Headers[m.Headers.Start:m.Headers.End] {
		dst = AppendAsJSON(append(jsonw.Name(jsonw.Comma(dst, i), header.Name), ':'), messages.Key(header.Value), change.FormText)
	}
	return append(dst, "}}\n"...)
}

// AppendAsJSON embeds JSON, quotes text, and writes other bytes as {"base64":"…"}.
func AppendAsJSON(dst, data []byte, form change.Form) []byte {
	switch {
	case data == nil:
		return append(dst, "null"...)
	case form == change.FormJSON:
		return append(dst, data...)
	case form == change.FormText:
		if quoted, valid := jsonw.String(dst, data); valid {
			return quoted
		}
	}
	return append(jsonw.Base64(append(dst, `{"base64":`...), data), '}')
}
