package mysql

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

const dictionaryVersion = 1

// dictionary holds the captured tables' schemas as of the checkpoint. A stock server logs no column names.
type dictionary struct {
	Version int `json:"version"`
	// ReplicaID is the feed's server id. With the same one each time, the server ends a dead process's dump.
	ReplicaID uint32 `json:"replica_id"`
	// Selection is the choice of tables for which Tables was read.
	Selection string         `json:"selection"`
	Tables    []*tableSchema `json:"tables"`
}

// tableSchema is a table in the catalogue's own words, so that what is stored does not depend on how it is used.
type tableSchema struct {
	Database string         `json:"database"`
	Name     string         `json:"name"`
	Columns  []columnSchema `json:"columns"`
	// UniqueKeys holds each unique index over plain columns.
	UniqueKeys [][]string `json:"unique_keys,omitempty"`
}

type columnSchema struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Charset  string  `json:"charset,omitempty"`
	Nullable bool    `json:"nullable,omitempty"`
	InKey    bool    `json:"in_key,omitempty"`
	Default  *string `json:"default,omitempty"`
	Extra    string  `json:"extra,omitempty"`
	// Labels holds, by their numbers, the enum labels that have been looked up.
	Labels map[int]string `json:"labels,omitempty"`
}

func (t *tableSchema) name() change.TableName {
	return change.TableName{Schema: t.Database, Name: t.Name}
}

func (d *dictionary) encode() []byte {
	d.Version = dictionaryVersion
	data, _ := json.Marshal(d) // strings and numbers cannot fail
	return data
}

func decodeDictionary(data []byte) (*dictionary, error) {
	d := new(dictionary)
	if json.Unmarshal(data, d) != nil || d.Version != dictionaryVersion {
		return nil, fmt.Errorf("the schema dictionary is not in format version %d: run the Tailrace that wrote it, or a newer one", dictionaryVersion)
	}
	return d, nil
}

func (d *dictionary) index(fold func(change.TableName) change.TableName) map[change.TableName]*tableSchema {
	tables := make(map[change.TableName]*tableSchema, len(d.Tables))
	for _, t := range d.Tables {
		tables[fold(t.name())] = t
	}
	return tables
}

// readTables returns the schemas of the wanted tables, and refuses any that cannot be decoded.
func (l *log) readTables(ctx context.Context, wanted func(change.TableName) bool) ([]*tableSchema, error) {
	tables, err := l.listTables(ctx, wanted)
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	byName := (&dictionary{Tables: tables}).index(l.fold)
	databases := map[string]bool{}
	for _, t := range tables {
		databases["_utf8mb3 x'"+hex.EncodeToString([]byte(t.Database))+"'"] = true
	}
	where := " where table_schema in (" + strings.Join(slices.Collect(maps.Keys(databases)), ", ") + ")"
	each := func(sql string, use func(t *tableSchema, row []string)) error {
		rows, err := l.query(ctx, "read the tables' schemas", sql)
		for _, row := range rows {
			if t := byName[l.fold(change.TableName{Schema: row[0], Name: row[1]})]; t != nil {
				use(t, row[2:])
			}
		}
		return err
	}
	err = each(`select table_schema, table_name, column_name, column_type, character_set_name, is_nullable, column_key,
		column_default is null, column_default, extra from information_schema.columns`+where+` order by ordinal_position`,
		func(t *tableSchema, row []string) {
			c := columnSchema{Name: row[0], Type: row[1], Charset: row[2], Nullable: row[3] == "YES", InKey: row[4] == "PRI", Extra: row[7]}
			if row[5] == "0" {
				c.Default = &row[6]
			}
			t.Columns = append(t.Columns, c)
		})
	if err != nil {
		return nil, err
	}
	err = each(`select table_schema, table_name, non_unique, seq_in_index, column_name from information_schema.statistics`+where+
		` order by table_schema, table_name, index_name <> 'PRIMARY', index_name, seq_in_index`, (*tableSchema).addIndexPart)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		t.UniqueKeys = slices.DeleteFunc(t.UniqueKeys, func(key []string) bool { return slices.Contains(key, "") })
		if _, err := l.tableOf(t); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (t *tableSchema) addIndexPart(row []string) {
	unique, first, column := row[0] == "0", row[1] == "1", row[2]
	if unique && first {
		t.UniqueKeys = append(t.UniqueKeys, nil)
	}
	if unique {
		key := &t.UniqueKeys[len(t.UniqueKeys)-1]
		*key = append(*key, column)
	}
}

// listTables also opens each table, as a plain read does. That waits out DDL which is already in the log but not yet in
// the catalogue, and fails for a user who may see only some of the columns.
func (l *log) listTables(ctx context.Context, wanted func(change.TableName) bool) (tables []*tableSchema, err error) {
	rows, err := l.query(ctx, "list the tables", "select table_schema, table_name from information_schema.tables where table_type = 'BASE TABLE' order by 1, 2")
	for _, row := range rows {
		if t := (&tableSchema{Database: row[0], Name: row[1]}); wanted(t.name()) {
			switch _, err := l.query(ctx, "open table "+t.name().String(), "select * from "+quoteTable(t.name())+" limit 0"); {
			case err == nil:
				tables = append(tables, t)
			case !hasCode(err, gomysql.ER_NO_SUCH_TABLE) && !hasCode(err, gomysql.ER_BAD_DB_ERROR):
				return nil, err
			}
		}
	}
	return tables, err
}
