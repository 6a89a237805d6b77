// Package condition tests rows against an expression. The syntax is Expr's, and so is the parser. Expr's own machine
// boxes each value, has no decimals and takes nil for a value, so the tree is compiled here, for each version of a
// table, into functions that compare exactly, treat NULL as SQL does, and allocate nothing.
package condition

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/tailrace-cdc/tailrace/change"
)

// Verdict says whether a row meets a condition. They are in an order in which "and" is min and "or" is max.
type Verdict uint8

// The verdicts. A comparison with NULL is No, and so is its negation.
const (
	No Verdict = iota
	// Unknown depends on a column that is not logged.
	Unknown
	Yes
)

// Condition is an expression that is fit for some table.
type Condition struct {
	text   string
	source []rune
	root   ast.Node
	// optional lists the columns that it asks about with exists.
	optional []string
}

// Parse refuses all that can be told to be wrong without a table.
func Parse(text string) (*Condition, error) {
	source := withLongIntegersAsDecimals(text)
	tree, err := parser.Parse(string(source))
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		return nil, fmt.Errorf(`%q does not compile: %s at character %d: write it like region in ["eu", "uk"] && total >= 9.50 && note != nil`,
			text, syntax.Message, syntax.From+1)
	} else if err != nil {
		return nil, fmt.Errorf("%q does not compile: %w", text, err)
	}
	c := &Condition{text: text, source: source, root: tree.Node}
	_, err = c.Plan(nil)
	return c, err
}

// withLongIntegersAsDecimals gets integers past 63 bits through the parser. Every number is read from its text later.
func withLongIntegersAsDecimals(text string) []rune {
	source := []rune(text)
	tokens, _ := lexer.Lex(file.NewSource(text)) // the parser reports it
	for _, token := range slices.Backward(tokens) {
		digits := strings.ReplaceAll(token.Value, "_", "")
		if _, err := strconv.ParseInt(digits, 10, 64); token.Kind == lexer.Number && strings.Trim(digits, "0123456789") == "" && err != nil {
			source = slices.Insert(source, token.To, '.', '0')
		}
	}
	return source
}

// Test is a condition on one version of a table, for one goroutine.
type Test struct {
	check check
	// columns lists those that it reads.
	columns []int
}

type check func(b *change.Batch, image []change.Value) Verdict

// Plan compiles the condition.
func (c *Condition) Plan(table *change.Table) (*Test, error) {
	compiler := compiler{Condition: c, table: table, constants: new(change.Batch)}
	check, err := compiler.compile(c.root, false)
	if err != nil {
		return nil, fmt.Errorf("%q does not compile: %w", c.text, err)
	}
	return &Test{check, compiler.read}, nil
}

// Of tests an image.
func (t *Test) Of(b *change.Batch, image []change.Value) Verdict { return t.check(b, image) }

// Lacking returns the index of a column that an image lacks, given that its Verdict is Unknown.
func (t *Test) Lacking(image []change.Value) int {
	return t.columns[slices.IndexFunc(t.columns, func(i int) bool { return image[i].Kind == change.NotLogged })]
}

// nameOf returns the column that a node names, if it does: region, or $env["ship to"].
func nameOf(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value, !isNull(node)
	case *ast.MemberNode:
		env, _ := n.Node.(*ast.IdentifierNode)
		if name, ok := n.Property.(*ast.StringNode); ok && env != nil && env.Value == "$env" {
			return name.Value, true
		}
	}
	return "", false
}

func isNull(node ast.Node) bool {
	_, isNil := node.(*ast.NilNode)
	word, _ := node.(*ast.IdentifierNode)
	return isNil || word != nil && strings.EqualFold(word.Value, "null")
}
