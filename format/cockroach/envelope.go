package cockroach

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// addKey writes the message's key, and sets the event's.
func (e *encoder) addKey(ev *event, image []change.Value) (change.Range, error) {
	if e.plan.avro != nil {
		keys, err := e.appendAvroKey(e.out.Keys, ev.row, image)
		return e.out.ExtendKeys(keys), err
	}
	keys := e.out.Keys
	if e.config.Schema {
		keys = append(keys, beforePayload...)
	}
	start := len(keys)
	keys, err := e.appendKey(keys, ev.row, image)
	if err != nil {
		return change.Range{}, err
	}
	ev.key = keys[start:]
	return e.out.ExtendKeys(append(keys, e.plan.keyEnd...)), nil
}

func (e *encoder) appendKey(dst []byte, row *change.Row, image []change.Value) (_ []byte, err error) {
	key, enriched := e.plan.Key, e.config.Envelope == Enriched
	switch {
	case len(key) == 0 && enriched:
		return append(e.appendRowID(append(dst, `{"`+rowID+`": `...), row), '}'), nil
	case len(key) == 0:
		return append(e.appendRowID(append(dst, '['), row), ']'), nil
	case enriched:
		return key.AppendKey(dst, e.batch, image)
	}
	dst = append(dst, '[')
	for i := range key {
		if dst, err = key[i].AppendKeyValue(separate(dst, i), e.batch, image); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

// appendRowID names an insert by its transaction and its place there, which a replay repeats.
func (e *encoder) appendRowID(dst []byte, row *change.Row) []byte {
	dst, _ = jsonw.String(dst, e.batch.Bytes(e.txn.ID))
	dst[len(dst)-1] = ':'
	return append(jsonw.Uint(dst, row.Ordinal), '"')
}

func (e *encoder) appendValue(dst []byte, ev *event) (_ []byte, err error) {
	c, p := &e.config, e.plan
	if p.avro != nil {
		return e.appendAvroValue(dst, ev)
	}
	if c.Envelope == Bare || c.Envelope == Row {
		return e.appendBare(dst, ev)
	}
	if c.Schema {
		dst = append(dst, beforePayload...)
	}
	if dst, err = p.Row.AppendAfter(append(dst, `{"after": `...), e.batch, ev.after, &e.notes); err != nil {
		return dst, err
	}
	if c.Diff {
		before, err := e.oldRow(ev)
		if err != nil {
			return dst, err
		}
		if dst, err = p.Row.AppendBefore(append(dst, `, "before": `...), e.batch, before, &e.notes); err != nil {
			return dst, err
		}
	}
	return append(append(e.appendMeta(dst, ev), '}'), p.valueEnd...), nil
}

// oldRow never lets an update pass for an insert.
func (e *encoder) oldRow(ev *event) ([]change.Value, error) {
	before := ev.before
	if before == nil && ev.op == change.Update {
		before = e.blankImage(len(ev.after), change.NotLogged)
	}
	unlogged := func(f connect.Field) bool { return before[f.Index].Kind == change.NotLogged }
	if before != nil && !e.config.PartialBefore && slices.ContainsFunc(e.plan.Row, unlogged) {
		return nil, errPartialBefore
	}
	return before, nil
}

func (e *encoder) blankImage(columns int, kind change.Kind) []change.Value {
	e.image = slices.Grow(e.image[:0], columns)[:columns]
	for i := range e.image {
		e.image[i] = change.Value{Kind: kind}
	}
	return e.image
}

// appendMeta appends the members that are not rows, each after a comma.
func (e *encoder) appendMeta(dst []byte, ev *event) []byte {
	c := &e.config
	if c.KeyInValue {
		dst = append(append(dst, `, "key": `...), ev.key...)
	}
	if c.Envelope == Enriched {
		dst = e.appendEnrichment(dst, ev)
	} else {
		if dst = e.appendMVCC(dst, ev); c.TopicInValue {
			dst = append(append(dst, `, "topic": `...), e.plan.topic...)
		}
		if c.Updated {
			dst = ev.at.append(append(dst, `, "updated": `...))
		}
	}
	if e.valuesOnly {
		dst = e.notes.AppendMembers(dst, `, "`+jsonNullsHeader+`": `, `, "`+connect.LookedUpHeader+`": `)
	}
	return dst
}

func (e *encoder) appendMVCC(dst []byte, ev *event) []byte {
	if !e.config.MVCCTimestamp {
		return dst
	}
	return ev.at.append(append(dst, `, "mvcc_timestamp": `...))
}

// bareImage gives a delete its key, and null for the rest.
func (e *encoder) bareImage(ev *event) []change.Value {
	if ev.op != change.Delete {
		return ev.after
	}
	image := e.blankImage(len(ev.before), change.Null)
	for _, i := range e.plan.keyInRow {
		image[i] = ev.before[i]
	}
	return image
}

// appendBare writes the row, and then moves the metadata, which depends on the row's notes, to its place among the names.
func (e *encoder) appendBare(dst []byte, ev *event) (_ []byte, err error) {
	p, image, start := e.plan, e.bareImage(ev), len(dst)
	if dst, err = p.Row.AppendAfter(dst, e.batch, image, &e.notes); err != nil {
		return dst, err
	}
	const label = `, "` + metaName + `": `
	meta := append(e.appendMeta(append(e.scratch[:0], label[:len(label)-1]...), ev), `}, `...)
	if e.scratch = meta; meta[len(label)-1] != ',' {
		return dst, nil
	}
	meta[len(label)-1], meta[len(label)] = ' ', '{'

	// Names that begin with a capital or a digit come first. They are written again only to be measured.
	end := len(dst)
	if dst, err = p.Row[:p.metaAt].AppendAfter(dst, e.batch, image, &e.unused); err != nil {
		return dst, err
	}
	at := start + len(dst) - end - len("}")
	switch {
	case at > start+len("{"):
		meta = meta[:len(meta)-len(", ")]
	case end > start+len("{}"):
		meta = meta[len(", "):]
	default:
		meta = meta[len(", ") : len(meta)-len(", ")]
	}
	return slices.Insert(dst[:end], at, meta...), nil
}

func (e *encoder) appendResolved(dst []byte, at timestamp) (_ []byte, err error) {
	if e.resolved != nil {
		dst, err = e.coder.AppendFrame(dst, e.resolved)
		return e.appendAvroTime(dst, at, true), err
	}
	if e.config.Envelope == Wrapped || e.config.Envelope == Enriched {
		return append(at.append(append(dst, `{"resolved":`...)), '}'), nil
	}
	return append(at.append(append(dst, `{"`+metaName+`":{"resolved":`...)), "}}"...), nil
}
