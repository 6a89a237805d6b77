package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Dialect is a database's SQL.
type Dialect uint8

// The dialects. MariaDB's is MySQL.
const (
	Postgres Dialect = iota
	MySQL
)

func (d Dialect) quote(name string) string {
	mark := [...]string{Postgres: `"`, MySQL: "`"}[d]
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func (d Dialect) placeholder(n int) string {
	if d == MySQL {
		return "?"
	}
	return "$" + strconv.Itoa(n)
}

// Column is an additional column. Its Type is SQL, such as "varchar(40) not null".
type Column struct{ Name, Type string }

// Table is an outbox table in the layout of Debezium's Quarkus extension. It may be used by many goroutines.
type Table struct {
	Dialect Dialect
	// Schema may be empty. Name is outboxevent, if it is.
	Schema, Name string
	// KeepRows leaves each row in the table. Otherwise it is removed at once, and the event is only in the log: a feed
	// that starts later never sees it.
	KeepRows bool
	// Additional lists further columns, for DDL.
	Additional []Column
	// Trace may be nil.
	Trace Tracer
}

func (t Table) quotedName() string {
	name := t.Dialect.quote(cmp.Or(t.Name, "outboxevent"))
	if t.Schema == "" {
		return name
	}
	return t.Dialect.quote(t.Schema) + "." + name
}

// DDL returns the statement that creates the table unless it exists. The payload's type keeps JSON as it is written,
// which jsonb and MySQL's json do not.
func (t Table) DDL() string {
	id, moment, document, options := "uuid", "timestamp", "json", ""
	if t.Dialect == MySQL {
		id, moment, document, options = "char(36)", "datetime(6)", "longtext", " engine InnoDB character set utf8mb4"
	}
	const name = "varchar(255) not null"
	var lines []string
	for _, c := range append([]Column{
		{idColumn, id + " primary key"}, {aggregateTypeColumn, name}, {aggregateIDColumn, name}, {typeColumn, name},
		{timeColumn, moment + " not null"}, {payloadColumn, document}, {traceColumn, "text"},
	}, t.Additional...) {
		lines = append(lines, "  "+t.Dialect.quote(c.Name)+" "+c.Type)
	}
	return "create table if not exists " + t.quotedName() + " (\n" + strings.Join(lines, ",\n") + "\n)" + options
}

// Publish writes an event, and returns its id. After an error the transaction must be rolled back.
func (t Table) Publish(ctx context.Context, tx Tx, e Event) (id string, err error) {
	columns, err := e.columns(ctx, t.Trace)
	if err != nil {
		return "", err
	}
	if payload, has := columns[payloadColumn].(json.RawMessage); has {
		columns[payloadColumn] = string(payload)
	}
	if t.Dialect == MySQL { // a driver would move it to the connection's time zone
		columns[timeColumn] = e.Time.Format("2006-01-02 15:04:05.000000")
	}
	var names, placeholders []string
	var values []any
	for i, name := range slices.Sorted(maps.Keys(columns)) {
		names, placeholders, values = append(names, t.Dialect.quote(name)), append(placeholders, t.Dialect.placeholder(i+1)), append(values, columns[name])
	}
	table := t.quotedName()
	err = tx(ctx, "insert into "+table+" ("+strings.Join(names, ", ")+") values ("+strings.Join(placeholders, ", ")+")", values...)
	if err == nil && !t.KeepRows {
		err = tx(ctx, "delete from "+table+" where "+idColumn+" = "+t.Dialect.placeholder(1), e.ID)
	}
	if err != nil {
		return "", fmt.Errorf("outbox: write %s to %s: %w", e.Type, table, err)
	}
	return e.ID, nil
}
