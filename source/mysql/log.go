package mysql

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

// log is a connection for queries. Each reading of the binlog makes another, since a dump ends only with its connection.
type log struct {
	*Source
	conn      *conn
	variables map[string]string
}

// Connect implements change.Source.
func (s *Source) Connect(ctx context.Context) (change.Log, error) {
	c, err := s.dial(ctx, s.database)
	if err != nil {
		return nil, err
	}
	l := &log{Source: s, conn: c}
	if l.variables, err = c.readVariables(ctx); err == nil {
		err = l.checkSettings()
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (c *conn) readVariables(ctx context.Context) (map[string]string, error) {
	rows, err := c.query(ctx, "read the server's settings", `show global variables where variable_name in ('version', 'server_uuid',
		'log_bin', 'binlog_format', 'binlog_transaction_compression', 'binlog_row_value_options', 'gtid_mode', 'lower_case_table_names')`)
	variables := map[string]string{}
	for _, row := range rows {
		variables[row[0]] = row[1]
	}
	return variables, err
}

func (l *log) checkSettings() error {
	switch v := l.variables; {
	case strings.Contains(v["version"], "MariaDB") || strings.HasPrefix(v["version"], "5."):
		return change.Configf("the server is version %s, which is not supported yet: use MySQL 8.0 or later", v["version"])
	case v["log_bin"] != "ON":
		return change.Configf("the server keeps no binary log: start it with log_bin on (on RDS: turn on automated backups)")
	case v["binlog_format"] != "ROW":
		return change.Configf("the server's binlog_format is %s, which does not log rows: run SET PERSIST binlog_format = 'ROW'", v["binlog_format"])
	case v["binlog_transaction_compression"] == "ON":
		return change.Configf("the server compresses its log, which is not supported yet: run SET PERSIST binlog_transaction_compression = OFF")
	case v["binlog_row_value_options"] != "":
		return change.Configf("the server logs partial JSON updates, which are not supported yet: run SET PERSIST binlog_row_value_options = ''")
	}
	return nil
}

func (l *log) Server() change.Server {
	return change.Server{Kind: change.MySQL, Database: l.database, Identity: "MySQL server " + l.variables["server_uuid"]}
}

// Confirm has nothing to do: the server expires its log by age, whoever still needs it.
func (*log) Confirm(change.Position) {}

func (l *log) Close() {
	_ = l.conn.client.Quit()
	l.conn.close()
}

func (l *log) End(ctx context.Context) (change.Position, error) {
	const doing = "find the end of the binary log"
	rows, err := l.conn.query(ctx, doing, "show binary log status")
	if hasCode(err, gomysql.ER_PARSE_ERROR) { // its name before 8.2
		rows, err = l.conn.query(ctx, doing, "show master status")
	}
	if err != nil {
		return "", err
	}
	if len(rows) != 1 || len(rows[0]) < 5 {
		return "", change.Configf("%s: the server gave no position: start it with log_bin on", doing)
	}
	file, offset, only, ignored, gtids := rows[0][0], rows[0][1], rows[0][2], rows[0][3], rows[0][4]
	if l.database != "" && (only != "" && !slices.Contains(strings.Split(only, ","), l.database) || slices.Contains(strings.Split(ignored, ","), l.database)) {
		return "", change.Configf("the server does not log database %s: restart it without binlog-do-db and binlog-ignore-db", l.database)
	}
	end := position{file: file, byGTID: l.variables["gtid_mode"] == "ON"}
	end.offset, err = strconv.ParseUint(offset, 10, 64)
	return end.encode(strings.ReplaceAll(gtids, "\n", "")), err
}

// Check has nothing to add, since Create changes nothing either.
func (*log) Check(context.Context) error { return nil }

// Create ties the schemas to a position without a lock: it takes the position, reads them, and then reads the log
// written meanwhile to make sure that it has no DDL for them.
func (l *log) Create(ctx context.Context) (start change.Start, err error) {
	for range 10 {
		if start.Position, err = l.End(ctx); err != nil {
			return start, err
		}
		known := &dictionary{ReplicaID: 1<<30 + rand.Uint32N(1<<30)}
		if known.Tables, err = l.readTables(ctx, l.selects); err != nil {
			return start, err
		}
		if len(known.Tables) == 0 && l.config.Tables.NamesTables() {
			return start, change.Configf("--tables '%s' matches no table that user %s can see: write the globs as database.table, and GRANT SELECT on them",
				l.config.Tables, l.user)
		}
		start.Position, err = l.proveUnchanged(ctx, start.Position, known, l.selects)
		if _, changed := errors.AsType[*schemaChangeError](err); !changed {
			known.Selection = l.selectionKey()
			start.Dictionary = known.encode()
			return start, err
		}
	}
	return start, errors.New("the tables kept changing while their schemas were read: start the feed when no migration is running")
}

// proveUnchanged reads the log from a position to its end, and fails if DDL there touches a table that is in question.
// It returns the position with its file's birth time.
func (l *log) proveUnchanged(ctx context.Context, from change.Position, known *dictionary, inQuestion func(change.TableName) bool) (change.Position, error) {
	end, err := l.End(ctx)
	if err != nil {
		return "", err
	}
	scan := &scanner{end: end}
	d, err := l.newDecoder(ctx, from, known, scan)
	if err != nil {
		return "", err
	}
	d.selects, d.onlyDDL = inQuestion, true
	if err := l.dump(ctx, d, known.ReplicaID); !errors.Is(err, errScanned) {
		return "", err
	}
	return scan.first, nil
}

var errScanned = errors.New("scanned to the end")

// scanner is a receiver that only waits for a position. A decoder that looks for DDL gives it no rows.
type scanner struct {
	change.Receiver
	cursor     change.Cursor
	first, end change.Position
}

func (s *scanner) Attach(cursor change.Cursor) error {
	s.cursor, s.first = cursor, cursor.Position()
	return s.Commit()
}

func (s *scanner) Commit() error {
	if s.cursor.Reached(s.end) {
		return errScanned
	}
	return nil
}

func (*scanner) Flush() error { return nil }

func (l *log) Stream(ctx context.Context, from change.Start, out change.Receiver) error {
	known, err := decodeDictionary(from.Dictionary)
	if err != nil {
		return err
	}
	if known.Selection != l.selectionKey() {
		if err := l.reselect(ctx, from.Position, known); err != nil {
			return err
		}
		out.Remember(known.encode())
	}
	d, err := l.newDecoder(ctx, from.Position, known, out)
	if err != nil {
		return err
	}
	return l.dump(ctx, d, known.ReplicaID)
}

// reselect fits the dictionary to another choice of tables. Those that are added are captured from the checkpoint on.
func (l *log) reselect(ctx context.Context, from change.Position, known *dictionary) error {
	known.Tables = slices.DeleteFunc(known.Tables, func(t *tableSchema) bool { return !l.selects(t.name()) })
	kept := known.index(l.fold)
	isNew := func(name change.TableName) bool { return l.selects(name) && kept[l.fold(name)] == nil }
	added, err := l.readTables(ctx, isNew)
	if err == nil && len(added) > 0 {
		_, err = l.proveUnchanged(ctx, from, &dictionary{ReplicaID: known.ReplicaID, Tables: added}, func(name change.TableName) bool {
			return slices.ContainsFunc(added, func(t *tableSchema) bool { return l.fold(t.name()) == l.fold(name) })
		})
	}
	known.Tables, known.Selection = append(known.Tables, added...), l.selectionKey()
	return err
}

func (l *log) selectionKey() string { return l.database + "/" + l.config.Tables.String() }

var systemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema"}

func (l *log) selects(name change.TableName) bool {
	name = l.fold(name)
	inScope := l.config.Tables.NamesTables() || l.database == "" || name.Schema == l.fold(change.TableName{Schema: l.database}).Schema
	return inScope && !slices.Contains(systemDatabases, name.Schema) && l.config.Tables.Has(name)
}

// fold gives a name the letter case in which the server compares it.
func (l *log) fold(name change.TableName) change.TableName {
	if cmp.Or(l.variables["lower_case_table_names"], "0") == "0" {
		return name
	}
	return change.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
}
