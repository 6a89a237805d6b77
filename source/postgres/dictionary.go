package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

const dictionaryVersion = 1

// dictionary remembers, by OID, what the log does not say about a table and the catalogue may have lost by the time
// a change is read.
type dictionary struct {
	Version int                   `json:"version"`
	Tables  map[uint32]knownTable `json:"tables"`
}

type knownTable struct {
	// Key is not in the log under REPLICA IDENTITY FULL.
	Key []string `json:"key,omitempty"`
	// Ancestors keeps a partition selected with its parent once it is detached or dropped.
	Ancestors []change.TableName `json:"ancestors,omitempty"`
	// Left says that the table was not selected when the feed last started.
	Left bool `json:"left,omitempty"`
}

func (d dictionary) encode() []byte {
	d.Version = dictionaryVersion
	data, _ := json.Marshal(d) // strings and numbers cannot fail
	return data
}

func decodeDictionary(data []byte) (d dictionary, err error) {
	if json.Unmarshal(data, &d) != nil || d.Version != dictionaryVersion || d.Tables == nil {
		return d, fmt.Errorf("the schema dictionary is not in format version %d: run the Tailrace that wrote it, or a newer one", dictionaryVersion)
	}
	return d, nil
}

// learn adds those of the tables that the dictionary lacks, and reports whether there were any.
func (l *log) learn(ctx context.Context, d dictionary, oids []uint32) (bool, error) {
	oids = slices.DeleteFunc(oids, func(oid uint32) bool {
		_, known := d.Tables[oid]
		return known
	})
	if len(oids) == 0 {
		return false, nil
	}
	tables, err := l.readTables(ctx, oids)
	for _, table := range tables {
		d.Tables[table.oid] = knownTable{Key: table.key(), Ancestors: table.ancestors}
	}
	return len(tables) > 0, err
}

// reviewSelection compares this run's choice of tables with the last one's, before the publication is made to follow it.
func (l *log) reviewSelection(ctx context.Context, d dictionary, out change.Receiver) error {
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	var existing, leaving []change.TableName
	for _, r := range s.all {
		existing = append(existing, r.name())
		// A partition that has been detached is not the user's choice.
		if t, known := d.Tables[r.OID]; known && !t.Left && !s.selected[r.OID] && !l.selects(append(slices.Clone(t.Ancestors), r.name())) {
			leaving = append(leaving, r.name())
		}
	}
	if err := l.config.Tables.Review(existing, leaving); err != nil {
		return err
	}
	changed := false
	for oid, t := range d.Tables {
		if t.Left == s.selected[oid] {
			t.Left, changed = !t.Left, true
			d.Tables[oid] = t
		}
	}
	if changed {
		out.Remember(change.WholeDictionary, d.encode())
	}
	return nil
}
