package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

// Malformed matches an error that is a message's own, and not the Output's.
type Malformed struct{ error }

// Decode appends the rows of any message but a DDL one to the open transaction.
// It may look at the records that follow in its partition.
func (d *Decoder) Decode(m *Message, ahead []*kgo.Record) error {
	row := change.Row{Offset: uint64(m.Offset)}
	var err error
	switch {
	case m.Kind == Truncate:
		row.Op, row.Table = change.Truncate, m.Table.latest()
		d.out.Batch()
	case m.Kind == Logical:
		err = d.decodeLogical(m, &row)
	case m.Producer == Canal:
		return d.decodeCanal(m)
	default:
		if err = d.split(m, ahead); err == nil {
			err = d.build(m, &row)
		}
	}
	if err != nil {
		return Malformed{err}
	}
	return d.out.Append(row)
}

// Retract appends the delete of the new row of one of Debezium's changes.
func (d *Decoder) Retract(m *Message) error {
	var row change.Row
	err := d.split(m, nil)
	if err == nil {
		err = d.build(m, &row)
	}
	if err != nil {
		return Malformed{err}
	}
	return d.out.Append(change.Row{Table: row.Table, Op: change.Delete, Before: row.After, Offset: uint64(m.Offset), Index: 1})
}

// latest returns the table's last version, which may have no columns.
func (t *Table) latest() *change.Table {
	switch {
	case t.Layout != nil:
		return t.Layout.table
	case t.Declared != nil:
		return t.Declared
	}
	return &change.Table{TableName: t.TableName}
}

func (d *Decoder) decodeLogical(m *Message, row *change.Row) error {
	b := d.out.Batch()
	image, values := b.NewImage(2)
	prefix, content := memberOf(m.content, "prefix"), either(memberOf(m.content, "content"), []byte(`""`))
	var ok bool
	if values[0] = b.Add(textOf(prefix)); begins(prefix, '"') {
		values[1], ok = d.readerOf(&field{Column: change.MessageTable.Columns[1], Form: binaryForms[d.config.Binary]})(b, content)
	}
	if row.Op, row.Table, row.After = change.Emit, change.MessageTable, image; !ok {
		return errors.New("its logical message lacks a prefix, or has content in another binary.handling.mode: give that with --with source.binary.handling.mode")
	}
	return nil
}

// split takes apart a message's images and its key.
func (d *Decoder) split(m *Message, ahead []*kgo.Record) error {
	var hasBefore, hasAfter bool
	d.before, hasBefore = appendMembers(d.before[:0], m.before)
	d.after, hasAfter = appendMembers(d.after[:0], m.after)
	switch {
	case !hasBefore && !isAbsent(m.before):
		return errors.New("its before is not an object")
	case len(d.after) == 0 && m.Op != change.Delete, !hasAfter && !isAbsent(m.after):
		return errors.New("its after is not an object with columns")
	}
	unwrapped := m.meta != nil || d.config.Unwrapped != ""
	if unwrapped {
		d.after = slices.DeleteFunc(d.after, func(c member) bool { return string(c.name) == metaName })
	}
	if err := d.splitKey(m, ahead); err != nil {
		return err
	}
	if unwrapped {
		if err := d.settleUnwrapped(m); err != nil {
			return err
		}
	}
	if m.Op == change.Delete && len(d.before)+len(d.key) == 0 {
		return errors.New("it is a delete with neither a key nor an old row")
	}
	return nil
}

func (d *Decoder) splitKey(m *Message, ahead []*kgo.Record) (err error) {
	key, isObject, isArray := m.Key, false, false
	if m.Producer == Cockroach && m.key != nil {
		key = m.key
	}
	if d.key, isObject = appendMembers(d.key[:0], key); isObject {
		if payload := valueOf(d.key, "payload"); isWrapper(m, d.key, payload) {
			d.key, _ = appendMembers(d.key[:0], payload)
		}
	} else if d.key, isArray = appendElements(d.key[:0], key); isArray && m.Producer == Cockroach {
		err = d.nameKey(m, ahead)
	} else if d.key = d.key[:0]; m.Table.givenKey == nil && (m.Producer == Cockroach || len(key) > 0 && string(key) != "null") {
		return fmt.Errorf("its key is not JSON that lists columns: have the producer write JSON keys, or give --with source.key.columns=%s:COLUMN[,COLUMN]", m.Table.TableName)
	}
	if len(d.key) > 0 && !utf8.Valid(key) {
		return errors.New("its key is not UTF-8 text")
	}
	d.keyNames = d.keyNames[:0]
	for _, c := range d.key {
		d.keyNames = append(d.keyNames, c.name)
	}
	return err
}

func isWrapper(m *Message, key []member, payload []byte) bool {
	if !begins(payload, '{') && !begins(payload, 'n') {
		return false
	}
	schema := valueOf(key, "schema")
	return len(key) == 1 && m.Producer == TiCDC || len(key) == 2 && (begins(schema, '{') || begins(schema, 'n'))
}

func (d *Decoder) decodeCanal(m *Message) error {
	d.rows, _ = appendElements(d.rows[:0], m.after)
	d.oldRows, _ = appendElements(d.oldRows[:0], m.before)
	if len(d.rows) == 0 {
		return Malformed{errors.New("its data lists no rows")}
	}
	d.key, _ = appendElements(d.key[:0], m.keyNames)
	d.keyNames = d.keyNames[:0]
	for _, name := range d.key {
		d.keyNames = append(d.keyNames, textOf(name.value))
	}
	d.key = d.key[:0]
	for i, data := range d.rows {
		d.before = d.before[:0]
		if d.after, _ = appendMembers(d.after[:0], data.value); len(d.after) == 0 {
			return Malformed{errors.New("a row of its data is not an object with columns")}
		}
		if m.Op == change.Delete {
			d.before, d.after = d.after, d.before
		} else if m.Op == change.Update && i < len(d.oldRows) {
			// What old leaves out has not changed. Of two members with one name, the later counts.
			d.before, _ = appendMembers(append(d.before, d.after...), d.oldRows[i].value)
		}
		row := change.Row{Offset: uint64(m.Offset), Index: uint32(i)}
		if err := d.build(m, &row); err != nil {
			return Malformed{err}
		}
		if err := d.out.Append(row); err != nil {
			return err
		}
	}
	return nil
}

// build makes a row of the members that have been split off.
func (d *Decoder) build(m *Message, row *change.Row) (err error) {
	t := m.Table
	if database := m.Database(); len(database) > 0 && string(database) != t.Database {
		if t.Database != "" {
			return fmt.Errorf("it is from database %s, and table %s has so far come from %s: run a feed for each database", database, t.TableName, t.Database)
		}
		t.Database = string(database)
	}
	if t.givenKey != nil {
		d.keyNames = append(d.keyNames[:0], t.givenKey...)
	}
	if t.Layout == nil || !d.fits(t.Layout, m) {
		if err := d.relayOut(m); err != nil {
			return err
		}
	}
	l, b := t.Layout, d.out.Batch()
	row.Table, row.Op = l.table, m.Op
	keyed, otherKey := l.after, "__debezium.oldkey"
	if m.Op == change.Delete {
		keyed, otherKey = l.before, "__debezium.newkey"
	}
	d.blankPadding(m, l)
	for i, value := range l.key {
		if keyed[i] == nil {
			keyed[i] = value
		}
	}
	if m.Op == change.Delete || m.Op == change.Update && len(d.before) > 0 {
		if row.Before, err = d.image(b, l, l.before, m.jsonNullsIn("before")); err != nil {
			return err
		}
	}
	if m.Op != change.Delete {
		if row.After, err = d.image(b, l, l.after, m.jsonNullsIn("after")); err != nil {
			return err
		}
	}
	if len(m.Headers) == 0 {
		return nil
	}
	for _, i := range d.listed(l, m.header("__tailrace.looked_up")) {
		if m.Op != change.Delete {
			b.Image(row.After)[i].LookedUp, row.LookedUp = true, true
		}
	}
	// The other key is only a hint, which a header in another converter's notation does not give.
	if d.key, _ = appendMembers(d.key[:0], m.header(otherKey)); len(d.key) == len(l.Key) && l.place(d.key, l.key, &l.keyOrder) && len(d.key) > 0 &&
		!slices.ContainsFunc(l.Key, func(i int) bool { return l.key[i] == nil }) && utf8.Valid(m.header(otherKey)) {
		row.OtherKey, _ = d.image(b, l, l.key, nil)
	}
	return nil
}

// jsonNullsIn returns Tailrace's list of an image's columns whose null is JSON's and not SQL's.
func (m *Message) jsonNullsIn(image string) []byte {
	switch {
	case m.jsonNulls != nil:
		return memberOf(m.jsonNulls, image)
	case m.Producer == Cockroach && len(m.Headers) > 0:
		return m.header("__tailrace.json_nulls." + image)
	}
	return nil
}

// listed returns the places of the columns that a JSON array names.
func (d *Decoder) listed(l *layout, names []byte) (places []int) {
	if names == nil {
		return nil
	}
	d.notes, _ = appendElements(d.notes[:0], names)
	for _, name := range d.notes {
		if i, known := l.places[string(textOf(name.value))]; known {
			places = append(places, i)
		}
	}
	return places
}

func (d *Decoder) image(b *change.Batch, l *layout, members [][]byte, jsonNulls []byte) (change.Image, error) {
	image, values := b.NewImage(len(members))
	for i, value := range members {
		switch {
		case value == nil:
		case value[0] == 'n':
			values[i].Kind = change.Null
		default:
			var ok bool
			if values[i], ok = l.readers[i](b, value); !ok {
				f := &l.Fields[i]
				return change.Image{}, fmt.Errorf("column %s of table %s is declared as %s, and holds a value that is not one%s", f.Name, l.table.TableName, f.SQLType, formHints[f.Form])
			}
		}
	}
	for _, i := range d.listed(l, jsonNulls) {
		if l.Fields[i].Type == change.JSON {
			values[i] = b.Add([]byte("null"))
		}
	}
	return image, nil
}

// blankPadding takes out the values that only stand in for columns that were not logged.
func (d *Decoder) blankPadding(m *Message, l *layout) {
	if len(m.Headers) > 0 {
		for _, i := range d.listed(l, m.header("__tailrace.padding.before")) {
			l.before[i] = nil
		}
		for _, i := range d.listed(l, m.header("__tailrace.padding.after")) {
			l.after[i] = nil
		}
	}
	if m.Producer != Debezium || m.isOurs() {
		return
	}
	for _, image := range [...][][]byte{l.before, l.after} {
		for i, value := range image {
			if len(value) >= len(d.placeholders[0]) && slices.ContainsFunc(d.placeholders, func(p []byte) bool { return bytes.Equal(p, value) }) {
				image[i] = nil
			}
		}
	}
	if string(m.source.connector) != `"postgresql"` || len(l.Key) == 0 {
		return
	}
	// By default PostgreSQL logs only the key of a deleted row, and Debezium pads the rest without saying so.
	t, padded := m.Table, m.Op == change.Delete
	if hasOld := len(d.before) > 0; m.Op == change.Update && t.WholeOldRows != hasOld {
		t.WholeOldRows = hasOld
		d.remember(t)
	}
	for i, value := range l.before {
		padded = padded && (slices.Contains(l.Key, i) || l.Fields[i].couldPad(value) || l.Fields[i].Loose && !t.WholeOldRows)
	}
	for i := range l.before {
		if padded && !slices.Contains(l.Key, i) {
			l.before[i] = nil
		}
	}
}
