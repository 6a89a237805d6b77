package envelope

import (
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// member is one of an object's, or with no name an array's element. Its value is JSON, and never empty.
type member struct{ name, value []byte }

// appendMembers reports false for anything but an object.
func appendMembers(dst []member, object []byte) ([]member, bool) {
	r := jsonw.NewReader(object)
	if !r.Open('{') {
		return dst, false
	}
	for r.Next('}') {
		if m := (member{r.Name(), r.Value()}); m.value != nil {
			dst = append(dst, m)
		}
	}
	return dst, r.Done()
}

// appendElements reports false for anything but an array.
func appendElements(dst []member, array []byte) ([]member, bool) {
	r := jsonw.NewReader(array)
	if !r.Open('[') {
		return dst, false
	}
	for r.Next(']') {
		if value := r.Value(); value != nil {
			dst = append(dst, member{value: value})
		}
	}
	return dst, r.Done()
}

// memberOf returns nil if there is no such member, or no object.
func memberOf(object []byte, name string) []byte {
	r := jsonw.NewReader(object)
	for opened := r.Open('{'); opened && r.Next('}'); {
		if key, value := r.Name(), r.Value(); string(key) == name {
			return value
		}
	}
	return nil
}

func valueOf(members []member, name string) []byte {
	if i := slices.IndexFunc(members, func(m member) bool { return string(m.name) == name }); i >= 0 {
		return members[i].value
	}
	return nil
}

func begins(value []byte, c byte) bool { return len(value) > 0 && value[0] == c }

func isAbsent(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

func either(first, second []byte) []byte {
	if isAbsent(first) {
		return second
	}
	return first
}

// textOf returns a string's text, and nothing for any other value.
func textOf(value []byte) []byte {
	if !begins(value, '"') {
		return nil
	}
	var buffer []byte
	return jsonw.Unquote(&buffer, value)
}

// count reads a number that is not negative, bare or in quotes, and gives 0 for anything else.
func count(value []byte) uint64 {
	if begins(value, '"') {
		value = value[1 : len(value)-1]
	}
	if len(value) == 0 || value[0]-'0' > 9 {
		return 0
	}
	n, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func integer(value []byte) (int64, bool) {
	n, err := strconv.ParseInt(string(value), 10, 64)
	return n, err == nil
}
