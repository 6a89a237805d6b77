package condition

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/google/uuid"

	"github.com/tailrace-cdc/tailrace/change"
)

// literal is a value as it was written. As in SQL, one in quotes takes the type of the column that it is compared with.
type literal struct {
	text   string
	quoted bool
}

func (l literal) String() string {
	if l.quoted {
		return strconv.Quote(l.text)
	}
	return l.text
}

func (c *compiler) literal(node ast.Node) (literal, error) {
	switch n := node.(type) {
	case *ast.StringNode:
		return literal{n.Value, true}, nil
	case *ast.BytesNode:
		return literal{string(n.Value), true}, nil
	case *ast.BoolNode:
		if n.Value {
			return literal{text: "1"}, nil
		}
		return literal{text: "0"}, nil
	case *ast.IntegerNode:
		return literal{text: strconv.Itoa(n.Value)}, nil
	case *ast.FloatNode: // its Value is rounded
		return literal{text: strings.ReplaceAll(string(c.source[n.Location().From:n.Location().To]), "_", "")}, nil
	case *ast.UnaryNode:
		if number, err := c.literal(n.Node); err == nil && n.Operator == "-" && !number.quoted {
			return literal{text: "-" + number.text}, nil
		}
	}
	return literal{}, fmt.Errorf("%s is not a value, and a filter has no arithmetic or functions: write a number, a string in quotes, true, false or nil", node)
}

// as makes the literal a value that the column's order takes. It need not be one that the column can hold.
func (l literal) as(c *change.Column, b *change.Batch) (v change.Value, err error) {
	ok, form := l.quoted, "a string in quotes"
	switch kind := classOf(c); {
	case kind == exact:
		v, ok = exactValue(l.text, c, b)
		form = "a number without an exponent, true or false"
	case kind == float:
		v, ok = c.Parser()(b, []byte(l.text))
		form = "a number in its range"
	case kind == moment:
		v, ok = momentValue(l.text, c, b)
		form = `"2024-03-01", "2024-03-01 12:00:00.5" or "2024-03-01T12:00:00+02:00"`
	case kind == clock:
		v, ok = c.Parser()(b, []byte(l.text))
		form = `"12:00:00"`
	case c.Type == change.UUID:
		id, err := uuid.Parse(l.text)
		v, ok, form = b.Add([]byte(id.String())), err == nil, "a UUID in quotes"
	default:
		v = b.Add([]byte(l.text))
	}
	if !ok {
		return v, fmt.Errorf("column %s is of type %s, and cannot be compared with %s: write %s", c.Name, c.SQLType, l, form)
	}
	return v, nil
}

var plainNumber = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)$`)

func exactValue(digits string, c *change.Column, b *change.Batch) (change.Value, bool) {
	if !plainNumber.MatchString(digits) {
		return b.Add([]byte(digits)), change.IsNonFinite([]byte(digits))
	}
	scaled, ok := new(big.Rat).SetString(digits + "e" + strconv.Itoa(c.Scale))
	switch {
	case !ok || !scaled.IsInt() || c.Scale < 0 || c.Scale > change.MaxScalarDigits:
	case c.Type == change.Uint && scaled.Num().IsUint64():
		return change.UintValue(scaled.Num().Uint64()), true
	case c.Type != change.Uint && scaled.Num().IsInt64() && scaled.Num().Int64() != math.MinInt64:
		return change.IntValue(scaled.Num().Int64()), true
	}
	return b.Add([]byte(digits)), true
}

func momentValue(written string, c *change.Column, b *change.Batch) (change.Value, bool) {
	if change.IsInfinity([]byte(written)) || written == "0000-00-00" || written == "0000-00-00 00:00:00" {
		return b.Add([]byte(written)), true
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z07"} {
		t, err := time.Parse(layout, strings.Replace(written, "T", " ", 1))
		switch micros := t.UnixMicro(); {
		case err != nil || t.Nanosecond()%1000 != 0:
		case c.Type != change.Date:
			return change.IntValue(micros), true
		case micros%change.Day == 0:
			return change.IntValue(micros / change.Day), true
		default:
			return b.Add(t.UTC().AppendFormat(nil, time.DateTime+".999999")), true
		}
	}
	return change.Value{}, false
}
