package postgres

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// chooseIndex returns the columns of an index on exactly the events' key, if they hold no NULL.
func (p *copyPlan) chooseIndex() []keyColumn {
	for _, index := range p.facts.Indexes {
		places := map[int]bool{}
		for i := range index {
			k := &index[i]
			k.selected = slices.IndexFunc(p.fields, func(f field) bool { return f.name == k.Name })
			if k.selected < 0 || !k.NotNull || slices.Contains(p.facts.Unchecked, k.Name) || !slices.Contains(p.table.Key, p.fields[k.selected].place) {
				clear(places)
				break
			}
			places[k.selected] = true
		}
		if len(places) > 0 && len(places) == len(p.table.Key) {
			return index
		}
	}
	return nil
}

// order has an enum's labels, since a Key holds one as text.
func (p *copyPlan) order() string {
	if p.key == nil {
		return ""
	}
	facts := []any{p.facts.OID, p.key}
	for _, i := range p.table.Key {
		facts = append(facts, enumOf(&p.table.Columns[i]).Labels)
	}
	return digest(encodeEntry(facts))
}

// appendKeyPart adds a column's text to a change.Key.
func appendKeyPart(key change.Key, text []byte) change.Key {
	return append(binary.BigEndian.AppendUint32(key, uint32(len(text))), text...)
}

// The comparisons, in the order of keyColumn.Operators.
const (
	before = iota
	notAfter
	equal
	_
	after
)

func (k *keyColumn) operator(comparison int) string {
	if k.Descending {
		comparison = after - comparison
	}
	return k.Operators[comparison]
}

func (k *keyColumn) sql() string {
	sql := identifier(k.Name)
	if k.Cast != "" {
		sql += "::" + k.Cast
	}
	if k.Collation != "" {
		sql += " collate " + k.Collation
	}
	return sql
}

// page builds a query for rows in the order of an index, which the server then walks from the first one wanted.
type page struct {
	key        []keyColumn
	from       string
	conditions []string

	arguments [][]byte
	types     []uint32
}

// bind makes a key's parts arguments, and returns their SQL.
func (p *page) bind(key change.Key) (parameters []string) {
	r := wire.Reader{Rest: key}
	for _, k := range p.key {
		p.arguments, p.types = append(p.arguments, r.Take(int(r.Big(4)))), append(p.types, k.Type)
		parameters = append(parameters, fmt.Sprint("$", len(p.arguments)))
	}
	return parameters
}

func (p *page) keyList() string {
	var names []string
	for _, k := range p.key {
		if name := identifier(k.Name); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func (p *page) orderBy(backwards bool) string {
	terms := make([]string, len(p.key))
	for i, k := range p.key {
		comparison, nulls := before, " nulls last"
		if backwards {
			comparison = after
		}
		if k.NullsFirst != backwards {
			nulls = " nulls first"
		}
		terms[i] = k.sql() + " using " + k.operator(comparison) + nulls
	}
	return " order by " + strings.Join(terms, ", ")
}

// beyond returns conditions that share out the keys after one. A comparison of rows has one operator for all its
// columns, so a key of mixed directions or extensions' types takes several.
func (p *page) beyond(key change.Key) (alternatives []string) {
	parameters := p.bind(key)
	var same []string
	for start, end := 0, 0; start < len(p.key); start = end {
		var columns, equalities []string
		for ; end < len(p.key) && p.key[end].operator(after) == p.key[start].operator(after); end++ {
			k := &p.key[end]
			columns, equalities = append(columns, k.sql()), append(equalities, k.sql()+" "+k.operator(equal)+" "+parameters[end])
		}
		comparison := fmt.Sprintf("(%s) %s (%s)", strings.Join(columns, ", "), p.key[start].operator(after), strings.Join(parameters[start:end], ", "))
		alternatives, same = append(alternatives, strings.Join(append(slices.Clip(same), comparison), " and ")), append(same, equalities...)
	}
	return alternatives
}

func (p *page) scan(columns string, conditions ...string) string {
	sql := "select " + columns + " from " + p.from
	if all := slices.Concat(conditions, p.conditions); len(all) > 0 {
		sql += " where " + strings.Join(all, " and ")
	}
	return sql
}

// rows selects a range's first rows, less so many of the very first.
func (p *page) rows(columns string, r change.KeyRange, count, skipped int) string {
	starts, order := []string{"true"}, p.orderBy(false)
	if len(r.After) > 0 {
		starts = p.beyond(r.After)
	}
	end, outer := "true", ""
	if len(r.UpTo) > 0 {
		end = p.key[0].sql() + " " + p.key[0].operator(notAfter) + " " + p.bind(r.UpTo)[0]
	}
	// Only a bound on its first column ends an index's scan. Any other would be tested on all the rest of a skewed
	// key, so the whole bound comes after the limit.
	if len(r.UpTo) > 0 && len(p.key) > 1 {
		outer = " where not (" + strings.Join(p.beyond(r.UpTo), " or ") + ")"
	}
	window := fmt.Sprintf(" offset %d limit %d", skipped, count-skipped)
	if len(starts) == 1 && outer == "" {
		return p.scan(columns, starts[0], end) + order + window
	}
	for i, start := range starts {
		starts[i] = fmt.Sprintf("(%s%s limit %d)", p.scan(columns, start, end), order, count)
	}
	return "select * from (" + strings.Join(starts, " union all ") + ") page" + outer + order + window
}
