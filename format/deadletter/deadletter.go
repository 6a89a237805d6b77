// Package deadletter writes down what a sink has rejected, whole, with the reason.
package deadletter

import (
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/records"
)

// Encoder writes one feed's dead letters.
type Encoder struct {
	Feed, Topic string
}

// Encode appends a letter, which holds the message if the sink reads messages, and otherwise the row. It cannot fail.
func (e Encoder) Encode(out *change.Messages, server change.Server, d change.Delivery, r change.Rejection) {
	b := d.Batch
	var id []byte
	if r.Message > 0 {
		id = b.AppendMessageID(nil, &d.Messages.List[r.Message-1])
	} else {
		id = b.AppendRowID(nil, &b.Rows[r.Row-1])
	}
	key := out.ExtendKeys(appendText(out.Keys, string(id)))
	dst := append(append(out.Values, `{"version":1,"id":`...), out.Key(key)...)
	dst = appendText(append(dst, `,"feed":`...), e.Feed)
	dst = appendText(append(dst, `,"time":`...), time.Now().UTC().Format(time.RFC3339Nano))
	dst = appendText(append(dst, `,"reason":`...), r.Reason.Error())
	if r.Row > 0 {
		row := &b.Rows[r.Row-1]
		dst = appendText(append(dst, `,"table":`...), row.Table.String())
		if dst = appendText(append(dst, `,"op":`...), string(row.Op.Letter())); r.Message == 0 {
			dst = appendRow(dst, server, b, row)
		}
	}
	if r.Message > 0 {
		m := &d.Messages.List[r.Message-1]
		dst = records.Append(append(dst, `,"message":`...), m.Topic, m, d.Messages)
		dst = dst[:len(dst)-len("\n")]
	}
	out.List = append(out.List, change.Message{Topic: e.Topic, Key: key, Value: out.ExtendValues(append(dst, '}'))})
}

func appendRow(dst []byte, server change.Server, b *change.Batch, row *change.Row) []byte {
	if row.Op == change.DDL {
		return appendText(append(dst, `,"ddl":`...), row.Schema.Statement)
	}
	fields := connect.Infallible(server, row)
	dst, _ = fields.AppendBefore(append(dst, `,"before":`...), b, b.Image(row.Before), new(connect.Notes))
	dst, _ = fields.AppendAfter(append(dst, `,"after":`...), b, b.Image(row.After), new(connect.Notes))
	return dst
}

func appendText(dst []byte, text string) []byte {
	return jsonw.Name(dst, strings.ToValidUTF8(text, "?"))
}
