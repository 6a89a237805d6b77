package outbox

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// encodeDeadLetter writes a row that gives no event, whole: it may be nowhere but in the log. This cannot fail.
func (e *encoder) encodeDeadLetter(row *change.Row, cause error) {
	e.deadLetters++
	dst := jsonw.Name(append(e.out.Values, `{"error":`...), strings.ToValidUTF8(cause.Error(), "?"))
	if row.Op != change.Emit {
		dst = jsonw.Name(append(dst, `,"table":`...), row.Table.String())
	}
	mapper := connect.Mapper{Modes: connect.Modes{Decimals: connect.DecimalString, ArraysAsText: true}, Server: e.server.Kind, Readable: true}
	plan, _, _ := mapper.Plan(row.Table, row.View) // it fails only when it adjusts names
	for i := range plan.Row {
		f := &plan.Row[i]
		write := f.Write
		if f.Column.Type == change.JSON {
			write = connect.WriteText
		}
		f.Write = func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			if written, err := write(dst, b, v); err == nil {
				return written, nil
			} else if v.Kind == change.Span {
				return append(jsonw.Base64(append(dst, `{"base64":`...), b.Bytes(v)), '}'), nil
			}
			return jsonw.Int(dst, v.Int()), nil
		}
	}
	dst, _ = plan.Row.AppendAfter(append(dst, `,"row":`...), e.batch, e.batch.Image(row.After), new(connect.Notes))
	e.out.List = append(e.out.List, change.Message{Topic: e.config.DeadLetters, Value: e.out.ExtendValues(append(dst, '}'))})
}
