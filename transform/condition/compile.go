package condition

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// compiler carries each negation down to the comparisons beneath it. What is left only asks whether each part is true,
// so SQL's third truth value needs no Verdict of its own.
type compiler struct {
	*Condition
	// table is nil while Parse checks the expression's form.
	table     *change.Table
	constants *change.Batch
	read      []int
}

// absent is the index of a column that the table need not have, and does not.
const absent = -1

func verdict(holds bool) Verdict {
	if holds {
		return Yes
	}
	return No
}

func constant(holds bool) check {
	return func(*change.Batch, []change.Value) Verdict { return verdict(holds) }
}

func (c *compiler) compile(node ast.Node, negated bool) (check, error) {
	if _, isColumn := nameOf(node); isColumn {
		return c.truth(node, negated)
	}
	switch n := node.(type) {
	case *ast.BoolNode:
		return constant(n.Value != negated), nil
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return c.compile(n.Node, !negated)
		}
	case *ast.CallNode:
		if name, _ := nameOf(n.Callee); len(n.Arguments) == 1 && (name == "logged" || name == "exists") {
			return c.ask(name, n.Arguments[0], negated)
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and", "||", "or":
			all := n.Operator == "&&" || n.Operator == "and"
			return join([]ast.Node{n.Left, n.Right}, all != negated, func(part ast.Node) (check, error) { return c.compile(part, negated) })
		case "in":
			if list, ok := n.Right.(*ast.ArrayNode); ok {
				return join(list.Nodes, negated, func(item ast.Node) (check, error) { return c.compare("==", n.Left, item, negated) })
			}
		case "==", "!=", "<", "<=", ">", ">=":
			return c.compare(n.Operator, n.Left, n.Right, negated)
		case "contains", "startsWith", "endsWith", "matches":
			return c.search(n, negated)
		}
	}
	return nil, fmt.Errorf("%s is no condition that a filter takes: compare columns with values or with each other, and join those with &&, || and not", node)
}

// truth compiles a column that stands alone.
func (c *compiler) truth(node ast.Node, negated bool) (check, error) {
	if i, err := c.column(node); err == nil && i != absent {
		if column := &c.table.Columns[i]; classOf(column) != exact && classOf(column) != float {
			return nil, fmt.Errorf("column %s is of type %s, which is neither true nor false: compare it with a value, or write %s != nil", column.Name, column.SQLType, node)
		}
	}
	return c.compare("!=", node, &ast.BoolNode{Value: false}, negated)
}

// join makes the check that all of the nodes hold, or that any does.
func join(nodes []ast.Node, all bool, compile func(ast.Node) (check, error)) (_ check, err error) {
	parts, usual := make([]check, len(nodes)), verdict(all)
	for i, node := range nodes {
		if parts[i], err = compile(node); err != nil {
			return nil, err
		}
	}
	return func(b *change.Batch, image []change.Value) Verdict {
		result := usual
		for _, part := range parts {
			if v := part(b, image); v == Unknown {
				result = Unknown
			} else if v != usual {
				return v
			}
		}
		return result
	}, nil
}

// column returns the index of the column that a node names.
func (c *compiler) column(node ast.Node) (int, error) {
	name, ok := nameOf(node)
	if !ok {
		return 0, fmt.Errorf(`%s is not a column, and a filter has no arithmetic or functions: write a column's name, or $env["its name"]`, node)
	}
	if c.table == nil {
		return absent, nil
	}
	i := c.table.Find(name)
	switch {
	case i >= 0:
		c.read = append(c.read, i)
	case !slices.Contains(c.optional, name):
		names := []string{""}
		for _, column := range c.table.Columns {
			names = append(names, column.Name)
		}
		return 0, fmt.Errorf("the table has no column %s: did you mean %q? If only some tables or versions have it, begin with exists(%s) &&",
			name, suggest.Nearest(name, names[min(1, len(names)-1):]), node)
	}
	return i, nil
}

// ask compiles logged and exists, which never depend on a value.
func (c *compiler) ask(question string, node ast.Node, negated bool) (check, error) {
	if name, _ := nameOf(node); question == "exists" && c.table == nil {
		c.optional = append(c.optional, name)
	}
	i, err := c.column(node)
	if i == absent || question == "exists" {
		return constant((i != absent) != negated), err
	}
	return func(_ *change.Batch, image []change.Value) Verdict {
		return verdict((image[i].Kind != change.NotLogged) != negated)
	}, err
}

// onValue makes the check of a column that holds only where it has a value.
func onValue(i int, holds func(*change.Batch, change.Value) bool) check {
	return func(b *change.Batch, image []change.Value) Verdict {
		switch image[i].Kind {
		case change.NotLogged:
			return Unknown
		case change.Null:
			return No
		}
		return verdict(holds(b, image[i]))
	}
}

func (c *compiler) search(n *ast.BinaryNode, negated bool) (check, error) {
	part, err := c.literal(n.Right)
	if err != nil || !part.quoted {
		return nil, fmt.Errorf("%s takes a string in quotes, not %s", n.Operator, n.Right)
	}
	find, wanted := map[string]func(text, part []byte) bool{
		"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix,
	}[n.Operator], []byte(part.text)
	if find == nil {
		pattern, err := regexp.Compile(part.text)
		if err != nil {
			return nil, fmt.Errorf("%w: use RE2's syntax", err)
		}
		find = func(text, _ []byte) bool { return pattern.Match(text) }
	}
	i, err := c.column(n.Left)
	if err != nil || i == absent {
		return constant(false), err
	}
	column := &c.table.Columns[i]
	if kind := classOf(column); kind != text && kind != label {
		return nil, fmt.Errorf("column %s is of type %s, and %s takes text", column.Name, column.SQLType, n.Operator)
	}
	read := textOf(column)
	return onValue(i, func(b *change.Batch, v change.Value) bool { return find(read(b, v), wanted) != negated }), nil
}
