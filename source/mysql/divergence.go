package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

var missed = change.Divergence{Kind: change.Missed, Replace: true}

// diverged reports a table if it is captured.
func (d *decoder) diverged(name change.TableName, how change.Divergence, cause string, arguments ...any) error {
	t := d.known.Table(name)
	if t == nil || t.Role != "" || !d.log.selects(name) {
		return nil
	}
	how.Table, how.Cause = t.TableName(), fmt.Sprintf(cause, arguments...)
	return d.out.Diverged(how)
}

// reportEffects takes DDL that has been applied, and tells of the tables whose rows it has changed or moved.
func (d *decoder) reportEffects(at position, outcome schema.Outcome) error {
	var moves []schema.Change
	for _, c := range outcome.Changes {
		switch name := d.log.fold(c.Name); {
		case c.Previous.Name != "":
			// A table may pass through several names.
			if i := slices.IndexFunc(moves, func(m schema.Change) bool { return d.log.fold(m.Name) == d.log.fold(c.Previous) }); i >= 0 {
				moves[i].Name = c.Name
			} else {
				moves = append(moves, c)
			}
		case c.Kind == change.CreateTable:
			d.empty[name] = true
			d.setVacated(name, false)
		case c.Kind == change.DropTable:
			delete(d.empty, name)
		}
	}
	if err := d.reportMoves(at, moves); err != nil {
		return err
	}
	for _, name := range outcome.Unlogged {
		if outcome.OnlyRemoves && d.empty[d.log.fold(name)] {
			continue
		}
		delete(d.empty, d.log.fold(name))
		if err := d.diverged(name, missed, "the statement at %s adds or removes rows without logging them", at); err != nil {
			return err
		}
	}
	for _, c := range outcome.Changes {
		if err := d.restated(at, c.Name, c.Restatement); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) restated(at position, name change.TableName, r schema.Restatement) error {
	if r.Cause == "" || d.empty[d.log.fold(name)] {
		return nil
	}
	return d.diverged(name, change.Divergence{Kind: change.Restated, Replace: r.Rekeyed}, "%s, at %s", r.Cause, at)
}

// reportMoves takes each table that one statement has renamed, with its first name and its last.
func (d *decoder) reportMoves(at position, moves []schema.Change) (err error) {
	empty := make([]bool, len(moves))
	for i, m := range moves {
		empty[i] = d.empty[d.log.fold(m.Previous)]
		delete(d.empty, d.log.fold(m.Previous))
	}
	for i, m := range moves {
		name := d.log.fold(m.Name)
		if delete(d.empty, name); empty[i] {
			d.empty[name] = true
		}
		switch vacated := d.known.wasVacated(name); {
		case name == d.log.fold(m.Previous), d.isRetired(m, moves):
		case m.Was.Role == schema.Shadow && (vacated || strings.Contains(m.Previous.Name, m.Name.Name)):
			err = d.restated(at, name, schema.Restates(d.migrated(m, moves), m.Was))
		case vacated:
			err = d.diverged(name, missed, "%s has taken its name at %s", m.Previous, at)
		case empty[i]:
		case d.log.selects(m.Previous) && m.Was.Role == "":
			err = d.diverged(name, change.Divergence{Kind: change.Restated, Previous: m.Previous}, "it was %s until %s", m.Previous, at)
		default:
			err = d.diverged(name, change.Divergence{Kind: change.Joined}, "it was %s, which is not captured, until %s", m.Previous, at)
		}
		if err != nil {
			return err
		}
		d.setVacated(name, false)
	}
	return nil
}

// isRetired reports whether an online migration is moving a table aside, to drop it.
func (d *decoder) isRetired(m schema.Change, moves []schema.Change) bool {
	ghost := d.known.Table(change.TableName{Schema: m.Previous.Schema, Name: "_" + m.Previous.Name + "_gho"})
	return ghost != nil && ghost.Role == schema.Shadow && strings.HasSuffix(m.Name.Name, "_del") ||
		slices.ContainsFunc(moves, func(other schema.Change) bool { return other.Name == m.Previous && other.Was.Role == schema.Shadow })
}

// migrated returns the table whose place a migration's copy takes, or an unknown one.
func (d *decoder) migrated(m schema.Change, moves []schema.Change) *schema.Table {
	if i := slices.IndexFunc(moves, func(other schema.Change) bool { return other.Previous == m.Name }); i >= 0 {
		return moves[i].Was
	}
	return cmp.Or(d.known.Table(change.TableName{Schema: m.Name.Schema, Name: "_" + m.Name.Name + "_del"}), &schema.Table{})
}

// reportWrite takes a write that is logged as a statement. Through a view, a trigger or a function it reaches tables that
// it does not name, and the log gives only their databases.
func (d *decoder) reportWrite(at position, names []change.TableName, client session) error {
	clear(d.empty)
	reported := map[change.TableName]bool{}
	suspect := func(name change.TableName, way, condition string, source change.TableName) error {
		if reported[d.log.fold(name)] {
			return nil
		}
		reported[d.log.fold(name)] = true
		return d.out.Diverged(change.Divergence{Table: name, Kind: change.Suspected, Replace: true, Cause: fmt.Sprintf(
			"the log has a statement at %s that may change it%s, and not its rows (have every client keep binlog_format=ROW; %s%s passes over this one)",
			at, way, condition, d.log.config.Tables.Without(source))})
	}
	for _, name := range names {
		if t := d.known.Table(name); d.captures(name) && t.Role == "" {
			if err := suspect(t.TableName(), "", "", name); err != nil {
				return err
			}
		}
	}
	if d.log.tables.Excludes(d.log.fold(names[0])) {
		return nil
	}
	for _, t := range d.log.capturedIn(d.known) {
		if t.Role == "" && (client.anyDatabase || slices.ContainsFunc(client.databases, func(name string) bool { return d.log.foldText(name) == d.log.foldText(t.Database) })) {
			if err := suspect(t.TableName(), " through "+names[0].String(), "if no view, trigger or function leads from there to a captured table, ", names[0]); err != nil {
				return err
			}
		}
	}
	// The dictionary lacks a table that was dropped before --tables came to select it.
	if len(reported) == 0 && d.log.selects(names[0]) && d.known.Table(names[0]) == nil {
		return suspect(names[0], "", "", names[0])
	}
	return nil
}

// reportSelection tells of the tables that this run captures and the last did not, and notes those that it leaves out.
// It passes over the ones that are absent, since the log is yet to create them or they are no tables.
func (d *decoder) reportSelection(before *log, absent func(*schema.Table) bool) error {
	for _, t := range before.capturedIn(d.known) {
		if !d.log.selects(t.TableName()) {
			d.setVacated(t.TableName(), true)
		}
	}
	for _, t := range d.log.capturedIn(d.known) {
		if name := t.TableName(); !before.selects(name) && !absent(t) {
			if err := d.diverged(name, change.Divergence{Kind: change.Joined, Replace: d.known.wasVacated(d.log.fold(name))}, "--tables has come to select it"); err != nil {
				return err
			}
			d.setVacated(name, false)
		}
	}
	return nil
}

// mostVacated bounds the dictionary under an application that makes up a name for each table. Past it every name counts
// as one that has had events, which the entry without a name stands for.
const mostVacated = 1 << 12

func (d *dictionary) wasVacated(name change.TableName) bool {
	return d.vacated[name] || d.vacated[change.TableName{}]
}

func (d *decoder) setVacated(name change.TableName, vacated bool) {
	if name = d.log.fold(name); vacated && len(d.known.vacated) >= mostVacated {
		name = change.TableName{}
	}
	switch key := vacatedPrefix + sqlliteral.MySQLTable(name); {
	case d.known.vacated[name] == vacated:
	case vacated:
		d.known.vacated[name] = true
		d.out.Remember(key, marshal(&name))
	default:
		delete(d.known.vacated, name)
		d.out.Remember(key, nil)
	}
}
