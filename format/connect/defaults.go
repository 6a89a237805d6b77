package connect

import (
	"encoding/hex"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// callDefaults holds the default that Debezium declares for a column whose real default is a function call.
// With enums, these are also the PostgreSQL types for which it declares any.
var callDefaults = map[change.Type]string{
	change.Bool: "f", change.Int: "0", change.Uint: "0", change.Float: "0", change.Decimal: "0.0", change.BitString: "0",
	change.Text: "", change.XML: "", change.JSON: "{}", change.UUID: "00000000-0000-0000-0000-000000000000",
	change.Date: "1970-01-01", change.Time: "00:00:00", change.Interval: zeroInterval,
	change.Timestamp: "1970-01-01 00:00:00", change.TimestampTZ: "1970-01-01 00:00:00",
}

// defaultOf returns the default that Debezium declares in a column's schema, as JSON, or "" for none.
func (mp *Mapper) defaultOf(c *change.Column, m Mapping) string {
	if mp.Readable || m.Schema.Type == "struct" || c.Default == nil && !c.DefaultIsCall && c.Declared.Default == nil {
		return ""
	}
	find := mysqlDefault
	if mp.Server == change.Postgres {
		find = postgresDefault
	}
	text, declared := find(c)
	if !declared {
		return ""
	}
	if c.Type == change.Float && m.Schema.Type == "double" {
		c = &change.Column{Type: change.Float, Bits: 64} // the digits as they were declared
	}
	value, err := m.Written(c, text)
	switch {
	case err == nil:
		return value
	case errors.Is(err, ErrZeroDate) && !c.Nullable:
		return m.Zero
	}
	return ""
}

func mysqlDefault(c *change.Column) (text string, declared bool) {
	switch {
	case c.Default != nil && c.Type == change.Bytes && c.Declared.Default != nil:
		// A BINARY's is declared without the zeros that fill it up.
		short := `\x` + hex.EncodeToString([]byte(*c.Declared.Default))
		if filling, starts := strings.CutPrefix(*c.Default, short); starts && strings.Trim(filling, "0") == "" {
			return short, true
		}
		return *c.Default, true
	case c.Default != nil:
		return *c.Default, true
	case !c.DefaultIsCall:
		return "", false
	case c.Type == change.TimestampTZ:
		return "0000-00-00 00:00:00", true
	}
	text, declared = callDefaults[c.Type]
	return text, declared
}

var firstLiteral = regexp.MustCompile(`'((?:[^']|'')*)'`)

func postgresDefault(c *change.Column) (text string, declared bool) {
	forCall, known := callDefaults[c.Type]
	switch name := c.Declared.Type; {
	case c.Declared.Domain, c.Type == change.Uint, !known && c.Type != change.Enum,
		c.Type == change.Text && name != "text" && name != "varchar" && name != "bpchar":
		return "", false
	case c.Default != nil:
		literal := []byte(*c.Default)
		unreadable := c.Type == change.Decimal && change.IsNonFinite(literal) || c.Type == change.TimestampTZ && change.IsInfinity(literal)
		return *c.Default, !unreadable
	case c.DefaultIsCall:
		return forCall, known
	case c.Type == change.Enum || strings.HasPrefix(*c.Declared.Default, "NULL::"):
		return "", false
	}
	// Of any other expression Debezium takes the first string, or else the whole.
	text = *c.Declared.Default
	if match := firstLiteral.FindStringSubmatch(text); match != nil {
		text = strings.ReplaceAll(match[1], "''", "'")
	}
	if c.Type == change.Bool {
		text = strconv.FormatBool(strings.EqualFold(text, "true"))
	}
	return text, true
}
