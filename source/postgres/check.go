package postgres

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

func (l *log) Check(ctx context.Context) error {
	slot, err := l.awaitSlot(ctx, 0)
	if err != nil {
		return err
	}
	if slot != nil {
		return l.slotTakenError()
	}
	if l.Standby && l.Version < 160000 {
		return change.Configf("the server is a standby, whose log can be read only from PostgreSQL 16 on: connect to the primary")
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	if len(s.selected) == 0 && l.config.Tables.NamesTables() {
		return change.Configf("--tables '%s' matches no table in database %s: write the globs as schema.table, such as 'public.*'; "+
			"views and unlogged tables cannot be captured", l.config.Tables, l.history.database)
	}
	switch {
	case s.administered:
		err = l.checkAdministered(s)
	case l.Standby:
		err = l.cannotPublishError(s)
	default:
		err = l.checkPublishing(ctx, s)
	}
	if err == nil {
		l.checked = s
	}
	return err
}

// checkPublishing reports why the feed could not keep a publication of its own.
func (l *log) checkPublishing(ctx context.Context, s *selection) error {
	names := []string{l.slot}
	if l.config.KeylessInserts {
		names = append(names, l.insertsPublication())
	}
	rows, err := query[struct {
		Taken     []string
		MayCreate bool
	}](ctx, l, "list the publications", `
		select array(select pubname::text from pg_publication where pubname = any($1) and obj_description(oid, 'pg_publication') is distinct from $2),
		       has_database_privilege(current_database(), 'create')`, names, ownerMark(l.config.Feed))
	switch {
	case err != nil:
		return err
	case len(rows[0].Taken) > 0:
		return change.Configf("publication %s exists and is not this feed's: use it as it is with --with publication.name=%[1]s, or use another --name", rows[0].Taken[0])
	case !rows[0].MayCreate:
		return change.Configf("user %s may not create a publication: run GRANT CREATE ON DATABASE %s TO %[1]s; %[3]s",
			identifier(l.conn.User), identifier(l.history.database), askAdministrator)
	}
	for _, r := range s.leaves {
		if s.wanted[r.OID] == "" {
			return l.noIdentityError(r)
		}
	}
	for _, r := range s.all {
		if s.wanted[r.OID] != "" && !r.Owned {
			return change.Configf("user %s does not own table %s, so it cannot publish it: grant it the owner's role; or leave the table out with %s; %s",
				identifier(l.conn.User), r.name(), l.config.Tables.Without(r.name()), askAdministrator)
		}
	}
	return nil
}

func (l *log) noIdentityError(r *relation) error {
	return change.Configf("table %s has no usable replica identity, and publishing it would make its updates and deletes fail: "+
		"add a primary key that is neither deferrable nor generated and set REPLICA IDENTITY DEFAULT, "+
		"or run ALTER TABLE %s REPLICA IDENTITY FULL (which rules out virtual columns), or leave it out with %s, "+
		"or capture only its inserts with --with keyless.tables=inserts", r.name(), r.sql(), l.config.Tables.Without(r.name()))
}
