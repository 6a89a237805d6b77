package lines

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/records"
)

func hasOtherThanJSON(m change.Message) bool { return m.ValueForm != change.FormJSON }

// appendLines writes a message for all partitions once. One for all topics is one value, or a record for each topic.
func (l Layout) appendLines(dst []byte, messages *change.Messages) []byte {
	for i := range messages.List {
		switch m := &messages.List[i]; {
		case l != Records:
			if value := messages.Value(m.Value); value != nil {
				dst = append(records.AppendAsJSON(dst, value, m.ValueForm), '\n')
			}
		case m.Partition.By == change.EveryTopic:
			for _, topic := range messages.Topics {
				dst = records.Append(dst, topic, m, messages)
			}
		default:
			dst = records.Append(dst, m.Topic, m, messages)
		}
	}
	return dst
}
