package bucket

import (
	"bytes"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/records"
)

// writeLines puts each message in its table's file or, if it is not about a table's rows, in its topic's.
func (w *writer) writeLines(b *change.Batch, messages *change.Messages) {
	if len(b.Txns) > 0 {
		w.clock = b.Txns[0].Clock
	} else if !b.PublishWatermark && (!b.Heartbeat || w.files.stamp == 0) { // such as a dead letter, which has no clock
		w.clock = time.Now().UnixMicro()
	}
	for i := range messages.List {
		m := &messages.List[i]
		value := messages.Value(m.Value)
		if m.Partition.By == change.EveryTopic {
			w.noteResolved(b.Watermark, value)
			continue
		}
		if value == nil && !w.config.Records {
			continue
		}
		row, topic := (*change.Row)(nil), m.Topic
		if m.Row > 0 {
			row = &b.Rows[m.Row-1]
			w.clock = b.Txns[row.Txn].Clock
			if row.Op == change.DDL || row.Op == change.Emit {
				row = nil
			} else if !w.config.Changefeed {
				topic = ""
			}
		}
		f := w.files.of(row, topic, w.clock)
		before := len(f.text.raw)
		if w.config.Records {
			f.text.raw = records.Append(f.text.raw, m.Topic, m, messages)
		} else {
			f.text.raw = append(records.AppendAsJSON(f.text.raw, value, m.ValueForm), '\n')
		}
		w.files.wrote(f, before)
	}
}

// noteResolved keeps a changefeed's resolved message for the next commit. Under a prefix that another feed has used,
// none is published until the clock has passed that feed's files.
func (w *writer) noteResolved(watermark int64, message []byte) {
	if w.config.Changefeed && watermark > w.files.resolved {
		w.files.resolved, w.resolved = watermark, bytes.Clone(message)
	}
}
