package mysql

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/offsets"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// Debezium's schema history is the DDL that it has read, after a snapshot's made-up statements. It writes a statement
// down as it reads it, so the history may reach past the offset, and may have a stretch twice.

// holdsAt returns a test of whether a statement is before a position.
func (l *log) holdsAt(p change.Position) func(offsets.Statement) bool {
	at, _, _ := decodePosition(p)
	passed, _ := l.gtidsOf(l.offsetAt(p).Binlog)
	base := func(file string) string { return file[:strings.LastIndex(file, ".")+1] }
	return func(s offsets.Statement) bool {
		o := s.Position
		// Debezium gives a logged statement the GTIDs from before it and, on MariaDB, the place before it too.
		if set, err := l.gtidsOf(o.Binlog); set != nil && err == nil && passed != nil {
			return passed.covers(set) && (o.InSnapshot() || o.Feed != "" || !set.covers(passed))
		}
		order := position{file: o.File, offset: o.Pos}.order()
		return base(o.File) != base(at.file) || order < at.order() || order == at.order() && o.Event == 0
	}
}

// replayHistory returns the schemas that a history gives at a position.
func (l *log) replayHistory(history []offsets.Statement, at change.Position, serverCharset string) *schema.Catalog {
	type place struct {
		file string
		pos  uint64
	}
	type reading struct {
		place
		feed string
	}
	var last reading
	catalog, holds, seen := schema.NewCatalog(l.foldText), l.holdsAt(at), map[place][]string{}
	for _, s := range history {
		this, logged := reading{place{s.Position.File, s.Position.Pos}, s.Position.Feed}, !s.Position.InSnapshot()
		// One statement on several tables is a run of records at one place.
		if earlier := seen[this.place]; !holds(s) || logged && earlier != nil && (this != last || slices.Contains(earlier, s.DDL)) {
			continue
		}
		if last = this; logged {
			seen[this.place] = append(seen[this.place], s.DDL)
		}
		if strings.HasPrefix(strings.ToUpper(s.DDL), "UNIQUE") { // Debezium drops the first word
			s.DDL = "CREATE " + s.DDL
		}
		catalog.Recall(s.DDL, schema.Session{
			Database: s.Database, MariaDB: l.isMariaDB(), LowerCase: l.variables["lower_case_table_names"] == "1",
			ServerCharset: serverCharset,
		}, logged)
	}
	return catalog
}

// knownFromHistory returns the schemas at a position. The history's have the spelling that the connector's messages
// follow, such as BOOLEAN. They yield only to a catalogue that proves them wrong.
func (l *log) knownFromHistory(ctx context.Context, at change.Position, history []offsets.Statement) (*dictionary, error) {
	h, known, err := l.lookBackAtAll(ctx, at)
	if err != nil {
		return nil, err
	}
	charset, err := l.query(ctx, "read the server's settings", "select @@character_set_server")
	if err != nil {
		return nil, err
	}
	recalled := l.replayHistory(history, at, charset[0][0])
	for name := range known.Names() {
		if name.Name == "" {
			if d, old := recalled.Database(name.Schema), known.Database(name.Schema); d != nil && old.Charset == "" {
				known.SetDatabase(name.Schema, &schema.Database{Charset: d.Charset, Listed: old.Listed})
			}
			continue
		}
		t, now := recalled.Table(name), known.Table(name)
		if t.IsKnown() && (!now.IsKnown() || slices.Equal(shapeOf(t), shapeOf(now)) && slices.Equal(t.Key(), now.Key())) {
			known.Add(t)
		}
	}
	if !slices.ContainsFunc(l.capturedIn(known), func(t *schema.Table) bool { return !t.IsKnown() }) {
		return known, nil
	}
	b, err := l.findBlind(ctx, known, h, at, point{})
	if err == nil && !b.allows(at) {
		cause, _, _ := strings.Cut(b.limit, " (--with")
		err = change.LogLostf("%s, nor in the connector's schema history: check schema.history.internal.kafka.topic or .file.filename", cause)
	}
	return known, err
}

// Follow implements offsets.Log.
func (l *log) Follow(from offsets.Offset, history []offsets.Statement) offsets.Follower {
	return &chronicle{
		log: &log{Source: l.Source, variables: l.variables, tables: l.tables, archive: l.archive}, live: l,
		from: from, lost: from.Copying() || len(history) == 0, ahead: history, prepared: map[string]change.Position{},
	}
}

// chronicle finds what a history lacks by reading the log again, wherever the feed has met DDL or XA. Doing that after
// the commit covers a crash and a seek as well.
type chronicle struct {
	log, live *log
	from      offsets.Offset
	// at is where the history is known to reach, once from has been located. With lost, it must be stated anew.
	at   change.Position
	lost bool
	// ahead has the records that may be after it.
	ahead []offsets.Statement
	// prepared has the position before each XA transaction that awaits its outcome. Debezium sends one when it is
	// prepared and the feed when it commits, so no offset may lie between.
	prepared map[string]change.Position
}

// Advance implements offsets.Follower.
func (c *chronicle) Advance(ctx context.Context, to change.Position, redefined bool) (added []offsets.Statement, _ *offsets.Offset, err error) {
	l := c.log
	defer l.Close()
	if c.at == "" && !c.lost {
		if here := l.offsetAt(to); here.File == c.from.File && here.Pos == c.from.Pos && here.GTIDs == c.from.GTIDs {
			c.at = to
		} else {
			c.at, _, err = l.locateOffset(ctx, c.from.Binlog)
		}
	}
	if err == nil && !c.lost && orderOf(c.at) < orderOf(to) && (redefined || len(c.prepared) > 0 || c.live.sawXA.Load()) {
		added, err = c.read(ctx, to)
	}
	if err != nil && (errors.Is(err, change.ErrTransient) || ctx.Err() != nil) {
		return nil, nil, err
	} else if err != nil {
		c.log.config.Logger.Warn("the connector's schema history gets the tables as they are now, since the log cannot be read from its offset", "cause", err)
	}
	if err != nil || c.lost {
		if added, err = l.restate(ctx); err != nil {
			return nil, nil, err
		}
		c.ahead, c.lost = slices.Concat(c.ahead, added), false
		clear(c.prepared)
	}
	c.at = to
	safe := slices.MinFunc(append(slices.Collect(maps.Values(c.prepared)), to), func(a, b change.Position) int { return cmp.Compare(orderOf(a), orderOf(b)) })
	c.ahead = slices.DeleteFunc(slices.Clone(c.ahead), l.holdsAt(safe))
	if slices.ContainsFunc(c.ahead, isRestated) {
		return added, nil, nil // the history is whole only from there on
	}
	return added, new(l.offsetAt(safe)), nil
}

func isRestated(s offsets.Statement) bool { return s.Position.Feed != "" && s.Position.InSnapshot() }

// read returns the statements up to a position that the history lacks.
func (c *chronicle) read(ctx context.Context, to change.Position) (added []offsets.Statement, err error) {
	l, scratch := c.log, c.log.newDictionary()
	scratch.Partial = true
	_, err = l.scan(ctx, c.at, to, scratch, func(d *decoder) {
		var pending []offsets.Statement
		d.watch.statement = func(sql string, client schema.Session, outcome schema.Outcome) {
			if !slices.ContainsFunc(outcome.Changes, definesSchema) {
				return
			}
			s := offsets.Statement{Millis: time.Now().UnixMilli(), Database: client.Database, DDL: strings.TrimSuffix(sql, opensTransaction)}
			s.Position.Binlog = offsets.Binlog{File: d.file, Pos: d.offset, Seconds: d.txn.CommitTime / change.Second}
			if d.mariaDB {
				s.Position.Pos, s.Position.Event = d.txn.start, 1
			}
			holds := l.holdsAt(d.Position())
			if !slices.ContainsFunc(c.ahead, func(later offsets.Statement) bool {
				at := later.Position
				return !holds(later) && (isRestated(later) || !at.InSnapshot() && at.File == s.Position.File && at.Pos == s.Position.Pos)
			}) {
				pending = append(pending, s)
			}
		}
		d.watch.moved = func() error {
			for _, s := range pending {
				s.Position.GTIDs = l.offsetAt(d.Position()).GTIDs
				added = append(added, s)
			}
			pending = nil
			return nil
		}
		d.watch.xa = func(xid string, prepared bool) {
			if delete(c.prepared, xid); prepared {
				c.prepared[xid] = d.Position()
			}
		}
	})
	return added, err
}

// definesSchema passes over triggers, events and flushes.
func definesSchema(c schema.Change) bool {
	words := strings.Fields(strings.ToUpper(c.Statement))
	return c.Name.Name != "" || slices.ContainsFunc(words[:min(4, len(words))], func(word string) bool { return word == "DATABASE" || word == "SCHEMA" })
}

// restate returns what a snapshot would add to the history, at the log's end.
func (l *log) restate(ctx context.Context) ([]offsets.Statement, error) {
	for range 10 {
		end, err := l.End(ctx)
		if err != nil {
			return nil, err
		}
		h, err := l.readCatalog(ctx, func(_ change.TableName, besideCaptured bool) bool { return besideCaptured })
		if err != nil {
			return nil, err
		}
		var statements []offsets.Statement
		at := l.offsetAt(end)
		at.Snapshot, at.Feed = offsets.InitialSnapshot, "tailrace"
		add := func(database, ddl string) {
			statements = append(statements, offsets.Statement{Position: at, Millis: time.Now().UnixMilli(), Database: database, DDL: ddl})
		}
		for _, name := range slices.Sorted(maps.Keys(h.databases)) {
			if d, quoted := h.databases[name], sqlliteral.MySQLName(name); d.Listed {
				add(name, "DROP DATABASE IF EXISTS "+quoted)
				add(name, "CREATE DATABASE "+quoted+" CHARSET "+d.Charset)
			}
		}
		for _, t := range h.tables {
			if len(t.Columns) == 0 {
				continue
			}
			ddl, err := l.showCreateTable(ctx, t.TableName())
			if errors.Is(err, change.ErrTransient) {
				return nil, err
			} else if err == nil { // or else it is gone, which the log shows
				add(t.Database, ddl)
			}
		}
		touched, err := l.touchesSince(ctx, h, end)
		if err != nil || !slices.ContainsFunc(slices.Collect(maps.Keys(touched)), func(name change.TableName) bool {
			return h.databases[name.Schema] != nil && h.databases[name.Schema].Listed
		}) {
			return statements, err
		}
	}
	return nil, change.Transientf("write the connector's schema history: DDL keeps changing the tables")
}
