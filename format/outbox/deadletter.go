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
	dst, _ = connect.Infallible(e.server, row).AppendAfter(append(dst, `,"row":`...), e.batch, e.batch.Image(row.After), new(connect.Notes))
	e.out.List = append(e.out.List, change.Message{Topic: e.config.DeadLetters, Value: e.out.ExtendValues(append(dst, '}'))})
}
