package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	temporaryPrefix = "tailrace_tmp_"
	// ownerMark is the comment that tells our publications from an administrator's of the same name.
	ownerMark = "Kept by Tailrace. Remove it with: tailrace drop"
)

// The publication for tables without a replica identity leaves out updates and deletes,
// since publishing those would make the application's own fail.
func (l *log) insertsPublication() string { return l.slot + "_inserts" }

func identifier(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// relation is a table or partition as the catalogue has it now.
type relation struct {
	OID          uint32
	Schema, Name string
	Partitioned  bool
	// Ancestors lists the partitioned tables above it.
	Ancestors   []uint32
	HasIdentity bool
	// Listed is the publication of ours that names it, if any.
	Listed string
}

func (r *relation) name() change.TableName { return change.TableName{Schema: r.Schema, Name: r.Name} }

func (r *relation) sql() string { return identifier(r.Schema, r.Name) }

const userTables = `c.relkind in ('r', 'p') and c.relpersistence = 'p' and c.oid >= 16384 and n.nspname <> 'information_schema'`

func (l *log) relations(ctx context.Context) ([]relation, error) {
	return query[relation](ctx, l, "list the tables", `
		select c.oid, n.nspname, c.relname, c.relkind = 'p',
		       case when c.relispartition then array(select relid::oid from pg_partition_ancestors(c.oid) where relid <> c.oid) end,
		       c.relreplident = 'f' and c.relkind = 'r' or exists (
		         select from pg_index i where i.indrelid = c.oid and i.indisvalid and i.indimmediate
		         and case c.relreplident when 'i' then i.indisreplident when 'n' then false else i.indisprimary end),
		       coalesce((select min(p.pubname::text) from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
		                 where r.prrelid = c.oid and p.pubname in ($1, $2)), '')
		from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where `+userTables+` order by 2, 3`, l.slot, l.insertsPublication())
}

// selection is the tables that the feed should capture.
type selection struct {
	all []relation
	// leaves are the selected tables that hold rows. A partition is selected with a table above it.
	leaves []*relation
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
	s := &selection{all: all, wanted: map[uint32]string{}, logged: map[uint32]bool{}}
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

func (l *log) noIdentityError(r *relation) error {
	return change.Configf("table %s has no usable replica identity, and publishing it would make its updates and deletes fail: "+
		"add a primary key that is not deferrable, or run ALTER TABLE %s REPLICA IDENTITY FULL, or leave it out with %s, "+
		"or capture only its inserts with --with keyless.tables=inserts", r.name(), r.sql(), l.config.Tables.Without(r.name()))
}

// checkTables refuses, before anything is made, the tables that a new feed could not capture.
func (l *log) checkTables(ctx context.Context) error {
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	if len(s.leaves) == 0 && len(s.wanted) == 0 && l.config.Tables.NamesTables() {
		return change.Configf("--tables '%s' matches no table in database %s: write the globs as schema.table, such as 'public.*'", l.config.Tables, l.server.Database)
	}
	published, err := l.administered(ctx)
	if err != nil {
		return err
	}
	var oids []uint32
	for _, r := range s.leaves {
		if published == nil && s.wanted[r.OID] == "" {
			return l.noIdentityError(r)
		}
		if published == nil || published[r.OID] {
			oids = append(oids, r.OID)
		}
	}
	if len(oids) == 0 {
		return nil
	}
	tables, err := l.readTables(ctx, oids)
	for _, table := range tables {
		for _, c := range table.columns {
			if _, known := columnOf(c); !known && (published == nil || !c.Generated) {
				return l.unsupportedError(table.TableName, c.Name, c.TypeName)
			}
		}
	}
	return err
}

// administered returns the tables in the administrator's publication, or nil if the feed keeps its own.
func (l *log) administered(ctx context.Context) (map[uint32]bool, error) {
	if l.config.Publication == "" {
		return nil, nil
	}
	rows, err := query[struct{ OIDs []uint32 }](ctx, l, "read the publication",
		`select array(select relid from pg_get_publication_tables(pubname::text)) from pg_publication where pubname = $1`, l.config.Publication)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, change.Configf("publication %s does not exist: have an administrator run CREATE PUBLICATION %s FOR TABLE …, or leave out publication.name",
			l.config.Publication, identifier(l.config.Publication))
	}
	published := map[uint32]bool{}
	for _, oid := range rows[0].OIDs {
		published[oid] = true
	}
	return published, nil
}

// ownPublications returns the feed's publications that exist.
func (l *log) ownPublications(ctx context.Context) ([]string, error) {
	rows, err := query[struct{ Names []string }](ctx, l, "list the publications",
		`select array(select pubname::text from pg_publication where pubname in ($1, $2) and obj_description(oid, 'pg_publication') = $3 order by 1)`,
		l.slot, l.insertsPublication(), ownerMark)
	if err != nil {
		return nil, err
	}
	return rows[0].Names, nil
}

// createPublications makes them and lists their tables in one transaction.
func (l *log) createPublications(ctx context.Context) error {
	if l.config.Publication != "" {
		return nil
	}
	if err := l.dropPublications(ctx); err != nil {
		return err
	}
	taken, err := query[struct{ Name string }](ctx, l, "list the publications",
		`select pubname::text from pg_publication where pubname in ($1, $2)`, l.slot, l.insertsPublication())
	if err != nil {
		return err
	}
	if len(taken) > 0 {
		return change.Configf("publication %s exists and is not Tailrace's: use it as it is with --with publication.name=%[1]s, or use another --name", taken[0].Name)
	}
	if err := l.checkTables(ctx); err != nil {
		return err
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	create := func(name, operations string) string {
		return fmt.Sprintf("create publication %s with (publish = '%s'); comment on publication %[1]s is '%[3]s';", identifier(name), operations, ownerMark)
	}
	statements := create(l.slot, "insert, update, delete, truncate")
	if l.config.KeylessInserts {
		statements += create(l.insertsPublication(), "insert, truncate")
	}
	return l.exec(ctx, "create the publication", statements+s.edits(s.all))
}

// edits returns the statements that move these tables to the publications that should name them.
func (s *selection) edits(relations []relation) string {
	lists := map[[2]string][]string{}
	for _, r := range relations {
		if wanted := s.wanted[r.OID]; wanted != r.Listed {
			for _, edit := range [][2]string{{r.Listed, "drop"}, {wanted, "add"}} {
				if edit[0] != "" {
					lists[edit] = append(lists[edit], "only "+r.sql())
				}
			}
		}
	}
	var statements strings.Builder
	for edit, tables := range lists {
		fmt.Fprintf(&statements, "alter publication %s %s table %s;", identifier(edit[0]), edit[1], strings.Join(tables, ", "))
	}
	return statements.String()
}

// dropPublications drops the feed's own, and those of throwaway runs that were killed.
func (l *log) dropPublications(ctx context.Context) error {
	rows, err := query[struct{ Name string }](ctx, l, "list the publications", `
		select pubname::text from pg_publication
		where obj_description(oid, 'pg_publication') = $3 and (pubname in ($1, $2)
		  or starts_with(pubname, $4) and pg_has_role(pubowner, 'usage')
		     and not exists (select from pg_stat_activity where pubname in ($4 || pid, $4 || pid || '_inserts')))`,
		l.slot, l.insertsPublication(), ownerMark, temporaryPrefix)
	for _, row := range rows {
		if err := l.exec(ctx, "drop the publication", "drop publication if exists "+identifier(row.Name)); err != nil {
			return err
		}
	}
	return err
}
