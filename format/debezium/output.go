package debezium

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Converter is one of Kafka Connect's that has no schemas. If it is empty, a key or value is JSON or Avro.
type Converter string

// The converters. Integers are big-endian.
const (
	StringConverter  Converter = "string"
	IntegerConverter Converter = "integer"
	LongConverter    Converter = "long"
)

// output writes a key or a value that transforms have made.
type output struct {
	writer
	isNull    bool
	converter Converter
	// start comes before a JSON payload that has its schema.
	start   []byte
	subject *avro.Subject
	form    change.Form
}

func (e *encoder) newOutput(n *chain.Node, p *connect.Plan, topic string, isKey bool) (*output, error) {
	if n.IsNull() {
		return &output{isNull: true}, nil
	}
	o, side := &output{converter: e.config.ValueConverter}, "value"
	withSchema, inAvro, subjectOf := e.valueSchemas, e.config.Avro.Values, avro.ValueOf
	if isKey {
		o.converter, side, withSchema, inAvro, subjectOf = e.config.KeyConverter, "key", e.config.Schemas, e.config.Avro.Keys, avro.KeyOf
	}
	root := *n
	if o.converter == StringConverter && root.Members != nil {
		root.From = chain.Composed
	}
	if o.writer = newWriter(&root, p, isKey); o.converter == "" {
		o.joinTop()
	}
	switch {
	case o.converter != "":
		if o.form = change.FormBinary; o.converter == StringConverter {
			o.form = change.FormText
		}
		if s := o.converter.refuses(&root); s != nil {
			return nil, fmt.Errorf("%s.converter=%s cannot write %s of topic %s: extract another field with ExtractField, or use JSON",
				side, o.converter, strings.TrimSpace("the "+s.Type+" "+s.Field), topic)
		}
	case inAvro:
		o.subject, o.form = subjectOf(topic, avro.FromConnect(n.FullSchema())), change.FormBinary
	case isKey:
		o.start = jsonw.EscapeSurrogates(openPayload(n.FullSchema(), withSchema), 0)
	default:
		o.start = openPayload(n.FullSchema(), withSchema)
	}
	return o, nil
}

// refuses returns a schema whose values Java would spell otherwise than their JSON does, or would not take.
func (c Converter) refuses(n *chain.Node) *connect.Schema {
	types, nodes := map[Converter][]string{
		StringConverter: {"string", "boolean", "int8", "int16", "int32", "int64", "float", "double"}, IntegerConverter: {"int32"}, LongConverter: {"int64"},
	}[c], []chain.Node{*n}
	if c == StringConverter && n.From == chain.Composed {
		nodes = n.Members
	}
	for i := range nodes {
		if s := &nodes[i].Schema; !slices.Contains(types, s.Type) || strings.HasPrefix(s.Name, connect.Logical) {
			return s
		}
	}
	return nil
}

func (e *encoder) addShapedValue(m *change.Message, o *output) error {
	values, isNull, err := e.appendOutput(e.out.Values, o)
	if err == nil && !isNull {
		m.Value, m.ValueForm = orEmpty(e.out.ExtendValues(values)), o.form
	}
	return err
}

func (e *encoder) addShapedKey(m *change.Message, o *output) error {
	keys, isNull, err := e.appendOutput(e.out.Keys, o)
	if m.Key = (change.Range{}); err == nil && !isNull {
		if o.form == change.FormJSON {
			keys = jsonw.EscapeSurrogates(keys, len(e.out.Keys)+len(o.start))
		}
		m.Key, m.KeyForm = orEmpty(e.out.ExtendKeys(keys)), o.form
	}
	return err
}

func (e *encoder) addShapedHeaders(sh *shape) error {
	for i := range sh.headers {
		header := change.Header{Name: sh.headers[i].name}
		keys, isNull, err := e.appendText(e.out.Keys, &sh.headers[i])
		if err != nil {
			return err
		} else if !isNull {
			header.Value = orEmpty(e.out.ExtendKeys(keys))
		}
		e.out.Headers = append(e.out.Headers, header)
	}
	return nil
}

func orEmpty(r change.Range) change.Range {
	if r.Start == r.End {
		return change.Empty
	}
	return r
}

func (e *encoder) appendOutput(dst []byte, o *output) (_ []byte, isNull bool, err error) {
	switch {
	case o.isNull:
		return dst, true, nil
	case o.converter == StringConverter && o.from == chain.Composed:
		dst, err = e.appendStruct(dst, &o.writer)
		return dst, false, err
	case o.converter == StringConverter:
		return e.appendText(dst, &o.writer)
	}
	start := len(dst) + len(o.start)
	switch dst, err = e.appendJSON(append(dst, o.start...), &o.writer); {
	case err != nil || o.form == change.FormBinary && jsonw.IsNull(dst[start:]):
		return dst, true, err
	case o.converter != "":
		return appendBigEndian(dst[:start], dst[start:], o.converter == LongConverter), false, nil
	case o.subject != nil:
		dst, err = e.avro.Replace(dst, start, o.subject)
		return dst, false, err
	case o.from == chain.Composed && !o.inKey && (e.config.Readable || e.valuesOnly):
		dst = e.appendNotesWithin(dst, start)
	}
	return closePayload(dst, o.start != nil), false, nil
}

func appendBigEndian(dst, digits []byte, long bool) []byte {
	n, _ := strconv.ParseInt(string(digits), 10, 64) // its schema is an integer's
	if long {
		return binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return binary.BigEndian.AppendUint32(dst, uint32(n))
}

// appendNotesWithin adds the notes to the object that begins at start.
func (e *encoder) appendNotesWithin(dst []byte, start int) []byte {
	if dst = dst[:len(dst)-1]; e.config.Readable {
		dst = e.notes.AppendMembers(dst, `,"__tailrace.json_nulls":`, `,"__tailrace.looked_up":`)
	} else {
		dst = e.notes.AppendInPlaceOfHeaders(dst)
	}
	if first := start + 1; bytes.HasPrefix(dst[first:], []byte(",")) { // it had no members
		dst = append(dst[:first], dst[first+1:]...)
	}
	return append(dst, '}')
}

// appendText writes a scalar without JSON's quotes.
func (e *encoder) appendText(dst []byte, w *writer) (_ []byte, isNull bool, err error) {
	start := len(dst)
	if dst, err = e.appendJSON(dst, w); err != nil || jsonw.IsNull(dst[start:]) {
		return dst[:start], true, err
	}
	return append(dst[:start], jsonw.Unquote(&e.scratch, dst[start:])...), false, nil
}

// appendStruct writes what Java's Struct.toString does.
func (e *encoder) appendStruct(dst []byte, w *writer) (_ []byte, err error) {
	dst = append(dst, "Struct{"...)
	first := len(dst)
	for i := 0; i < len(w.members) && err == nil; i++ {
		start, isNull := len(dst), false
		dst = append(append(jsonw.Comma(dst, start-first), w.members[i].name...), '=')
		if dst, isNull, err = e.appendText(dst, &w.members[i]); isNull {
			dst = dst[:start]
		}
	}
	return append(dst, '}'), err
}
