package mysql

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// typesWithin lists the JSON_TYPE of a document and of every value in it: first the arrays' elements and then the
// objects' members, each in the order in which their containers open.
func typesWithin(document string) string {
	const list = "(select group_concat(ifnull(json_type(tailrace.v), '') order by tailrace.n) " +
		"from json_table(%s, '%s' columns (n for ordinality, v json path '$')) tailrace)"
	return fmt.Sprintf("concat_ws(',', "+list+", "+list+")", "json_array("+document+")", "$**[*]", document, "$**.*")
}

// shownNode is a value in a document.
type shownNode struct {
	path string
	// rank orders it as typesWithin does, but for its place in its container.
	rank int
}

// rankOfNext returns the rank of the values in a container that opens now.
func (s *shownJSON) rankOfNext(isObject bool) int {
	if isObject {
		return len(s.nodes) + math.MaxInt/2
	}
	return len(s.nodes)
}

// rewriteAs is rewrite, given what typesWithin says of the document.
func (s *shownJSON) rewriteAs(dst, text []byte, types string) ([]byte, bool) {
	s.nodes = []shownNode{{path: "$"}}
	_, ok := s.rewrite(dst, text)
	nodes, names := s.nodes, strings.Split(types, ",")
	if s.nodes = nil; !ok || len(names) != len(nodes) {
		return dst, false
	}
	slices.SortStableFunc(nodes, func(a, b shownNode) int { return cmp.Compare(a.rank, b.rank) })
	s.types = make(map[string]string, len(nodes))
	defer func() { s.types = nil }()
	for i, node := range nodes {
		s.types[node.path] = names[i]
	}
	return s.rewrite(dst, text)
}
