package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

const temporaryPrefix = "tailrace_tmp_"

// ownerMark is the comment that tells a feed's publications from others. It names the feed, since the names of two
// feeds, such as a-b and a_b, can give one name of a publication.
func ownerMark(feed string) string {
	if feed == "" {
		return "Kept by a Tailrace run without a name. The next such run removes it."
	}
	return "Kept by Tailrace. Remove it with: tailrace drop --name " + feed
}

// The publication for tables without a replica identity leaves out updates and deletes,
// since publishing those would make the application's own fail.
func (l *log) insertsPublication() string { return l.slot + "_inserts" }

// publishesGenerated reports whether the server can log stored generated columns. One that can also refuses updates
// of a table whose replica identity has such a column, unless the publication asks for it.
func (l *log) publishesGenerated() bool { return l.Version >= 180000 }

// neverLogged is a condition on pg_attribute.
func (l *log) neverLogged() string {
	if l.publishesGenerated() {
		return "attgenerated = 'v'"
	}
	return "attgenerated <> ''"
}

func (l *log) mainPublication() string { return cmp.Or(l.config.Publication, l.slot) }

// publication is the feed's main one, as the catalogue has it now.
type publication struct {
	// Names lists the publications to stream from: the administrator's, or those that are marked as the feed's own.
	Names  []string
	Exists bool
	// AllTables says that it covers each table from its first row.
	AllTables, ViaRoot bool
	// Omitted lists the operations that it leaves out.
	Omitted []string
	// Enums changes with any label in the database.
	Enums string
}

// readPublication reads an administrator's publication or, without a name, the feed's own.
func (l *log) readPublication(ctx context.Context, administered string) (publication, error) {
	rows, err := query[publication](ctx, l, "read the publication", `
		select names, $1 = any(names), coalesce(p.puballtables, false), coalesce(p.pubviaroot, false),
		       array(select name from (values ('insert', pubinsert), ('update', pubupdate), ('delete', pubdelete), ('truncate', pubtruncate)) o(name, published)
		             where not published),
		       (select concat(count(*), ' ', sum(xmin::text::int8)) from pg_enum)
		from (select array(select pubname::text from pg_publication where pubname = $2
		                   or $2 = '' and pubname in ($1, $3) and obj_description(oid, 'pg_publication') = $4 order by 1)) n(names)
		left join pg_publication p on p.pubname = $1`,
		cmp.Or(administered, l.slot), administered, l.insertsPublication(), ownerMark(l.config.Feed))
	if err != nil {
		return publication{}, err
	}
	return rows[0], nil
}

// createPublications makes them and lists their tables. The slot comes later, so it need not be one transaction.
func (l *log) createPublications(ctx context.Context, s *selection) error {
	if err := l.dropPublications(ctx); err != nil {
		return err
	}
	for i := range s.all {
		s.all[i].Listed = ""
	}
	options := ""
	if l.publishesGenerated() {
		options = ", publish_generated_columns = stored"
	}
	create := func(name, operations string) string {
		return fmt.Sprintf("create publication %s with (publish = '%s'%s); comment on publication %[1]s is %[4]s;",
			identifier(name), operations, options, literal(ownerMark(l.config.Feed)))
	}
	statements := create(l.slot, "insert, update, delete, truncate")
	if l.config.KeylessInserts {
		statements += create(l.insertsPublication(), "insert, truncate")
	}
	if err := l.exec(ctx, "create the publication", statements); err != nil {
		return err
	}
	return l.move(ctx, slices.Concat(s.misplaced()), s.wanted)
}

// tablesToAnEdit bounds the locks of one transaction. A stock server has room for some thousands, among all sessions.
const tablesToAnEdit = 250

// misplaced returns the tables that are not in the publication that should name them.
func (s *selection) misplaced() (leaves, parents []*relation) {
	for i := range s.all {
		switch r := &s.all[i]; {
		case r.Listed == s.wanted[r.OID]:
		case r.Partitioned:
			parents = append(parents, r)
		default:
			leaves = append(leaves, r)
		}
	}
	return leaves, parents
}

// move puts each table in the publication given for it, or in none.
func (l *log) move(ctx context.Context, tables []*relation, to map[uint32]string) error {
	for part := range slices.Chunk(tables, tablesToAnEdit) {
		lists := map[[2]string][]string{}
		for _, r := range part {
			for _, edit := range [][2]string{{r.Listed, "drop"}, {to[r.OID], "add"}} {
				if edit[0] != "" {
					lists[edit] = append(lists[edit], "only "+r.sql())
				}
			}
		}
		var statements strings.Builder
		for edit, names := range lists {
			fmt.Fprintf(&statements, "alter publication %s %s table %s;", identifier(edit[0]), edit[1], strings.Join(names, ", "))
		}
		if err := l.exec(ctx, editingPublication, statements.String()); err != nil {
			return err
		}
		for _, r := range part {
			r.Listed, r.edited = to[r.OID], true
		}
	}
	return nil
}

// dropPublications drops the feed's own, and those of throwaway runs that were killed.
func (l *log) dropPublications(ctx context.Context) error {
	rows, err := query[struct {
		Name   string
		Tables []change.TableName
	}](ctx, l, "list the publications", `
		select pubname::text, (select json_agg(json_build_object('Schema', nspname, 'Name', relname)) from pg_publication_rel r
		                       join pg_class c on c.oid = r.prrelid join pg_namespace n on n.oid = c.relnamespace where r.prpubid = p.oid)
		from pg_publication p, obj_description(p.oid, 'pg_publication') mark
		where mark = $3 and pubname in ($1, $2)
		   or mark = $4 and not pg_is_in_recovery() and pg_has_role(pubowner, 'usage')
		      and not exists (select from pg_stat_activity where pubname in ($5::text || pid, $5::text || pid || '_inserts'))`,
		l.slot, l.insertsPublication(), ownerMark(l.config.Feed), ownerMark(""), temporaryPrefix)
	for _, row := range rows {
		// Dropping a publication locks each of its entries, so a large one is emptied first.
		var excess []*relation
		for _, table := range row.Tables[min(tablesToAnEdit, len(row.Tables)):] {
			excess = append(excess, &relation{Schema: table.Schema, Name: table.Name, Listed: row.Name})
		}
		if err := l.move(ctx, excess, nil); err != nil {
			return err
		}
		if err := l.exec(ctx, "drop the publication", "drop publication if exists "+identifier(row.Name)); err != nil {
			return err
		}
	}
	return err
}
