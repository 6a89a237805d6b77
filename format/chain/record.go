// Package chain is Kafka Connect's transforms and predicates. They run once for each kind of message of a table's
// version, on a description of it, and the result says where each byte of such a message comes from.
package chain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Origin says where a Node's value comes from.
type Origin uint8

// The origins.
const (
	// Composed is a struct of its Members.
	Composed Origin = iota
	Constant
	// Before and After are a column of an image, and KeyColumn one of the table's key.
	Before
	After
	KeyColumn
	// Rendered is in JSON that the format writes.
	Rendered
)

// Node is a key, a value, a header, or a member of one. Transforms never write to one that they were given.
type Node struct {
	// Schema has no Fields where there are Members.
	connect.Schema
	Members []Node
	From    Origin
	// Index is a column's place in the row or the key, or says which text a Rendered node is in. Path leads to it there.
	Index int
	Path  []string
	// Text is the JSON of a Constant.
	Text string
	// Mask is JSON that stands for any value but null, and Unset JSON for which null does.
	Mask, Unset string
}

const null = "null"

// Describe returns the node of JSON with this schema, which is in the text of that index.
func Describe(s connect.Schema, text int, path ...string) Node {
	n := Node{Schema: s, From: Rendered, Index: text, Path: path}
	for _, field := range s.Fields {
		n.Members = append(n.Members, Describe(field, text, append(slices.Clip(path), field.Field)...))
	}
	n.Fields = nil
	return n
}

// Text returns a constant string.
func Text(s connect.Schema, text string) Node {
	return Node{Schema: s, From: Constant, Text: string(jsonw.Name(nil, text))}
}

// Nulled returns a null of the node's schema.
func (n Node) Nulled() Node {
	n.From, n.Text = Constant, null
	return n
}

// IsNull reports whether the node is always null, or is not there.
func (n *Node) IsNull() bool { return n == nil || n.From == Constant && n.Text == null }

// FullSchema returns the schema with the fields of the members.
func (n *Node) FullSchema() connect.Schema {
	s := n.Schema
	for i := range n.Members {
		s.Fields = append(s.Fields, n.Members[i].FullSchema())
	}
	return s
}

// Member follows a path of names. What is within a null is null.
func (n *Node) Member(path ...string) (_ Node, found bool) {
	if len(path) == 0 {
		return *n, true
	}
	i := slices.IndexFunc(n.Members, func(m Node) bool { return m.Field == path[0] })
	if i < 0 {
		return Node{}, false
	}
	member, found := n.Members[i].Member(path[1:]...)
	if n.IsNull() {
		member = member.Nulled()
	}
	return member, found
}

// With returns a struct of the same name that has these members, and is required.
func (n *Node) With(members ...Node) (*Node, error) {
	seen := make(map[string]bool, len(members))
	for _, m := range members {
		if seen[m.Field] {
			return nil, fmt.Errorf("the message would have two fields named %s: rename one, or leave the column out with column.exclude.list", m.Field)
		}
		seen[m.Field] = true
	}
	s := n.Schema
	s.Optional, s.Default = false, ""
	return &Node{Schema: s, Members: members}, nil
}

// Record describes all the messages of one kind.
type Record struct {
	Topic string
	// FirstPartition says that the messages are sent to partition 0.
	FirstPartition bool
	// Key and Value are nil if they are null and have no schema. A transform that changes one puts another in its place.
	Key, Value *Node
	// Headers are named by their Field.
	Headers []Node
	// Change is the envelope of the change that gave the message, also for its tombstone. It is nil for other messages.
	Change *Node
	// NamePrefix, if it is set, begins the names of an envelope that is otherwise as it was.
	NamePrefix string
	Dropped    bool
}

// HasEnvelope reports whether the value is a change's envelope. Debezium tells by the name.
func (r *Record) HasEnvelope() bool {
	return !r.Value.IsNull() && strings.HasSuffix(r.Value.Name, ".Envelope")
}
