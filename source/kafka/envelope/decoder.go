package envelope

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Decoder reads the messages of one connection, on one goroutine.
type Decoder struct {
	// ctx ends with the connection.
	ctx    context.Context
	config Config
	// dialect is the one in which columns are described.
	dialect string
	out     Output

	registered map[int]registered
	tables     map[string]*Table
	topics     map[string]*topic
	// topic is that of the last message scanned.
	topic        *topic
	placeholders [][]byte

	// The members of the row that is being decoded.
	before, after, key []member
	// placed is the one layout that holds values.
	placed *layout
	// Memory that is only kept for reuse.
	notes, rows, oldRows []member
	keyNames             [][]byte
	name, text           []byte
	raw, digits, literal []byte
	list                 []byte
	big                  big.Int
}

// Output is the part of a change.Receiver that takes a message's rows.
type Output interface {
	Batch() *change.Batch
	Append(change.Row) error
	Remember(key string, value []byte)
}

// tableVersion is the format version of a Table in the dictionary.
const tableVersion = 1

// Table is what the messages have shown of a table, or of a database if it has no Name. It is remembered, so that a
// restart gives its columns the same types.
type Table struct {
	Version int `json:"version"`
	change.TableName
	Database string `json:"database,omitempty"`
	// Topics lists those in which Debezium's rows of it have come.
	Topics []string `json:"topics,omitempty"`
	// Layout is nil until it has had a row, and Declared until a schema change has described it.
	Layout   *layout       `json:"layout,omitempty"`
	Declared *change.Table `json:"declared,omitempty"`
	// WholeOldRows says that its last update had an old row.
	WholeOldRows bool `json:"whole_old_rows,omitempty"`

	givenKey [][]byte
}

type topic struct {
	name      string
	unescaped []byte
	// tables has those that Debezium has written to it.
	tables []*Table
	last   *Table
}

const tablePrefix = "table "

// NewDecoder returns a Decoder that goes on from a dictionary.
func NewDecoder(ctx context.Context, config Config, dialect string, known change.Dictionary, out Output) (*Decoder, error) {
	d := &Decoder{
		ctx: ctx, config: config, dialect: dialect, out: out, placeholders: placeholdersOf(config.Placeholder),
		registered: map[int]registered{}, tables: map[string]*Table{}, topics: map[string]*topic{},
	}
	for key, entry := range known {
		if !strings.HasPrefix(key, tablePrefix) {
			continue
		}
		var stored Table
		if err := json.Unmarshal(entry, &stored); err != nil || stored.Version != tableVersion {
			return nil, fmt.Errorf("the feed's state has %s in a form that this Tailrace does not read: run a newer Tailrace", key)
		}
		t := d.tableNamed([]byte(stored.Schema), []byte(stored.Name))
		stored.givenKey = t.givenKey
		if *t = stored; t.Layout != nil {
			d.prepare(t.Layout, t.TableName)
		}
		for _, name := range t.Topics {
			d.topicNamed(name).tables = append(d.topicNamed(name).tables, t)
		}
	}
	return d, nil
}

func (d *Decoder) topicNamed(name string) *topic {
	t := d.topics[name]
	if t == nil {
		t = &topic{name: name, unescaped: []byte(unescapeTopic(name))}
		d.topics[name] = t
	}
	return t
}

// tableOf returns the table that a message's source block names.
func (d *Decoder) tableOf(m *Message) *Table {
	schema := textOf(m.source.schema)
	if len(schema) == 0 {
		schema = textOf(either(m.source.database, m.databaseName))
	}
	return d.tableNamed(schema, textOf(m.source.table))
}

func (d *Decoder) tableNamed(schema, name []byte) *Table {
	if d.topic != nil {
		if t := d.topic.last; t != nil && t.Name == string(name) && t.Schema == string(schema) {
			return t
		}
	}
	d.name = append(append(append(d.name[:0], schema...), 0xFF), name...) // a byte that no text has
	t := d.tables[string(d.name)]
	if t == nil {
		t = &Table{Version: tableVersion, TableName: change.TableName{Schema: string(schema), Name: string(name)}}
		for _, column := range d.config.Keys[t.TableName] {
			t.givenKey = append(t.givenKey, []byte(column))
		}
		d.tables[string(d.name)] = t
	}
	if d.topic != nil {
		d.topic.last = t
	}
	return t
}

func (d *Decoder) remember(t *Table) {
	var entry []byte
	if t.Layout != nil || t.Declared != nil || t.Topics != nil {
		entry, _ = json.Marshal(t) // strings and numbers cannot fail
	}
	d.out.Remember(tablePrefix+t.Quoted(), entry)
}

// Database returns the name of the database in which a PostgreSQL table's schema is, if the message has it.
func (m *Message) Database() []byte {
	if m.Dialect != change.Postgres {
		return nil
	}
	return bytes.Trim(either(m.source.database, nil), `"`)
}

// Note records where a Change comes from, whether or not its table is selected.
func (d *Decoder) Note(m *Message) {
	if t := m.Table; m.Producer == Debezium && !slices.Contains(t.Topics, m.Topic) {
		topic := d.topicNamed(m.Topic)
		t.Topics, topic.tables = append(t.Topics, m.Topic), append(topic.tables, t)
		d.remember(t)
	}
}

// Orphan makes a delete of a Tombstone whose own has been compacted away. It stays as it is if the feed has had no row
// from its topic.
func (d *Decoder) Orphan(m *Message, selected change.Selection) error {
	switch tables := d.topicNamed(m.Topic).tables; {
	case len(m.Key) == 0, !slices.ContainsFunc(tables, func(t *Table) bool { return t.Layout != nil && selected.Has(t.TableName) }):
	case len(tables) > 1:
		return fmt.Errorf("it is a tombstone whose delete is gone, and it may be for %s or %s, which share the topic: do not compact such a topic",
			tables[0].TableName, tables[1].TableName)
	default:
		m.Kind, m.Op, m.Table, m.schema = Change, change.Delete, tables[0], tables[0].Layout.schema
	}
	return nil
}
