package connect

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Infallible returns fields that write any value of a row, for one that may be nowhere else. What JSON cannot hold is
// written as {"base64":…}, or as its number.
func Infallible(server change.Server, row *change.Row) Fields {
	mapper := Mapper{Modes: Modes{Decimals: DecimalString, ArraysAsText: true}, Server: server.Kind, Readable: true}
	plan, _, _ := mapper.Plan(row.Table, row.View) // it fails only when it adjusts names
	for i := range plan.Row {
		f := &plan.Row[i]
		write := f.Write
		if f.Column.Type == change.JSON {
			write = WriteText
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
	return plan.Row
}
