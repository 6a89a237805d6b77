package debezium

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// part is a piece of the envelope from which a flat value can keep members.
type part uint8

const (
	topPart part = iota
	transactionPart
	sourcePart
	eventPart
	partCount
)

var partNames = [partCount]string{"", "transaction", "source", "event"}

func membersOf(p part, serverKind string) []connect.Schema {
	return [partCount][]connect.Schema{
		{connect.Required("string", "op"), connect.Optional("int64", "ts_ms"), connect.Optional("int64", "ts_us"), connect.Optional("int64", "ts_ns")},
		transactionBlock.Fields, sourceSchema(serverKind).Fields, {connect.Required("string", "id")},
	}[p]
}

// Addition is a member of the envelope that a flat value keeps, or has as a header.
type Addition struct {
	part         part
	member, name string
}

// ParseAdditions reads a list such as "op,table,source.ts_ms:committed". A member without its struct is the first of that name.
func ParseAdditions(text string) (list []Addition, _ error) {
	var known []string
	additions := map[string]Addition{}
	for p := range partCount {
		for _, s := range slices.Concat(membersOf(p, change.Postgres), membersOf(p, change.MySQL)) {
			for _, path := range []string{s.Field, strings.TrimPrefix(partNames[p]+"."+s.Field, ".")} {
				if _, taken := additions[path]; !taken {
					known, additions[path] = append(known, path), Addition{p, s.Field, strings.ReplaceAll(path, ".", "_")}
				}
			}
		}
	}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		path, name, _ := strings.Cut(strings.TrimSpace(item), ":")
		a, found := additions[path]
		if !found {
			return nil, fmt.Errorf("the envelope has no %q that a row can keep: did you mean %s?", path, suggest.Nearest(path, known)) //nolint:staticcheck // a question
		}
		a.name = cmp.Or(name, a.name)
		list = append(list, a)
	}
	return list, nil
}

// added is an Addition as one server's envelope has it.
type added struct {
	Addition
	schema connect.Schema
	// sought comes before the value in the envelope, and label in the flat row.
	sought, label []byte
	// unset is the envelope's default for the member, where a flat row has null.
	unset string
}

// planAdditions leaves out those that only another kind of server has, as Debezium does.
func (e *encoder) planAdditions(list []Addition, prefix string) (planned []added) {
	for _, a := range list {
		members := membersOf(a.part, e.server.Kind)
		if i := slices.IndexFunc(members, func(s connect.Schema) bool { return s.Field == a.member }); i >= 0 {
			s := members[i].OrNull().As(prefix + a.name)
			unset := s.Default
			s.Default = ""
			planned = append(planned, added{a, s, []byte(`"` + a.member + `":`), append(jsonw.Name([]byte(","), s.Field), ':'), unset})
		}
	}
	return planned
}

func (e *encoder) renderParts(row *change.Row, op change.Op) {
	parts := &e.flat.parts
	parts[topPart] = append(append(append(parts[topPart][:0], `"op":"`...), op.Letter()...), e.times...)
	parts[transactionPart] = e.appendTransaction(parts[transactionPart][:0], row)
	parts[sourcePart] = e.appendSource(parts[sourcePart][:0], row)
	parts[eventPart] = e.appendID(parts[eventPart][:0], row)
}

var jsonNull = []byte("null")

// valueIn returns the member's JSON. What it seeks cannot be inside a string, where its second quote would be escaped.
func (a *added) valueIn(parts *[partCount][]byte) []byte {
	_, rest, found := bytes.Cut(parts[a.part], a.sought)
	if found {
		if value, _ := jsonw.CutScalar(rest); string(value) != a.unset {
			return value
		}
	}
	return jsonNull
}
