package mysql

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

// log is one server. It holds one connection at a time: a dump takes it and ends only with it, and the next query makes
// another. One kept idle beside the dump could be timed out or killed unnoticed.
type log struct {
	*Source
	conn      *conn
	variables map[string]string
	// tables is the selection, in the letter case in which the server compares names.
	tables change.Selection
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
	if err == nil {
		err = l.checkReplica(ctx)
	}
	if err == nil {
		l.tables, err = change.ParseSelection(l.foldText(s.config.Tables.String()))
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *log) Server() change.Server {
	return change.Server{Kind: change.MySQL, Database: l.database, Identity: "MySQL server " + l.variables["server_uuid"] + ", database " + cmp.Or(l.database, "*")}
}

// Confirm has nothing to do: the server expires its log by age, whoever still needs it.
func (*log) Confirm(change.Position) {}

func (l *log) Close() {
	if l.conn != nil {
		l.conn.quit()
	}
}

func (l *log) query(ctx context.Context, doing, sql string) (_ [][]string, err error) {
	if l.conn == nil {
		if l.conn, err = l.redial(ctx); err != nil {
			return nil, err
		}
	}
	return l.conn.query(ctx, doing, sql)
}

// redial makes another connection to the same server.
func (l *log) redial(ctx context.Context) (*conn, error) {
	c, err := l.dial(ctx, "")
	if err != nil {
		return nil, err
	}
	variables, err := c.readVariables(ctx)
	if err == nil && variables["server_uuid"] != l.variables["server_uuid"] {
		err = change.Transientf("two connections to %s reached two servers: give --from the address of one", l.address)
	}
	if err != nil {
		c.quit()
		return nil, err
	}
	return c, nil
}

// logStatus is the end of the log, and the server's lists of databases to log and to ignore.
type logStatus struct {
	file, offset, only, ignored, gtids string
}

func (l *log) readStatus(ctx context.Context) (logStatus, error) {
	const doing = "find the end of the binary log"
	rows, err := l.query(ctx, doing, "show binary log status")
	if hasCode(err, gomysql.ER_PARSE_ERROR) { // its name before 8.2
		rows, err = l.query(ctx, doing, "show master status")
	}
	if err != nil {
		return logStatus{}, err
	}
	if len(rows) != 1 || len(rows[0]) < 5 {
		return logStatus{}, change.Configf("%s: the server gave no position: start it with log_bin on", doing)
	}
	return logStatus{rows[0][0], rows[0][1], rows[0][2], rows[0][3], rows[0][4]}, nil
}

func (l *log) End(ctx context.Context) (change.Position, error) {
	status, err := l.readStatus(ctx)
	if err != nil {
		return "", err
	}
	end := position{file: status.file, byGTID: l.variables["gtid_mode"] == "ON"}
	end.offset, err = strconv.ParseUint(status.offset, 10, 64)
	return end.encode(strings.ReplaceAll(status.gtids, "\n", "")), err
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
		if len(known.Tables) == 0 && l.tables.NamesTables() {
			return start, l.noTablesError()
		}
		start.Position, err = l.proveUnchanged(ctx, start.Position, known, l.selects)
		if _, changed := errors.AsType[*schemaChangeError](err); !changed {
			known.Selection = l.config.Tables.String()
			start.Dictionary = known.encode()
			return start, cmp.Or(err, l.tables.Review(slices.Collect(maps.Keys(known.index(l.fold))), nil))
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
	reselected, widened := known.Selection != l.config.Tables.String(), false
	if reselected {
		if widened, err = l.reselect(ctx, from.Position, known); err != nil {
			return err
		}
	}
	if err := l.checkFilters(ctx, known); err != nil {
		return err
	}
	d, err := l.newDecoder(ctx, from.Position, known, out)
	if err != nil {
		return err
	}
	if reselected {
		out.Remember(known.encode())
	}
	if widened {
		d.at.prepared = "" // they may have changed the added tables
	}
	err = l.dump(ctx, d, known.ReplicaID)
	if unknown, ok := errors.AsType[*unknownTableError](err); ok {
		return l.adopt(ctx, d, unknown.table)
	}
	return err
}
