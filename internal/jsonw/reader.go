package jsonw

import "bytes"

// Reader walks through JSON from anywhere, in place. After a fault it finds nothing more, and Done reports that.
type Reader struct {
	text []byte
	at   int
	// opened says that the last step was into an object or array.
	opened bool
}

// NewReader starts before a document.
func NewReader(text []byte) Reader { return Reader{text: text, at: skipSpace(text, 0)} }

// Open steps into the next value, if that begins with this bracket.
func (r *Reader) Open(bracket byte) bool {
	if r.opened = hasByteAt(r.text, r.at, bracket); r.opened {
		r.at = skipSpace(r.text, r.at+1)
	}
	return r.opened
}

// Next reports whether the open object or array has another member. If not, it steps over the closing bracket.
func (r *Reader) Next(closing byte) bool {
	first := r.opened
	switch r.opened = false; {
	case hasByteAt(r.text, r.at, closing):
		r.at = skipSpace(r.text, r.at+1)
		return false
	case !first:
		r.at = skipSpace(r.text, skipWord(r.text, r.at, ","))
	}
	return r.at != invalid
}

// Name reads a member's name, and the colon.
func (r *Reader) Name() []byte {
	start, end := r.at, skipString(r.text, r.at)
	if r.at = skipSpace(r.text, skipWord(r.text, skipSpace(r.text, end), ":")); r.at == invalid {
		return nil
	}
	for _, c := range r.text[start:end] {
		if c == '\\' {
			return Unquote(new([]byte), r.text[start:end])
		}
	}
	return r.text[start+1 : end-1]
}

// Value returns the next value's text, or nil if it is no JSON.
func (r *Reader) Value() []byte {
	start := r.at
	if r.at = skipValue(r.text, start, 0); r.at == invalid {
		return nil
	}
	end := r.at
	for r.text[end-1] <= ' ' {
		end--
	}
	return r.text[start:end]
}

// Take steps over the next value if it is this object, which has been read before.
func (r *Reader) Take(object []byte) bool {
	if len(object) == 0 || r.at == invalid || !bytes.HasPrefix(r.text[r.at:], object) {
		return false
	}
	r.at = skipSpace(r.text, r.at+len(object))
	return true
}

// Done reports whether the whole document has been read without a fault.
func (r *Reader) Done() bool { return r.at == len(r.text) }
