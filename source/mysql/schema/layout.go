package schema

import (
	"cmp"
	"strings"
)

// Layout is how a table's rows are stored and ordered, of which its log shows nothing.
type Layout struct {
	Engine string
	// Index is a unique one that keeps the key in order, or empty if there is none.
	Index string
	Parts []KeyPart
}

// KeyPart is one column of an index.
type KeyPart struct {
	Descending, Prefixed bool
	// Collation is empty for the default one of the column's character set.
	Collation string
}

// LayoutOf reads what SHOW CREATE TABLE says about the key that has these columns.
func LayoutOf(sql string, mariaDB bool, key []string) (layout Layout) {
	p := newParser(sql, Session{MariaDB: mariaDB})
	p.expect("CREATE TABLE")
	p.table()
	collations := map[string]string{}
	p.list(func() {
		switch name := PrimaryKey; {
		case p.take("PRIMARY KEY"), p.take("UNIQUE KEY"):
			if !p.at("(") {
				name = p.name()
			}
			if parts := p.keyParts(key); layout.Index == "" && parts != nil {
				layout.Index, layout.Parts = name, parts
			}
		case !p.atIndex():
			name = strings.ToLower(p.name())
			for !p.atItemEnd() {
				switch {
				case p.take("CHARACTER SET"):
					collations[name] = ""
				case p.take("COLLATE"):
					collations[name] = p.value()
				default:
					p.skip()
				}
			}
		}
		p.skipItem()
	})
	var inherited string
	for option := *p; option.skipTo("COLLATE"); {
		inherited = cmp.Or(inherited, option.value())
	}
	if p.skipTo("ENGINE") {
		layout.Engine = p.value()
	}
	for i := range layout.Parts {
		collation, own := collations[strings.ToLower(key[i])]
		if layout.Parts[i].Collation = collation; !own {
			layout.Parts[i].Collation = inherited
		}
	}
	return layout
}

// keyParts returns nil for an index that is on other columns, keeps no order, or that no query may use.
func (p *parser) keyParts(key []string) (parts []KeyPart) {
	usable := true
	p.list(func() {
		usable = usable && len(parts) < len(key) && p.peek().isName() && strings.EqualFold(p.next().text, key[len(parts)])
		part := KeyPart{Prefixed: p.at("(")}
		for ; !p.atItemEnd(); p.skip() {
			part.Descending = p.at("DESC")
		}
		parts = append(parts, part)
	})
	for ; !p.atItemEnd(); p.skip() {
		usable = usable && !p.at("USING HASH", "INVISIBLE", "IGNORED")
	}
	if !usable || len(parts) != len(key) {
		return nil
	}
	return parts
}

// IsEnclosed reports whether SQL stays within a pair of parentheses that is put around it.
func IsEnclosed(sql string, mariaDB bool) bool {
	tokens, depth := tokenize("("+sql+"\n)", Session{MariaDB: mariaDB}), 0
	for i, t := range tokens {
		switch {
		case t.versioned, t.kind == symbolToken && t.text == ";": // the server may pass over a versioned comment
			return false
		case t.kind == symbolToken && t.text == "(":
			depth++
		case t.kind == symbolToken && t.text == ")":
			depth--
		}
		if depth == 0 {
			return i == len(tokens)-1 && t.start == len(sql)+2
		}
	}
	return false
}
