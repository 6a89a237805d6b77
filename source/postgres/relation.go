package postgres

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// relationMessage is how the log describes a table, as of the changes that follow it.
type relationMessage struct {
	oid      uint32
	name     change.TableName
	identity byte
	columns  []loggedColumn
}

type loggedColumn struct {
	inIdentity bool
	name       string
	columnType
}

type columnType struct {
	oid      uint32
	modifier int32
}

// The kinds of replica identity besides none.
const (
	defaultIdentity = 'd' // the primary key
	fullIdentity    = 'f' // every column is flagged as part of it
	indexIdentity   = 'i'
)

// tablePlan is how to decode the rows that follow a relation message.
type tablePlan struct {
	message relationMessage
	raw     string
	// describedIn is the transaction that had the message. laterNames has, in order, those that no message may tell.
	describedIn change.Txn
	laterNames  []laterName
	// current says that the rest is up to date. A message that is repeated may stand for a new default, or NOT NULL.
	current bool

	// table is nil if the table is not captured. Values revise it; built is how it was made from the description.
	table, built *change.Table
	description  *description
	fields       []field
	// lacking holds the table's generated columns that are not in the log.
	lacking []field
	// partitionKeys has, for each column, the partitions whose identity it is in, of those that log less than whole rows under
	// the name of this table, their root.
	partitionKeys map[string]map[uint32]bool
}

// field is how to read one column.
type field struct {
	loggedColumn
	// place is the column's in the table.
	place  int
	parse  change.Parser
	labels *labelSet
}

// revise starts a new version of the table, and returns the column that is to differ.
func (p *tablePlan) revise(f *field) *change.Column {
	table := *p.table
	table.Columns, p.table = slices.Clone(table.Columns), &table
	return &table.Columns[f.place]
}

// build makes the table. Names, types and the replica identity come from the log; the catalogue adds only what the log
// lacks: nullability, defaults, enum labels, generated columns and the order of the key. It may be later than the log,
// so describe is asked about a column that it no longer has.
func (p *tablePlan) build(now *description, rememberedKey []string, describe func(loggedColumn) (catalogColumn, error)) error {
	m := &p.message
	p.table = &change.Table{TableName: m.name, OID: m.oid, Inherited: now.Inherited, Columns: make([]change.Column, 0, len(m.columns))}
	p.fields, p.lacking = make([]field, 0, len(m.columns)), nil
	next := 0 // the catalogue has the columns in the same order
	for _, logged := range m.columns {
		var c catalogColumn
		var err error
		if i := slices.IndexFunc(now.columns[next:], logged.is); i >= 0 {
			p.addLacking(now, now.columns[next:next+i])
			c, next = now.columns[next+i], next+i+1
		} else if i := slices.IndexFunc(now.columns, logged.is); i >= 0 {
			c = now.columns[i]
		} else if c, err = describe(logged); err != nil {
			return err
		}
		p.fields = append(p.fields, p.add(logged, c, false))
	}
	p.addLacking(now, now.columns[next:])
	p.addKeys(now, rememberedKey)
	p.built, p.description = p.table, now
	return nil
}

func (c loggedColumn) is(other catalogColumn) bool {
	return c.name == other.Name && c.columnType == typeOf(other)
}

func typeOf(c catalogColumn) columnType { return columnType{c.TypeOID, c.Modifier} }

func (p *tablePlan) add(logged loggedColumn, c catalogColumn, virtual bool) field {
	column := columnOf(c)
	column.Virtual = virtual
	place := len(p.table.Columns)
	p.table.Columns = append(p.table.Columns, column)
	added := &p.table.Columns[place]
	return field{logged, place, added.Parser(), newLabelSet(added)}
}

func (p *tablePlan) addLacking(now *description, candidates []catalogColumn) {
	for _, c := range candidates {
		if slices.Contains(now.Lacking, c.Name) && !slices.ContainsFunc(p.message.columns, func(l loggedColumn) bool { return l.name == c.Name }) {
			p.lacking = append(p.lacking, p.add(loggedColumn{name: c.Name, columnType: typeOf(c)}, c, true))
		}
	}
}

func (p *tablePlan) addKeys(now *description, rememberedKey []string) {
	t := p.table
	for _, names := range now.uniqueKeys {
		if key := t.Indexes(names); key != nil && !slices.ContainsFunc(key, func(i int) bool { return t.Columns[i].Virtual }) {
			t.UniqueKeys = append(t.UniqueKeys, key)
		}
	}
	// A key that is gone from columns that remain has been dropped. The default identity takes only an order from it.
	if p.message.identity != defaultIdentity && now.numbersOf(rememberedKey) != nil {
		rememberedKey = nil
	}
	t.Key = p.chooseKey(t.Indexes(now.key), t.Indexes(rememberedKey))
	t.KeyDeferrable = now.keyDeferrable && p.message.identity == fullIdentity
	for _, i := range t.Key {
		t.Columns[i].Nullable = t.Columns[i].Nullable && p.message.identity == fullIdentity
	}
}

// chooseKey takes the first candidate that the replica identity covers, since deletes would lack any other.
// Failing that, the identity itself is the key.
func (p *tablePlan) chooseKey(candidates ...[]int) []int {
	var identity []int
	for _, f := range p.fields {
		if f.inIdentity {
			identity = append(identity, f.place)
		}
	}
	// By default the identity is the primary key of its time, so a narrower key is a later one.
	kind := p.message.identity
	mayBeWider := kind == fullIdentity || kind == indexIdentity
	for _, key := range candidates {
		covered := key != nil && !slices.ContainsFunc(key, func(i int) bool { return !slices.Contains(identity, i) })
		if covered && (mayBeWider || len(key) == len(identity)) {
			return key
		}
	}
	if kind == fullIdentity {
		return nil
	}
	return identity
}

func (p *tablePlan) keyNames() (names []string) {
	for _, i := range p.table.Key {
		names = append(names, p.table.Columns[i].Name)
	}
	return names
}
