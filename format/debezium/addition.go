package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// part is a text from which transforms take members. Those before payloadPart are pieces of the envelope.
type part uint8

const (
	topPart part = iota
	transactionPart
	sourcePart
	eventPart
	// payloadPart and keyPart are the value and the key of a message that has no envelope.
	payloadPart
	keyPart
	partCount
	allParts = uint8(1<<partCount - 1)
)

var eventID = connect.Required("string", "id")

var partNames = [partCount]string{"", "transaction", "source", "event"}

func membersOf(p part, serverKind string) []connect.Schema {
	return [partCount][]connect.Schema{topFields, connect.TransactionBlock.Fields, sourceSchema(serverKind).Fields, {eventID}}[p]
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
	for p := range payloadPart {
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

// describeMember describes a member of the envelope other than an image.
func describeMember(s connect.Schema) chain.Node {
	switch s.Field {
	case partNames[sourcePart]:
		return chain.Describe(s, int(sourcePart))
	case partNames[transactionPart]:
		return chain.Describe(s, int(transactionPart))
	case eventID.Field:
		return chain.Describe(s, int(eventPart), s.Field)
	}
	return chain.Describe(s, int(topPart), s.Field)
}

// pick leaves out the additions that only another kind of server has, as Debezium does.
func pick(envelope *chain.Node, list []Addition, prefix string) (picked []chain.Node) {
	for _, a := range list {
		n, found := envelope.Member(partNames[a.part], a.member)
		switch a.part {
		case topPart:
			n, found = envelope.Member(a.member)
		case eventPart:
			n, found = describeMember(eventID), true
		}
		if found { // a flat row has null where the envelope has the member's default
			n.Schema = n.OrNull().As(prefix + a.name)
			n.Unset, n.Default = n.Default, ""
			picked = append(picked, n)
		}
	}
	return picked
}
