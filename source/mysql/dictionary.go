package mysql

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

const dictionaryVersion = 2

// The dictionary's keys: one for its header, and one for each database, table and vacated name.
const (
	headerKey      = "feed"
	databasePrefix = "database "
	tablePrefix    = "table "
	vacatedPrefix  = "vacated "
)

// dictionary holds the schemas as of the checkpoint, since a stock server logs no column names. It has tables that are
// not captured too: one may be renamed or copied to a name that is.
type dictionary struct {
	*schema.Catalog
	header
	// vacated has the names that have had events, and whose tables have since been dropped, renamed or left out.
	vacated map[change.TableName]bool
}

type header struct {
	Version int `json:"version"`
	// ReplicaID is the feed's server id. With the same one each time, the server ends a dead process's dump.
	ReplicaID uint32 `json:"replica_id"`
	// Selection is the choice of tables that the feed last ran with.
	Selection string `json:"selection"`
}

func (l *log) newDictionary() *dictionary {
	catalog := schema.NewCatalog(l.foldText)
	// MySQL's table maps would expose a wrong character set.
	catalog.Partial = l.offline && l.variables[indexedVariable] == ""
	catalog.AssumesCharset = catalog.Partial && !l.isMariaDB() && !strings.HasPrefix(l.variables["version"], "5.")
	return &dictionary{catalog, header{dictionaryVersion, 1<<30 + rand.Uint32N(1<<30), l.config.Tables.String()}, map[change.TableName]bool{}}
}

func marshal[T header | schema.Database | schema.Table | change.TableName](entry *T) []byte {
	if entry == nil {
		return nil
	}
	data, _ := json.Marshal(entry) // strings and numbers cannot fail
	return data
}

// entry returns how a table, or a database if the name has no table, is stored.
func (d *dictionary) entry(name change.TableName) (key string, value []byte) {
	if name.Name == "" {
		return databasePrefix + name.Schema, marshal(d.Database(name.Schema))
	}
	return tablePrefix + sqlliteral.MySQLTable(name), marshal(d.Table(name))
}

// entries returns the header and the schemas.
func (d *dictionary) entries() change.Dictionary {
	all := change.Dictionary{headerKey: marshal(&d.header)}
	for name := range d.Names() {
		key, value := d.entry(name)
		all[key] = value
	}
	return all
}

// decodeDictionary leaves what is in format version 1 to migrate.
func (l *log) decodeDictionary(entries change.Dictionary) (*dictionary, error) {
	d := l.newDictionary()
	for key, value := range entries {
		var err error
		switch name, isDatabase := strings.CutPrefix(key, databasePrefix); {
		case key == headerKey:
			err = json.Unmarshal(value, &d.header)
		case isDatabase:
			database := new(schema.Database)
			err = json.Unmarshal(value, database)
			d.SetDatabase(name, database)
		case strings.HasPrefix(key, tablePrefix):
			t := new(schema.Table)
			err = json.Unmarshal(value, t)
			d.Put(t)
		case strings.HasPrefix(key, vacatedPrefix):
			var table change.TableName
			err = json.Unmarshal(value, &table)
			d.vacated[table] = true
		}
		if err != nil || d.Version != dictionaryVersion {
			return nil, errDictionaryFormat
		}
	}
	return d, nil
}

var errDictionaryFormat = change.UnreadableDictionary(dictionaryVersion)

// migrate takes in format version 1, which had only the captured tables, and neither their own character sets nor
// the names of their indexes.
func (d *dictionary) migrate(whole []byte) error {
	var old struct {
		header
		Tables []struct {
			Database, Name string
			Columns        []struct {
				schema.Column
				InKey bool `json:"in_key"`
			}
			UniqueKeys [][]string `json:"unique_keys"`
		}
	}
	if json.Unmarshal(whole, &old) != nil || old.Version != 1 {
		return errDictionaryFormat
	}
	d.ReplicaID, d.Selection = old.ReplicaID, old.Selection
	for _, o := range old.Tables {
		t := &schema.Table{Database: o.Database, Name: o.Name}
		var key []string
		for _, c := range o.Columns {
			schema.Declare(&c.Column)
			if t.Columns = append(t.Columns, c.Column); c.InKey {
				key = append(key, c.Name)
			}
		}
		slices.Sort(key)
		for _, columns := range o.UniqueKeys {
			index, place := schema.Index{Name: cmp.Or(columns...), Columns: columns, Unique: true}, len(t.Indexes)
			if slices.Equal(slices.Sorted(slices.Values(columns)), key) {
				index.Name, place, key = schema.PrimaryKey, 0, nil
			}
			t.Indexes = slices.Insert(t.Indexes, place, index)
		}
		d.Put(t)
	}
	return nil
}
