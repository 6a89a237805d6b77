package postgres

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

const dictionaryVersion = 3

// The entries' keys. That of a known table is its OID alone.
const (
	headerKey    = "postgres"
	otherPrefix  = "other "
	holderPrefix = "name "
)

// dictionary remembers what the log does not say about a table, and the catalogue may have lost by the time a change
// is read.
type dictionary struct {
	header
	tables map[uint32]knownTable
	// others holds the tables that have been seen outside the feed, so that they never pass for new ones.
	others map[uint32]bool
	// holders has, for each name that events have borne, the table whose rows they gave.
	holders map[change.TableName]uint32
	// store is told of each entry that changes.
	store func(key string, value []byte)
}

func newDictionary(store func(string, []byte)) *dictionary {
	return &dictionary{tables: map[uint32]knownTable{}, others: map[uint32]bool{}, holders: map[change.TableName]uint32{}, store: store}
}

type header struct {
	Version int `json:"version"`
}

type knownTable struct {
	// Key is not in the log under REPLICA IDENTITY FULL.
	Key []string `json:"key,omitempty"`
	// Ancestors keeps a partition selected with its parent once it is detached or dropped.
	Ancestors []change.TableName `json:"ancestors,omitempty"`
	// Former has the other names that have been above it, whose rules go on covering it.
	Former []change.TableName `json:"former,omitempty"`
	// Left says that the table was not selected when the feed last started.
	Left bool `json:"left,omitempty"`
	// Orphan marks a partition whose parent was never seen.
	Orphan bool `json:"orphan,omitempty"`

	// Shape is the table's at its last row, or else at the feed's start. A table that came later has none before its first row.
	Shape *shape `json:"shape,omitempty"`
	// Columns has those of that shape, if a sink needs them told apart.
	Columns []numberedColumn `json:"columns,omitempty"`
	// Assumed is where the log ended when the shape was taken from the catalogue. An earlier row that differs is no change.
	Assumed lsn `json:"assumed,omitempty"`

	Standing standing `json:"standing,omitzero"`
	Storage  *storage `json:"storage,omitempty"`
	Keying   keying   `json:"keying,omitzero"`
	// Truncated is the last transaction in which the log has truncated a table that is new or partitioned.
	Truncated uint32 `json:"truncated,omitempty"`
	// Horizon is above the transactions that were open on a standby's primary when the table was last published.
	Horizon uint64  `json:"horizon,omitempty"`
	Renewal renewal `json:"renewal,omitzero"`
	// Dropped is a place in the log after which the table has no rows.
	Dropped lsn `json:"dropped,omitempty"`
}

// openDictionary reads the stored entries. A header of an earlier version says that they need upgrading.
func openDictionary(entries change.Dictionary, store func(string, []byte)) (*dictionary, error) {
	d := newDictionary(store)
	unreadable := change.UnreadableDictionary(dictionaryVersion)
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
	if json.Unmarshal(entries[headerKey], &d.header) != nil || d.Version < 2 || d.Version > dictionaryVersion {
		return nil, unreadable
	}
	for key, value := range entries {
		if key != headerKey && !d.load(key, value) {
			return nil, unreadable
		}
	}
	return d, nil
}

func (d *dictionary) load(key string, value []byte) (ok bool) {
	if text, found := strings.CutPrefix(key, holderPrefix); found {
		var name change.TableName
		oid, err := strconv.ParseUint(string(value), 10, 32)
		ok = err == nil && json.Unmarshal([]byte(text), &name) == nil
		d.holders[name] = uint32(oid)
		return ok
	}
	key, isOther := strings.CutPrefix(key, otherPrefix)
	oid, err := strconv.ParseUint(key, 10, 32)
	if isOther {
		d.others[uint32(oid)] = true
		return err == nil
	}
	var t knownTable
	ok = err == nil && json.Unmarshal(value, &t) == nil
	d.tables[uint32(oid)] = t
	return ok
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

func (d *dictionary) setOther(oid uint32, is bool) {
	switch {
	case d.others[oid] == is:
	case is:
		d.others[oid] = true
		d.store(otherPrefix+keyOf(oid), []byte("1"))
	default:
		delete(d.others, oid)
		d.store(otherPrefix+keyOf(oid), nil)
	}
}

// setHolder with 0 forgets the name.
func (d *dictionary) setHolder(name change.TableName, oid uint32) {
	switch {
	case d.holders[name] == oid:
	case oid != 0:
		d.holders[name] = oid
		d.store(holderPrefix+string(encodeEntry(name)), []byte(keyOf(oid)))
	default:
		delete(d.holders, name)
		d.store(holderPrefix+string(encodeEntry(name)), nil)
	}
}

// storeAll writes the header and every table's entry in the present format.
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
