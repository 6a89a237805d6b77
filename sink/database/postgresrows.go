package database

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

func (c *postgresConn) insert(out *script, p *plan, rows []image, replacing bool) {
	if len(rows) == 0 {
		return
	}
	if !replacing {
		s := out.add(p)
		if len(p.written) == 0 {
			s.sql = fmt.Appendf(s.sql, "INSERT INTO %s SELECT FROM generate_series(1, %d)", p.name, len(rows))
			return
		}
		s.sql = fmt.Appendf(s.sql, "COPY %s (%s) FROM STDIN", p.name, p.columns)
		var inBinary bool
		if s.data, inBinary = appendBinaryCopy(s.data, p.written, rows); inBinary {
			s.sql = append(s.sql, " (FORMAT binary)"...)
			return
		}
		s.data = s.data[:0]
		for _, row := range rows {
			s.data = appendCopyLine(s.data, p.written, row)
		}
		return
	}
	var values, key, settings []string
	for i, f := range p.written {
		if values = append(values, element(i, f)); !f.to.fixed {
			settings = append(settings, f.name+" = excluded."+f.name)
		}
	}
	for _, f := range p.key {
		key = append(key, f.name)
	}
	action := "NOTHING"
	if settings != nil {
		action = "UPDATE SET " + strings.Join(settings, ", ")
	}
	s := withArrays(out, p, p.written, rows)
	s.sql = fmt.Appendf(s.sql, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s ON CONFLICT (%s) DO %s",
		p.name, p.columns, strings.Join(values, ", "), unnest(len(p.written)), strings.Join(key, ", "), action)
}

func (c *postgresConn) update(out *script, p *plan, fields []*field, rows []image, onMiss miss) {
	if len(rows) == 0 {
		return
	}
	fields = slices.Concat(p.key, slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return !f.isSet() }))
	var settings []string
	for i := len(p.key); i < len(fields); i++ {
		settings = append(settings, fields[i].name+" = "+element(i, fields[i]))
	}
	s := withArrays(out, p, fields, rows)
	s.sql = fmt.Appendf(s.sql, "UPDATE %s t SET %s FROM %s WHERE %s", p.target, strings.Join(settings, ", "), unnest(len(fields)), joinOnKey(p))
	s.expected, s.onMiss = len(rows), onMiss
}

func (c *postgresConn) remove(out *script, p *plan, keys []image, expected int) {
	if len(keys) > 0 {
		s := withArrays(out, p, p.key, keys)
		s.sql, s.expected = fmt.Appendf(s.sql, "DELETE FROM %s t USING %s WHERE %s", p.target, unnest(len(p.key)), joinOnKey(p)), expected
	}
}

func joinOnKey(p *plan) string {
	var conditions []string
	for i, f := range p.key {
		conditions = append(conditions, "t."+f.name+" = "+element(i, f))
	}
	return strings.Join(conditions, " AND ")
}

// element has no length in its cast, which would cut a value where an assignment refuses it.
func element(i int, f *field) string { return fmt.Sprintf("u.c%d::%s", i, f.to.base) }

func unnest(columns int) string {
	arrays, names := make([]string, columns), make([]string, columns)
	for i := range columns {
		arrays[i], names[i] = fmt.Sprintf("pg_catalog.unnest($%d::text[])", i+1), fmt.Sprint("c", i)
	}
	return "ROWS FROM (" + strings.Join(arrays, ", ") + ") u(" + strings.Join(names, ", ") + ")"
}

// withArrays adds a statement whose parameters are a text[] for each field, in the binary form that needs no escaping.
func withArrays(out *script, p *plan, fields []*field, rows []image) *statement {
	s := out.add(p)
	data := s.data
	for _, f := range fields {
		for _, n := range [...]uint32{1, 1, pgtype.TextOID, uint32(len(rows)), 1} { // dimensions, has NULLs, type, length, lower bound
			data = binary.BigEndian.AppendUint32(data, n)
		}
		for _, row := range rows {
			if data = append(data, 0xFF, 0xFF, 0xFF, 0xFF); row.values[f.place].Kind != change.Null {
				start := len(data)
				data = f.appendText(data, row)
				binary.BigEndian.PutUint32(data[start-4:], uint32(len(data)-start))
			}
		}
		s.ends = append(s.ends, len(data))
	}
	s.data = data
	return s
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendCopyLine(dst []byte, fields []*field, row image) []byte {
	for _, f := range fields {
		switch start, kind := len(dst), row.values[f.place].Kind; {
		case kind == change.Null:
			dst = append(dst, `\N`...)
		case kind == change.Scalar && f.to.Type != change.Bytes:
			dst = f.appendText(dst, row)
		default:
			dst = escapeFrom(f.appendText(dst, row), start, &copyEscapes)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func (*postgresConn) appendLiteral(dst []byte, f *field, row image) []byte {
	return sqlliteral.PostgresText(dst, f.appendText(nil, row))
}

// appendMatch compares a value outside the key as text: some types have no equality, and some one that ignores differences.
func (c *postgresConn) appendMatch(dst []byte, f *field, row image) []byte {
	if kind := f.to.Type; f.inKey || kind == change.Int || kind == change.Bool || kind == change.Bytes || kind.IsMoment() {
		return c.appendLiteral(append(append(dst, f.name...), " = "...), f, row)
	}
	dst = c.appendLiteral(append(append(dst, f.name...), `::text COLLATE "C" = `...), f, row)
	return append(append(append(dst, "::"...), f.to.SQLType...), "::text"...)
}

func (*postgresConn) oneRow(p *plan) (before, after string) {
	if p.target == p.name { // it is partitioned
		return "WITH one AS (SELECT tableoid, ctid FROM " + p.target + " WHERE ", " LIMIT 1) DELETE FROM " + p.target + " t USING one WHERE t.tableoid = one.tableoid AND t.ctid = one.ctid"
	}
	return "DELETE FROM " + p.target + " WHERE ctid = (SELECT ctid FROM " + p.target + " WHERE ", " LIMIT 1)"
}

func (*postgresConn) cascading() (before, after string) {
	return "SET LOCAL session_replication_role = origin", "SET LOCAL session_replication_role = replica"
}

func (c *postgresConn) advance(out *script, p *plan, f *field, value int64) {
	s, name := out.add(p), c.text(f.to.sequence)
	s.sql = fmt.Appendf(s.sql, "SELECT setval(%s, %d) FROM %s, pg_sequence WHERE seqrelid = %[1]s::regclass AND %[2]d BETWEEN last_value AND seqmax", name, value, f.to.sequence)
}
