package verify

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// envelope is how a format's values are laid out.
type envelope uint8

const (
	// beforeAndAfter is Debezium's, TiCDC's and CockroachDB's.
	beforeAndAfter envelope = iota
	// flat is the new row alone.
	flat
	canal
)

// envelopeOf takes the content of a copied row whose columns are all null.
func envelopeOf(content []byte) envelope {
	switch {
	case isObject(memberOf(content, `"after"`)):
		return beforeAndAfter
	case string(valueOf(content, `"isDdl"`)) == "false":
		return canal
	}
	return flat
}

// event is what a message says. Its parts are JSON, and nil if they are absent.
type event struct {
	// op is 0 for a message about no row. An Update may also be an insert, in a format that does not say.
	op            change.Op
	before, after []byte
	padded        []byte
	origin        origin
}

type origin struct{ feed, schema, table []byte }

// sourceBlock is the last one that was read. The copied rows of a batch all have the same.
type sourceBlock struct {
	text []byte
	origin
}

// take returns the text after a source block.
func (s *sourceBlock) take(text []byte) []byte {
	if len(s.text) > 0 && bytes.HasPrefix(text, s.text) {
		return text[len(s.text):]
	}
	block, rest := cutValue(text)
	s.text, s.origin = append(s.text[:0], block...), origin{}
	s.parse(s.text)
	return rest
}

func (e envelope) parse(content []byte, hasKey bool, source *sourceBlock) (ev event) {
	switch e {
	case flat:
		ev = event{op: change.Update, after: content, padded: memberOf(memberOf(content, `"__tailrace.json_nulls"`), `"after"`)}
		if string(valueOf(content, `"__deleted"`)) == `"true"` {
			ev = event{op: change.Delete, before: content}
		}
	case canal:
		ev.parseCanal(content)
	case beforeAndAfter:
		ev.parseImages(content, hasKey, source)
	}
	return ev
}

func (ev *event) parseImages(content []byte, hasKey bool, source *sourceBlock) {
	var letter, statement []byte
	hasAfter := false
	for m := membersOf(content); m.nextName(); {
		if string(m.name) == `"source"` && isObject(m.rest) {
			m.rest = source.take(m.rest)
			ev.origin = source.origin
			continue
		}
		switch m.value, m.rest = cutValue(m.rest); string(m.name) {
		case `"before"`:
			ev.before = objectOrNil(m.value)
		case `"after"`:
			ev.after, hasAfter = objectOrNil(m.value), true
		case `"op"`:
			letter = m.value
		case `"ddl"`:
			statement = m.value
		case `"json_nulls"`:
			ev.padded = memberOf(m.value, `"after"`)
		}
	}
	switch {
	case ev.after != nil && string(letter) == `"r"`:
		ev.op = change.Read
	case ev.after != nil && string(letter) == `"c"`:
		ev.op = change.Insert
	case ev.after != nil:
		ev.op = change.Update
	case string(letter) == `"t"`, len(statement) > 9 && bytes.EqualFold(statement[:9], []byte(`"truncate`)):
		ev.op = change.Truncate
	case ev.before != nil, hasAfter && hasKey:
		ev.op = change.Delete
	case hasAfter && letter == nil: // a CloudEvent, whose letter is an attribute
		ev.op = change.Truncate
	}
}

func objectOrNil(value []byte) []byte {
	if isObject(value) {
		return value
	}
	return nil
}

// parse stops at the table, which every format has after the other names.
func (o *origin) parse(source []byte) {
	for m := membersOf(source); o.table == nil && m.next(); {
		switch string(m.name) {
		case `"name"`:
			o.feed = m.value
		case `"db"`:
			if o.schema == nil {
				o.schema = m.value
			}
		case `"schema"`:
			if !jsonw.IsNull(m.value) {
				o.schema = m.value
			}
		case `"table"`:
			o.table = m.value
		}
	}
}

func (ev *event) parseCanal(content []byte) {
	first := func(array []byte) []byte {
		m := membersOf(array)
		m.next()
		return objectOrNil(m.value)
	}
	var kind []byte
	for m := membersOf(content); m.next(); {
		switch string(m.name) {
		case `"database"`:
			ev.origin.schema = m.value
		case `"table"`:
			ev.origin.table = m.value
		case `"type"`:
			kind = m.value
		case `"old"`:
			ev.before = first(m.value)
		case `"data"`:
			ev.after = first(m.value)
		}
	}
	switch string(kind) {
	case `"INSERT"`:
		ev.op = change.Insert
	case `"UPDATE"`:
		ev.op = change.Update
	case `"DELETE"`:
		ev.op, ev.before, ev.after = change.Delete, ev.after, nil
	case `"TRUNCATE"`:
		ev.op = change.Truncate
	}
}
