package tidb

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// TextWriter returns the Writer of a column that is a string in both protocols, or nil for any other.
func TextWriter(server string, c *change.Column) connect.Writer {
	switch {
	case c.Type == change.Vector:
		return connect.VectorText('f')
	case c.Type == change.TimeTZ:
		return writeZonedTime
	case c.Type == change.JSON && server == change.MySQL:
		var spaced []byte
		return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			spaced = appendSpaced(spaced[:0], b.Bytes(v))
			return connect.AppendText(dst, spaced)
		}
	case c.Type == change.JSON, TypeOf(server, c).IsText():
		return connect.WriteText
	}
	return nil
}

// appendSpaced puts a space after the commas and colons of a compact document.
func appendSpaced(dst, document []byte) []byte {
	start, quoted := 0, false
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == ':'):
			dst, start = append(append(dst, document[start:i+1]...), ' '), i+1
		}
	}
	return append(dst, document[start:]...)
}

func writeZonedTime(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return append(bytes.TrimSuffix(jsonw.ZonedClock(append(dst, '"'), v), []byte(":00")), '"'), nil
}
