package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	metaName = "__crdb__"
	// rowID is the key of a table that has none of its own.
	rowID = "rowid"
)

// scanWrapped takes the wrapped and enriched envelopes.
func (d *Decoder) scanWrapped(m *Message) error {
	switch {
	case isAbsent(m.after):
		m.Op = change.Delete
	case string(m.op) == `"u"`, !isAbsent(m.before):
		m.Op = change.Update
	case string(m.op) == `"c"`, m.before != nil:
		m.Op = change.Insert
	default: // it may be either
		m.Op = change.Read
	}
	m.updated = either(m.updated, m.source.commit)
	return d.scanChangefeed(m)
}

func (d *Decoder) scanUnwrapped(m *Message) error {
	meta := m.meta
	m.parts = parts{
		meta: meta, updated: memberOf(meta, "updated"), resolved: memberOf(meta, "resolved"), topic: memberOf(meta, "topic"), key: memberOf(meta, "key"),
	}
	switch m.Op, m.after = change.Read, bytes.TrimSpace(m.Value); {
	case !isAbsent(m.after):
	case d.config.Unwrapped == Row:
		m.Op = change.Delete
	default:
		return errors.New("it has no value, which is a delete only in a changefeed's row envelope: for that give --with source.envelope=row; key_only cannot be read")
	}
	return d.scanChangefeed(m)
}

func (d *Decoder) scanChangefeed(m *Message) error {
	m.Producer, m.Dialect, m.Kind = Cockroach, change.Postgres, Change
	if stamp := either(m.resolved, m.updated); stamp != nil {
		nanos, logical, _ := bytes.Cut(textOf(stamp), []byte("."))
		m.Place.Major, m.Place.Minor = count(nanos), count(logical)
		if m.Stamped, m.Time, m.ID = true, int64(m.Place.Major/1000), m.updated; m.Place.Major == 0 {
			return fmt.Errorf("its timestamp is %.40s, which is not of the form NANOSECONDS.COUNTER", stamp)
		}
	}
	if m.resolved != nil {
		m.Kind = Watermark
		return nil
	}
	if m.source.table == nil {
		// The name is table, or database.schema.table.
		name := textOf(m.topic)
		if name == nil {
			name = d.topic.unescaped
		}
		database, schema := []byte(nil), []byte("public")
		if rest, table, found := cutLast(name); found {
			if database, schema, found = cutLast(rest); !found {
				database, schema = nil, rest
			}
			name = table
		}
		m.Table = d.tableNamed(schema, name)
		m.source.database = database
	} else {
		m.Table = d.tableOf(m)
	}
	return nil
}

func cutLast(name []byte) (before, after []byte, found bool) {
	dot := bytes.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:], dot >= 0
}

var topicEscape = regexp.MustCompile(`_u[0-9a-fA-F]{2,8}_`)

func unescapeTopic(topic string) string {
	return topicEscape.ReplaceAllStringFunc(topic, func(escape string) string {
		code, _ := strconv.ParseInt(strings.Trim(escape, "_u"), 16, 32)
		return string(rune(code))
	})
}

// nameKey names the values of a key that is an array: as before while the row agrees, and otherwise by finding the
// only columns that hold them, in this message and those that follow.
func (d *Decoder) nameKey(m *Message, ahead []*kgo.Record) error {
	row := d.after
	if len(row) == 0 {
		row = d.before
	}
	names := m.Table.givenKey
	if l := m.Table.Layout; names == nil && l != nil && len(l.Key) == len(d.key) {
		names = l.keyNames
		for i, name := range names {
			if value := valueOf(row, string(name)); value != nil && !bytes.Equal(value, d.key[i].value) {
				names = nil
			}
		}
	}
	if names == nil {
		names = d.findKey(m, row, ahead)
	}
	if len(names) != len(d.key) {
		return fmt.Errorf("its key lists %d values, and the rows do not show which columns they are: give --with source.key.columns=%s:COLUMN[,COLUMN]",
			len(d.key), m.Table.TableName)
	}
	for i, name := range names {
		d.key[i].name = name
	}
	return nil
}

func (d *Decoder) findKey(m *Message, row []member, ahead []*kgo.Record) (names [][]byte) {
	var candidates [][]member
	// narrow reports whether there is nothing more to learn.
	narrow := func(key, row []member) bool {
		if len(row) == 0 || len(key) != len(d.key) {
			return false
		}
		for len(candidates) < len(key) {
			candidates = append(candidates, slices.Clone(row))
		}
		for i := range key {
			candidates[i] = slices.DeleteFunc(candidates[i], func(c member) bool { return !bytes.Equal(valueOf(row, string(c.name)), key[i].value) })
		}
		return !slices.ContainsFunc(candidates, func(c []member) bool { return len(c) > 1 })
	}
	var next Message
	for settled := narrow(d.key, row); !settled && len(ahead) > 0; ahead = ahead[1:] {
		if d.Scan(&next, ahead[0]) == nil && next.Table == m.Table {
			key, _ := appendElements(nil, either(next.key, next.Key))
			row, _ := appendMembers(nil, either(next.after, next.before))
			settled = narrow(key, row)
		}
	}
	for _, c := range candidates {
		switch {
		case len(c) == 1:
			names = append(names, c[0].name)
		case len(c) == 0 && len(candidates) == 1:
			names = append(names, []byte(rowID))
		}
	}
	return names
}

// settleUnwrapped tells a bare delete, which is a row with nothing but its key.
func (d *Decoder) settleUnwrapped(m *Message) error {
	isKey := func(c member) bool { return valueOf(d.key, string(c.name)) != nil }
	switch {
	case m.Op == change.Delete, d.config.Unwrapped == Row, slices.ContainsFunc(d.after, func(c member) bool { return !isAbsent(c.value) && !isKey(c) }):
		return nil
	case !slices.ContainsFunc(d.after, func(c member) bool { return !isKey(c) }):
		return errors.New("its row has no columns but its key, so the bare envelope cannot tell a write from a delete: use the wrapped envelope, " +
			"or give --with source.envelope=row if that is the changefeed's")
	case d.config.Unwrapped == "":
		return errors.New("its row is NULL but for its key: give --with source.envelope=bare if that is a delete, as in a changefeed's bare envelope, " +
			"or source.envelope=row if it is a write")
	}
	m.Op, d.after = change.Delete, d.after[:0]
	return nil
}
