package mysql

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// shownJSON rewrites a document as MySQL shows it into the text that its binary form gives.
//
// The server's text does not tell a double from a decimal, nor a time or bytes from a string that looks like them.
// Where that makes a difference, the value's path is added to doubts, and the caller must put its JSON_TYPE in types
// and rewrite again.
type shownJSON struct {
	types  map[string]string
	doubts []string
	// typed puts a change.TypedMark before the values that would otherwise be shown differently, once written back.
	typed bool
	// nodes, unless it is nil, gets every value.
	nodes []shownNode

	dst, rest, path, scratch []byte
}

var (
	shownTime   = regexp.MustCompile(`^(?:\d{4}-\d\d-\d\d |-?\d?)\d\d:\d\d:\d\d\.\d{5}0$`)
	shownOpaque = regexp.MustCompile(`^base64:type\d+:`)
)

func (s *shownJSON) rewrite(dst, text []byte) ([]byte, bool) {
	s.dst, s.rest, s.path, s.doubts = dst, text, append(s.path[:0], '$'), s.doubts[:0]
	ok := s.value(0)
	return s.dst, ok && len(s.rest) == 0
}

func (s *shownJSON) take(prefix string) (found bool) {
	s.rest, found = bytes.CutPrefix(s.rest, []byte(prefix))
	return found
}

// isOfType reports whether the value at the path is known to have one of the types.
func (s *shownJSON) isOfType(types ...string) bool {
	known, asked := s.types[string(s.path)]
	if !asked {
		s.doubts = append(s.doubts, string(s.path))
	}
	return slices.Contains(types, known)
}

func (s *shownJSON) value(depth int) bool {
	switch {
	case s.take("{"):
		return s.container("{", "}", depth)
	case s.take("["):
		return s.container("[", "]", depth)
	case s.take(`"`):
		return s.unescape() && s.text(s.scratch)
	}
	end := bytes.IndexAny(s.rest, ",]}")
	if end < 0 {
		end = len(s.rest)
	}
	word := s.rest[:end]
	if s.rest = s.rest[end:]; bytes.ContainsAny(word, ".e") && word[end-1] != 'e' {
		f, err := strconv.ParseFloat(string(word), 64)
		s.scratch = jsonw.Float(s.scratch[:0], f, 64)
		if err == nil && !bytes.Equal(s.scratch, word) && (bytes.IndexByte(word, 'e') >= 0 || !isPadded(word) && s.isOfType("DOUBLE")) {
			word = s.scratch
		}
		if !bytes.Equal(s.scratch, word) {
			s.mark(change.TypedDecimal)
		} else if isLongDouble(f) {
			s.mark(change.TypedDouble)
		}
	} else if s.typed && len(word) > change.MaxScalarDigits && !fits64Bits(string(word)) {
		s.mark(change.TypedDecimal)
	}
	s.dst = append(s.dst, word...)
	return end > 0
}

func (s *shownJSON) mark(letter byte) {
	if s.typed {
		s.dst = append(s.dst, change.TypedMark, letter)
	}
}

func fits64Bits(integer string) bool {
	_, signed := strconv.ParseInt(integer, 10, 64)
	_, unsigned := strconv.ParseUint(integer, 10, 64)
	return signed == nil || unsigned == nil
}

// isPadded reports whether a fraction ends in a zero that only a decimal would show.
func isPadded(number []byte) bool {
	return bytes.HasSuffix(number, []byte("0")) && !bytes.HasSuffix(number, []byte(".0"))
}

func (s *shownJSON) container(opening, closing string, depth int) bool {
	s.dst = append(s.dst, opening...)
	rank := s.rankOfNext(opening == "{")
	for i, parent := 0, len(s.path); !s.take(closing); i++ {
		if i > 0 && s.take(", ") {
			s.dst = append(s.dst, ',')
		}
		if opening == "[" {
			s.path = append(strconv.AppendInt(append(s.path[:parent], '['), int64(i), 10), ']')
		} else {
			if !s.take(`"`) || !s.unescape() || !s.take(": ") {
				return false
			}
			s.path, _ = jsonw.String(append(s.path[:parent], '.'), s.scratch)
			s.dst = append(append(s.dst, s.path[parent+1:]...), ':')
		}
		if s.nodes != nil {
			s.nodes = append(s.nodes, shownNode{string(s.path), rank})
		}
		if depth > maxJSONDepth || !s.value(depth+1) {
			return false
		}
	}
	s.dst = append(s.dst, closing...)
	return true
}

// unescape reads the rest of a string into scratch.
func (s *shownJSON) unescape() (ok bool) {
	s.scratch, s.rest, ok = appendUnescaped(s.scratch[:0], s.rest)
	return ok
}

func (s *shownJSON) text(text []byte) (valid bool) {
	if bytes.HasSuffix(text, []byte("0")) && bytes.LastIndexByte(text, '.') == len(text)-len(".000000") && shownTime.Match(text) && s.isOfType("TIME", "DATETIME", "TIMESTAMP") {
		if s.isOfType("TIME") {
			s.mark(change.TypedTime)
		} else {
			s.mark(change.TypedDateTime)
		}
		text = jsonw.TrimFraction(text)
	} else if bytes.HasPrefix(text, []byte("base64:")) && shownOpaque.Match(text) && s.isOfType("BLOB", "BIT", "OPAQUE") {
		s.mark(change.TypedBytes)
		text = bytes.ReplaceAll(text[len(shownOpaque.Find(text)):], []byte("\n"), nil)
	}
	s.dst, valid = jsonw.String(s.dst, text)
	return valid
}
