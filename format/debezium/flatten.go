package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Flat makes each change's value its new row, as Debezium's ExtractNewRecordState does.
type Flat struct {
	Deletes                   DeleteHandling
	Fields, Headers           []Addition
	FieldPrefix, HeaderPrefix string
}

// DeleteHandling says what becomes of a delete, which has no new row.
type DeleteHandling string

// Debezium's choices.
const (
	DropDeletes          DeleteHandling = "drop"
	Tombstone            DeleteHandling = "tombstone"
	DeleteToTombstone    DeleteHandling = "delete-to-tombstone"
	Rewrite              DeleteHandling = "rewrite"
	RewriteWithTombstone DeleteHandling = "rewrite-with-tombstone"
)

// Rewrites reports whether a delete's value is its old row, and every row says whether it is deleted.
func (h DeleteHandling) Rewrites() bool { return h == Rewrite || h == RewriteWithTombstone }

var errFlatTruncate = errors.New("a flattened feed has no message for a truncate, so consumers would keep the table's rows: " +
	"remove them there, and run with --with skipped.operations=t")

// flattener is an encoder's state for a Flat.
type flattener struct {
	Flat
	fields, headers []added
	// parts holds the text of the current event's envelope, but for its images.
	parts [partCount][]byte
}

func (e *encoder) newFlattener(config Flat) *flattener {
	return &flattener{Flat: config, fields: e.planAdditions(config.Fields, config.FieldPrefix), headers: e.planAdditions(config.Headers, config.HeaderPrefix)}
}

// planFlat gives a table's flat values their schema, or refuses names that would meet in them.
func (e *encoder) planFlat(p *plan, namePrefix string, key connect.Schema, columns []connect.Schema) error {
	f, s := e.flat, connect.Schema{Type: "struct", Name: namePrefix + "Value", Fields: slices.Clone(columns[:len(p.Row)])}
	if f.Deletes.Rewrites() {
		s.Fields = append(s.Fields, connect.Optional("string", "__deleted"))
	}
	for _, a := range f.fields {
		s.Fields = append(s.Fields, a.schema)
	}
	for i := len(p.Row); i < len(s.Fields); i++ {
		if name := s.Fields[i].Field; slices.ContainsFunc(s.Fields[:i], func(other connect.Schema) bool { return other.Field == name }) {
			return fmt.Errorf("the flattened row would have two fields named %s: rename one in add.fields, as FIELD:NAME, "+
				"or leave the column out with column.exclude.list", name)
		}
	}
	if e.avro.Registry != nil {
		p.subjects = e.newSubjects(p.route.Topic, key, s, nil)
	}
	if p.subjects.value == nil {
		p.valueStart = [][]byte{e.open(s)}
	}
	return nil
}

// addFlat adds an event's value, unless it is a tombstone, and its added headers.
func (e *encoder) addFlat(m *change.Message, row *change.Row, ev event) error {
	f := e.flat
	if ev.op == change.Truncate {
		return errFlatTruncate
	}
	if len(f.fields)+len(f.headers) > 0 {
		e.renderParts(row, ev.op)
	}
	if ev.op != change.Delete || f.Deletes.Rewrites() {
		subject := e.plan.subjects.value
		values, err := e.appendFlat(e.out.Values, ev)
		if err == nil && subject != nil {
			values, err = e.avro.Replace(values, len(e.out.Values), subject)
		}
		if err != nil {
			return err
		}
		m.Value, m.ValueForm = e.out.ExtendValues(values), subject.Form()
	}
	for i := 0; i < len(f.headers) && !e.valuesOnly; i++ {
		e.addHeader(&f.headers[i])
	}
	return nil
}

func (e *encoder) appendFlat(dst []byte, ev event) (_ []byte, err error) {
	for _, piece := range e.plan.valueStart {
		dst = append(dst, piece...)
	}
	f, first, deleted := e.flat, len(dst)+1, `,"__deleted":"false"`
	if ev.op == change.Delete {
		deleted = `,"__deleted":"true"`
		dst, err = e.plan.Row.AppendBefore(dst, e.batch, ev.before, &e.notes)
	} else {
		dst, err = e.plan.Row.AppendAfter(dst, e.batch, ev.after, &e.notes)
	}
	if err != nil {
		return dst, err
	}
	if dst = dst[:len(dst)-1]; f.Deletes.Rewrites() {
		dst = append(dst, deleted...)
	}
	for i := range f.fields {
		dst = append(append(dst, f.fields[i].label...), f.fields[i].valueIn(&f.parts)...)
	}
	if e.config.Readable {
		dst = e.notes.AppendMembers(dst, `,"__tailrace.json_nulls":`, `,"__tailrace.looked_up":`)
	} else if e.valuesOnly {
		dst = e.notes.AppendInPlaceOfHeaders(dst)
	}
	if bytes.HasPrefix(dst[first:], []byte(",")) { // the row has no columns
		dst = append(dst[:first], dst[first+1:]...)
	}
	return e.close(append(dst, '}')), nil
}

func (e *encoder) addHeader(a *added) {
	var text []byte
	if value := a.valueIn(&e.flat.parts); !jsonw.IsNull(value) {
		text = jsonw.Unquote(&e.scratch, value)
	}
	e.out.AddHeader(a.schema.Field, append(e.out.Keys, text...))
}
