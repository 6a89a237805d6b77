package postgres

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

func only(tables []*relation, keep func(*relation) bool) []*relation {
	return slices.DeleteFunc(slices.Clone(tables), func(r *relation) bool { return !keep(r) })
}

func tableNames(tables []*relation) (names []change.TableName) {
	for _, r := range tables {
		names = append(names, r.name())
	}
	return names
}

func namesOfAll(s *selection) (names []change.TableName) {
	for i := range s.all {
		names = append(names, s.all[i].name())
	}
	return names
}

func alterEach(tables []change.TableName, action string) (statements []string) {
	for _, t := range tables {
		statements = append(statements, "ALTER TABLE "+identifier(t.Schema, t.Name)+" "+action)
	}
	return statements
}

// keyless returns the selected tables that no publication of the feed's own may name.
func (s *selection) keyless() []*relation {
	return only(s.leaves, func(r *relation) bool { return s.wanted[r.OID] == "" })
}

// readable returns the tables that a copy would read.
func (s *selection) readable() []*relation {
	if s.administered && s.publication.Exists {
		return s.named()
	}
	return s.leaves
}

// checkIdentities takes the tables that have none.
func (l *log) checkIdentities(keyless []*relation) error {
	if len(keyless) == 0 {
		return nil
	}
	names := tableNames(keyless)
	return &change.Problem{
		Kind: "keyless", Tables: names, SQL: alterEach(names, "REPLICA IDENTITY FULL"),
		Cause: change.Subject(names) + " has no usable replica identity, and publishing it would make its updates and deletes fail",
		Advice: "or, as a table with virtual columns needs, add a primary key that is neither deferrable nor generated and set REPLICA IDENTITY DEFAULT; " +
			"or leave it out with " + l.config.Tables.Without(names...) + "; or capture only its inserts with --with keyless.tables=inserts",
	}
}

func (l *log) noIdentityError(r *relation) error { return l.checkIdentities([]*relation{r}) }

// checkOwners never offers a superuser's role as the cure.
func (l *log) checkOwners(ctx context.Context, s *selection, listed []*relation) error {
	others := only(listed, func(r *relation) bool { return !r.Owned })
	if len(others) == 0 {
		return nil
	}
	type role struct {
		Name  string
		Super bool
	}
	owners, err := query[role](ctx, l, "find the tables' owners", `
		select rolname::text, rolsuper from pg_roles where oid in (select relowner from pg_class where oid = any($1)) order by 1`, oidsOf(others))
	if err != nil {
		return err
	}
	user, names := identifier(l.conn.User), tableNames(others)
	p := &change.Problem{Kind: "ownership", Tables: names, Cause: "user " + user + " does not own " + change.Subject(names) + ", so it cannot publish it"}
	leaveOut := "or leave it out with " + l.config.Tables.Without(names...)
	switch super := slices.ContainsFunc(owners, func(r role) bool { return r.Super }); {
	case super && !s.publication.Exists:
		p.SQL, p.Advice = l.publishing(s)
		p.Advice += "; " + leaveOut
	case super:
		p.SQL, p.Advice = alterEach(names, "OWNER TO "+user), leaveOut
	default:
		for _, owner := range owners {
			p.SQL = append(p.SQL, "GRANT "+identifier(owner.Name)+" TO "+user)
		}
		p.Advice = leaveOut + "; " + askAdministrator
	}
	return p
}

// checkReading reports the tables whose rows the user cannot all read. Unless that is needed, these are warnings.
func (l *log) checkReading(ctx context.Context, tables []*relation, needed bool) (found change.Problems) {
	rows, err := query[struct {
		Schema, Name            string
		Usable, Granted, Hidden bool
	}](ctx, l, "read the user's privileges", `
		select nspname::text, relname::text, has_schema_privilege(n.oid, 'usage'), `+l.maySelect()+`, row_security_active(c.oid)
		from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = any($1) order by 1, 2`, oidsOf(tables), l.config.Publication)
	found.Add(err)
	user := identifier(l.conn.User)
	denied := &change.Problem{Kind: "privilege", Warning: !needed}
	hidden := &change.Problem{Kind: "row-security", Warning: !needed, SQL: []string{"ALTER ROLE " + user + " BYPASSRLS"}}
	for i, row := range rows {
		name := change.TableName{Schema: row.Schema, Name: row.Name}
		if !row.Usable && (i == 0 || rows[i-1].Schema != row.Schema) {
			denied.SQL = append(denied.SQL, "GRANT USAGE ON SCHEMA "+identifier(row.Schema)+" TO "+user)
		}
		if !row.Granted {
			denied.SQL = append(denied.SQL, "GRANT SELECT ON "+identifier(row.Schema, row.Name)+" TO "+user)
		}
		if !row.Usable || !row.Granted {
			denied.Tables = append(denied.Tables, name)
		}
		if row.Hidden {
			hidden.Tables = append(hidden.Tables, name)
		}
	}
	if denied.Tables != nil {
		denied.Cause = "user " + user + " may not read " + change.Subject(denied.Tables) + ", so it cannot be copied"
		found.Add(denied)
	}
	if hidden.Tables != nil {
		hidden.Cause = change.Subject(hidden.Tables) + " has row security that applies to user " + user + ", so it cannot be copied whole"
		found.Add(hidden)
	}
	return found
}

// maySelect is a condition on pg_class c, with an administrator's publication as $2. The columns that it lists are enough.
func (l *log) maySelect() string {
	unlisted := "$2::text is null"
	if l.Version >= 150000 {
		unlisted = `exists (select from pg_publication_rel r join pg_publication p on p.oid = prpubid
		                    where pubname = $2::text and prrelid = c.oid and attnum <> all(prattrs::int2[]))`
	}
	return `(has_table_privilege(c.oid, 'select') or not exists (
		select from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped and not has_column_privilege(c.oid, attnum, 'select') and not ` + unlisted + `))`
}

// withoutKey returns those of the tables that have neither a primary key nor an index for a replica identity. Under
// REPLICA IDENTITY FULL any unique index of NOT NULL columns will do.
func (l *log) withoutKey(ctx context.Context, tables []*relation) ([]change.TableName, error) {
	return query[change.TableName](ctx, l, "read the tables' keys", `
		select nspname::text, relname::text from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where c.oid = any($1) and not exists (select from pg_index i where i.indrelid = c.oid and (i.indisprimary or i.indisreplident))
		  and not (c.relreplident = 'f' and exists (select from pg_index i where `+isKeyIndex+`))
		order by 1, 2`, oidsOf(tables))
}

// checkKeys warns of the tables that are captured although they have no key.
func (l *log) checkKeys(ctx context.Context, s *selection) error {
	names, err := l.withoutKey(ctx, only(s.leaves, func(r *relation) bool {
		if s.administered && s.publication.Exists {
			return s.logged(r)
		}
		return s.wanted[r.OID] != ""
	}))
	if len(names) == 0 {
		return err
	}
	p := change.KeylessWarning(names)
	p.Advice = "add a primary key"
	return p
}

func (l *log) checkUnlogged(ctx context.Context) error {
	names, err := query[change.TableName](ctx, l, "list the unlogged tables", `
		select nspname::text, relname::text from pg_class c join pg_namespace n on n.oid = c.relnamespace where relkind = 'r' and relpersistence = 'u' order by 1, 2`)
	if names = slices.DeleteFunc(names, func(name change.TableName) bool { return !l.selects(name, nil) }); len(names) == 0 {
		return err
	}
	return &change.Problem{
		Kind: "unlogged", Warning: true, Tables: names, Cause: change.Subject(names) + " is unlogged, so it is not captured",
		SQL: alterEach(names, "SET LOGGED"), Advice: "or leave it out with " + l.config.Tables.Without(names...),
	}
}
