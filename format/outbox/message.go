package outbox

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	errNotTransactional = errors.New("the logical message is not transactional, so it would be published even after a rollback: " +
		"make the application pass true as the first argument of pg_logical_emit_message")
	errNoObject = errors.New("the logical message's content is not a JSON object: narrow outbox.prefix if it is no event")

	stringSchema = []byte(`{"type":"string","optional":true`)
)

// readMessage reads an event from the members of a logical message's content.
func (e *encoder) readMessage(row *change.Row) error {
	if e.batch.Txns[row.Txn].XID == 0 {
		return errNotTransactional
	}
	content, ev := e.batch.Bytes(e.batch.Image(row.After)[1]), &e.event
	if opening(content) != '{' || !isDocument(content) {
		return errNoObject
	}
	clear(ev.columns)
	ev.time, ev.schemaPrefix, ev.schemaSuffix = 0, "", ""
	for quoted, value := range jsonw.Members(content) {
		name := e.unquote(quoted)
		for place, wanted := range e.names {
			if wanted != "" && wanted == string(name) {
				ev.columns[place] = e.readMember(value)
			}
		}
	}
	for place, name := range e.names {
		if ev.columns[place].kind == missing && name != "" && e.config.needs(place) {
			return missingError("the logical message", "member "+name, place)
		}
	}
	return e.readTime(&ev.columns[timestampColumn])
}

func (e *encoder) readMember(value []byte) datum {
	switch value[0] {
	case '"':
		return datum{kind: text, data: e.unquote(value), schema: stringSchema}
	case 'n':
		return datum{kind: null, schema: stringSchema}
	}
	return e.compact(value)
}

func (e *encoder) readTime(d *datum) error {
	if d.kind == missing || d.kind == null {
		return nil
	}
	var t time.Time
	if t.UnmarshalText(d.data) != nil {
		return fmt.Errorf("member %s is not a time such as 2030-01-02T03:04:05Z: name another with --with %s", e.config.Columns.Timestamp, namingOptions[timestampColumn])
	}
	if e.event.time = t.UnixMilli(); e.event.time <= 0 {
		return fmt.Errorf("member %s: %w", e.config.Columns.Timestamp, errNoTime)
	}
	return nil
}

func (e *encoder) unquote(quoted []byte) []byte {
	start := len(e.scratch)
	e.scratch = append(e.scratch, jsonw.Unquote(&e.unquoted, quoted)...)
	return e.scratch[start:]
}

func (e *encoder) compact(value []byte) datum {
	start := len(e.scratch)
	e.scratch = jsonw.Compact(e.scratch, value, e.config.DropNulls, e.config.DropEmptyArrays)
	return datum{kind: document, data: e.scratch[start:], source: value}
}

// opening returns the first byte that is not space, or 0.
func opening(text []byte) byte {
	for _, c := range text {
		if c > ' ' {
			return c
		}
	}
	return 0
}

func isDocument(text []byte) bool { return jsonw.Valid(text) && utf8.Valid(text) }
