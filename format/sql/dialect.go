package sql

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// dialect is what differs between MySQL's SQL and PostgreSQL's.
type dialect struct {
	postgres bool
	// preamble sets up a session, and values and isNull are parts of statements.
	preamble, values, isNull string
	quote                    func(name string) string
	// literal appends a value that is neither NULL nor unlogged.
	literal func(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte
}

const (
	modes = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"
	// Only a lenient server takes the empty string that an ENUM holds after a wrong value.
	lenientMode = "SET sql_mode = '" + modes + "'; "
	strictMode  = " SET sql_mode = '" + modes + ",STRICT_ALL_TABLES';"

	checksOff, checksOn = "SET foreign_key_checks = 0;", "SET foreign_key_checks = 1;"
)

var (
	mysql = &dialect{preamble: "SET NAMES utf8mb4, time_zone = '+00:00';" + strictMode, values: ") VALUES (", isNull: " IS NULL", quote: sqlliteral.MySQLName, literal: appendMySQL}
	// The log has what triggers and foreign keys did, in an order that the keys may not allow. A replica runs neither.
	postgres = &dialect{
		postgres: true, values: ") OVERRIDING SYSTEM VALUE VALUES (", isNull: " IS NOT DISTINCT FROM NULL", quote: sqlliteral.PostgresName, literal: appendPostgres,
		preamble: "SET client_encoding = 'UTF8'; SET timezone = 'UTC'; SET lc_monetary = 'C'; SET session_replication_role = replica;",
	}
)

func dialectOf(server string) *dialect {
	if server == change.Postgres {
		return postgres
	}
	return mysql
}

func (d *dialect) tableName(t change.TableName) string {
	return d.quote(t.Schema) + "." + d.quote(t.Name)
}

// targetName keeps a statement from the rows of the tables that inherit from one.
func (d *dialect) targetName(t *change.Table) string {
	if t.Inherited {
		return "ONLY " + d.tableName(t.TableName)
	}
	return d.tableName(t.TableName)
}

func (d *dialect) onConflict(p *plan) string {
	var key, settings []string
	for _, c := range p.columns {
		inKey := slices.Contains(p.Key, c.index)
		if inKey {
			key = append(key, c.name)
		}
		switch {
		case c.Generated:
		case !d.postgres:
			settings = append(settings, c.name+" = VALUES("+c.name+")")
		case !inKey:
			settings = append(settings, c.name+" = EXCLUDED."+c.name)
		}
	}
	switch {
	case key == nil, p.KeyDeferrable: // ON CONFLICT refuses such a key
		return ""
	case !d.postgres:
		return " ON DUPLICATE KEY UPDATE " + strings.Join(settings, ", ")
	case settings == nil:
		return " ON CONFLICT DO NOTHING"
	}
	return " ON CONFLICT (" + strings.Join(key, ", ") + ") DO UPDATE SET " + strings.Join(settings, ", ")
}

// appendIdentical compares without a collation, and for types that have no equality: of two rows that are equal, only
// one may be meant.
func (d *dialect) appendIdentical(dst []byte, b *change.Batch, c *column, v change.Value) []byte {
	switch {
	case d.postgres:
		// CASE gives the literal the column's type, without its name.
		dst = append(append(dst, c.name...), `::text COLLATE "C" = (CASE WHEN FALSE THEN `...)
		return append(d.literal(append(append(dst, c.name...), " ELSE "...), b, c.Column, v), " END)::text"...)
	case c.Type == change.JSON && !c.Unchecked:
		return append(d.literal(append(append(dst, c.name...), " = CAST("...), b, c.Column, v), " AS JSON)"...)
	case c.Type == change.Text, c.Type == change.JSON, c.Type == change.Enum, c.Type == change.Set:
		dst = append(append(append(dst, "CAST(CONVERT("...), c.name...), " USING utf8mb4) AS BINARY) = "...)
	case c.Type == change.Geometry, c.Type == change.Vector:
		dst = append(append(append(dst, "CAST("...), c.name...), " AS BINARY) = "...)
	default:
		dst = append(append(dst, c.name...), " = "...)
	}
	return d.literal(dst, b, c.Column, v)
}
