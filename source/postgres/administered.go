package postgres

import (
	"context"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// publishedTable is a table in an administrator's publication. Columns is nil if the server has no column lists.
type publishedTable struct {
	OID     uint32
	Columns []string
}

// readAdministered returns the tables of the administrator's publication, and the operations that it leaves out.
func (l *log) readAdministered(ctx context.Context) (tables []publishedTable, omitted []string, err error) {
	rows, err := query[struct {
		Tables  []publishedTable
		Omitted []string
	}](ctx, l, "read the publication", `
		select (select json_agg(json_build_object('OID', c.oid::int8, 'Columns', to_jsonb(t) -> 'attnames'))
		        from pg_publication_tables t join pg_namespace n on n.nspname = t.schemaname
		        join pg_class c on c.relnamespace = n.oid and c.relname = t.tablename where t.pubname = p.pubname),
		       array(select name from (values ('insert', pubinsert), ('update', pubupdate), ('delete', pubdelete), ('truncate', pubtruncate)) o(name, published)
		             where not published)
		from pg_publication p where pubname = $1`, l.config.Publication)
	if err != nil {
		return nil, nil, err
	}
	if len(rows) == 0 {
		return nil, nil, change.Configf("publication %s does not exist: have an administrator run CREATE PUBLICATION %s FOR TABLE …, or leave out publication.name",
			l.config.Publication, identifier(l.config.Publication))
	}
	return rows[0].Tables, rows[0].Omitted, nil
}

func (l *log) checkAdministered(ctx context.Context, s *selection) error {
	tables, _, err := l.readAdministered(ctx)
	if err != nil {
		return err
	}
	columns, missing := s.match(tables)
	if len(columns) == 0 && len(missing) > 0 && l.config.Tables.NamesTables() {
		return change.Configf("publication %s has none of the tables of --tables '%s': have an administrator run ALTER PUBLICATION %s ADD TABLE %s; "+
			"under publish_via_partition_root, select the root instead of a partition",
			l.config.Publication, l.config.Tables, identifier(l.config.Publication), missing[0])
	}
	return nil
}

// reportAdministered warns of the changes that were asked for and that the administrator's publication leaves out.
func (l *log) reportAdministered(ctx context.Context, s *selection) error {
	tables, omitted, err := l.readAdministered(ctx)
	if err != nil {
		return err
	}
	if len(omitted) > 0 {
		l.config.Logger.Warn("the publication leaves out operations", "publication", l.config.Publication, "operations", strings.Join(omitted, ","))
	}
	if _, missing := s.match(tables); len(missing) > 0 && l.config.Tables.NamesTables() {
		l.config.Logger.Warn("the publication leaves out selected tables", "publication", l.config.Publication, "count", len(missing), "first", missing[0])
	}
	return nil
}

// match returns the columns of each selected table that is published, and the names of the others. A partition
// that is published as its root counts only if the root is selected, since its changes bear that name.
func (s *selection) match(tables []publishedTable) (columns map[uint32][]string, missing []string) {
	published := map[uint32][]string{}
	for _, table := range tables {
		published[table.OID] = table.Columns
	}
	columns = map[uint32][]string{}
	for _, r := range s.leaves {
		for _, oid := range append([]uint32{r.OID}, r.Ancestors...) {
			if names, found := published[oid]; found && s.selected[oid] {
				columns[r.OID] = names
			}
		}
		if _, found := columns[r.OID]; !found {
			missing = append(missing, r.sql())
		}
	}
	return columns, missing
}
