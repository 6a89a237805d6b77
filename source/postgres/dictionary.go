package postgres

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
)

const dictionaryVersion = 2

// headerKey is the key of the one entry that is not a table's. A table's is its OID.
const headerKey = "postgres"

// dictionary remembers what the log does not say about a table, and the catalogue may have lost by the time a change
// is read.
type dictionary struct {
	header
	tables map[uint32]knownTable
	// store is told of each entry that changes.
	store func(key string, value []byte)
}

type header struct {
	Version int `json:"version"`
}

type knownTable struct {
	// Key is not in the log under REPLICA IDENTITY FULL.
	Key []string `json:"key,omitempty"`
	// Ancestors keeps a partition selected with its parent once it is detached or dropped.
	Ancestors []change.TableName `json:"ancestors,omitempty"`
	// Left says that the table was not selected when the feed last started.
	Left bool `json:"left,omitempty"`
	// Orphan marks a partition whose parent was never seen.
	Orphan bool `json:"orphan,omitempty"`

	// Shape is the table's at its last row, or else at the feed's start. A table that came later has none before its first row.
	Shape *shape `json:"shape,omitempty"`
	// Assumed is where the log ended when the shape was taken from the catalogue. An earlier row that differs is no change.
	Assumed lsn `json:"assumed,omitempty"`

	Standing standing `json:"standing,omitzero"`
	// Dropped is a place in the log after which the table has no rows.
	Dropped lsn `json:"dropped,omitempty"`
}

// openDictionary reads the stored entries. A header of version 1 says that they need upgrading.
func openDictionary(entries change.Dictionary, store func(string, []byte)) (*dictionary, error) {
	d := &dictionary{tables: make(map[uint32]knownTable, len(entries)), store: store}
	unreadable := fmt.Errorf("the schema dictionary is not in a format version up to %d: run the Tailrace that wrote it, or a newer one", dictionaryVersion)
	if whole, found := entries[change.WholeDictionary]; found {
		first := struct {
			*header
			Tables map[uint32]knownTable `json:"tables"`
		}{&d.header, d.tables}
		if json.Unmarshal(whole, &first) != nil || d.Version != 1 {
			return nil, unreadable
		}
		return d, nil
	}
	if json.Unmarshal(entries[headerKey], &d.header) != nil || d.Version != dictionaryVersion {
		return nil, unreadable
	}
	for key, value := range entries {
		if key == headerKey {
			continue
		}
		var t knownTable
		oid, err := strconv.ParseUint(key, 10, 32)
		if err != nil || json.Unmarshal(value, &t) != nil {
			return nil, unreadable
		}
		d.tables[uint32(oid)] = t
	}
	return d, nil
}

func encodeEntry(entry any) []byte {
	data, _ := json.Marshal(entry) // strings and numbers cannot fail
	return data
}

func keyOf(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }

// set stores a table's entry, unless it is the same as before.
func (d *dictionary) set(oid uint32, t knownTable) {
	entry := encodeEntry(t)
	if old, found := d.tables[oid]; !found || !bytes.Equal(entry, encodeEntry(old)) {
		d.tables[oid] = t
		d.store(keyOf(oid), entry)
	}
}

func (d *dictionary) forget(oid uint32) {
	delete(d.tables, oid)
	d.store(keyOf(oid), nil)
}

// storeAll writes every entry in the present format.
func (d *dictionary) storeAll() {
	if d.Version == 1 {
		d.store(change.WholeDictionary, nil)
	}
	d.Version = dictionaryVersion
	d.store(headerKey, encodeEntry(d.header))
	for oid, t := range d.tables {
		d.store(keyOf(oid), encodeEntry(t))
	}
}
