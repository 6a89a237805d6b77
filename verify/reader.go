package verify

import (
	"bytes"
	"errors"
	"hash/maphash"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// reader turns one side's messages into facts.
type reader struct {
	use func(fact) error

	// Memory that is only kept for reuse.
	key, value wrapping
	source     sourceBlock
	fact       fact
	values     [][]byte
}

func (r *reader) parse(t *Table, record *change.Record) event {
	p := t.messages
	if record.Value == nil {
		return event{op: change.Delete}
	}
	r.value.path = p.value.path
	content := r.value.open(record.Value)
	ev := p.envelope.parse(content, record.Key != nil, &r.source)
	if record.Padded != nil {
		ev.padded = record.Padded
	}
	if record.Elsewhere && p.envelope != canal || ev.op == 0 && record.Key != nil && !jsonw.Valid(record.Value) {
		return event{op: change.Read}
	}
	return ev
}

// take gives the facts of an event that is no truncate.
func (r *reader) take(t *Table, record *change.Record, ev *event) error {
	p := t.messages
	switch {
	case ev.op == 0, p.envelope != canal && record.Key == nil && !t.Keyless():
		return nil
	case t.Keyless():
		return r.count(t, ev)
	case ev.op == change.Update && t.Moves && ev.before != nil && !t.hidesKey():
		// The update may have left another key behind.
		old := p.appendKey(newFact(r.fact, t, remove), ev.before, ev.after)
		if r.fact = old; !bytes.Equal(old[identityAt+tableIDSize:], p.appendKey(nil, ev.after, nil)) {
			if err := r.use(old.endKey()); err != nil {
				return err
			}
		}
	}
	v := [...]verb{change.Insert: put, change.Update: merge, change.Delete: remove, change.Read: read}[ev.op]
	f := newFact(r.fact, t, v)
	if p.envelope == canal {
		f = p.appendKey(f, ev.after, ev.before)
	} else {
		r.key.path = p.key.path
		key, _ := cutValue(r.key.open(record.Key))
		if len(key) == 0 || key[0] != '{' && key[0] != '[' {
			key = record.Key
		}
		f = append(f, key...)
	}
	if f = f.endKey(); v != remove {
		r.split(p, ev.after)
		for i, value := range r.values {
			f = f.with(cellOf(t, i, value, record, ev))
		}
	}
	r.fact = f
	return r.use(f)
}

// appendKey makes a key of a row's members, or where it lacks one, of another's.
func (p *tableMessages) appendKey(dst fact, row, other []byte) fact {
	dst = append(dst, '{')
	for i, name := range p.keyNames {
		value := valueOf(row, string(name))
		if value == nil {
			value = valueOf(other, string(name))
		}
		dst = append(append(append(jsonw.Comma(dst, i), name...), ':'), value...)
	}
	return append(dst, '}')
}

// split sets values to those of a row, by cell.
func (r *reader) split(p *tableMessages, row []byte) {
	r.values = append(r.values[:0], make([][]byte, len(p.names))...)
	r.overlay(p, row)
}

func (r *reader) overlay(p *tableMessages, row []byte) {
	next := 0
	for m := membersOf(row); m.next(); {
		i, known := next, true
		if i >= len(p.names) || !bytes.Equal(m.name, p.names[i]) {
			i, known = p.members[string(m.name)]
		}
		if known {
			r.values[i], next = m.value, i+1
		}
	}
}

func cellOf(t *Table, i int, value []byte, record *change.Record, ev *event) cell {
	switch {
	case record.Elsewhere:
		return vague
	case ev.after == nil:
		return foreign
	case value == nil:
		return hole
	case ev.padded != nil && lists(ev.padded, t.messages.names[i]):
		return standIn(&t.Table.Columns[t.compared[i]], value, ev.op)
	case jsonw.IsNull(value):
		return null
	}
	return digest(value)
}

// standIn tells a value that was not logged from the two that a format may be unable to write.
func standIn(c *change.Column, value []byte, op change.Op) cell {
	switch {
	case c.Type == change.JSON && jsonw.IsNull(value):
		return jsonNull
	case op != change.Update && c.Type.IsMoment(): // a zero date
		return vague
	}
	return hole
}

var errNoOldRow = errors.New("it has no key, and some of its updates have no old row")

// count gives the facts of a table without a key.
func (r *reader) count(t *Table, ev *event) error {
	if ev.op == change.Update && ev.before == nil && t.messages.origin.table != nil {
		t.Refuse(errNoOldRow)
	}
	if r.split(t.messages, ev.after); ev.after != nil {
		if err := r.use(r.wholeRow(t, increase)); err != nil {
			return err
		}
	}
	if ev.before == nil {
		return nil
	}
	r.overlay(t.messages, ev.before)
	return r.use(r.wholeRow(t, decrease))
}

// longestShown is the size past which a value in a row without a key gives way to its digest.
const longestShown = 64

// wholeRow gives a message that is older than a column its default, and leaves out the NULLs.
func (r *reader) wholeRow(t *Table, v verb) fact {
	f, n := append(newFact(r.fact, t, v), '{'), 0
	for i, value := range r.values {
		if value == nil {
			value = t.messages.defaults[i]
		}
		if value == nil || jsonw.IsNull(value) {
			continue
		}
		if f, n = append(append(jsonw.Comma(f, n), t.messages.names[i]...), ':'), n+1; len(value) > longestShown {
			f = append(appendDigest(append(f, '"'), value), '"')
		} else {
			f = append(f, value...)
		}
	}
	r.fact = append(f, '}').endKey()
	return r.fact
}

func appendDigest(dst, long []byte) []byte {
	return strconv.AppendUint(append(dst, "…"...), maphash.Bytes(seed, long), 36)
}
