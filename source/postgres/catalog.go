package postgres

import (
	"context"
	"slices"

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
	// key is the first of them that allows no NULL.
	key             []string
	keyDeferrable   bool
	replicaIdentity byte
	// rewritten says that its rows are not in the file that it was created with.
	rewritten bool
}

type catalogColumn struct {
	// Number outlasts a change of name.
	Number      int16
	Name        string
	TypeOID     uint32
	Modifier    int32
	TypeName    string
	NotNull     bool
	NeverLogged bool
	Identity    bool
	Generated   bool
	Default     *string
	// Filler is its value in the rows that are older than it.
	Filler *string
	// Type is nil for a type that needs no looking up.
	Type *catalogType
}

// numbersOf returns nil if the table lacks one of the columns.
func (t *catalogTable) numbersOf(names []string) (numbers []int16) {
	for _, name := range names {
		i := slices.IndexFunc(t.columns, func(c catalogColumn) bool { return c.Name == name })
		if i < 0 {
			return nil
		}
		numbers = append(numbers, t.columns[i].Number)
	}
	return numbers
}

// SQL on pg_class c and pg_index i.
const (
	isUniqueIndex = `i.indrelid = c.oid and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null`
	// isKeyIndex leaves out an index that any number of rows may share by a NULL, as old ones may under NOT NULL NOT VALID.
	isKeyIndex = isUniqueIndex + ` and not exists (
		select from pg_attribute where attrelid = c.oid and attnum = any(i.indkey[:i.indnkeyatts - 1]) and (not attnotnull or exists (
		  select from pg_constraint where conrelid = c.oid and contype = 'n' and conkey[1] = attnum and not convalidated offset 0)) offset 0)`
	indexColumns = `array(select (select attname::text from pg_attribute where attrelid = c.oid and attnum = k.number)
		from unnest(i.indkey) with ordinality k(number, place) where place <= i.indnkeyatts order by place)`
	indexOrder = `order by i.indisprimary desc, (select relname from pg_class where oid = i.indexrelid)`
)

// tableRow has a table's columns as one array for each of their facts, which is the cheapest for both sides.
type tableRow struct {
	OID                                       uint32
	Schema, Name, ReplicaIdentity             string
	Ancestors                                 []change.TableName
	Names, TypeNames                          []string
	TypeOIDs                                  []uint32
	Numbers                                   []int16
	Modifiers                                 []int32
	NotNull, NeverLogged, Identity, Generated []bool
	Defaults, Fillers                         []*string
	UniqueKeys                                [][]string
	Key                                       []string
	KeyDeferrable, Rewritten                  bool
}

// readTables returns those of the tables that still exist. It waits for no lock on them, which is why pg_get_expr
// is not told the table.
func (l *log) readTables(ctx context.Context, oids []uint32) ([]catalogTable, error) {
	rows, err := query[tableRow](ctx, l, "read the tables' columns", `
		select c.oid, n.nspname, c.relname, c.relreplident::text,
		  case when c.relispartition then
		    (select json_agg(json_build_object('Schema', pn.nspname, 'Name', p.relname) order by a.place)
		     from pg_partition_ancestors(c.oid) with ordinality a(relid, place) join pg_class p on p.oid = a.relid join pg_namespace pn on pn.oid = p.relnamespace
		     where p.oid <> c.oid) end,
		  columns.*,
		  (select json_agg(`+indexColumns+` `+indexOrder+`) from pg_index i where `+isUniqueIndex+`),
		  (select `+indexColumns+` from pg_index i where `+isKeyIndex+` `+indexOrder+` limit 1),
		  coalesce((select not i.indimmediate from pg_index i where `+isKeyIndex+` `+indexOrder+` limit 1), false),
		  c.relfilenode <> c.oid
		from unnest((select $1::oid[])) wanted(oid)
		cross join lateral (select oid, relname, relnamespace, relispartition, relreplident, relfilenode from pg_class where oid = wanted.oid offset 0) c
		cross join lateral (select nspname from pg_namespace where oid = c.relnamespace offset 0) n
		cross join lateral (
		  select array_agg(attname::text), array_agg(format_type(atttypid, atttypmod)), array_agg(atttypid), array_agg(attnum), array_agg(atttypmod),
		    array_agg(attnotnull), array_agg(`+l.neverLogged()+`), array_agg(attidentity <> ''), array_agg(attgenerated <> ''),
		    array_agg(case when atthasdef and attgenerated = '' then
		      (select pg_get_expr(adbin, 0) from pg_attrdef where adrelid = attrelid and adnum = attnum) end),
		    array_agg(case when atthasmissing then array_to_string(attmissingval, '') end)
		  from (select * from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum) a) columns`, oids)
	if err != nil {
		return nil, err
	}
	tables := make([]catalogTable, len(rows))
	var columns []*catalogColumn
	for i := range rows {
		tables[i] = rows[i].table()
		for j := range tables[i].columns {
			columns = append(columns, &tables[i].columns[j])
		}
	}
	return tables, l.readTypes(ctx, columns)
}

func (r *tableRow) table() catalogTable {
	t := catalogTable{
		TableName: change.TableName{Schema: r.Schema, Name: r.Name}, oid: r.OID, ancestors: r.Ancestors,
		columns: make([]catalogColumn, len(r.Names)), uniqueKeys: r.UniqueKeys, key: r.Key, keyDeferrable: r.KeyDeferrable,
		replicaIdentity: r.ReplicaIdentity[0], rewritten: r.Rewritten,
	}
	for i, name := range r.Names {
		t.columns[i] = catalogColumn{
			Number: r.Numbers[i], Name: name, TypeOID: r.TypeOIDs[i], Modifier: r.Modifiers[i], TypeName: r.TypeNames[i],
			NotNull: r.NotNull[i], NeverLogged: r.NeverLogged[i], Identity: r.Identity[i], Generated: r.Generated[i], Default: r.Defaults[i], Filler: r.Fillers[i],
		}
	}
	return t
}
