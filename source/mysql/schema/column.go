package schema

import (
	"cmp"
	"maps"
	"strings"
)

// definition is a column as a statement defines it. What it means depends on the table's options, which come later.
type definition struct {
	name string
	dataType
	charset, generation, comment string
	// modifiers follow the type's name in its declaration.
	sign, binary string
	// null and notNull say what was written, which may be neither.
	null, notNull, autoIncrement, onUpdate bool
	// updateInDefault says that Debezium's MariaDB connector takes the ON UPDATE for a part of the default.
	updateInDefault bool
	// checked says that MariaDB checks the column with json_valid, which is all that its JSON type is.
	checked     bool
	versioned   bool
	foreignKeys []ForeignKey
	// constraint is the name that comes before a REFERENCES.
	constraint string
	initial    *literal
	indexes    []Index
}

func (p *parser) definition() *definition {
	d := &definition{name: p.lastName()}
	if d.dataType = p.dataType(); d.spelled == "SERIAL" {
		d.serial()
	}
	for !p.atItemEnd() && !p.at("FIRST", "AFTER", "PARTITION BY", "REMOVE PARTITIONING") {
		if p.typeAttribute(d) || p.valueAttribute(d) || p.constraintAttribute(d) || p.idleAttribute() {
			continue
		}
		if !p.lenient {
			p.stumble()
		}
		p.skip()
	}
	return d
}

func (d *definition) serial() {
	d.autoIncrement, d.notNull, d.null = true, true, false
	d.indexes = append(d.indexes, Index{Columns: []string{d.name}, Unique: true})
}

func (p *parser) typeAttribute(d *definition) bool {
	switch p.which("SIGNED", "UNSIGNED", "ZEROFILL", "BINARY", "ASCII", "UNICODE", "BYTE") {
	case "SIGNED":
		d.sign = cmp.Or(d.sign, " SIGNED")
	case "UNSIGNED":
		d.unsigned, d.sign = true, " UNSIGNED"
	case "ZEROFILL":
		d.unsigned, d.zerofill = true, true
	case "BINARY":
		d.binary = " BINARY"
	case "ASCII":
		d.charset = "latin1"
	case "UNICODE":
		d.charset = "ucs2"
	case "BYTE":
		d.charset = "binary"
	default:
		return p.charsetOption(&d.charset, "")
	}
	return true
}

func (p *parser) valueAttribute(d *definition) bool {
	switch {
	case p.take("NULL"):
		d.null, d.notNull = true, false
	case p.take("NOT NULL"):
		d.null, d.notNull = false, true
	case p.take("AUTO_INCREMENT"):
		d.autoIncrement, d.notNull = true, true
	case p.take("SERIAL DEFAULT VALUE"):
		d.serial()
	case p.take("DEFAULT"):
		d.initial = new(p.literal())
		d.updateInDefault = p.MariaDB && d.initial.kind == nowLiteral && p.at("ON UPDATE")
	case p.take("ON UPDATE"):
		p.literal()
		d.onUpdate = true
	case p.take("GENERATED ALWAYS AS ROW", "AS ROW"):
		p.next()
	case p.take("GENERATED ALWAYS AS", "AS"):
		p.skip()
		d.generation = virtualColumn
	case p.take("STORED", "PERSISTENT"):
		d.generation = storedColumn
	case p.take("WITH SYSTEM VERSIONING"):
		d.versioned = true
	case p.take("COMMENT"):
		d.comment = p.literal().text
	default:
		return false
	}
	return true
}

func (p *parser) constraintAttribute(d *definition) bool {
	switch {
	case p.take("PRIMARY KEY", "KEY"):
		d.indexes = append(d.indexes, Index{Name: PrimaryKey, Columns: []string{d.name}, Unique: true})
	case p.take("UNIQUE KEY", "UNIQUE"):
		d.indexes = append(d.indexes, Index{Columns: []string{d.name}, Unique: true})
	case p.take("CONSTRAINT"):
		if !p.at("CHECK", "REFERENCES") {
			d.constraint = p.name()
		}
	case p.take("CHECK"):
		d.checked = p.MariaDB && p.at("( JSON_VALID (") && len(p.tokens) > 5 && p.tokens[5].text == ")" && strings.EqualFold(p.tokens[3].text, d.name)
		p.skip()
	case p.at("REFERENCES"):
		if key := p.references(d.constraint, []string{d.name}); p.MariaDB || p.InlineKeys {
			d.indexes, d.foreignKeys = append(d.indexes, Index{Columns: []string{d.name}, Implied: true}), append(d.foreignKeys, key)
		}
	default:
		return false
	}
	return true
}

// idleAttribute passes over one that changes nothing in a row's image.
func (p *parser) idleAttribute() bool {
	switch {
	case len(p.tokens) > 2 && p.tokens[0].isName() && p.tokens[1].text == "=": // an engine's own
		p.next()
		p.value()
	case p.take("COLUMN_FORMAT", "STORAGE", "SRID", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		p.value()
	default:
		return p.take("VIRTUAL", "VISIBLE", "INVISIBLE", "ENFORCED", "NOT ENFORCED", "NOT SECONDARY", "COMPRESSED", "WITHOUT SYSTEM VERSIONING", "ENABLE")
	}
	return true
}

// column settles a definition in a table.
func (p *parser) column(d *definition, table *Table) Column {
	c := Column{Name: d.name, Nullable: !d.notNull, Extra: d.generation}
	if d.versioned {
		table.Role = Versioned
	}
	set := ""
	if d.isNational() {
		set = "utf8"
	} else if d.hasCharset() {
		if set = cmp.Or(d.charset, table.Charset); set == "" {
			p.failf("the character set that column %s inherits is not known", d.name)
		}
	}
	d.declare(&c, set)
	c.Declared.Comment, c.Declared.Automatic = d.comment, d.autoIncrement || d.onUpdate && !d.updateInDefault

	t := d.dataType
	if t.settle(set); t.base == "longtext" && d.checked {
		t.base = "json"
	}
	if t.hasCharset() {
		c.Charset = canonical(set)
	}
	labels := make([]string, len(t.labels))
	for i, label := range t.labels {
		if labels[i] = label.in(set); set != "binary" {
			labels[i] = strings.TrimRight(labels[i], " ")
		}
		if strings.Contains(labels[i], "?") && !p.lenient {
			c.Labels = withLabel(c.Labels, i+1, labels[i])
		}
	}
	c.Type = t.words(labels)
	if t.base == "timestamp" && p.ImplicitTimestamps && d.generation == "" {
		d.implyTimestamp(&c, table)
	}
	p.setDefault(&c, d.initial)
	return c
}

// implyTimestamp applies the old rules: a TIMESTAMP is NOT NULL, and the table's first is set to the time of each change.
func (d *definition) implyTimestamp(c *Column, table *Table) {
	if c.Nullable = d.null; c.Nullable || d.initial != nil {
		return
	}
	d.initial = &literal{kind: numberLiteral, text: "0"}
	for _, earlier := range table.Columns {
		if earlier.Name == c.Name {
			break
		}
		if strings.HasPrefix(earlier.Type, "timestamp") {
			return
		}
	}
	if !d.onUpdate {
		d.initial.kind = nowLiteral
	}
}

func withLabel(labels map[int]string, number int, label string) map[int]string {
	with := map[int]string{number: label}
	maps.Copy(with, labels)
	return with
}

// WithLabel returns the table with one more label that is known to be exact.
func (t *Table) WithLabel(column, number int, label string) *Table {
	t = t.Clone()
	t.Columns[column].Labels = withLabel(t.Columns[column].Labels, number, label)
	return t
}

// declare notes the column as Debezium would report it.
func (d *definition) declare(c *Column, set string) {
	declared := &c.Declared
	declared.Type, declared.Charset = d.spelled+d.sign+d.binary, set
	if d.zerofill {
		declared.Type = d.spelled + " UNSIGNED ZEROFILL"
	}
	if len(d.numbers) > 0 {
		declared.Length = &d.numbers[0]
	}
	if len(d.numbers) > 1 {
		declared.Scale = &d.numbers[1]
	}
	switch {
	case d.spelled == "SERIAL":
		declared.Type = "BIGINT UNSIGNED"
	case d.base == "decimal":
		declared.Length, declared.Scale = new(cmp.Or(d.number(0, 0), 10)), new(d.number(1, 0))
	case d.base == "enum", d.numbers == nil && (d.base == "bit" || d.base == "char" && d.isNational()):
		declared.Length = new(1)
	case d.base == "set":
		declared.Length = new(2*len(d.labels) - 1)
	}
}

// Declare fills in the declaration of a column that was stored without one.
func Declare(c *Column) {
	p := newParser("c "+c.Type, Session{})
	p.definition().declare(c, c.Charset)
}
