package database

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// insertBytes keeps the parsed form of an INSERT in the processor's cache. Several go in one exchange.
const insertBytes = 48 << 10

// keysToADelete stays under the length at which MariaDB stops using an index for a list.
const keysToADelete = 900

func (c *mysqlConn) insert(out *script, p *plan, rows []image, replacing bool) {
	if len(rows) == 0 {
		return
	}
	var tail string
	if replacing {
		tail = c.onDuplicate(p)
	}
	limit := min(statementBytes, c.mostBytes/2)
	for s := (*statement)(nil); len(rows) > 0; {
		if s == nil || len(s.sql) >= limit {
			s = out.add(p)
		} else {
			s.sql = append(s.sql, ';')
		}
		sql, end := append(append(append(append(append(s.sql, "INSERT INTO "...), p.name...), " ("...), p.columns...), ") VALUES "...), min(len(s.sql)+insertBytes, limit)
		for first := true; len(rows) > 0 && (first || len(sql) < end); rows, first = rows[1:], false {
			sql, s.rows = append(sql, '('), s.rows+1
			for i, f := range p.written {
				if i > 0 {
					sql = append(sql, ',')
				}
				sql, s.blanks = appendValue(sql, c, f, rows[0]), s.blanks+f.blank(rows[0])
			}
			sql = append(sql, "),"...)
		}
		s.sql = sql[:len(sql)-1]
		s.sql = append(s.sql, tail...)
	}
}

// onDuplicate makes an INSERT update the row that has its key. MySQL would update any row that shares a unique value with it,
// under any collation, so the first assignment overflows unless the row is the very one.
func (c *mysqlConn) onDuplicate(p *plan) string {
	alias, incoming := " AS tailrace_new", func(f *field) string { return "tailrace_new." + f.name }
	if c.mariaDB {
		alias, incoming = "", func(f *field) string { return "VALUES(" + f.name + ")" }
	}
	var same, settings []string
	for _, f := range p.key {
		if own := p.name + "." + f.name; f.to.Type == change.Text {
			same = append(same, "CAST("+own+" AS BINARY) <=> CAST("+incoming(f)+" AS BINARY)")
		} else if p.hasOtherUniques || f.to.Type == change.Bytes {
			same = append(same, own+" <=> "+incoming(f))
		}
	}
	for _, f := range p.written {
		if value := incoming(f); settings == nil && same != nil {
			settings = append(settings, f.name+" = IF(~0 + (NOT ("+strings.Join(same, " AND ")+")), "+value+", "+value+")")
		} else if !f.inKey || settings == nil {
			settings = append(settings, f.name+" = "+value)
		}
	}
	return alias + " ON DUPLICATE KEY UPDATE " + strings.Join(settings, ", ")
}

func (c *mysqlConn) update(out *script, p *plan, fields []*field, rows []image, onMiss miss) {
	if onMiss != retry || !p.upserts || len(rows) == 1 || len(fields) < len(p.written) {
		for _, row := range rows {
			out.updateOne(c, p, row, row, onMiss)
		}
		return
	}
	// One that inserts has done what a retry would, and is only reported.
	first := len(out.statements)
	c.insert(out, p, rows, true)
	for _, s := range out.statements[first:] {
		s.upsert, s.expected = true, s.rows
	}
}

func (c *mysqlConn) remove(out *script, p *plan, keys []image, expected int) {
	listed := len(p.key) == 1 && len(keys) > 0 && !p.key[0].isLoose()
	for unexpected := len(keys) - expected; len(keys) > 0; {
		s := out.add(p)
		sql := append(append(append(s.sql, "DELETE FROM "...), p.name...), " WHERE "...)
		if listed {
			sql = append(append(sql, p.key[0].name...), " IN ("...)
		}
		for ; len(keys) > 0 && s.rows < keysToADelete && (s.rows == 0 || len(sql) < min(statementBytes, c.mostBytes/2)); keys, s.rows = keys[1:], s.rows+1 {
			if listed {
				sql = append(c.appendLiteral(sql, p.key[0], keys[0]), ',')
			} else {
				sql = append(appendWhere(sql, c, p.key, keys[0]), " OR "...)
			}
		}
		if listed {
			s.sql, sql[len(sql)-1] = sql, ')'
		} else {
			s.sql = sql[:len(sql)-len(" OR ")]
		}
		s.expected = max(s.rows-unexpected, 0)
	}
}

// isLoose reports whether the column takes values that differ for equal.
func (f *field) isLoose() bool {
	return f.to.Type == change.Text && !slices.Contains([]string{"utf8mb4_0900_bin", "utf8mb4_nopad_bin"}, f.to.collation)
}

func (c *mysqlConn) appendMatch(dst []byte, f *field, row image) []byte {
	switch kind := f.to.Type; {
	case kind == change.JSON: // as text, since a copied document has strings for its dates
		dst = append(append(append(dst, "CAST("...), f.name...), " AS BINARY) = CAST(CAST("...)
		return append(c.appendLiteral(dst, f, row), " AS JSON) AS BINARY)"...)
	case kind == change.Geometry, kind == change.Vector:
		return c.appendLiteral(append(append(append(dst, "CAST("...), f.name...), " AS BINARY) = "...), f, row)
	case kind == change.Float && f.to.Bits == 32 && f.Type != change.Float:
		return append(c.appendLiteral(append(append(dst, f.name...), " = CAST("...), f, row), " AS FLOAT)"...)
	case f.isLoose():
		dst = c.appendLiteral(append(append(append(dst, "CAST(CONVERT("...), f.name...), " USING utf8mb4) AS BINARY) = "...), f, row)
		if !f.inKey {
			return dst
		}
		dst = append(dst, " AND "...) // which an index can use
	}
	return c.appendLiteral(append(append(dst, f.name...), " = "...), f, row)
}

func (*mysqlConn) oneRow(p *plan) (before, after string) {
	return "DELETE FROM " + p.name + " WHERE ", " LIMIT 1"
}

func (*mysqlConn) cascading() (before, after string) {
	return "SET foreign_key_checks = 1", "SET foreign_key_checks = 0"
}

// advance has nothing to do, since AUTO_INCREMENT follows the values by itself.
func (*mysqlConn) advance(*script, *plan, *field, int64) {}
