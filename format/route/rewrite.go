package route

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// CompileWhole returns an expression that matches only whole texts, as Java's Matcher.matches does. Its errors,
// and those of NewRewriter, follow the name of a setting.
func CompileWhole(expression string) (*regexp.Regexp, error) {
	// It is compiled alone first, since the anchors' brackets could balance a stray one.
	if _, err := regexp.Compile(expression); err != nil {
		return nil, fmt.Errorf("is not a regular expression in RE2's syntax, which has no lookaround or back references: %w", err)
	}
	return regexp.Compile("^(?:" + expression + ")$")
}

// Rewriter makes one name of another, by a regular expression and a replacement in Java's syntax.
type Rewriter struct {
	whole, first *regexp.Regexp
	// template is in the syntax of Regexp.Expand.
	template string
}

// ErrReplacement matches a fault in the replacement and not the expression.
var ErrReplacement = errors.New("correct either")

// replacementPiece matches a group, or a character with any backslash before it.
var replacementPiece = regexp.MustCompile(`(?s)\$\{(\w+)\}|\$(\d+)|\\?(.)`)

// NewRewriter checks that the expression has the replacement's groups.
func NewRewriter(expression, replacement string) (r *Rewriter, err error) {
	r = new(Rewriter)
	if r.whole, err = CompileWhole(expression); err != nil {
		return nil, err
	}
	r.first = regexp.MustCompile(expression)
	var template strings.Builder
	for _, piece := range replacementPiece.FindAllStringSubmatch(replacement, -1) {
		name, digits, character := piece[1], piece[2], piece[3]
		group, rest := r.first.SubexpIndex(name), ""
		for size := len(digits); size > 0 && group < 0; size-- { // Java takes as many digits as name a group
			if n, err := strconv.Atoi(digits[:size]); err == nil && n <= r.first.NumSubexp() {
				group, rest = n, digits[size:]
			}
		}
		switch {
		case character != "":
			template.WriteString(strings.ReplaceAll(character, "$", "$$"))
		case group < 0:
			return nil, fmt.Errorf("has %s, and the regular expression has no such group: %w", piece[0], ErrReplacement)
		default:
			template.WriteString("${" + strconv.Itoa(group) + "}" + rest)
		}
	}
	r.template = template.String()
	return r, nil
}

var groupInTemplate = regexp.MustCompile(`\$\{\d+\}`)

// Literals returns the texts around the replacement's groups.
func (r *Rewriter) Literals() []string { return groupInTemplate.Split(r.template, -1) }

// Rewrite returns a name that does not match as it is. As in Kafka Connect, the whole name must match, and then the
// first match is replaced, which may be shorter.
func (r *Rewriter) Rewrite(name string) (_ string, matches bool) {
	if !r.whole.MatchString(name) {
		return name, false
	}
	match := r.first.FindStringSubmatchIndex(name)
	return string(r.first.ExpandString(nil, r.template, name, match)) + name[match[1]:], true
}
