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
		d.Tables[table.oid] = knownTable{table.key(), table.ancestors}
	}
	return len(tables) > 0, err
}
