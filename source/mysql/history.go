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
	return func(s offsets.Statement) bool {
		o := s.Position
		// Debezium gives a logged statement the GTIDs from before it, and a feed those with it.
		if set, err := l.gtidsOf(o.Binlog); set != nil && err == nil && passed != nil {
			return passed.covers(set) && (o.InSnapshot() || o.Feed != "" || !set.covers(passed))
		}
		order := position{file: o.File, offset: o.Pos}.order()
		return baseName(o.File) != baseName(at.file) || order < at.order() || order == at.order() && o.Event == 0
	}
}

// provenance says which logged statement a record is of, and who wrote it down.
type provenance struct {
	place recordedPlace
	// after is the GTIDs before the statement. Only they match a feed's record with Debezium's in any case: that one's
	// place is the statement's start on MariaDB in some versions, and after a failover it is in another server's log.
	after  string
	byFeed bool
}

type recordedPlace struct {
	file    string
	pos     uint64
	isStart bool
}

func (l *log) provenanceOf(s offsets.Statement) provenance {
	at := s.Position
	o := provenance{place: recordedPlace{at.File, at.Pos, at.Event > 0}, byFeed: at.Feed != ""}
	if o.byFeed {
		at.GTIDs = at.After
	}
	if set, err := l.gtidsOf(at.Binlog); set != nil && err == nil {
		o.after = strings.Join(slices.Sorted(strings.SplitSeq(set.String(), ",")), ",")
	}
	return o
}

func (o provenance) isSameStatement(other provenance) bool {
	return o.place == other.place || o.after != "" && o.after == other.after && o.byFeed != other.byFeed
}

// replayHistory returns the schemas that a history gives at a position.
func (l *log) replayHistory(history []offsets.Statement, at change.Position, serverCharset string) *schema.Catalog {
	catalog, holds := schema.NewCatalog(l.foldText), l.holdsAt(at)
	byPlace, byGTIDs := map[recordedPlace]provenance{}, map[string]provenance{}
	// One statement on several tables is a run of records.
	var last provenance
	var run []string
	for _, s := range history {
		logged := !s.Position.InSnapshot()
		if !holds(s) {
			continue
		} else if logged {
			this := l.provenanceOf(s)
			switch {
			case this == last && !slices.Contains(run, s.DDL):
			case this.isSameStatement(byPlace[this.place]), this.isSameStatement(byGTIDs[this.after]):
				continue
			default:
				last, run, byPlace[this.place], byGTIDs[this.after] = this, nil, this, this
			}
			run = append(run, s.DDL)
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
		switch t, now := recalled.Table(name), known.Table(name); {
		case t.IsKnown() && (!now.IsKnown() || slices.Equal(shapeOf(t), shapeOf(now)) && slices.Equal(t.Key(), now.Key())):
			known.Add(t)
		case t.IsKnown():
			known.Add(withSpellingOf(t, now))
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

// withSpellingOf returns a table whose columns are spelled as another version's, where they have the same shape.
func withSpellingOf(recalled, t *schema.Table) *schema.Table {
	t, shapes := t.Clone(), shapeOf(recalled)
	for i, shape := range shapeOf(t) {
		if j := slices.Index(shapes, shape); j >= 0 {
			t.Columns[i].Declared = recalled.Columns[j].Declared
		}
	}
	return t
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

// anyFeed signs a record until it is stored under the feed's name.
const anyFeed = "tailrace"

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
			s.Position.Feed, s.Position.After = anyFeed, l.offsetAt(d.Position()).GTIDs
			holds, this := l.holdsAt(d.Position()), l.provenanceOf(s)
			if !slices.ContainsFunc(c.ahead, func(later offsets.Statement) bool {
				return !holds(later) && (isRestated(later) || !later.Position.InSnapshot() && this.isSameStatement(l.provenanceOf(later)))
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
		at.Snapshot, at.Feed = offsets.InitialSnapshot, anyFeed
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
