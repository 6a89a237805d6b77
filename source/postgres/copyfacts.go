package postgres

import "context"

// copyFacts is what a copy needs to know of a table, besides its description.
type copyFacts struct {
	OID uint32
	// Version changes with the table's name, columns, unique indexes and entries in publications.
	Version     string
	Identity    string
	Partitioned bool
	// MayLock says that the user may read the whole table, and not just some of its columns.
	MayLock  bool
	Estimate int64
	// Unchecked lists the columns whose NOT NULL does not hold for old rows.
	Unchecked []string
	// Indexes has those that could page it, the primary key first.
	Indexes [][]keyColumn
}

// keyColumn is a column of a unique index, with the index's way to compare it.
type keyColumn struct {
	Name    string
	NotNull bool
	// Type is the one beneath a domain, to which Cast turns the column.
	Type            uint32 `json:",string"`
	Cast, Collation string
	// Operators has the SQL for <, <=, =, >= and >, in the index's operator class.
	Operators              [5]string
	Descending, NullsFirst bool

	// selected is its place among the columns of a read.
	selected int
}

// tableVersion is an expression on pg_class c.
const tableVersion = `concat_ws(' ', c.relname, c.relnamespace, c.relreplident, ` + columnsStamp + `,
	(select sum(indexrelid::int8 + xmin::text::int8) from pg_index where indrelid = c.oid and indisunique),
	(select sum(oid::int8) from pg_publication_rel where prrelid = c.oid))`

// readCopyFacts waits for no lock on the tables.
func (l *log) readCopyFacts(ctx context.Context, oids []uint32) ([]copyFacts, error) {
	return query[copyFacts](ctx, l, "read the tables' indexes", `
		select c.oid, `+tableVersion+`, c.relreplident::text, c.relkind = 'p', coalesce(has_table_privilege(c.oid, 'select'), false),
		  (with recursive below(oid) as (select c.oid union all select inhrelid from below join pg_inherits on inhparent = below.oid where c.relkind = 'p')
		   select coalesce(sum((select greatest(reltuples, 0)::int8 from pg_class where oid = below.oid and relkind = 'r')), 0)::int8 from below),
		  array(select attname::text from pg_constraint join pg_attribute on attrelid = conrelid and attnum = conkey[1]
		        where conrelid = c.oid and contype = 'n' and not convalidated),
		  (select json_agg((
		     select json_agg(json_build_object('Name', attname, 'NotNull', attnotnull, 'Type', base.oid,
		       'Cast', case when base.oid <> atttypid then format_type(base.oid, -1) end,
		       'Collation', nullif(k.collation, 0)::regcollation::text, 'Descending', k.options & 1 > 0, 'NullsFirst', k.options & 2 > 0,
		       'Operators', array(
		         select (select format('operator(%s.%s)', oprnamespace::regnamespace, oprname) from pg_operator where oid = amopopr)
		         from pg_opclass o join pg_amop on amopfamily = opcfamily and amoplefttype = opcintype and amoprighttype = opcintype
		         where o.oid = k.class order by amopstrategy)) order by place)
		     from unnest(i.indkey::int2[], i.indcollation::oid[], i.indclass::oid[], i.indoption::int2[]) with ordinality k(number, "collation", class, options, place)
		     cross join lateral (select attname, attnotnull, atttypid from pg_attribute where attrelid = c.oid and attnum = k.number offset 0) a
		     cross join lateral (
		       with recursive d(oid, depth) as (select atttypid, 0 union all
		         select (select nullif(typbasetype, 0) from pg_type where oid = d.oid), depth + 1 from d where d.oid is not null)
		       select oid from d where oid is not null order by depth desc limit 1) base
		     where place <= i.indnkeyatts) order by i.indisprimary desc, i.indexrelid)
		   from pg_index i where i.indrelid = c.oid and i.indisunique and i.indisvalid and i.indimmediate and not i.indisexclusion
		     and i.indpred is null and i.indexprs is null)
		from unnest((select $1::oid[])) wanted(oid)
		cross join lateral (select * from pg_class where oid = wanted.oid offset 0) c`, oids)
}
