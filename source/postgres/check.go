package postgres

import (
	"cmp"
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
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	found := l.checkStarting(ctx, s)
	found.Add(l.checkRoom(ctx), l.checkSynchronous())
	found.Add(l.checkRetention(ctx)...)
	if err = found.Enforce(l.config.Logger); err == nil {
		l.checked = s
	}
	return err
}

// Inspect implements change.Inspector.
func (s *Source) Inspect(ctx context.Context, plan change.Plan) (found change.Problems) {
	l := &log{Source: s, slot: cmp.Or(s.slotName(), temporaryPrefix+"check")}
	defer l.Close()
	if found.Add(l.connectCatalog(ctx)); found != nil {
		return found
	}
	if found.Add(l.checkSettings()); l.Version < oldestVersion {
		return found
	}
	// The connection is not the log's, whose Close would tidy up after other runs.
	replication, err := l.connectReplication(ctx, l.conn.DialFunc)
	if found.Add(err); err == nil {
		_ = replication.Close(ctx)
	}
	slot, err := l.awaitSlot(ctx, 0)
	switch found.Add(err); {
	case slot != nil && !plan.Begun:
		found.Add(l.slotTakenError())
	case slot == nil && plan.Dictionary == nil:
		found.Add(l.checkRoom(ctx))
	}
	tables, err := l.selectTables(ctx)
	if err != nil {
		return append(found, err)
	}
	if plan.Dictionary == nil {
		if found.Add(l.checkStarting(ctx, tables)...); len(tables.selected) > 0 {
			found.Add(l.config.Tables.Review(namesOfAll(tables), nil)...)
		}
	} else {
		found.Add(l.checkResuming(ctx, tables, plan.Dictionary)...)
	}
	found.Add(l.checkReading(ctx, tables.readable(), plan.Reads)...)
	found.Add(l.checkKeys(ctx, tables), l.checkUnlogged(ctx), l.checkFeedback(), l.checkSynchronous())
	found.Add(l.checkCoverage(tables)...)
	found.Add(l.checkRetention(ctx)...)
	return found
}

// checkStarting reports why a new feed could not capture the tables.
func (l *log) checkStarting(ctx context.Context, s *selection) (found change.Problems) {
	if l.Standby && l.Version < 160000 {
		return change.Problems{change.Configf("the server is a standby, whose log can be read only from PostgreSQL 16 on: connect to the primary")}
	}
	if len(s.selected) == 0 && l.config.Tables.NamesTables() {
		found.Add(l.config.Tables.Unmatched("in database "+l.Database, "schema.table", ", such as 'public.*'; views and unlogged tables cannot be captured"))
	}
	switch {
	case s.administered:
		found.Add(l.checkAdministered(s))
	case l.Standby:
		found.Add(l.checkIdentities(only(s.leaves, func(r *relation) bool { return !r.HasIdentity })), l.cannotPublishError(s))
	default:
		found.Add(l.checkPublishing(ctx, s)...)
	}
	return found
}

// checkResuming reports why a feed that has started could not go on with the tables.
func (l *log) checkResuming(ctx context.Context, s *selection, entries change.Dictionary) (found change.Problems) {
	known, err := openDictionary(entries, nil)
	if err != nil {
		return change.Problems{err}
	}
	found, err = l.reviewGlobs(s, known), l.checkPublications(s)
	if found.Add(err); err != nil || s.administered {
		return found
	}
	leaves, parents := s.misplaced()
	found.Add(l.checkIdentities(s.keyless()), l.checkOwners(ctx, s, append(leaves, parents...)))
	return found
}

// checkPublishing reports why the feed could not keep a publication of its own.
func (l *log) checkPublishing(ctx context.Context, s *selection) (found change.Problems) {
	names := []string{l.slot}
	if l.config.KeylessInserts {
		names = append(names, l.insertsPublication())
	}
	rows, err := query[struct {
		Taken               []string
		MayCreate, ReadOnly bool
	}](ctx, l, "list the publications", `
		select array(select pubname::text from pg_publication where pubname = any($1) and obj_description(oid, 'pg_publication') is distinct from $2),
		       has_database_privilege(current_database(), 'create'), current_setting('default_transaction_read_only')::bool`, names, ownerMark(l.config.Feed))
	if err != nil {
		return change.Problems{err}
	}
	user := identifier(l.conn.User)
	if taken := rows[0].Taken; len(taken) > 0 {
		found.Add(&change.Problem{
			Kind: "publication", Cause: "publication " + taken[0] + " exists and is not this feed's",
			Advice: "use it as it is with --with publication.name=" + taken[0] + ", or use another --name",
		})
	}
	if !rows[0].MayCreate {
		found.Add(&change.Problem{
			Kind: "privilege", Cause: "user " + user + " may not create a publication",
			SQL: []string{"GRANT CREATE ON DATABASE " + identifier(l.Database) + " TO " + user}, Advice: askAdministrator,
		})
	}
	if rows[0].ReadOnly {
		found.Add(&change.Problem{
			Kind: "setting", Cause: "the transactions of user " + user + " are read-only, so it cannot keep a publication",
			SQL: []string{"ALTER ROLE " + user + " IN DATABASE " + identifier(l.Database) + " SET default_transaction_read_only = off"}, Advice: askAdministrator,
		})
	}
	var listed []*relation
	for i := range s.all {
		if r := &s.all[i]; s.wanted[r.OID] != "" || s.selected[r.OID] && !r.Partitioned {
			listed = append(listed, r)
		}
	}
	found.Add(l.checkIdentities(s.keyless()), l.checkOwners(ctx, s, listed))
	return found
}
