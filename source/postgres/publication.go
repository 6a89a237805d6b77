package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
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

func identifier(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// publishesGenerated reports whether the server can log stored generated columns. One that can also refuses updates
// of a table whose replica identity has such a column, unless the publication asks for it.
func (l *log) publishesGenerated() bool { return l.version >= 180000 }

// neverLogged is a condition on pg_attribute.
func (l *log) neverLogged() string {
	if l.publishesGenerated() {
		return "attgenerated = 'v'"
	}
	return "attgenerated <> ''"
}

// findOwnPublications sets l.own, and reports whether the feed's main publication is there.
func (l *log) findOwnPublications(ctx context.Context) (bool, error) {
	rows, err := query[struct{ Names []string }](ctx, l, "list the publications",
		`select array(select pubname::text from pg_publication where pubname in ($1, $2) and obj_description(oid, 'pg_publication') = $3 order by 1)`,
		l.slot, l.insertsPublication(), ownerMark(l.config.Feed))
	if err != nil {
		return false, err
	}
	l.own = rows[0].Names
	return slices.Contains(l.own, l.slot), nil
}

// createPublications makes them and lists their tables in one transaction.
func (l *log) createPublications(ctx context.Context) error {
	if l.config.Publication != "" {
		return nil
	}
	if err := l.dropPublications(ctx); err != nil {
		return err
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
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
		select pubname::text from pg_publication, obj_description(oid, 'pg_publication') mark
		where mark = $3 and pubname in ($1, $2)
		   or mark = $4 and pg_has_role(pubowner, 'usage')
		      and not exists (select from pg_stat_activity where pubname in ($5::text || pid, $5::text || pid || '_inserts'))`,
		l.slot, l.insertsPublication(), ownerMark(l.config.Feed), ownerMark(""), temporaryPrefix)
	for _, row := range rows {
		if err := l.exec(ctx, "drop the publication", "drop publication if exists "+identifier(row.Name)); err != nil {
			return err
		}
	}
	l.own = nil
	return err
}
