package postgres

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// relation is a table or partition as the catalogue has it now.
type relation struct {
	OID          uint32
	Schema, Name string
	Partitioned  bool
	// Ancestors lists the partitioned tables above it.
	Ancestors []uint32
	// HasIdentity says that its updates and deletes can be published, and name their row.
	HasIdentity bool
	// Owned says that the user may add it to a publication.
	Owned bool
	// Listed is the publication of ours that names it, if any.
	Listed string
}

func (r *relation) name() change.TableName { return change.TableName{Schema: r.Schema, Name: r.Name} }

func (r *relation) sql() string { return identifier(r.Schema, r.Name) }

const userTables = `c.relkind in ('r', 'p') and c.relpersistence = 'p' and c.oid >= 16384 and n.nspname <> 'information_schema'`

// relations takes an identity with a generated column that is not logged for none. Before version 18 the rest of such
// a key would pass for the whole, and from 18 the server refuses the table's updates.
func (l *log) relations(ctx context.Context) ([]relation, error) {
	return query[relation](ctx, l, "list the tables", `
		select c.oid, n.nspname, c.relname, c.relkind = 'p',
		       case when c.relispartition then array(select relid::oid from pg_partition_ancestors(c.oid) where relid <> c.oid) end,
		       case when c.relreplident = 'f' and c.relkind = 'r'
		         then not exists (select from pg_attribute where attrelid = c.oid and not attisdropped and attgenerated = 'v')
		         else exists (
		           select from pg_index i where i.indrelid = c.oid and i.indisvalid and i.indimmediate
		           and case c.relreplident when 'i' then i.indisreplident when 'n' then false else i.indisprimary end
		           and not exists (select from pg_attribute where attrelid = c.oid and attnum = any(i.indkey[:i.indnkeyatts - 1]) and `+l.neverLogged()+`))
		       end,
		       pg_has_role(c.relowner, 'usage'),
		       coalesce((select min(p.pubname::text) from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
		                 where r.prrelid = c.oid and p.pubname = any($1)), '')
		from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where `+userTables+` order by 2, 3`, l.own)
}

// selection is the tables that the feed should capture.
type selection struct {
	all []relation
	// leaves are the selected tables that hold rows. A partition is selected with a table above it.
	leaves []*relation
	// selected has the partitioned tables as well.
	selected map[uint32]bool
	// wanted maps each table that a publication should name to that publication.
	wanted map[uint32]string
	// logged holds the tables whose changes a publication already covers.
	logged map[uint32]bool
}

func (l *log) selectTables(ctx context.Context) (*selection, error) {
	all, err := l.relations(ctx)
	if err != nil {
		return nil, err
	}
	s := &selection{all: all, selected: map[uint32]bool{}, wanted: map[uint32]string{}, logged: map[uint32]bool{}}
	byOID := make(map[uint32]*relation, len(all))
	for i := range all {
		byOID[all[i].OID] = &all[i]
	}
	for i := range all {
		r := &all[i]
		lineage := []change.TableName{r.name()}
		s.logged[r.OID] = r.Listed != ""
		for _, oid := range r.Ancestors {
			if parent := byOID[oid]; parent != nil {
				lineage, s.logged[r.OID] = append(lineage, parent.name()), s.logged[r.OID] || parent.Listed != ""
			}
		}
		if !l.selects(lineage) {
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
	for _, r := range all {
		if !r.Partitioned && !r.HasIdentity {
			for _, oid := range r.Ancestors {
				delete(s.wanted, oid)
			}
		}
	}
	return s, nil
}

// selects reports whether a table is captured, given its name and those of the partitioned tables above it.
func (l *log) selects(lineage []change.TableName) bool {
	return slices.ContainsFunc(lineage, l.config.Tables.Has) && !slices.ContainsFunc(lineage, l.config.Tables.Excludes)
}

func oidsOf(tables []*relation) []uint32 {
	oids := make([]uint32, len(tables))
	for i, r := range tables {
		oids[i] = r.OID
	}
	return oids
}
