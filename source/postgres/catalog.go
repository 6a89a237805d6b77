package postgres

import (
	"context"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/change"
)

// catalogTable is a table as the catalogue has it now, which may be later than the log being read.
type catalogTable struct {
	change.TableName
	oid       uint32
	ancestors []change.TableName
	columns   []catalogColumn
	// uniqueKeys has the primary key first, then the other unique indexes by name.
	uniqueKeys [][]string
}

type catalogColumn struct {
	Name        string
	TypeOID     uint32
	Modifier    int32
	TypeName    string
	NotNull     bool
	NeverLogged bool
	Default     *string
	IsEnum      bool
	Labels      []string
}

func (t *catalogTable) key() []string {
	if len(t.uniqueKeys) == 0 {
		return nil
	}
	return t.uniqueKeys[0]
}

const typeFacts = `'IsEnum', t.typtype = 'e',
	'Labels', case when t.typtype = 'e' then array(select enumlabel from pg_enum where enumtypid = t.oid order by enumsortorder) end`

// readTables returns those of the tables that still exist. It waits for no lock on them, which is why pg_get_expr
// is not told the table.
func (l *log) readTables(ctx context.Context, oids []uint32) ([]catalogTable, error) {
	rows, err := query[struct {
		OID          uint32
		Schema, Name string
		Ancestors    []change.TableName
		Columns      []catalogColumn
		UniqueKeys   [][]string
	}](ctx, l, "read the tables' columns", `
		select c.oid, n.nspname, c.relname,
		  (select json_agg(json_build_object('Schema', pn.nspname, 'Name', p.relname))
		   from pg_partition_ancestors(c.oid) a join pg_class p on p.oid = a.relid join pg_namespace pn on pn.oid = p.relnamespace
		   where p.oid <> c.oid),
		  (select json_agg(json_build_object('Name', attname, 'TypeOID', atttypid::int8, 'Modifier', atttypmod,
		     'TypeName', format_type(atttypid, atttypmod), 'NotNull', attnotnull, 'NeverLogged', `+l.neverLogged()+`,
		     'Default', (select pg_get_expr(adbin, 0) from pg_attrdef where adrelid = attrelid and adnum = attnum and attgenerated = ''),
		     `+typeFacts+`) order by attnum)
		   from pg_attribute join pg_type t on t.oid = atttypid where attrelid = c.oid and attnum > 0 and not attisdropped),
		  (select json_agg(array(select attname from unnest(i.indkey) with ordinality k(number, place)
		                         join pg_attribute on attrelid = c.oid and attnum = k.number where place <= i.indnkeyatts order by place)
		                   order by i.indisprimary desc, (select relname from pg_class where oid = i.indexrelid))
		   from pg_index i where i.indrelid = c.oid and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null)
		from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where c.oid = any($1::oid[])`, oids)
	tables := make([]catalogTable, len(rows))
	for i, r := range rows {
		tables[i] = catalogTable{change.TableName{Schema: r.Schema, Name: r.Name}, r.OID, r.Ancestors, r.Columns, r.UniqueKeys}
	}
	return tables, err
}

// readType describes a column that the catalogue no longer has with this type. A type that has been dropped as well
// is known only by its text.
func (l *log) readType(ctx context.Context, c catalogColumn) (catalogColumn, error) {
	rows, err := query[struct{ Column catalogColumn }](ctx, l, "read a column's type",
		`select json_build_object('TypeName', format_type(t.oid, $2), `+typeFacts+`) from pg_type t where t.oid = $1`, c.TypeOID, c.Modifier)
	if len(rows) == 0 {
		c.TypeOID, c.TypeName = pgtype.TextOID, "text"
		return c, err
	}
	c.TypeName, c.IsEnum, c.Labels = rows[0].Column.TypeName, rows[0].Column.IsEnum, rows[0].Column.Labels
	return c, nil
}

var builtinTypes = map[uint32]change.Column{
	pgtype.BoolOID: {Type: change.Bool},
	pgtype.Int2OID: {Type: change.Int, Bits: 16}, pgtype.Int4OID: {Type: change.Int, Bits: 32}, pgtype.Int8OID: {Type: change.Int, Bits: 64},
	pgtype.OIDOID:    {Type: change.Uint, Bits: 32},
	pgtype.Float4OID: {Type: change.Float, Bits: 32}, pgtype.Float8OID: {Type: change.Float, Bits: 64},
	pgtype.NumericOID: {Type: change.Decimal},
	pgtype.TextOID:    {Type: change.Text}, pgtype.VarcharOID: {Type: change.Text}, pgtype.BPCharOID: {Type: change.Text},
	pgtype.NameOID: {Type: change.Text}, pgtype.QCharOID: {Type: change.Text},
	pgtype.ByteaOID: {Type: change.Bytes},
	pgtype.JSONOID:  {Type: change.JSON}, pgtype.JSONBOID: {Type: change.JSON},
	pgtype.UUIDOID: {Type: change.UUID},
	pgtype.DateOID: {Type: change.Date},
	pgtype.TimeOID: {Type: change.Time, Scale: 6}, pgtype.TimetzOID: {Type: change.TimeTZ, Scale: 6},
	pgtype.TimestampOID: {Type: change.Timestamp, Scale: 6}, pgtype.TimestamptzOID: {Type: change.TimestampTZ, Scale: 6},
}

var (
	literalDefault = regexp.MustCompile(`(?s)^(?:'((?:[^']|'')*)'|([0-9.]+|true|false))(?:::[\w ."\[\](),]+)?$`)
	callDefault    = regexp.MustCompile(`^(?:\(?[\w.]+\(|(?:CURRENT_(?:DATE|TIME|TIMESTAMP)|LOCALTIME|LOCALTIMESTAMP)$)`)
)

// columnOf reports false for a type that is not supported.
func columnOf(c catalogColumn) (change.Column, bool) {
	column, known := builtinTypes[c.TypeOID]
	switch {
	case c.IsEnum:
		column, known = change.Column{Type: change.Enum, Labels: c.Labels}, true
	case c.Modifier < 0:
	case column.Type == change.Decimal:
		// The scale is eleven bits with a sign.
		column.Precision, column.Scale = int(c.Modifier-4)>>16, int((c.Modifier-4)<<21>>21)
	case column.Scale > 0:
		column.Scale = min(int(c.Modifier), 6)
	}
	column.Name, column.SQLType, column.Nullable = c.Name, c.TypeName, !c.NotNull
	if c.Default != nil {
		if match := literalDefault.FindStringSubmatch(*c.Default); match != nil {
			column.Default = new(strings.ReplaceAll(match[1], "''", "'") + match[2])
		}
		column.DefaultIsCall = callDefault.MatchString(*c.Default)
	}
	return column, known
}

func (l *log) unsupportedError(table change.TableName, column, typeName string) error {
	return change.Configf("column %s of table %s has type %s, which is not supported yet: leave the table out with %s",
		column, table, typeName, l.config.Tables.Without(table))
}
