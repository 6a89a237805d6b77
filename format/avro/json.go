package avro

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const useJSON = ": use --with encoding=json until the feed is past it"

var (
	errNull  = errors.New("the value is NULL, which its Avro schema does not allow" + useJSON)
	errShape = errors.New("the value does not have the shape of its Avro schema" + useJSON)
	null     = []byte("null")
)

// AppendJSON appends a value that a format has written as JSON, without spaces.
func (c *Coder) AppendJSON(dst []byte, t *Type, json []byte) ([]byte, error) {
	dst, _, err := c.appendNext(dst, t, json)
	return dst, err
}

// appendNext also returns the JSON after the value.
func (c *Coder) appendNext(dst []byte, t *Type, json []byte) (_, rest []byte, err error) {
	switch {
	case len(json) == 0:
		return dst, nil, errShape
	case jsonw.IsNull(json):
		if t.Union == NotNull {
			err = errNull
		}
		return t.Union.AppendNull(dst), json[len(null):], err
	case t.Kind == Record:
		return c.appendRecord(t.Union.AppendBranch(dst), t, json)
	case t.Items != nil:
		return c.appendBlock(t.Union.AppendBranch(dst), t, json)
	case json[0] == '[' || json[0] == '{':
		return dst, nil, errShape
	}
	value, rest := jsonw.CutScalar(json)
	if t.Union == NullFirstStringLast && json[0] != '"' {
		return AppendBytes(append(dst, thirdBranch), value), rest, nil
	}
	dst, err = appendScalar(t.Union.AppendBranch(dst), t.Kind, jsonw.Unquote(&c.unquoted, value))
	return dst, rest, err
}

func appendScalar(dst []byte, kind Kind, text []byte) ([]byte, error) {
	switch kind {
	case String:
		return AppendBytes(dst, text), nil
	case Bytes:
		place := len(dst)
		dst, err := base64.StdEncoding.AppendDecode(append(dst, 0), text)
		return setLong(dst, place, len(dst)-place-1), err
	case Boolean:
		if string(text) == "true" {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case Float, Double:
		f, ok := change.ParseFloat(text, [...]int{Float: 32, Double: 64}[kind])
		if !ok {
			return dst, outOfRange(kind)
		}
		return appendFloat(dst, f, kind), nil
	}
	n, err := strconv.ParseInt(unsafe.String(unsafe.SliceData(text), len(text)), 10, 64)
	if err != nil {
		return dst, outOfRange(kind)
	}
	return appendInteger(dst, kind, n)
}

func appendInteger(dst []byte, kind Kind, n int64) ([]byte, error) {
	if kind == Int && (n < math.MinInt32 || n > math.MaxInt32) {
		return dst, outOfRange(kind)
	}
	return AppendLong(dst, n), nil
}

func outOfRange(kind Kind) error {
	return fmt.Errorf("an Avro %s cannot carry the value%s", kindNames[kind], useJSON)
}

// appendBlock writes an array or a map as one block.
func (c *Coder) appendBlock(dst []byte, t *Type, json []byte) (_, rest []byte, err error) {
	if json[0] != [...]byte{Array: '[', Map: '{'}[t.Kind] {
		return dst, nil, errShape
	}
	place, count := len(dst), 0
	dst = append(dst, 0)
	for rest = json[1:]; len(rest) > 0 && rest[0] != ']' && rest[0] != '}'; count++ {
		if rest = rest[min(count, 1):]; t.Kind == Map {
			var key []byte
			key, rest = c.cutName(rest)
			dst = AppendBytes(dst, key)
		}
		if dst, rest, err = c.appendNext(dst, t.Items, rest); err != nil {
			return dst, nil, err
		}
	}
	if count > 0 {
		dst = append(setLong(dst, place, count), 0)
	}
	return dst, rest[min(1, len(rest)):], nil
}

// appendRecord takes an object, whose members are found fastest in the record's order and are null if they are
// missing; or a list of the values, as for the entry of a map whose keys are not strings.
func (c *Coder) appendRecord(dst []byte, t *Type, json []byte) (_, rest []byte, err error) {
	rest, inOrder := json, len(t.Fields) > 0
	for i := range t.Fields {
		f, value := &t.Fields[i], rest[min(1, len(rest)):]
		if json[0] == '{' {
			var name []byte
			if name, value = c.cutName(value); !inOrder || string(name) != f.Name {
				value, inOrder = c.findMember(json, f.Name), false
			}
		}
		if dst, rest, err = c.appendNext(dst, &f.Type, value); err != nil {
			return dst, nil, err
		}
	}
	if inOrder && len(rest) > 0 && rest[0] != ',' {
		return dst, rest[1:], nil
	}
	return dst, skipValue(json), nil
}

// cutName splits an object's member after its colon.
func (c *Coder) cutName(member []byte) (name, value []byte) {
	name, value = jsonw.CutScalar(member)
	return jsonw.Unquote(&c.unquoted, name), value[min(1, len(value)):]
}

func (c *Coder) findMember(object []byte, wanted string) []byte {
	for len(object) > 1 && object[0] != '}' && object[1] == '"' {
		name, value := c.cutName(object[1:])
		if string(name) == wanted {
			return value
		}
		object = skipValue(value)
	}
	return null
}

func skipValue(json []byte) []byte {
	for depth := 0; len(json) > 0; {
		switch json[0] {
		case '{', '[':
			depth, json = depth+1, json[1:]
		case '}', ']':
			depth, json = depth-1, json[1:]
		case ',', ':':
			json = json[1:]
		default:
			_, json = jsonw.CutScalar(json)
		}
		if depth == 0 {
			break
		}
	}
	return json
}
