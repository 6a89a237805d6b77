package database

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// shape is what the source last had of a table. Comparing versions with it, and not with the target's table, tells what the
// source has changed from what the target's owner has.
type shape struct {
	Source  change.TableName `json:"source"`
	Target  change.TableName `json:"target"`
	OID     uint32           `json:"oid,omitempty"`
	Columns []shapeColumn    `json:"columns"`
	Key     []string         `json:"key,omitempty"`
	// Unique says that the key can be a primary key, and Unkeyed that the table has yet to get the index for it.
	Unique  bool `json:"unique,omitempty"`
	Unkeyed bool `json:"unkeyed,omitempty"`
	// Left says that the table of that OID has since had its rows in another.
	Left bool `json:"left,omitempty"`
	// Created says that the feed has made the table.
	Created bool `json:"created,omitempty"`

	// MySQL's DDL commits by itself. Applied names the last schema change that took any, which a crash may bring again.
	// Next is stored before it runs, and holds once the table's stamp is no longer Stamp.
	Applied string `json:"applied,omitempty"`
	Next    *shape `json:"next,omitempty"`
	Stamp   string `json:"stamp,omitempty"`
}

type shapeColumn struct {
	Name     string `json:"name"`
	Number   int16  `json:"number,omitempty"`
	Declared string `json:"declared"`
	Nullable bool   `json:"nullable,omitempty"`
	// Altered says that its values are masked or truncated.
	Altered bool `json:"altered,omitempty"`
	// These are kept for a source whose types are guesses.
	Type      change.Type `json:"type,omitempty"`
	Precision int         `json:"precision,omitempty"`
	Scale     int         `json:"scale,omitempty"`
}

func (v *version) shape(target change.TableName) *shape {
	s := &shape{Source: v.TableName, Target: target, OID: v.OID, Key: v.KeyNames(), Unique: v.unique}
	for _, c := range v.columns {
		next := shapeColumn{Name: c.Name, Number: c.Number, Declared: c.declared, Nullable: c.Nullable, Altered: c.altered}
		if v.origin == "" {
			next.Type, next.Precision, next.Scale = c.held.Type, c.held.Precision, c.held.Scale
		}
		s.Columns = append(s.Columns, next)
	}
	return s
}

func (s *shape) find(is func(shapeColumn) bool) *shapeColumn {
	if s != nil {
		if i := slices.IndexFunc(s.Columns, is); i >= 0 {
			return &s.Columns[i]
		}
	}
	return nil
}

func (s *shape) column(name string) *shapeColumn {
	return s.find(func(c shapeColumn) bool { return c.Name == name })
}

// droppedError is for a table or column that held the source's values. An empty one in its place would pass for a copy.
func (s *shape) droppedError(what string) error {
	return change.Configf("%s is gone from the target, with its values: restore it; or run `tailrace recopy %s` and start the feed again; "+
		"or leave the table out with --tables", what, s.Source)
}

// checkAgainst reports what a table of the target has lost, or has that keeps it from being written.
func (s *shape) checkAgainst(l *layout) error {
	if l == nil {
		p := change.ProblemOf(s.droppedError("table " + s.Target.String()))
		p.Warning = true // the source may have dropped it too
		return p
	}
	return l.obstacle
}

func (s *shape) encode() []byte {
	if s == nil {
		return nil
	}
	value, _ := json.Marshal(s) // strings and numbers cannot fail
	return value
}

// save stores a table's shape, or with nil removes it: with the rows in PostgreSQL, and at once in MySQL.
func (w *writer) save(t *table, next *shape) error {
	if next != nil && t.shape != nil && t.shape.Created {
		next.Created = true
	}
	value := next.encode()
	if bytes.Equal(value, t.shape.encode()) {
		return nil
	}
	sql := w.sink.setting(w.ddl, change.Entry{Key: fmt.Sprintf("%s%.16x", shapePrefix, sha256.Sum256([]byte(t.name.Schema+"\x00"+t.name.Name))), Value: value})
	if w.ddl == w.rows {
		sql = w.beginning() + sql
	}
	w.note(t, next)
	return execute(w.life, w.ddl, "write the feed's state", sql)
}

func (w *writer) note(t *table, next *shape) {
	w.reshapings++
	if t.shape != nil && w.byOID[t.shape.OID] == t {
		delete(w.byOID, t.shape.OID)
	}
	if t.shape = next; next != nil && next.OID != 0 && !next.Left {
		w.byOID[next.OID] = t
	}
}

// forgetDropped lets a table or column that has been dropped by hand be made again.
func (w *writer) forgetDropped(t *table) error {
	if t.shape == nil || t.layout == nil {
		return w.save(t, nil)
	}
	kept := *t.shape
	kept.Columns = slices.DeleteFunc(slices.Clone(kept.Columns), func(c shapeColumn) bool { return t.layout.column(c.Name) == nil })
	return w.save(t, &kept)
}
