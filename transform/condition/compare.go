package condition

import (
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/tailrace-cdc/tailrace/change"
)

// outcomes says whether an operator holds when its left side is less than its right, equal to it, and greater.
type outcomes [3]bool

func outcomesOf(operator string, negated bool) outcomes {
	o := outcomes{strings.ContainsAny(operator, "<!"), operator != "!=" && strings.HasSuffix(operator, "="), strings.ContainsAny(operator, ">!")}
	return outcomes{o[0] != negated, o[1] != negated, o[2] != negated}
}

// ordered reports whether the operator is more than a test for equality.
func (o outcomes) ordered() bool { return o[0] != o[2] }

func (c *compiler) compare(operator string, left, right ast.Node, negated bool) (check, error) {
	holds := outcomesOf(operator, negated)
	_, leftIsColumn := nameOf(left)
	_, rightIsColumn := nameOf(right)
	if !leftIsColumn && rightIsColumn {
		left, right, rightIsColumn, holds[0], holds[2] = right, left, false, holds[2], holds[0]
	}
	i, err := c.column(left)
	switch {
	case err != nil:
		return nil, err
	case isNull(right) && holds.ordered():
		return nil, fmt.Errorf("nothing is less or greater than nil: write %s == nil, or != nil", left)
	case isNull(right):
		return nullCheck(i, holds[1]), nil
	case rightIsColumn:
		return c.compareColumns(i, right, holds)
	}
	written, err := c.literal(right)
	if err != nil || i == absent {
		return constant(false), err
	}
	column, constants := &c.table.Columns[i], c.constants
	order, err := orderOf(column, column, holds.ordered())
	if err != nil {
		return nil, err
	}
	value, err := written.as(column, constants)
	return onValue(i, func(b *change.Batch, v change.Value) bool { return holds[1+order(b, v, constants, value)] }), err
}

func nullCheck(i int, wantsNull bool) check {
	if i == absent {
		return constant(wantsNull)
	}
	return func(_ *change.Batch, image []change.Value) Verdict {
		if image[i].Kind == change.NotLogged {
			return Unknown
		}
		return verdict((image[i].Kind == change.Null) == wantsNull)
	}
}

func (c *compiler) compareColumns(i int, right ast.Node, holds outcomes) (check, error) {
	j, err := c.column(right)
	if err != nil || i == absent || j == absent {
		return constant(false), err
	}
	order, err := orderOf(&c.table.Columns[i], &c.table.Columns[j], holds.ordered())
	return func(b *change.Batch, image []change.Value) Verdict {
		switch x, y := image[i], image[j]; {
		case x.Kind == change.Null || y.Kind == change.Null:
			return No
		case x.Kind == change.NotLogged || y.Kind == change.NotLogged:
			return Unknown
		default:
			return verdict(holds[1+order(b, x, b, y)])
		}
	}, err
}
