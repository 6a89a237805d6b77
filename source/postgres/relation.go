package postgres

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// relationMessage is how the log describes a table, as of the changes that follow it.
type relationMessage struct {
	oid  uint32
	name change.TableName
	// fullIdentity is REPLICA IDENTITY FULL, under which every column is flagged as part of the identity.
	fullIdentity bool
	columns      []catalogColumn
	inIdentity   []bool
}

// tablePlan is how to decode one version of a table. A table that is not captured has no table.
type tablePlan struct {
	table      *change.Table
	parsers    []change.Parser
	inIdentity []bool
}

// planner completes relation messages from the catalogue. Names, types and the replica identity come from the log;
// the catalogue adds only what the log lacks: nullability, defaults, enum labels and the order of the key.
type planner struct {
	log   *log
	known dictionary
	out   change.Receiver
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
	// A table that has since been dropped may have been a partition of a selected one, which can no longer be told.
	// That the feed's own publication had it is enough.
	unknowable := len(tables) == 0 && p.log.config.Publication == "" && !p.log.config.Tables.Excludes(m.name)
	if !unknowable && !p.log.selects(append(current.ancestors, m.name)) {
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
			return nil, p.log.unsupportedError(m.name, logged.Name, logged.TypeName)
		}
		plan.table.Columns, plan.parsers = append(plan.table.Columns, column), append(plan.parsers, column.Parser())
	}
	for _, names := range current.uniqueKeys {
		if key := plan.table.Indexes(names); key != nil {
			plan.table.UniqueKeys = append(plan.table.UniqueKeys, key)
		}
	}
	p.chooseKey(m, plan.table, current.key())
	return plan, nil
}

// chooseKey prefers the catalogue's key, then the remembered one. Where the replica identity does not cover either,
// deletes would lack it, and the identity itself is the key.
func (p *planner) chooseKey(m relationMessage, table *change.Table, current []string) {
	var identity []int
	for i, flagged := range m.inIdentity {
		if flagged {
			identity = append(identity, i)
		}
	}
	remembered := p.known.Keys[m.oid]
	for _, key := range [][]int{table.Indexes(current), table.Indexes(remembered)} {
		if key != nil && (m.fullIdentity || slices.Equal(slices.Sorted(slices.Values(key)), identity)) {
			table.Key = key
			break
		}
	}
	if table.Key == nil && !m.fullIdentity {
		table.Key = identity
	}
	var names []string
	for _, i := range table.Key {
		names = append(names, table.Columns[i].Name)
		table.Columns[i].Nullable = table.Columns[i].Nullable && m.fullIdentity
	}
	if !slices.Equal(names, remembered) {
		p.known.Keys[m.oid] = names
		p.out.Remember(p.known.encode())
	}
}
