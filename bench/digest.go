package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/maphash"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// digest is a hash of every value in a row, or the sum of many such. Sums can be subtracted, so all after images less
// all before images must come to the table's own digest.
type digest uint64

var (
	seed    = maphash.MakeSeed()
	columns = []string{"id", "customer_id", "status", "quantity", "total", "discount", "gift", "email", "note", "ship_by", "placed_at"}
)

// extend mixes the next column's value, as the view `expected` prints it, into a row's digest.
func (d digest) extend(value []byte) digest {
	return d*0x9e3779b97f4a7c15 + digest(maphash.Bytes(seed, value))
}

// finish hashes again. Otherwise a sum would be linear in the values, and not notice two rows that had swapped some.
func (d digest) finish() digest { return digest(maphash.Comparable(seed, d)) }

func digestRow(row []string) (d digest) {
	for _, value := range row {
		d = d.extend([]byte(value))
	}
	return d.finish()
}

// digestImage digests the row image, or null, with which text begins. It expects compact JSON and the
// columns in order, because encoding/json would spend longer on a backlog than the engines do.
func digestImage(text []byte) (d digest, err error) {
	if bytes.HasPrefix(text, []byte("null")) {
		return 0, nil
	}
	opener := "{"
	for _, column := range columns {
		var found bool
		if text, found = bytes.CutPrefix(text, []byte(opener+`"`+column+`":`)); !found {
			return 0, fmt.Errorf("no column %s at %.40q", column, text)
		}
		token := text[:scalarLength(text)]
		value, err := printed(column, token)
		if err != nil {
			return 0, fmt.Errorf("column %s is %s: %w", column, token, err)
		}
		d, text, opener = d.extend(value), text[len(token):], ","
	}
	if !bytes.HasPrefix(text, []byte("}")) {
		return 0, fmt.Errorf("more than the table's columns at %.40q", text)
	}
	return d.finish(), nil
}

// scalarLength returns the length of the JSON string, number or literal with which text begins.
func scalarLength(text []byte) int {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '}'):
			return i
		}
	}
	return len(text)
}

// printed turns a JSON value into the text that the view `expected` has for it.
func printed(column string, token []byte) ([]byte, error) {
	if string(token) == "null" {
		return []byte(testserver.Null), nil
	}
	switch column {
	case "status", "email", "note":
		text, err := strconv.Unquote(string(token))
		return []byte(text), err
	case "total": // The unscaled decimal, in big-endian two's complement.
		raw, err := base64.StdEncoding.AppendDecode(nil, bytes.Trim(token, `"`))
		var cents int64
		for i, b := range raw {
			if cents = cents<<8 | int64(b); i == 0 {
				cents = int64(int8(b))
			}
		}
		return strconv.AppendInt(nil, cents, 10), err
	case "discount": // Java prints 0 as 0.0.
		number, err := strconv.ParseFloat(string(token), 64)
		return strconv.AppendFloat(nil, number, 'f', -1, 64), err
	}
	return token, nil
}
