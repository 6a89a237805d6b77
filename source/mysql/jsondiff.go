package mysql

import (
	"bytes"
	"cmp"
	"fmt"
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// The steps of a partial JSON update.
const (
	jsonReplace = iota
	jsonInsert
	jsonRemove
)

// applyJSONDiff gives the document that the steps of a partial update make of the old one, in the text that a full
// image would have given. Each step is an operation, a path and, unless it removes, a binary document.
func applyJSONDiff(b *change.Batch, old, diff []byte, typed bool) (change.Value, error) {
	tree := jsonTrees.Get().(*jsonTree)
	defer tree.release()
	tree.maxNodes = len(old) + len(diff) + jsonRoot
	tree.nodes = append(tree.nodes, jsonNode{}, newJSONNode(old))
	for r := (wire.Reader{Rest: diff}); len(r.Rest) > 0; {
		op, path := r.Byte(), r.Take(int(packedInt(&r)))
		var value []byte
		if op != jsonRemove {
			value = r.Take(int(packedInt(&r)))
		}
		if r.Failed || op > jsonRemove {
			return change.Value{}, fmt.Errorf("%w: its partial JSON update is damaged", errMalformed)
		}
		if !tree.apply(op, path, newJSONNode(value)) {
			return change.Value{}, fmt.Errorf("%w: the path %.100q of its partial JSON update does not fit the old document", errMalformed, path)
		}
	}
	w := newJSONWriter(b.Data, len(old)+len(diff), typed)
	if !tree.write(&w, jsonRoot, 0) {
		return change.Value{}, errDamagedJSON
	}
	return b.Extend(w.dst), nil
}

// jsonTree is a document under change. Only the containers on the steps' paths are taken apart.
type jsonTree struct {
	// nodes refer to each other by their places. Place 0 is no node.
	nodes []jsonNode
	// maxNodes is more than an honest document has values.
	maxNodes int
	// names holds the member names that paths spell in quotes.
	names []byte
}

const jsonRoot = 1

type jsonNode struct {
	key, data []byte
	kind      byte
	// Once a container is opened, its members are the list that starts at first, and data is no longer read.
	opened             bool
	first, count, next int
}

var (
	jsonTrees = sync.Pool{New: func() any { return new(jsonTree) }}
	jsonNull  = []byte{jsonLiteral, 0}
)

func newJSONNode(document []byte) jsonNode {
	if len(document) == 0 {
		document = jsonNull
	}
	return jsonNode{kind: document[0], data: document[1:]}
}

func (t *jsonTree) release() {
	clear(t.nodes)
	t.nodes, t.names = t.nodes[:0], t.names[:0]
	jsonTrees.Put(t)
}

func (t *jsonTree) apply(op byte, text []byte, value jsonNode) bool {
	path, ok := bytes.CutPrefix(text, []byte("$"))
	at := jsonRoot
	for ok && len(path) > 0 {
		var leg jsonLeg
		if leg, path, ok = cutJSONLeg(path, &t.names); !ok {
			return false
		}
		kind := t.nodes[at].kind
		if isArray := kind == jsonSmallArray || kind == jsonLargeArray; !leg.isMember && !isArray && leg.index == 0 {
			continue // any other value counts as an array of itself
		}
		if kind > jsonLargeArray || leg.isMember != isJSONObject(kind) || !t.open(at) {
			return false
		}
		before, member, found := t.find(at, leg)
		switch {
		case len(path) == 0 && op == jsonInsert:
			value.key, value.next = leg.name, member
			t.nodes = append(t.nodes, value)
			t.link(at, before, len(t.nodes)-1, +1)
			return !leg.isMember || !found
		case len(path) == 0 && op == jsonRemove:
			t.link(at, before, t.nodes[member].next, -1)
			return found
		}
		at, ok = member, found
	}
	value.key, value.next = t.nodes[at].key, t.nodes[at].next
	t.nodes[at] = value
	return ok && op == jsonReplace
}

// open makes nodes of a container's members.
func (t *jsonTree) open(at int) bool {
	if t.nodes[at].opened {
		return true
	}
	var c jsonContainer
	ok, last := c.open(t.nodes[at].kind, t.nodes[at].data) && len(t.nodes)+c.count <= t.maxNodes, 0
	for i := 0; ok && i < c.count; i++ {
		var member jsonNode
		if member.kind, member.data = c.value(i); c.keys > 0 {
			member.key, ok = c.key(i)
		}
		t.nodes = append(t.nodes, member)
		t.link(at, last, len(t.nodes)-1, +1)
		last = len(t.nodes) - 1
	}
	t.nodes[at].opened = true
	return ok
}

// find returns the member that a leg names, or else the one in whose place it would be inserted, and the one before it.
func (t *jsonTree) find(parent int, leg jsonLeg) (before, member int, found bool) {
	index := leg.index
	if leg.fromEnd {
		index = t.nodes[parent].count - 1 - index
	}
	for member = t.nodes[parent].first; member != 0; before, member = member, t.nodes[member].next {
		order := -index
		if key := t.nodes[member].key; leg.isMember { // the server puts shorter keys first
			order = cmp.Or(len(key)-len(leg.name), bytes.Compare(key, leg.name))
		}
		if order >= 0 {
			return before, member, order == 0
		}
		index--
	}
	return before, 0, false
}

// link makes member follow before, or come first, which changes the parent's count by added.
func (t *jsonTree) link(parent, before, member, added int) {
	if t.nodes[parent].count += added; before == 0 {
		t.nodes[parent].first = member
	} else {
		t.nodes[before].next = member
	}
}

func (t *jsonTree) write(w *jsonWriter, at, depth int) bool {
	n := &t.nodes[at]
	if !n.opened {
		return w.value(n.kind, n.data, depth)
	}
	brackets := jsonBrackets(n.kind)
	w.dst = append(w.dst, brackets[0])
	for member := n.first; member != 0; member = t.nodes[member].next {
		if member != n.first {
			w.dst = append(w.dst, ',')
		}
		if depth > maxJSONDepth || isJSONObject(n.kind) && !w.key(t.nodes[member].key) || !t.write(w, member, depth+1) {
			return false
		}
	}
	w.dst = append(w.dst, brackets[1])
	return true
}
