package server

import (
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const versionsKept = 1000

// schemas is the history of the tables' columns, as the feed has delivered them on this node.
type schemas struct {
	path string
	// seen has the version of each table that the last batches had. Only the goroutine that reads the log uses it.
	seen map[change.TableName]*change.Table

	mu       sync.Mutex
	versions []tableVersion
	unsaved  bool
}

type tableVersion struct {
	Table string    `json:"table"`
	Time  time.Time `json:"time"`
	// Clock is the feed's commit clock, by which a replay is known.
	Clock       int64  `json:"clock"`
	Transaction string `json:"transaction"`
	// Kind is seen, for a table's first version, or else created, altered or dropped.
	Kind      string          `json:"kind"`
	Statement string          `json:"statement,omitempty"`
	Columns   []versionColumn `json:"columns"`
}

type versionColumn struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
	Key      bool   `json:"key,omitempty"`
}

func (s *Server) schemasPath(name string) string {
	return filepath.Join(s.config.Dir, fileName(name)+".schemas.json")
}

// openSchemas starts anew if there is no history that can be read: nothing depends on it.
func openSchemas(path string) *schemas {
	s := &schemas{path: path, seen: map[change.TableName]*change.Table{}}
	if readVersioned(path, &s.versions) != nil {
		s.versions = nil
	}
	return s
}

func (s *schemas) note(b *change.Batch) {
	// A transaction often goes back and forth between a few tables, which are then not looked up.
	var recent [4]*change.Table
	for i := range b.Rows {
		row := &b.Rows[i]
		if row.Op != change.DDL && slices.Contains(recent[:], row.Table) {
			continue
		}
		recent = [...]*change.Table{row.Table, recent[0], recent[1], recent[2]}
		if name := row.Table.TableName; name.Name != "" && (row.Op == change.DDL || s.seen[name] != row.Table) {
			if len(s.seen) >= namesKept {
				clear(s.seen)
			}
			s.seen[name] = row.Table
			s.add(b, row)
		}
	}
}

func (s *schemas) add(b *change.Batch, row *change.Row) {
	txn, columns := &b.Txns[row.Txn], row.Table.Columns
	v := tableVersion{
		Table: row.Table.String(), Time: time.UnixMicro(txn.CommitTime).UTC(), Clock: txn.Clock, Transaction: string(b.Bytes(txn.ID)),
		Kind: "altered", Columns: []versionColumn{},
	}
	if row.View != nil {
		columns = columns[:min(len(columns), len(row.View.Shown))]
	}
	for i, c := range columns {
		v.Columns = append(v.Columns, versionColumn{c.Name, c.SQLType, c.Nullable, slices.Contains(row.Table.Key, i)})
	}
	if row.Op == change.DDL {
		switch v.Statement = shorten(row.Schema.Statement, longestValue); {
		case row.Schema.Kind == change.OtherStatement:
			return
		case row.Schema.Kind == change.DropTable:
			v.Kind = "dropped"
		case txn.Copied:
			v.Statement = ""
		case row.Schema.Kind == change.CreateTable:
			v.Kind = "created"
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.versions) - 1
	for last >= 0 && s.versions[last].Table != v.Table {
		last--
	}
	if last < 0 {
		if v.Statement == "" && v.Kind == "altered" {
			v.Kind = "seen"
		}
	} else if old := s.versions[last]; v.Clock < old.Clock || slices.Equal(v.Columns, old.Columns) && (v.Statement == "" || v.Clock == old.Clock) {
		return
	}
	s.versions, s.unsaved = appendKeeping(s.versions, v, versionsKept), true
}

func (s *schemas) list() []tableVersion {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]tableVersion{}, s.versions...)
}

func (s *schemas) save(logger *slog.Logger) {
	s.mu.Lock()
	unsaved := s.unsaved
	s.unsaved = false
	s.mu.Unlock()
	if unsaved {
		if err := writeVersioned(s.path, s.list()); err != nil {
			logger.Warn("the history of schemas cannot be saved", "cause", err)
		}
	}
}
