package envelope

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	gap        = `(?:\s|/\*.*?\*/)`
	identifier = "(`(?:[^`]|``)+`|(?-i:[\\w$\\x{80}-\\x{10FFFF}]+))"
	tableName  = `(?:` + identifier + `\s*\.\s*)?` + identifier
)

var (
	tableVerb    = regexp.MustCompile(`(?is)^` + gap + `*(truncate|(?:create|alter|drop|rename)` + gap + `+tables?)\b`)
	dropDatabase = regexp.MustCompile(`(?is)^` + gap + `*drop` + gap + `+(database|schema)\b`)
	renamePair   = regexp.MustCompile(`(?is)` + tableName + `\s+to\s+` + tableName)
	alterRename  = regexp.MustCompile(`(?is)table\s+` + tableName + `(?:.*,)?\s*rename\s+(?:(?:to|as)\s+)?` + tableName + `\s*(?:,|;|$)`)
	quotedID     = regexp.MustCompile(`(?s)"((?:[^"]|"")*)"\."((?:[^"]|"")*)"`)
)

func verbOf(statement string) string {
	if found := tableVerb.FindStringSubmatch(statement); found != nil {
		return strings.ToUpper(found[1][:4])
	}
	return ""
}

func (d *Decoder) scanSchemaChange(m *Message) error {
	if m.Kind, m.Table = DDL, d.tableOf(m); m.Producer != Debezium && m.Table.Name != "" && verbOf(string(textOf(m.statement))) == "TRUN" {
		m.Kind = Truncate
	}
	return nil
}

// tableChange is an entry of a schema change's tableChanges.
type tableChange struct {
	Type, ID, PreviousID string
	Table                *struct {
		PrimaryKeyColumnNames []string
		Columns               []struct {
			Name, TypeName string
			Length, Scale  *int
			Optional       *bool
			EnumValues     []string
		}
	}
}

// SchemaChange is a table's part in a DDL message.
type SchemaChange struct {
	change.SchemaChange
	Table *change.Table
}

// SchemaChanges reads a DDL message.
func (d *Decoder) SchemaChanges(m *Message) ([]SchemaChange, error) {
	var listed []tableChange
	if err := json.Unmarshal(either(m.tableChanges, []byte("[]")), &listed); err != nil {
		return nil, fmt.Errorf("its tableChanges are not Debezium's: %w", err)
	}
	statement := string(textOf(m.statement))
	verb, about := verbOf(statement), m.Table.TableName
	base := change.SchemaChange{Statement: statement, Database: cmp.Or(string(textOf(m.databaseName)), about.Schema), Discards: dropDatabase.MatchString(statement)}
	if len(listed) == 0 && about.Name != "" && m.Producer == Canal {
		listed = []tableChange{{Type: map[string]string{"CREA": "CREATE", "ALTE": "ALTER", "RENA": "ALTER", "DROP": "DROP"}[verb]}}
	} else if len(listed) == 0 {
		listed = []tableChange{{}}
	}
	var changes []SchemaChange
	for _, entry := range listed {
		c := SchemaChange{base, &change.Table{TableName: about}}
		names := namesIn(entry.ID)
		switch {
		case len(names) > 1 && m.Producer == TiCDC:
			c.Previous, c.Table.TableName = names[0], names[1]
		case len(names) > 0:
			c.Table.TableName = names[0]
			fallthrough
		default:
			if previous := namesIn(entry.PreviousID); previous != nil {
				c.Previous = previous[0]
			} else {
				c.Previous, c.Table.TableName = renameOf(statement, c.Table.TableName, c.Database)
			}
		}
		if err := d.describe(m, c.Table, &entry); err != nil {
			return nil, err
		}
		// TiCDC reports a view as a table, and DROP INDEX as the table's DROP.
		switch aboutTable := verb != "" || statement == ""; {
		case entry.Type == "CREATE" && aboutTable:
			c.Kind = change.CreateTable
		case entry.Type == "DROP" && (verb == "DROP" || statement == ""):
			c.Kind, c.Table = change.DropTable, &change.Table{TableName: c.Table.TableName}
		case entry.Type == "ALTER" && (aboutTable || len(c.Table.Columns) > 0):
			c.Kind = change.AlterTable
		default:
			if name := c.Table.TableName; name.Name != "" {
				c.About, c.Table = &change.Table{TableName: name}, &change.Table{TableName: change.TableName{Schema: name.Schema}}
			}
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func namesIn(id string) (names []change.TableName) {
	for _, found := range quotedID.FindAllStringSubmatch(id, -1) {
		names = append(names, change.TableName{Schema: strings.ReplaceAll(found[1], `""`, `"`), Name: strings.ReplaceAll(found[2], `""`, `"`)})
	}
	if strings.Count(id, `"."`) == 2 && len(names) == 1 { // database, schema and table
		return namesIn(id[strings.Index(id, `"."`)+len(`".`):])
	}
	return names
}

// renameOf returns the old and the new name of a table that a statement renames, and otherwise only its name.
func renameOf(statement string, name change.TableName, database string) (previous, next change.TableName) {
	var pairs [][]string
	switch verbOf(statement) {
	case "RENA":
		pairs = renamePair.FindAllStringSubmatch(statement, -1)
	case "ALTE":
		pairs = alterRename.FindAllStringSubmatch(statement, 1)
	}
	plain := func(name string) string {
		if strings.HasPrefix(name, "`") {
			return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
		}
		return name
	}
	next = name
	for _, pair := range pairs {
		from := change.TableName{Schema: cmp.Or(plain(pair[1]), database), Name: plain(pair[2])}
		to := change.TableName{Schema: cmp.Or(plain(pair[3]), database), Name: plain(pair[4])}
		if to == name {
			return from, to
		} else if from == name {
			previous, next = from, to
		}
	}
	return previous, next
}

func (d *Decoder) describe(m *Message, table *change.Table, entry *tableChange) error {
	if entry.Table == nil {
		return nil
	} else if len(entry.Table.Columns) > maxColumns {
		return errors.New("its table has too many columns")
	}
	for _, listed := range entry.Table.Columns {
		labels := slices.Clone(listed.EnumValues)
		for i, label := range labels {
			if len(label) > 1 && label[0] == '\'' {
				labels[i] = plainLabel.Replace(label[1 : len(label)-1])
			}
		}
		c := declare(m.Dialect, listed.TypeName, listed.Length, listed.Scale, labels)
		c.Name, c.Nullable = listed.Name, listed.Optional == nil || *listed.Optional
		table.Columns = append(table.Columns, c)
	}
	if table.Key = table.Indexes(entry.Table.PrimaryKeyColumnNames); table.Key != nil {
		table.UniqueKeys = [][]int{table.Key}
	}
	return nil
}

// IsSnapshot reports whether a schema change only describes what a snapshot has found. Debezium's begin by dropping
// every table, which did not happen.
func (m *Message) IsSnapshot() bool {
	return m.Producer == Debezium && !isAbsent(m.source.snapshot) && strings.Trim(string(m.source.snapshot), `"`) != "false"
}

// Learn takes note of a schema change for the rows that follow.
func (d *Decoder) Learn(c SchemaChange) {
	if c.Kind == change.OtherStatement {
		return
	}
	t := d.tableNamed([]byte(c.Table.Schema), []byte(c.Table.Name))
	if c.Previous.Name != "" && c.Previous != t.TableName {
		old := d.tableNamed([]byte(c.Previous.Schema), []byte(c.Previous.Name))
		old.Layout, old.Declared = nil, nil
		d.remember(old)
	}
	if t.Declared = nil; len(c.Table.Columns) > 0 {
		t.Declared = c.Table
	}
	switch l := t.Layout; {
	case l == nil:
	case c.Kind == change.DropTable, t.Declared != nil && slices.ContainsFunc(l.Fields, func(f field) bool { return t.declaration(f.Name) == nil }):
		t.Layout = nil
	default:
		l.checked = false
	}
	d.remember(t)
}
