package cockroach

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// jsonNullsHeader, with the name of an image, lists its columns whose null is JSON's and not SQL's.
const jsonNullsHeader = "__tailrace.json_nulls"

// Header is a header of every message.
type Header struct{ Name, Value string }

// ParseHeaders reads the JSON object of extra_headers.
func ParseHeaders(text string) ([]Header, error) {
	var out change.Messages
	if !jsonw.Valid([]byte(text)) || !new(printer).addHeaders(&out, []byte(text)) {
		return nil, errors.New(`it must be a JSON object, such as {"region": "eu"}`)
	}
	var headers []Header
	for _, h := range out.Headers {
		headers = append(headers, Header{h.Name, string(out.Key(h.Value))})
	}
	return headers, nil
}

// takeHeadersColumn removes it from the row.
func (p *plan) takeHeadersColumn(name string) error {
	if p.headers = -1; name == "" {
		return nil
	}
	i := slices.IndexFunc(p.Row, func(f connect.Field) bool { return f.Column.Name == name })
	if i < 0 || p.Row[i].Column.Type != change.JSON {
		return fmt.Errorf("the table has no JSON column %s: correct headers_json_column_name, or leave the table out with --tables", name)
	}
	p.headers = p.Row[i].Index
	p.Row = slices.Delete(p.Row, i, i+1)
	return nil
}

func (e *encoder) addHeaders(ev *event) (change.Range, error) {
	out, start := e.out, len(e.out.Headers)
	if i := e.plan.headers; i >= 0 && ev.after != nil && ev.after[i].Kind == change.Span {
		if document := e.batch.Bytes(ev.after[i]); !jsonw.Valid(document) || !e.types.addHeaders(out, document) {
			return change.Range{}, fmt.Errorf("column %s gives the headers, and holds no JSON object: "+
				"leave out headers_json_column_name until the feed is past this change", e.config.HeadersColumn)
		}
	}
	e.addExtraHeaders()
	if e.plan.avro != nil {
		e.notes.AddPaddingHeaders(out)
	} else {
		e.notes.Before.AddHeader(out, jsonNullsHeader+".before")
		e.notes.After.AddHeader(out, jsonNullsHeader+".after")
	}
	e.notes.AddLookedUpHeader(out)
	return change.Range{Start: start, End: len(out.Headers)}, nil
}

func (e *encoder) addExtraHeaders() {
	for _, h := range e.config.ExtraHeaders {
		e.out.AddHeader(h.Name, append(e.out.Keys, h.Value...))
	}
}

// addHeaders adds one for each member of a valid document that is not null. It reports false unless the document is an
// object or null.
func (p *printer) addHeaders(out *change.Messages, document []byte) bool {
	start := len(out.Keys)
	out.Keys, _ = p.print(out.Keys, document)
	text := out.Keys[start:]
	if text[0] != '{' {
		return string(text) == "null"
	}
	for p.rest = text[len("{"):]; len(p.rest) > len("}"); p.take(',') {
		p.take('"')
		name := out.Key(out.ExtendKeys(unescape(out.Keys, p.stringBody())))
		p.take(':')
		var keys []byte
		if p.take('"') {
			keys = unescape(out.Keys, p.stringBody())
		} else if keys = p.value(out.Keys); string(keys[len(out.Keys):]) == "null" {
			continue
		}
		out.AddHeader(unsafe.String(unsafe.SliceData(name), len(name)), keys) // Keys does not change while the message lives
	}
	return true
}
