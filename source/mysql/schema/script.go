package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// programs matches what a dump sets between two DELIMITER commands: triggers, routines and events.
var programs = regexp.MustCompile(`(?ims)^DELIMITER +(?:;\S+|[^;\s]\S*).*?^DELIMITER +;\s*$`)

// Load applies a script such as mysqldump writes. That shows labels as the catalogue does, unless they are said to be exact.
func (c *Catalog) Load(script string, session Session, exactLabels bool) error {
	script = programs.ReplaceAllStringFunc(script, func(program string) string { return strings.Repeat("\n", strings.Count(program, "\n")) })
	start := 0
	for _, t := range append(tokenize(script, session), token{kind: symbolToken, text: ";", start: len(script)}) {
		if t.kind != symbolToken || t.text != ";" {
			continue
		}
		sql := script[start:t.start]
		p := newParser(sql, session)
		first, err := p.peek().start, error(nil)
		switch {
		case p.take("USE"):
			session.Database = p.name()
		case p.at("CREATE TABLE", "CREATE OR REPLACE TABLE", "CREATE DATABASE", "CREATE SCHEMA", "CREATE SEQUENCE", "ALTER TABLE", "CREATE INDEX", "CREATE UNIQUE"):
			err = c.loadStatement(sql, session, exactLabels)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", 1+strings.Count(script[:start+first], "\n"), err)
		}
		start = t.end
	}
	if len(c.Tables()) == 0 {
		return errors.New("it has no CREATE TABLE: give what `mysqldump --no-data --databases NAME` prints, not compressed")
	}
	return nil
}

// Recall applies a statement from another program's record of the DDL. Unless it was logged, the catalogue has shown it.
// One that cannot be read leaves its table unknown.
func (c *Catalog) Recall(sql string, session Session, logged bool) {
	_ = c.loadStatement(sql, session, logged)
}

func (c *Catalog) loadStatement(sql string, session Session, exactLabels bool) error {
	if c.Database(session.Database) == nil && session.Database != "" {
		c.SetDatabase(session.Database, &Database{Listed: true})
	}
	outcome := c.Apply(sql, session)
	if outcome.Err != nil {
		return fmt.Errorf("%w: write the statement as SHOW CREATE TABLE does", outcome.Err)
	}
	for _, made := range outcome.Changes {
		switch {
		case made.Name.Schema == "":
			return errors.New("nothing says which database the table is in: begin the file with a USE statement")
		case made.Kind == change.CreateTable && made.Table != nil && !exactLabels:
			t := made.Table.Clone()
			for i := range t.Columns {
				t.Columns[i].Labels = nil
			}
			c.Put(t)
		}
	}
	return nil
}

// WithExactLabels returns a copy in which no label's question mark stands for another character.
func (t *Table) WithExactLabels() *Table {
	for column, c := range t.Columns {
		for i, label := range Labels(c.Type) {
			if strings.Contains(label, "?") && t.Columns[column].Labels[i+1] == "" {
				t = t.WithLabel(column, i+1, label)
			}
		}
	}
	return t
}
