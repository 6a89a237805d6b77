package connect

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (mp *Mapper) mapJSON(c *change.Column) Mapping {
	m := mapText(change.JSON)
	switch {
	case mp.Readable && c.Unchecked:
		return Mapping{Write: writeUnchecked}
	case mp.Readable:
		return Mapping{Write: writeEmbedded}
	case c.Unchecked && c.Declared.Type != "JSON": // MariaDB's catalogue spells it LONGTEXT, which Debezium takes at its word
		return mapText(change.Text)
	case mp.Server == change.MySQL:
		m.Write = mp.writeWithExactDoubles
	}
	return m
}

func writeEmbedded(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	if string(bytes.TrimSpace(b.Bytes(v))) == "null" {
		return dst, ErrJSONNull
	}
	return jsonw.Embed(dst, b.Bytes(v)), nil
}

// writeUnchecked makes a string of text that is not JSON, lest it break the message around it.
func writeUnchecked(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	if !jsonw.Valid(b.Bytes(v)) {
		return WriteText(dst, b, v)
	}
	return writeEmbedded(dst, b, v)
}

func (mp *Mapper) writeWithExactDoubles(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	document := b.Bytes(v)
	if jsonw.HasExponent(document) {
		mp.buffers.raw = jsonw.ExpandDoubles(mp.buffers.raw[:0], document)
		document = mp.buffers.raw
	}
	return AppendText(dst, document)
}
