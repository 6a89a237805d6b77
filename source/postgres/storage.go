package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/change"
)

// storage is where a table's rows were at the last look, and what its columns were. Whatever changes rows outside the
// log gives the table a new file; what else has changed tells that from VACUUM FULL, CLUSTER and TRUNCATE.
type storage struct {
	// Born stands for how the table was created, which no look has seen.
	Born bool   `json:"born,omitempty"`
	File uint32 `json:"file,omitempty"`
	// Toast is the OID of the table for its large values, if it can have any. Only ALTER TABLE replaces that.
	Toast   uint32         `json:"toast,omitempty"`
	Stamp   int64          `json:"stamp,omitempty"`
	Columns []storedColumn `json:"columns,omitempty"`

	// writer is the transaction that last changed the table's row in pg_class, and creator the one that made it.
	writer, creator uint32
}

type storedColumn struct {
	Number int16  `json:"n"`
	Type   uint32 `json:"t"`
	// Writer is the transaction that last changed it.
	Writer uint32 `json:"w"`
	// Filled says that rows older than the column take its value from the catalogue. Default is the OID of its default.
	Filled  bool   `json:"f,omitempty"`
	Default uint32 `json:"d,omitempty"`
	Unique  bool   `json:"u,omitempty"`
}

func (l *log) readStorage(ctx context.Context, oids []uint32) (map[uint32]*storage, error) {
	stores := make(map[uint32]*storage, len(oids))
	for part := range slices.Chunk(oids, 2000) {
		rows, err := query[struct {
			OID, File, Toast, Writer, Creator uint32
			Stamp                             int64
			Columns                           []storedColumn
		}](ctx, l, "read the tables' files", `
			select c.oid, c.relfilenode, c.reltoastrelid, c.xmin::text::oid,
			  (select xmin::text::oid from pg_attribute where attrelid = c.oid and attnum = -1), `+columnsStamp+`,
			  (select json_agg(json_build_object('n', attnum, 't', atttypid::int8, 'w', xmin::text::int8, 'f', atthasmissing,
			     'd', case when atthasdef then (select oid::int8 from pg_attrdef where adrelid = c.oid and adnum = attnum) end,
			     'u', exists (select from pg_index where indrelid = c.oid and indisunique and attnum = any(indkey) offset 0)))
			   from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped)
			from unnest((select $1::oid[])) wanted(oid)
			cross join lateral (select oid, xmin, relfilenode, reltoastrelid from pg_class where oid = wanted.oid and relkind = 'r' offset 0) c`, part)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			stores[r.OID] = &storage{File: r.File, Toast: r.Toast, Stamp: r.Stamp, Columns: r.Columns, writer: r.Writer, creator: r.Creator}
		}
	}
	return stores, nil
}

// atBirth works out what it can of how a table was created. Its first file has its OID, and a rewrite makes the table
// for large values after the file.
func (s *storage) atBirth(oid uint32) *storage {
	first := &storage{File: oid, Toast: s.Toast}
	if s.Toast > s.File {
		first.Toast = oid
	}
	first.Columns = slices.DeleteFunc(slices.Clone(s.Columns), func(c storedColumn) bool { return c.Writer != s.creator })
	return first
}

// widerTypes lists, for a type, those that hold each of its values as it is, though only after a rewrite.
var widerTypes = map[uint32][]uint32{
	pgtype.Int2OID: {pgtype.Int4OID, pgtype.Int8OID}, pgtype.Int4OID: {pgtype.Int8OID},
}

// rewrite says what a table's new file may mean.
type rewrite struct {
	// restates says that values may differ, and rekeys that a key's may.
	restates, rekeys bool
	widens           bool
	// altered says that ALTER TABLE has made it.
	altered bool
}

func (s *storage) since(was *storage) (w rewrite) {
	if was.Toast != 0 && s.Toast == was.Toast {
		return w
	}
	w.altered = was.Toast != 0 && s.Toast != 0
	for _, c := range s.Columns {
		var old storedColumn
		if i := slices.IndexFunc(was.Columns, func(o storedColumn) bool { return o.Number == c.Number }); i >= 0 {
			old = was.Columns[i]
		}
		switch {
		case c.Writer == old.Writer, c.Filled: // no rewrite has followed a column that is still filled in from the catalogue
		case old.Filled && c.Type == old.Type && c.Default == old.Default && c.Default != 0: // a change of type makes the default anew
		case slices.Contains(widerTypes[old.Type], c.Type):
			w.widens = true
		default:
			w.restates, w.rekeys = true, w.rekeys || c.Unique && old.Number != 0
		}
	}
	return w
}

// compareStorage reports rewrites, and sets aside the new files that only the log can explain.
func (v *review) compareStorage(end lsn) error {
	var oids []uint32
	for _, r := range v.listing.captured() {
		t := v.entry(r.OID)
		if was := t.Storage; t.Standing.Published && !r.Partitioned && v.refiled[r.OID] == nil && (was == nil || was.File != r.File || was.Stamp != r.Stamp) {
			oids = append(oids, r.OID)
		}
	}
	stores, err := v.log.readStorage(v.ctx, oids)
	waiting := len(v.refiled)
	for oid, now := range stores {
		if was := v.entry(oid).Storage; was != nil && !v.explainFile(v.listing.byOID[oid], was, now) {
			v.refiled[oid] = now
		} else {
			v.edit(oid, func(t *knownTable) { t.Storage = now })
		}
	}
	if err == nil && len(v.refiled) > waiting {
		if end == 0 {
			_, err = v.log.End(v.ctx)
		}
		v.due = cmp.Or(end, v.log.ended)
	}
	return err
}

// explainFile reports false if the table's rows are right only if the log has truncated it.
func (v *review) explainFile(r *relation, was, now *storage) bool {
	born := was.Born
	if born {
		was = now.atBirth(r.OID)
	}
	if now.File == was.File {
		return true
	}
	bearer, w := v.listing.loggedAs(r), now.since(was)
	switch {
	case w.restates:
		v.report(bearer, change.Restated, w.rekeys, "ALTER TABLE has rewritten its values")
	case w.altered && !w.widens && r.Membership == 0: // a table that a publication names cannot be made unlogged
		v.report(bearer, change.Missed, true, "it has been rewritten, as it is after a spell as an unlogged table")
	}
	return w.restates || w.widens || w.altered || bearer == r && (!born || now.Toast != 0)
}

// judgeRefiled reports the new files for which the log has had no truncate by now.
func (p *planner) judgeRefiled(at lsn) error {
	if len(p.refiled) == 0 || at < p.due {
		return nil
	}
	v := p.newReview()
	for oid, now := range p.refiled {
		r := p.listing.byOID[oid]
		if r == nil || !p.listing.captures(r) {
			continue
		}
		switch bearer := p.listing.loggedAs(r); {
		case bearer == r && v.entry(oid).Truncated == 0:
			v.report(r, change.Missed, false, "it may have been filled while it was unlogged")
		case bearer != r && v.entry(bearer.OID).Truncated != now.writer:
			v.report(bearer, change.Missed, true, "its partition "+r.name().String()+" was truncated or rewritten by itself")
		}
		v.edit(oid, func(t *knownTable) { t.Storage = now })
	}
	clear(p.refiled)
	return v.conclude()
}
