package lines

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func hasOtherThanJSON(m change.Message) bool { return m.ValueForm != change.FormJSON }

// appendLines writes a message for all partitions once. One for all topics is one value, or a record for each topic.
func (l Layout) appendLines(dst []byte, messages *change.Messages) []byte {
	for i := range messages.List {
		switch m := &messages.List[i]; {
		case l != Records:
			if value := messages.Value(m.Value); value != nil {
				dst = append(appendAsJSON(dst, value, m.ValueForm), '\n')
			}
		case m.Partition.By == change.EveryTopic:
			for _, topic := range messages.Topics {
				dst = appendRecord(dst, topic, m, messages)
			}
		default:
			dst = appendRecord(dst, m.Topic, m, messages)
		}
	}
	return dst
}

func appendRecord(dst []byte, topic string, m *change.Message, messages *change.Messages) []byte {
	dst = jsonw.Name(append(dst, `{"topic":`...), topic)
	dst = appendAsJSON(append(dst, `,"key":`...), messages.Key(m.Key), m.KeyForm)
	dst = appendAsJSON(append(dst, `,"value":`...), messages.Value(m.Value), m.ValueForm)
	dst = append(dst, `,"headers":{`...)
	for i, header := range messages.Headers[m.Headers.Start:m.Headers.End] {
		dst = appendAsJSON(append(jsonw.Name(jsonw.Comma(dst, i), header.Name), ':'), messages.Key(header.Value), change.FormText)
	}
	return append(dst, "}}\n"...)
}

func appendAsJSON(dst, data []byte, form change.Form) []byte {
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
