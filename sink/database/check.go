package database

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Check implements change.Store.
func (s *Sink) Check(ctx context.Context) (found change.Problems) {
	err := s.visit(ctx, func(ctx context.Context, c conn) error {
		exists, err := c.exists(ctx, s.state)
		if err != nil {
			return err
		}
		found.Add(c.checkWritable(ctx, s.state, exists), s.checkApart(ctx, c), s.checkSchemas(ctx, c))
		if !exists {
			return nil
		}
		all, err := s.read(ctx, c, "")
		for _, known := range all.shapes {
			l, err := c.describe(ctx, known.Target)
			if err != nil {
				return err
			}
			found.Add(known.checkAgainst(l))
		}
		return err
	})
	found.Add(err)
	return found
}

// checkSchemas warns of a schema in which the feed could not create tables. From PostgreSQL 15, public is one for all but the database's owner.
func (s *Sink) checkSchemas(ctx context.Context, c conn) error {
	if s.server.kind() != change.Postgres || s.config.Frozen {
		return nil
	}
	usual := "public"
	if s.source != nil && s.source.kind() == change.MySQL {
		usual = s.source.database()
	}
	schemas := []string{c.text(s.targetName(change.TableName{Schema: usual}).Schema)}
	for _, mapped := range s.config.Schemas {
		schemas = append(schemas, c.text(mapped))
	}
	closed, err := c.query(ctx, "check the target's schemas", `SELECT nspname, current_user FROM pg_namespace
		WHERE nspname IN (`+strings.Join(schemas, ", ")+`) AND NOT (has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE')) ORDER BY 1`)
	if len(closed) == 0 {
		return err
	}
	p := &change.Problem{Kind: "privilege", Warning: true, Advice: "or create the tables yourself"}
	var names []string
	for _, row := range closed {
		names = append(names, row[0])
		p.SQL = append(p.SQL, "GRANT USAGE, CREATE ON SCHEMA "+c.quote(row[0])+" TO "+c.quote(row[1]))
	}
	p.Cause = "user " + closed[0][1] + " may not create tables in the target's schema " + strings.Join(names, " or ") + ", so one that is missing there would stop the feed"
	return p
}

// checkApart refuses a feed that would read what it writes.
func (s *Sink) checkApart(ctx context.Context, target conn) (err error) {
	if s.shared, err = s.isSource(ctx, target); !s.shared {
		return err
	}
	schemas := slices.Collect(maps.Keys(s.config.Schemas))
	if len(schemas) == 0 || s.server.kind() == change.MySQL && s.source.database() != "" {
		schemas = append(schemas, s.source.database())
	}
	for _, schema := range schemas {
		name := change.TableName{Schema: schema, Name: "*"}
		to := s.targetName(name)
		if to == name && schema != "*" || s.captures(to) || schema == "" && s.server.database() == "" {
			return loopError("its tables")
		}
	}
	if s.captures(s.state) {
		return change.Configf("the feed would read its own state, since --from and --to are one server: leave that out with %s", s.config.Source.Tables.Without(s.state))
	}
	return nil
}

func loopError(what string) error {
	return change.Configf("the feed would read %s in the target as well as write them, since --from and --to are one server: "+
		"give --to another database, or map the schemas with --with schema.map=FROM:TO and select only the source's with --tables", what)
}

// captures reports whether the source reads one of the target's tables.
func (s *Sink) captures(name change.TableName) bool {
	if !s.shared {
		return false
	}
	tables, database := s.config.Source.Tables, s.source.database()
	return tables.Has(name) && (s.source.kind() == change.Postgres || tables.NamesTables() || database == "" || name.Schema == database)
}

// isSource sees through aliases and proxies: a lock that is taken in the target shows in the source only if they are one.
func (s *Sink) isSource(ctx context.Context, target conn) (bool, error) {
	if s.source == nil || s.source.kind() != s.server.kind() {
		return false, nil
	}
	source, err := s.source.connect(ctx)
	if err != nil {
		return false, err
	}
	defer source.close()
	probe := "tailrace " + rand.Text()
	if _, err := source.lock(ctx, probe); err != nil {
		return false, err
	}
	if holder, err := target.holder(ctx, probe); holder != "" || err != nil {
		return err == nil, err
	}
	origin, standby, err := source.mirrors(ctx)
	if !standby {
		return false, err
	}
	own, _, err := target.mirrors(ctx)
	return own == origin, err
}
