package mysql

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// What users have stored must open in every later release, so this text never changes.
const dictionaryVersionOne = `{"version":1,"replica_id":1234567890,"selection":"d.*","tables":[{"database":"d","name":"t","columns":[` +
	`{"name":"n","type":"int unsigned","nullable":true,"default":"5"},{"name":"id","type":"varchar(9)","charset":"latin1","in_key":true},` +
	`{"name":"e","type":"enum('?','b')","charset":"utf8mb4","labels":{"1":"😀"}}],"unique_keys":[["e"],["id"]]}]}`

func TestVersionOnesDictionaryMigratesAndFollowsDDL(t *testing.T) {
	l, stored := &log{Source: &Source{}}, change.Dictionary{}
	migrated := l.newDictionary()
	migrated.Changed = func(name change.TableName) {
		key, value := migrated.entry(name)
		stored[key] = value
	}
	if err := migrated.migrate([]byte(dictionaryVersionOne)); err != nil {
		t.Fatal(err)
	}
	stored[headerKey] = marshal(&migrated.header)
	known, err := l.decodeDictionary(stored)
	if err != nil {
		t.Fatal(err)
	}
	known.Apply("alter table t add z date first", schema.Session{Database: "d"})
	table, err := l.tableOf(known.Table(change.TableName{Schema: "d", Name: "t"}))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(known.header, table.Key, table.Columns[1].Declared.Type, *table.Columns[1].Default, known.Table(table.TableName).Columns[3].Labels)
	if want := "{2 1234567890 d.*} [2]INT UNSIGNED5map[1:😀]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestANewerDictionaryIsRefused(t *testing.T) {
	if _, err := (&log{Source: &Source{}}).decodeDictionary(change.Dictionary{headerKey: []byte(`{"version":3}`)}); !errors.Is(err, errDictionaryFormat) {
		t.Errorf("got %v", err)
	}
}
