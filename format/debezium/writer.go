package debezium

import (
	"bytes"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// writer is a chain.Node that is ready to be written.
type writer struct {
	from chain.Origin
	// inKey says that a column must not be padded.
	inKey bool
	part  part
	// label is a comma, the name as a JSON string, and a colon.
	label   []byte
	members []writer
	field   connect.Field
	// sought comes before a member of the envelope, which is nearly always where it was last.
	sought []byte
	last   int
	// path leads into any other message, by names as JSON strings.
	path                    [][]byte
	name, text, mask, unset string
}

func newWriter(n *chain.Node, p *connect.Plan, inKey bool) writer {
	w := writer{
		from: n.From, inKey: inKey, label: append(jsonw.Name([]byte(","), n.Field), ':'),
		name: n.Field, text: n.Text, mask: n.Mask, unset: n.Unset,
	}
	switch n.From {
	case chain.Composed:
		for i := range n.Members {
			w.members = append(w.members, newWriter(&n.Members[i], p, inKey))
		}
	case chain.KeyColumn:
		w.field = p.Key[n.Index]
	case chain.Before, chain.After:
		if w.field = p.Row[n.Index]; n.Field != "" {
			w.field = w.field.Renamed(n.Field)
		}
	case chain.Rendered:
		w.part = part(n.Index)
		for _, name := range n.Path {
			if w.part < payloadPart {
				w.sought = append(jsonw.Name(nil, name), ':')
			} else {
				w.path = append(w.path, jsonw.Name(nil, name))
			}
		}
	}
	return w
}

// joinTop writes the envelope's operation and times in one piece, if they are all as they were.
func (w *writer) joinTop() {
	for at := 0; at+len(topFields) <= len(w.members); at++ {
		if slices.EqualFunc(w.members[at:at+len(topFields)], topFields, func(m writer, s connect.Schema) bool {
			return m.part == topPart && m.name == s.Field && m.mask == "" && bytes.Equal(m.sought, m.label[1:])
		}) {
			w.members = slices.Replace(w.members, at, at+len(topFields), writer{from: chain.Rendered, part: topPart, label: []byte(",")})
		}
	}
}

// current is the event that writers take their values from.
type current struct {
	event
	row *change.Row
	// texts holds the parts whose bits are set in rendered.
	texts    [partCount][]byte
	rendered uint8
}

func (c *current) start(row *change.Row, ev event) { c.event, c.row, c.rendered = ev, row, 0 }

func (c *current) imageOf(from chain.Origin) []change.Value {
	switch from {
	case chain.Before:
		return c.before
	case chain.After:
		return c.after
	}
	return c.keyed()
}

func (e *encoder) appendJSON(dst []byte, w *writer) (_ []byte, err error) {
	start := len(dst)
	switch w.from {
	case chain.Composed:
		return e.appendObject(dst, w)
	case chain.Constant:
		dst = append(dst, w.text...)
	case chain.Rendered:
		dst, err = e.appendRendered(dst, w)
	default:
		switch image := e.current.imageOf(w.from); {
		case w.mask != "" && image[w.field.Index].Kind != change.Null && image[w.field.Index].Kind != change.NotLogged:
			return append(dst, w.mask...), nil
		case w.inKey:
			dst, err = w.field.AppendKeyValue(dst, e.batch, image)
		case w.from == chain.Before:
			dst, err = w.field.AppendValue(dst, e.batch, image[w.field.Index], false, &e.notes.Before)
		default:
			dst, err = w.field.AppendValue(dst, e.batch, image[w.field.Index], true, &e.notes.After)
		}
	}
	if w.mask != "" && err == nil && !jsonw.IsNull(dst[start:]) {
		dst = append(dst[:start], w.mask...)
	}
	return dst, err
}

func (e *encoder) appendObject(dst []byte, w *writer) (_ []byte, err error) {
	start := len(dst)
	for i := 0; i < len(w.members) && err == nil; i++ {
		switch m := &w.members[i]; {
		case m.field.Omit && !m.inKey && e.current.imageOf(m.from)[m.field.Index].Kind == change.NotLogged:
		case m.from == chain.After && m.mask == "" && !m.inKey: // as most are
			dst, err = m.field.AppendValue(append(dst, m.label...), e.batch, e.current.after[m.field.Index], true, &e.notes.After)
		default:
			dst, err = e.appendJSON(append(dst, m.label...), m)
		}
	}
	if len(dst) == start {
		return append(dst, "{}"...), err
	}
	dst[start] = '{'
	return append(dst, '}'), err
}

func (e *encoder) appendRendered(dst []byte, w *writer) ([]byte, error) {
	value, err := e.textOf(w.part)
	if w.sought != nil {
		value = w.scalarIn(value)
	}
	for i := 0; i < len(w.path) && err == nil && !jsonw.IsNull(value); i++ {
		value = memberOf(value, w.path[i])
	}
	if string(value) == w.unset {
		value = jsonNull
	}
	return append(dst, value...), err
}

var jsonNull = []byte("null")

// scalarIn reads an object of scalars. What it seeks cannot be inside a string, where its second quote would be escaped.
func (w *writer) scalarIn(object []byte) []byte {
	if w.last > len(object) || !bytes.HasPrefix(object[w.last:], w.sought) {
		at := bytes.Index(object, w.sought)
		if at < 0 {
			return jsonNull
		}
		w.last = at
	}
	value, _ := jsonw.CutScalar(object[w.last+len(w.sought):])
	return value
}

func memberOf(object, name []byte) []byte {
	for other, value := range jsonw.Members(object) {
		if bytes.Equal(other, name) {
			return value
		}
	}
	return jsonNull
}

// textOf renders a part of the current event, once.
func (e *encoder) textOf(p part) (_ []byte, err error) {
	c := &e.current
	if c.rendered&(1<<p) == 0 {
		text := c.texts[p][:0]
		switch p {
		case topPart:
			text = append(append(append(text, `"op":"`...), c.op.Letter()...), e.times...)
		case transactionPart:
			text = e.appendTransaction(text, c.row)
		case sourcePart:
			text = e.appendSource(text, c.row)
		case eventPart:
			text = e.appendID(text, c.row)
		default:
			text, err = e.appendLogicalMessage(text, c.row, c.event)
			text = append(text, '}')
		}
		c.texts[p], c.rendered = text, c.rendered|1<<p
	}
	return c.texts[p][partLabels[p]:], err
}

// partLabels has the length of what comes before each part's value.
var partLabels = [partCount]int{transactionPart: len(`,"transaction":`), sourcePart: len(`"source":`)}
