package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// setDefault gives a column the value that the server makes of a literal, or with nil takes its default away.
func (p *parser) setDefault(c *Column, l *literal) {
	c.Default, c.Declared.Default, c.Extra = nil, nil, strings.ReplaceAll(c.Extra, computedDefault, "")
	if l != nil && l.varies {
		c.Extra = computedDefault
	}
	c.DefaultIsExpression = l != nil && l.kind == expression && !l.null
	if l == nil || l.kind == expression {
		return
	}
	if c.Declared.Default = &l.written; l.kind == nowLiteral {
		c.Default, c.Extra = new("CURRENT_TIMESTAMP"), computedDefault
	} else if text, ok := p.stored(c, *l); ok {
		c.Default = &text
	}
}

func (p *parser) stored(c *Column, l literal) (string, bool) {
	t, labels := typeOf(c)
	switch t.base {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double", "year":
		return storedNumber(t, l)
	case "bit":
		if l.kind == textLiteral {
			l.kind = bytesLiteral
		}
		if n := l.number(); n != nil {
			return "b'" + n.Num().Text(2) + "'", true
		}
		return "", false
	case "binary":
		return fmt.Sprintf("0x%X", l.text+strings.Repeat("\x00", max(0, min(t.number(0, 1), 255)-len(l.text)))), true
	case "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return fmt.Sprintf("0x%X", l.text), true
	case "char":
		return strings.TrimRight(l.in(c.Charset), " "), true
	case "enum", "set":
		return storedLabels(t, labels, l, c.Charset)
	case "time":
		return p.storedTime(l.text, t.number(0, 0))
	case "date", "datetime", "timestamp":
		return p.storedDate(t, l.text)
	}
	return l.in(c.Charset), true
}

func storedNumber(t dataType, l literal) (string, bool) {
	n := l.number()
	switch {
	case n == nil:
		return "", false
	case (t.base == "float" || t.base == "double") && len(t.numbers) < 2:
		f, _ := n.Float64()
		return strconv.FormatFloat(f, 'g', -1, 64), true
	case t.base != "year":
		return n.FloatString(min(t.number(1, 0), 38)), true
	}
	year, _ := strconv.Atoi(n.FloatString(0))
	if year < 100 && (year > 0 || l.kind == textLiteral && len(l.text) < 4) {
		year = fullYear(year)
	}
	return strconv.Itoa(year), true
}

func fullYear(twoDigits int) int { return 1970 + (twoDigits+30)%100 }

func storedLabels(t dataType, labels []string, l literal, set string) (string, bool) {
	given := []string{strings.TrimRight(l.in(set), " ")}
	if t.base == "set" {
		given = strings.Split(given[0], ",")
	}
	for i, label := range given {
		if place := slices.IndexFunc(labels, func(known string) bool { return strings.EqualFold(known, label) }); place >= 0 && !slices.Contains(labels, label) {
			given[i] = labels[place]
		}
	}
	number, _ := strconv.ParseUint(l.text, 10, 64)
	byNumber := l.kind == numberLiteral || !slices.Contains(labels, given[0])
	var chosen []string
	for i, label := range labels {
		numbered := t.base == "enum" && number == uint64(i+1) || t.base == "set" && number>>i&1 != 0
		if byNumber && numbered || !byNumber && slices.Contains(given, label) {
			chosen = append(chosen, label)
		}
	}
	return strings.Join(chosen, ","), chosen != nil || t.base == "set"
}

func digitRuns(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) })
}

// fractionOf reads the digits after a second's point to a scale, which MySQL rounds them to and MariaDB cuts.
func (p *parser) fractionOf(digits string, scale int) time.Duration {
	nanos, _ := strconv.Atoi((digits + "000000000")[:9])
	unit := time.Second
	for range min(scale, 6) {
		unit /= 10
	}
	if p.MariaDB {
		return time.Duration(nanos).Truncate(unit)
	}
	return time.Duration(nanos).Round(unit)
}

// storedTime reads [-][D ]H:M[:S][.F] or [-]HHMMSS[.F].
func (p *parser) storedTime(text string, scale int) (string, bool) {
	text, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	text, fraction, _ := strings.Cut(text, ".")
	days := 0
	if before, after, found := strings.Cut(text, " "); found {
		days, _ = strconv.Atoi(before) // a whole date counts as none
		text = after + ":0"
	}
	var parts [3]int
	if n, err := strconv.Atoi(text); err == nil {
		parts = [3]int{n / 1e4, n / 100 % 100, n % 100}
	} else if read, _ := fmt.Sscanf(text, "%d:%d:%d", &parts[0], &parts[1], &parts[2]); read < 2 {
		return "", false
	}
	d := time.Duration(((days*24+parts[0])*60+parts[1])*60+parts[2])*time.Second + p.fractionOf(fraction, scale)
	sign := ""
	if negative {
		sign = "-"
	}
	return fmt.Sprintf("%s%02d:%02d:%02d.%06d", sign, d/time.Hour, d/time.Minute%60, d/time.Second%60, d/time.Microsecond%1e6), true
}

// storedDate reads a date and a time of day, with any punctuation or none. A TIMESTAMP's is given in UTC.
func (p *parser) storedDate(t dataType, text string) (string, bool) {
	text, zone := strings.TrimSpace(text), p.TimeZone
	if n := len(text) - len("+00:00"); n > 10 && text[n+3] == ':' && (text[n] == '+' || text[n] == '-') {
		text, zone = text[:n], text[n:]
	}
	runs := digitRuns(text)
	if len(runs) == 0 {
		return "", false
	}
	if packed := runs[0]; len(packed) > 4 || packed == "0" {
		if len(packed) == 8 || len(packed) == 14 {
			runs[0], packed = packed[:4], packed[4:]
		} else {
			runs[0], packed = packed[:min(2, len(packed))], packed[min(2, len(packed)):]
		}
		for at := 1; len(packed) >= 2; at, packed = at+1, packed[2:] {
			runs = slices.Insert(runs, at, packed[:2])
		}
	}
	var n [7]int
	for i, run := range runs[:min(len(runs), 6)] {
		n[i], _ = strconv.Atoi(run)
	}
	if len(runs[0]) == 2 && n != [7]int{} {
		n[0] = fullYear(n[0])
	}
	at := time.Date(n[0], time.Month(n[1]), n[2], n[3], n[4], n[5], 0, time.UTC)
	exists := int(at.Month()) == n[1] && at.Day() == n[2]
	switch {
	case t.base == "date":
		return fmt.Sprintf("%04d-%02d-%02d", n[0], n[1], n[2]), true
	case !exists:
		return fmt.Sprintf("%04d-%02d-%02d %02d:%02d:%02d", n[0], n[1], n[2], n[3], n[4], n[5]), true
	case t.base == "timestamp":
		at = time.Date(n[0], time.Month(n[1]), n[2], n[3], n[4], n[5], 0, location(zone))
	}
	return at.Add(p.fractionOf(strings.Join(runs[min(len(runs), 6):], ""), t.number(0, 0))).UTC().Format("2006-01-02 15:04:05.999999"), true
}

// location takes the server's SYSTEM zone, which the log does not name, for UTC.
func location(zone string) *time.Location {
	if offset, err := time.Parse("-07:00", zone); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(zone, seconds)
	}
	if named, err := time.LoadLocation(zone); err == nil {
		return named
	}
	return time.UTC
}
