package outbox

import (
	"encoding/base64"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// addToKeys writes a key or a header's value.
func (e *encoder) addToKeys(d *datum, converter Converter) (change.Range, change.Form, error) {
	start := len(e.out.Keys)
	keys, form, err := e.convert(e.out.Keys, d, converter, "")
	if form == change.FormJSON {
		keys = jsonw.EscapeSurrogates(keys, start) // a key's bytes choose its partition
	}
	return orEmpty(e.out.ExtendKeys(keys), d), form, err
}

// orEmpty keeps the empty string from passing for null, which in a value would be a tombstone.
func orEmpty(r change.Range, d *datum) change.Range {
	if r.Start == r.End && d.kind != null {
		return change.Empty
	}
	return r
}

func (e *encoder) addValue(m *change.Message, row *change.Row) (err error) {
	if e.describer != nil {
		return e.addCloudEvent(m, row)
	}
	var values []byte
	values, m.ValueForm, err = e.appendValue(e.out.Values)
	m.Value = orEmpty(e.out.ExtendValues(values), &e.event.columns[payloadColumn])
	return err
}

func (e *encoder) appendValue(dst []byte) (_ []byte, form change.Form, err error) {
	c, payload := &e.config, e.event.columns[payloadColumn]
	if c.Expand && c.Value != Raw && payload.kind == text {
		if first := opening(payload.data); (first == '{' || first == '[') && isDocument(payload.data) {
			payload = e.compact(payload.data)
		}
	}
	if e.wrapped {
		dst, err = e.appendEnvelope(dst, &payload)
	} else if dst, form, err = e.convert(dst, &payload, c.Value, c.Columns.Payload); err != nil {
		err = fmt.Errorf("column %s: %w", c.Columns.Payload, err)
	}
	return dst, form, err
}

// convert takes the name that the schema of a document is to have.
func (e *encoder) convert(dst []byte, d *datum, converter Converter, name string) (_ []byte, _ change.Form, err error) {
	switch {
	case converter == WithSchema:
		dst = append(e.appendSchema(append(dst, `{"schema":`...), d, name), `},"payload":`...)
		dst, err = d.appendJSON(dst)
		return append(dst, '}'), change.FormJSON, err
	case converter == JSON:
		dst, err = d.appendJSON(dst)
		return dst, change.FormJSON, err
	case d.kind == binary && converter == Raw:
		return append(dst, d.data...), change.FormBinary, nil
	}
	return e.appendText(dst, d), change.FormText, nil
}

func (d *datum) appendJSON(dst []byte) ([]byte, error) {
	switch d.kind {
	case null:
		return append(dst, "null"...), nil
	case text:
		return connect.AppendText(dst, d.data)
	case binary:
		return jsonw.Base64(dst, d.data), nil
	}
	return append(dst, d.data...), nil
}

func (e *encoder) appendText(dst []byte, d *datum) []byte {
	switch d.kind {
	case binary:
		return base64.StdEncoding.AppendEncode(dst, d.data)
	case literal:
		return append(dst, jsonw.Unquote(&e.unquoted, d.data)...)
	}
	return append(dst, d.data...)
}

// appendSchema leaves out the closing brace. A document that no schema fits becomes text.
func (e *encoder) appendSchema(dst []byte, d *datum, name string) []byte {
	if d.kind == document {
		if e.shapes.infer(d.data) {
			return e.shapes.appendSchema(dst, name)
		}
		*d = datum{kind: text, data: d.source, schema: stringSchema}
	}
	return append(dst, d.schema...)
}

// appendEnvelope writes the payload together with the columns that are placed beside it.
func (e *encoder) appendEnvelope(dst []byte, payload *datum) (_ []byte, err error) {
	c := &e.config
	if c.Value == WithSchema {
		if dst, err = e.appendEnvelopeSchema(append(dst, `{"schema":`...), payload); err != nil {
			return dst, err
		}
		dst = append(dst, `,"payload":`...)
	}
	if dst, err = payload.appendJSON(append(dst, `{"payload":`...)); err != nil {
		return dst, fmt.Errorf("column %s: %w", c.Columns.Payload, err)
	}
	for i, p := range c.Additional {
		if d := &e.event.columns[firstAdditional+i]; p.Place == InEnvelope && d.kind != missing {
			if dst, err = d.appendJSON(append(jsonw.Name(append(dst, ','), p.Alias), ':')); err != nil {
				return dst, fmt.Errorf("column %s: %w", p.Column, err)
			}
		}
	}
	if c.Value == WithSchema {
		dst = append(dst, '}')
	}
	return append(dst, '}'), nil
}

func (e *encoder) appendEnvelopeSchema(dst []byte, payload *datum) (_ []byte, err error) {
	c, ev := &e.config, &e.event
	dst = append(e.appendSchema(append(dst, `{"type":"struct","fields":[`...), payload, c.Columns.Payload), `,"field":"payload"}`...)
	for i, p := range c.Additional {
		if d := &ev.columns[firstAdditional+i]; p.Place == InEnvelope && d.kind != missing {
			dst = append(jsonw.Name(append(e.appendSchema(append(dst, ','), d, p.Column), `,"field":`...), p.Alias), '}')
		}
	}
	start := len(e.scratch)
	e.scratch = append(e.appendText(append(e.scratch, ev.schemaPrefix...), &ev.columns[routeColumn]), ev.schemaSuffix...)
	if dst, err = connect.AppendText(append(dst, `],"optional":false,"name":`...), e.scratch[start:]); err != nil {
		return dst, fmt.Errorf("column %s: %w", c.Columns.Route, err)
	}
	if d := &ev.columns[versionColumn]; d.kind != missing && d.kind != null {
		version, err := d.number()
		if err != nil {
			return dst, fmt.Errorf("column %s: %w", c.Columns.Version, err)
		}
		dst = jsonw.Uint(append(dst, `,"version":`...), version)
	}
	return append(dst, '}'), nil
}
