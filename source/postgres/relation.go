package postgres

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// relationMessage is how the log describes a table, as of the changes that follow it.
type relationMessage struct {
	oid        uint32
	name       change.TableName
	identity   byte
	columns    []catalogColumn
	inIdentity []bool
}

// The kinds of replica identity besides the primary key and none.
const (
	fullIdentity  = 'f' // every column is flagged as part of it
	indexIdentity = 'i'
)

// tablePlan is how to decode one version of a table. A table that is not captured has no table.
type tablePlan struct {
	table      *change.Table
	parsers    []change.Parser
	inIdentity []bool
}

// allowNull starts a new version of the table. NOT NULL is read from the catalogue, and may be younger than the row.
func (p *tablePlan) allowNull(column int) {
	table := *p.table
	table.Columns = slices.Clone(table.Columns)
	table.Columns[column].Nullable, p.table = true, &table
}

// planner completes relation messages from the catalogue. Names, types and the replica identity come from the log;
// the catalogue adds only what the log lacks: nullability, defaults, enum labels and the order of the key.
type planner struct {
	log   *log
	known dictionary
	out   change.Receiver
}

// learnSelected puts the tables last found selected in the dictionary.
func (p *planner) learnSelected(ctx context.Context) error {
	oids := p.log.selected.Swap(nil)
	if oids == nil {
		return nil
	}
	changed, err := p.log.learn(ctx, p.known, *oids)
	if changed {
		p.out.Remember(change.WholeDictionary, p.known.encode())
	}
	return err
}

func (p *planner) plan(ctx context.Context, m relationMessage) (*tablePlan, error) {
	current := catalogTable{}
	tables, err := p.log.readTables(ctx, []uint32{m.oid})
	if err != nil {
		return nil, err
	}
	if len(tables) > 0 {
		current = tables[0]
	}
	remembered, seen := p.known.Tables[m.oid]
	ancestors := current.ancestors
	if ancestors == nil {
		ancestors = remembered.Ancestors
	}
	selected := p.log.selects(append([]change.TableName{m.name}, ancestors...))
	// The feed's own publication can hold a table that the feed never saw only as a partition of a selected one.
	formerPartition := !seen && ancestors == nil && p.log.config.Publication == "" && !p.log.config.Tables.Excludes(m.name)
	renamed := seen && !remembered.Left && !p.log.config.Tables.Excludes(m.name)
	if !selected && !formerPartition && !renamed {
		return &tablePlan{}, nil
	}

	plan := &tablePlan{table: &change.Table{TableName: m.name}, inIdentity: m.inIdentity}
	for _, logged := range m.columns {
		i := slices.IndexFunc(current.columns, func(c catalogColumn) bool {
			return c.Name == logged.Name && c.TypeOID == logged.TypeOID && c.Modifier == logged.Modifier
		})
		if i >= 0 {
			logged = current.columns[i]
		} else if logged, err = p.log.readType(ctx, logged); err != nil {
			return nil, err
		}
		column, known := columnOf(logged)
		if !known {
			column.Type = change.Text
		}
		plan.table.Columns, plan.parsers = append(plan.table.Columns, column), append(plan.parsers, column.Parser())
	}
	for _, names := range current.uniqueKeys {
		if key := plan.table.Indexes(names); key != nil {
			plan.table.UniqueKeys = append(plan.table.UniqueKeys, key)
		}
	}
	plan.table.Key = m.chooseKey(plan.table.Indexes(current.key()), plan.table.Indexes(remembered.Key))
	var key []string
	for _, i := range plan.table.Key {
		column := &plan.table.Columns[i]
		key, column.Nullable = append(key, column.Name), column.Nullable && m.identity == fullIdentity
	}
	if selected && (!seen || !slices.Equal(key, remembered.Key) || !slices.Equal(ancestors, remembered.Ancestors)) {
		p.known.Tables[m.oid] = knownTable{Key: key, Ancestors: ancestors, Left: remembered.Left}
		p.out.Remember(change.WholeDictionary, p.known.encode())
	}
	return plan, nil
}

// chooseKey takes the first candidate that the replica identity covers, since deletes would lack any other.
// Failing that, the identity itself is the key.
func (m *relationMessage) chooseKey(candidates ...[]int) []int {
	var identity []int
	for i, flagged := range m.inIdentity {
		if flagged {
			identity = append(identity, i)
		}
	}
	// By default the identity is the primary key of its time, so a narrower key is a later one.
	mayBeWider := m.identity == fullIdentity || m.identity == indexIdentity
	for _, key := range candidates {
		covered := key != nil && !slices.ContainsFunc(key, func(i int) bool { return !m.inIdentity[i] })
		if covered && (mayBeWider || len(key) == len(identity)) {
			return key
		}
	}
	if m.identity == fullIdentity {
		return nil
	}
	return identity
}
