package connect

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
)

// Each of these headers lists columns, as a JSON array.
const (
	paddedBeforeHeader = "__tailrace.padding.before"
	paddedAfterHeader  = change.PaddedAfterHeader
	LookedUpHeader     = "__tailrace.looked_up"
)

// Names is a list of fields: each one's name as a JSON string, after a comma.
type Names []byte

// Add adds a field.
func (n *Names) Add(f *Field) { *n = append(append(*n, ','), f.Name()...) }

// AppendArray appends the names as a JSON array.
func (n Names) AppendArray(dst []byte) []byte {
	return append(append(append(dst, '['), n[min(1, len(n)):]...), ']')
}

// AddHeader adds a header with the names as a JSON array, unless there are none.
func (n Names) AddHeader(out *change.Messages, name string) {
	if len(n) > 0 {
		out.AddHeader(name, n.AppendArray(out.Keys))
	}
}

// Notes lists the columns of one event whose text does not say what they hold.
type Notes struct {
	// Before and After list each image's padding, and its documents that are JSON's null and not SQL's.
	Before, After Names
	// LookedUp lists the columns of the new image that were read from the table.
	LookedUp Names
}

// Start begins the notes of an event of a row, whose new image may be absent.
func (n *Notes) Start(p *Plan, row *change.Row, after []change.Value) {
	n.Before, n.After, n.LookedUp = n.Before[:0], n.After[:0], n.LookedUp[:0]
	if !row.LookedUp || after == nil {
		return
	}
	for i := range p.Row {
		if f := &p.Row[i]; after[f.Index].LookedUp {
			n.LookedUp.Add(f)
		}
	}
	for i := range p.Key {
		if f := &p.Key[i]; after[f.Index].LookedUp && !bytes.Contains(n.LookedUp, f.Name()) {
			n.LookedUp.Add(f)
		}
	}
}

// AddPaddingHeaders adds a header for each of Before and After that is not empty.
func (n *Notes) AddPaddingHeaders(out *change.Messages) {
	n.Before.AddHeader(out, paddedBeforeHeader)
	n.After.AddHeader(out, paddedAfterHeader)
}

// AddLookedUpHeader adds a header unless LookedUp is empty.
func (n *Notes) AddLookedUpHeader(out *change.Messages) { n.LookedUp.AddHeader(out, LookedUpHeader) }

// AppendInPlaceOfHeaders appends the notes as further members of an object, for a sink that takes only values.
func (n *Notes) AppendInPlaceOfHeaders(dst []byte) []byte {
	return n.AppendMembers(dst, `,"__tailrace.padding":`, `,"`+LookedUpHeader+`":`)
}

// AppendMembers appends the lists that are not empty, after labels that each have their comma and colon.
func (n *Notes) AppendMembers(dst []byte, imagesLabel, lookedUpLabel string) []byte {
	if len(n.Before)+len(n.After) > 0 {
		dst = n.Before.AppendArray(append(append(dst, imagesLabel...), `{"before":`...))
		dst = append(n.After.AppendArray(append(dst, `,"after":`...)), '}')
	}
	if len(n.LookedUp) > 0 {
		dst = n.LookedUp.AppendArray(append(dst, lookedUpLabel...))
	}
	return dst
}
