package connect

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// unavailable is what Debezium's consumers expect in place of a large value that an update left alone.
const unavailable = "__debezium_unavailable_value"

// placeholderOf returns, as JSON, what Debezium's consumers expect in place of a large value that an update left alone.
// It is "" for a type that has nothing but padding.
func (mp *Mapper) placeholderOf(c *change.Column, m Mapping) string {
	if mp.Readable {
		return ""
	}
	raw := cmp.Or(mp.Placeholder, unavailable)
	asText := func() string { return string(jsonw.Name(nil, strings.ToValidUTF8(raw, "\uFFFD"))) }
	switch {
	case c.Type == change.Bytes, c.Type == change.Opaque && mp.UnknownAsBytes:
		if mp.Server != change.Postgres || m.Schema.Type == "bytes" || mp.Override != nil {
			value, _ := m.Written(&change.Column{Type: change.Text}, raw)
			return value
		}
		if mp.Binary == BinaryHex {
			return asText()
		}
	case c.Type == change.Hstore:
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(strings.ToValidUTF8(raw, "\uFFFD")) + `"`
		value, _ := m.Written(c, quoted+"=>"+quoted)
		return value
	case m.Schema.Type == "array":
		return arrayPlaceholder(c.Declared.Type, m.Schema.Items.Type, []byte(raw), asText())
	case c.Type == change.Text, c.Type == change.JSON, c.Type == change.XML, c.Type == change.LabelPath, c.Type == change.Lexemes,
		c.Type == change.Opaque, c.Type == change.Array:
		return asText()
	}
	return ""
}

func arrayPlaceholder(typeName, items string, raw []byte, text string) string {
	switch typeName + " " + items {
	case "_text string", "_varchar string", "_bpchar string", "_json string", "_jsonb string":
		return "[" + text + "]"
	case "_bytea bytes":
		return "[" + string(jsonw.Base64(nil, raw)) + "]"
	case "_int4 int32", "_date int32", "_int8 int64":
		list := []byte("[")
		for i, b := range raw {
			list = jsonw.Int(jsonw.Comma(list, i), int64(int8(b)))
		}
		return string(list) + "]"
	case "_uuid string": // a name-based UUID, of version 3
		id := md5.Sum(raw)
		id[6], id[8] = id[6]&0x0F|0x30, id[8]&0x3F|0x80
		return fmt.Sprintf(`["%x-%x-%x-%x-%x"]`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	}
	return ""
}
