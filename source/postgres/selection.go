package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// relation is a table or partition as the catalogue has it now.
type relation struct {
	OID          uint32
	Schema, Name string
	Partitioned  bool
	// Ancestors lists the partitioned tables above it, the nearest first.
	Ancestors []uint32
	// Link changes when a partition is attached anew.
	Link uint32
	// Move changes when it moves to another schema, and Moved says that it may have. They are read only where that can matter.
	Move  uint32
	Moved bool
	// NameStamp is the last transaction that may have renamed it or its schema, or 0 if the server has described it since.
	NameStamp uint32
	Unlogged  bool
	// File is the number of the one that holds its rows, and Stamp changes with any of its columns.
	File  uint32
	Stamp int64
	// IndexStamp changes with its unique indexes and its replica identity.
	IndexStamp string
	// HasIdentity says that its updates and deletes can be published, and name their row.
	HasIdentity bool
	// Owned says that the user may add it to a publication.
	Owned bool
	// Listed is the publication of the feed's that names it, its schema or all tables, if any.
	Listed string
	// Membership is the OID of the entry that names it, and Narrowed says that this has a row filter or a column list.
	Membership uint32
	Narrowed   bool
	// Covers has the OIDs of that entry, of the one for its schema, and of a publication for all tables.
	Covers []uint32

	// edited says that its entry has been made or dropped since it was listed, and empty that it then had no rows.
	edited, empty bool
	// namedAt is set once the listing is followed.
	namedAt lsn
}

func (r *relation) name() change.TableName { return change.TableName{Schema: r.Schema, Name: r.Name} }

func (r *relation) sql() string { return identifier(r.Schema, r.Name) }

// Conditions on pg_class c, pg_namespace n and pg_index i.
const (
	isUserTable     = `c.relkind in ('r', 'p') and c.relpersistence <> 't' and c.oid >= 16384 and n.nspname <> 'information_schema'`
	columnsStamp    = `(select coalesce(sum(xmin::text::int8), 0)::int8 from pg_attribute where attrelid = c.oid and attnum > 0)`
	indexStamp      = `concat(c.relreplident, (select sum(indexrelid::int8 + xmin::text::int8) from pg_index where indrelid = c.oid and indisunique))`
	isIdentityIndex = `i.indisvalid and i.indimmediate and case c.relreplident when 'i' then i.indisreplident when 'n' then false else i.indisprimary end`
	// schemaTie is the row that ties a table to its schema.
	schemaTie = `pg_depend d where classid = 'pg_class'::regclass and objid = c.oid and refclassid = 'pg_namespace'::regclass`
	// mayHaveMoved compares that with one which the same command made. A rollback or a replay can change a row's command, so
	// this is only for a table that no earlier look has seen.
	mayHaveMoved = `exists (select from ` + schemaTie + ` and not exists (
	                  select from pg_attribute a where attrelid = c.oid and attnum = -1 and a.xmin = d.xmin and a.cmin = d.cmin offset 0) offset 0)`
)

// relations takes an identity with a generated column that is not logged for none. Before version 18 the rest of such
// a key would pass for the whole, and from 18 the server refuses the table's updates. It does without the view
// pg_publication_tables, which waits for locks on the tables.
func (l *log) relations(ctx context.Context, publications []string) ([]relation, error) {
	narrowed, schemaEntry := "false", "null::oid"
	if l.Version >= 150000 {
		narrowed = "r.prqual is not null or r.prattrs is not null"
		schemaEntry = "(select oid from pg_publication_namespace where pnpubid = p.oid and pnnspid = n.oid)"
	}
	return query[relation](ctx, l, "list the tables", `
		select c.oid, n.nspname, c.relname, c.relkind = 'p',
		       case when c.relispartition then array(select relid::oid from pg_partition_ancestors(c.oid) where relid <> c.oid) end,
		       case when c.relispartition then (select max(xmin::text::oid) from pg_inherits where inhrelid = c.oid) else 0 end,
		       case when c.relkind = 'p' or n.by_schema then coalesce((select d.xmin::text::oid from `+schemaTie+` limit 1), 0) else 0 end,
		       case when c.relkind = 'p' then `+mayHaveMoved+` else false end,
		       case when age(n.stamp) < age(c.xmin) then n.stamp::text::oid when c.relkind = 'p' then c.xmin::text::oid else 0 end,
		       c.relpersistence = 'u', c.relfilenode,
		       case when c.relispartition or coalesce(m.pubname, n.pubname) is not null then `+columnsStamp+` else 0 end,
		       case when c.relispartition or coalesce(m.pubname, n.pubname) is not null then `+indexStamp+` else '' end,
		       case when c.relreplident = 'f' and c.relkind = 'r'
		         then not exists (select from pg_attribute where attrelid = c.oid and not attisdropped and attgenerated = 'v')
		         else exists (
		           select from pg_index i where i.indrelid = c.oid and `+isIdentityIndex+`
		           and not exists (select from pg_attribute where attrelid = c.oid and attnum = any(i.indkey[:i.indnkeyatts - 1]) and `+l.neverLogged()+` offset 0) offset 0)
		       end,
		       pg_has_role(c.relowner, 'usage'),
		       coalesce(m.pubname, n.pubname, ''), coalesce(m.oid, 0), coalesce(m.narrowed, false), array_remove(array[m.oid, n.cover], null)
		from pg_class c
		join (select n.oid, n.nspname, n.xmin stamp, p.* from pg_namespace n left join lateral (
		        select pubname::text, cover, not puballtables by_schema from pg_publication p, coalesce(case when puballtables then p.oid end, `+schemaEntry+`) cover
		        where pubname = any($1) and cover is not null order by 1 limit 1) p on true offset 0) n on n.oid = c.relnamespace
		left join lateral (select p.pubname::text, r.oid, `+narrowed+` narrowed from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
		                   where r.prrelid = c.oid and p.pubname = any($1) order by 1 limit 1) m on true
		where `+isUserTable+` order by 2, 3`, publications)
}

// selection is a listing of the tables, with those that the feed should capture.
type selection struct {
	all   []relation
	byOID map[uint32]*relation
	// leaves are the selected tables that hold rows. A partition is selected with a table above it.
	leaves []*relation
	// selected has the partitioned tables as well.
	selected map[uint32]bool
	// wanted maps each table that a publication of the feed's own should name to that publication.
	wanted map[uint32]string

	// unlogged has the tables that all leaves out, since no feed can capture them.
	unlogged []uint32
	// bearers keeps what named returns, and names what byName does.
	bearers []*relation
	names   map[change.TableName]*relation

	publication  publication
	administered bool
	readAt       *moment
	took         time.Duration
}

func (l *log) selectTables(ctx context.Context) (s *selection, err error) {
	s = &selection{selected: map[uint32]bool{}, wanted: map[uint32]string{}, administered: l.config.Publication != ""}
	began := time.Now()
	if s.readAt, err = l.now(ctx, nil); err != nil {
		return nil, err
	}
	if s.publication, err = l.readPublication(ctx, l.config.Publication); err != nil {
		return nil, err
	}
	if s.all, err = l.relations(ctx, s.publication.Names); err != nil {
		return nil, err
	}
	s.took = time.Since(began)
	s.all = slices.DeleteFunc(s.all, func(r relation) bool {
		if r.Unlogged {
			s.unlogged = append(s.unlogged, r.OID)
		}
		return r.Unlogged
	})
	s.byOID = make(map[uint32]*relation, len(s.all))
	for i := range s.all {
		s.byOID[s.all[i].OID] = &s.all[i]
	}
	for i := range s.all {
		r := &s.all[i]
		if !l.selects(r.name(), s.ancestorsOf(r)) {
			continue
		}
		s.selected[r.OID] = true
		if r.HasIdentity {
			s.wanted[r.OID] = l.slot
		}
		if !r.Partitioned {
			s.leaves = append(s.leaves, r)
			if !r.HasIdentity && l.config.KeylessInserts {
				s.wanted[r.OID] = l.insertsPublication()
			}
		}
	}
	// Naming a partitioned table covers its future partitions from their first row, but it covers all present ones too.
	for _, r := range s.all {
		if !r.Partitioned && !r.HasIdentity {
			for _, oid := range r.Ancestors {
				delete(s.wanted, oid)
			}
		}
	}
	return s, nil
}

func (s *selection) ancestorsOf(r *relation) (names []change.TableName) {
	for _, oid := range r.Ancestors {
		if parent := s.byOID[oid]; parent != nil {
			names = append(names, parent.name())
		}
	}
	return names
}

// loggedAs returns the table whose name the changes of this one bear, or nil if no publication covers it.
func (s *selection) loggedAs(r *relation) (top *relation) {
	if r.Listed != "" {
		top = r
	}
	for _, oid := range r.Ancestors {
		if parent := s.byOID[oid]; parent != nil && parent.Listed != "" {
			top = parent
		}
	}
	if top != nil && !s.publication.ViaRoot {
		return r
	}
	return top
}

func (s *selection) isCoveredBySchema(r *relation) bool {
	return r.Listed != "" && r.Membership == 0 && !s.publication.AllTables
}

// logged reports whether a table's changes reach the feed. Those of a partition that is published as its root do only
// if the root is selected.
func (s *selection) logged(r *relation) bool {
	as := s.loggedAs(r)
	return as != nil && s.selected[as.OID]
}

// captured returns the leaves whose changes reach the feed, and the roots whose names some of them bear.
func (s *selection) captured() (tables []*relation) {
	for i := range s.all {
		if r := &s.all[i]; s.captures(r) {
			tables = append(tables, r)
		}
	}
	return tables
}

func (s *selection) captures(r *relation) bool { return s.isNamed(r) || !r.Partitioned && s.logged(r) }

// isNamed reports whether the feed has changes that bear a table's name.
func (s *selection) isNamed(r *relation) bool {
	return s.selected[r.OID] && s.loggedAs(r) == r && (!r.Partitioned || s.publication.ViaRoot)
}

func (s *selection) named() []*relation {
	if s.bearers == nil {
		s.bearers = slices.DeleteFunc(s.captured(), func(r *relation) bool { return !s.isNamed(r) })
	}
	return s.bearers
}

func (s *selection) byName(name change.TableName) *relation {
	if s.names == nil {
		s.names = make(map[change.TableName]*relation, len(s.all))
		for _, r := range s.byOID {
			s.names[r.name()] = r
		}
	}
	return s.names[name]
}

// selects reports whether a table is captured, given its name and those of the partitioned tables above it.
func (l *log) selects(name change.TableName, ancestors []change.TableName) bool {
	tables := &l.config.Tables
	return (tables.Has(name) || slices.ContainsFunc(ancestors, tables.Has)) && !tables.Excludes(name) && !slices.ContainsFunc(ancestors, tables.Excludes)
}

func oidsOf(tables []*relation) []uint32 {
	oids := make([]uint32, len(tables))
	for i, r := range tables {
		oids[i] = r.OID
	}
	return oids
}
