package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
)

// synonyms maps other spellings of types to the catalogue's.
var synonyms = map[string]string{
	"INT1": "tinyint", "INT2": "smallint", "INT3": "mediumint", "MIDDLEINT": "mediumint", "INT4": "int", "INTEGER": "int", "INT8": "bigint",
	"BOOL": "tinyint", "BOOLEAN": "tinyint", "SERIAL": "bigint", "SQL_TSI_YEAR": "year",
	"FLOAT4": "float", "FLOAT8": "double", "DOUBLE PRECISION": "double", "REAL": "double",
	"DEC": "decimal", "FIXED": "decimal", "NUMERIC": "decimal",
	"CHARACTER": "char", "NCHAR": "char", "NATIONAL CHAR": "char", "NATIONAL CHARACTER": "char",
	"VARCHARACTER": "varchar", "CHAR VARYING": "varchar", "CHARACTER VARYING": "varchar",
	"NVARCHAR": "varchar", "NCHAR VARCHAR": "varchar", "NCHAR VARCHARACTER": "varchar", "NCHAR VARYING": "varchar",
	"NATIONAL VARCHAR": "varchar", "NATIONAL VARCHARACTER": "varchar", "NATIONAL CHAR VARYING": "varchar", "NATIONAL CHARACTER VARYING": "varchar",
	"LONG": "mediumtext", "LONG VARCHAR": "mediumtext", "LONG VARCHARACTER": "mediumtext", "LONG CHAR VARYING": "mediumtext",
	"LONG CHARACTER VARYING": "mediumtext", "LONG VARBINARY": "mediumblob", "GEOMETRYCOLLECTION": "geomcollection",
}

// spellings has the longest first, since one may begin another.
var spellings = slices.SortedFunc(maps.Keys(synonyms), func(a, b string) int { return len(b) - len(a) })

// oracleTypes holds what MariaDB's Oracle mode adds and changes.
var oracleTypes = map[string]string{"VARCHAR2": "varchar", "NUMBER": "decimal", "RAW": "varbinary", "CLOB": "longtext", "DATE": "datetime"}

// binaryTypes maps each type that has a character set to what it is under the one named binary.
var binaryTypes = map[string]string{
	"char": "binary", "varchar": "varbinary", "enum": "enum", "set": "set",
	"tinytext": "tinyblob", "text": "blob", "mediumtext": "mediumblob", "longtext": "longblob",
}

// sizePrefixes begin the names of the text and blob types, whose lengths have one to four bytes.
var sizePrefixes = []string{"tiny", "", "medium", "long"}

// dataType is a column's type, before its character set is settled.
type dataType struct {
	// spelled is the name as it was written, in upper case, and base the catalogue's.
	spelled, base      string
	numbers            []int
	labels             []literal
	unsigned, zerofill bool
}

func (p *parser) dataType() (t dataType) {
	oracle := p.MariaDB && p.Mode&modeOracle != 0
	if family := p.which("MARIADB_SCHEMA .", "ORACLE_SCHEMA ."); family != "" {
		oracle = family == "ORACLE_SCHEMA ."
	}
	if t.spelled = p.which(spellings...); t.spelled == "" {
		t.spelled = strings.ToUpper(p.name())
	}
	t.base = cmp.Or(synonyms[t.spelled], strings.ToLower(t.spelled))
	if p.at("(") {
		p.list(func() {
			if l := p.literal(); t.hasLabels() {
				t.labels = append(t.labels, l)
			} else {
				whole, _, _ := strings.Cut(l.text, ".")
				n, _ := strconv.Atoi(whole)
				t.numbers = append(t.numbers, n)
				p.take("CHAR", "BYTE")
			}
		})
	}
	switch {
	case t.spelled == "REAL" && p.Mode&modeRealAsFloat != 0:
		t.base = "float"
	case t.base == "float" && len(t.numbers) == 1 && t.numbers[0] > 24, oracle && t.spelled == "NUMBER" && t.numbers == nil:
		t.base = "double"
	case oracle && t.base == "blob" && t.numbers == nil:
		t.base = "longblob"
	case oracle:
		t.base = cmp.Or(oracleTypes[t.spelled], t.base)
	}
	t.unsigned = t.spelled == "SERIAL"
	return t
}

func (t *dataType) hasLabels() bool  { return t.base == "enum" || t.base == "set" }
func (t *dataType) hasCharset() bool { return binaryTypes[t.base] != "" }

func (t *dataType) isNational() bool {
	return t.hasCharset() && strings.HasPrefix(t.spelled, "N")
}

func (t *dataType) number(place, otherwise int) int {
	if place < len(t.numbers) {
		return t.numbers[place]
	}
	return otherwise
}

// widestChar is the most bytes that a character takes in a set.
func widestChar(name string) int {
	if set := charset.Named(canonical(name)); set != nil {
		return set.MaxLen
	}
	return 1
}

// holding returns the smallest text or blob type with room for so many bytes.
func holding(bytes int, family string) string {
	size := 0
	for size < 3 && bytes >= 1<<(8*(size+1)) {
		size++
	}
	return sizePrefixes[size] + family
}

// settle gives the type as the server stores it in a character set.
func (t *dataType) settle(set string) {
	const longestVarchar = 65535
	bytes := t.number(0, 0) * widestChar(set)
	switch {
	case (t.base == "text" || t.base == "blob") && bytes > 0:
		t.base = holding(bytes, t.base)
	case t.base == "varchar" && bytes > longestVarchar:
		t.base = holding(bytes, "text")
	case t.base == "varbinary" && bytes > longestVarchar:
		t.base = holding(bytes, "blob")
	}
	if set == "binary" && t.hasCharset() {
		t.base = binaryTypes[t.base]
	}
}

var labelEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)

// words spells the type as the catalogue does, but for an integer's display width, which means nothing.
func (t *dataType) words(labels []string) string {
	words := t.base
	switch t.base {
	case "enum", "set":
		quoted := make([]string, len(labels))
		for i, label := range labels {
			quoted[i] = "'" + labelEscapes.Replace(label) + "'"
		}
		words += "(" + strings.Join(quoted, ",") + ")"
	case "decimal":
		words += fmt.Sprintf("(%d,%d)", cmp.Or(t.number(0, 0), 10), t.number(1, 0))
	case "float", "double":
		if len(t.numbers) == 2 {
			words += fmt.Sprintf("(%d,%d)", t.numbers[0], t.numbers[1])
		}
	case "char", "binary", "varchar", "varbinary", "bit":
		words += fmt.Sprintf("(%d)", t.number(0, 1))
	case "vector":
		words += fmt.Sprintf("(%d)", t.number(0, 2048))
	case "time", "datetime", "timestamp":
		if t.number(0, 0) > 0 {
			words += fmt.Sprintf("(%d)", t.numbers[0])
		}
	}
	if t.unsigned && t.base != "year" {
		words += " unsigned"
	}
	if t.zerofill && t.base != "year" {
		words += " zerofill"
	}
	return words
}

// typeOf reads a column's type back, with its labels.
func typeOf(c *Column) (dataType, []string) {
	p := newParser(c.Type, Session{})
	t := p.dataType()
	t.unsigned, t.zerofill = p.take("UNSIGNED"), p.take("ZEROFILL")
	return t, Labels(c.Type)
}

// convert gives a column another character set, and a type with room for as many characters.
func convert(c *Column, to string) {
	t, labels := typeOf(c)
	if !t.hasCharset() || c.Charset == "binary" {
		return
	}
	if prefix, isText := strings.CutSuffix(t.base, "text"); isText {
		room := 1<<(8*(slices.Index(sizePrefixes, prefix)+1)) - 1
		t.base = holding(room/widestChar(c.Charset)*widestChar(to), "text")
	}
	t.settle(to)
	c.Type, c.Charset, c.Declared.Charset = t.words(labels), "", to
	if t.hasCharset() {
		c.Charset = canonical(to)
	} else if c.Default != nil {
		c.Default = new(fmt.Sprintf("0x%X", *c.Default))
	}
}

// canonical gives a character set the name that the catalogue uses.
func canonical(set string) string {
	if set = strings.ToLower(set); set == "utf8" {
		return "utf8mb3"
	}
	return set
}

// charsetOption reads CHARACTER SET or COLLATE into set, which it spells as Debezium reports it. DEFAULT as a
// character set gives inherited, which a column has none of.
func (p *parser) charsetOption(set *string, inherited string) bool {
	switch {
	case p.take("CHARACTER SET", "CHAR SET", "CHARSET"):
		switch *set = p.value(); strings.ToLower(*set) {
		case "default":
			*set = inherited
		case "binary":
			*set = "binary"
		}
	case p.take("COLLATE"):
		// MariaDB has collations that go with any Unicode set, and do not name it.
		if prefix, _, _ := strings.Cut(strings.ToLower(p.value()), "_"); prefix != "uca1400" && prefix != "default" {
			if p.MariaDB || inherited != "" {
				prefix = canonical(prefix)
			}
			*set = cmp.Or(*set, prefix)
		}
	default:
		return false
	}
	return true
}
