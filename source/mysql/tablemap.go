package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// tableMap is how to decode the rows that follow a table map event. A table that is not captured has no table.
type tableMap struct {
	// raw is the event's body. The same bytes come before every statement, and are parsed once.
	raw      []byte
	name     change.TableName
	captured *capturedTable
	table    *change.Table
	// readers has one for each column of the table, and then one for each hidden column that the log holds.
	readers []valueReader
}

type tableMaps struct {
	byID map[uint64]*tableMap
	// byName has each table's latest map, under the bytes that name it in the event. It outlives ids and DDL.
	byName map[string]*tableMap
	// last saves a lookup for a run of events on one table.
	last   *tableMap
	lastID uint64
}

// maxTableMaps bounds the cache: the server gives a table a new id whenever it reopens it.
const maxTableMaps = 1 << 15

func newTableMaps() tableMaps {
	return tableMaps{byID: map[uint64]*tableMap{}, byName: map[string]*tableMap{}}
}

// trim may be called only between transactions, when no id is in use.
func (m *tableMaps) trim() {
	if len(m.byID) >= maxTableMaps {
		m.forget()
	}
	if len(m.byName) >= 4*maxTableMaps {
		clear(m.byName)
	}
}

// forget makes the next table maps be read anew, after DDL. It may be called only between statements.
func (m *tableMaps) forget() {
	clear(m.byID)
	m.last = nil
}

func (m *tableMaps) get(id uint64) *tableMap {
	if m.last == nil || id != m.lastID {
		m.last, m.lastID = m.byID[id], id
	}
	return m.last
}

// mismatchError says that a table's rows were not written under the schema that the dictionary has for it.
type mismatchError struct {
	table change.TableName
	// at is the table map's position, what the difference, and cure the cause with what to do.
	at, what, cure string
}

func (e *mismatchError) Error() string {
	return fmt.Sprintf("the rows of %s at %s do not fit its schema (%s): %s", e.table, e.at, e.what, e.cure)
}

func (l *log) mismatchCure(name change.TableName) string {
	exclude := l.config.Tables.Without(name)
	if l.offline {
		return "the schema is of another moment, or DDL is missing from the files: " + giveSchemaFile + "; or leave it out with " + exclude
	}
	return "it was altered by DDL that is not in the log: if that was the last, run once with --with dictionary=reread; " +
		"or leave it out with " + exclude + ", or " + change.StartAgain
}

func readMappedName(r *wire.Reader) (database, table []byte) {
	database, _ = r.Take(int(r.Byte())), r.Byte()
	table, _ = r.Take(int(r.Byte())), r.Byte()
	return database, table
}

func (d *decoder) parseTableMap(r *wire.Reader) (_ *tableMap, err error) {
	raw := r.Rest
	database, table := readMappedName(r)
	if r.Failed {
		return nil, errMalformed
	}
	if len(d.empty) > 0 {
		delete(d.empty, d.log.fold(change.TableName{Schema: string(database), Name: string(table)}))
	}
	key := raw[:len(raw)-len(r.Rest)]
	if m := d.tables.byName[string(key)]; m != nil && bytes.Equal(m.raw, raw) {
		if captured, err := d.capturedTable(m.name); err == nil && captured == m.captured {
			return m, nil
		} else if err != nil && !errors.As(err, new(*unknownError)) {
			return nil, err
		}
	}
	m := &tableMap{raw: bytes.Clone(raw), name: change.TableName{Schema: string(database), Name: string(table)}}
	if m.captured, err = d.capturedTable(m.name); errors.As(err, new(*unknownError)) {
		if t := d.selfDescribed(m.name, *r); t != nil {
			m.captured, err = d.capture(t)
		}
	}
	if err == nil && m.captured != nil {
		m.table = m.captured.table
		m.readers, err = d.readersOf(m, r)
	}
	if err != nil {
		return nil, err
	}
	d.tables.byName[string(key)] = m
	return m, nil
}

func (d *decoder) readersOf(m *tableMap, r *wire.Reader) ([]valueReader, error) {
	logged, ok := readLoggedColumns(r, d.log.isMariaDB())
	if !ok {
		return nil, fmt.Errorf("%w: its description of %s is damaged, or has a type whose size is not known", errMalformed, m.name)
	}
	mismatch := func(format string, args ...any) error {
		return &mismatchError{m.name, fmt.Sprintf("%s:%d", d.file, d.offset), fmt.Sprintf(format, args...), d.log.mismatchCure(m.name)}
	}
	columns := m.captured.schema.Columns
	if len(logged) < len(columns) || !d.areHidden(logged[len(columns):], m.captured.schema) {
		return nil, mismatch("they have %d columns, not %d", len(logged), len(columns))
	}
	readers := make([]valueReader, len(logged))
	for i := range columns {
		t := typeOf(columns[i].Type)
		c := declaredColumn{&m.table.Columns[i], t, t.charsetOf(columns[i].Charset)}
		if what := logged[i].differsFrom(c); what != "" {
			return nil, mismatch("column %s is %s, but the log gives it %s", c.Name, strings.TrimSpace(c.SQLType+" "+columns[i].Charset), what)
		}
		if logged[i].typed = d.log.config.TypedJSON; c.hasLabels() {
			readers[i] = logged[i].labelReader(c, d.labelsOf(m.captured, i))
		} else {
			readers[i] = logged[i].reader(c)
		}
	}
	for i := len(columns); i < len(logged); i++ {
		readers[i] = integerReader(8, true)
	}
	return readers, nil
}

// areHidden reports whether the columns past a table's last can be the hashes behind MariaDB's long unique keys.
func (d *decoder) areHidden(extra []loggedColumn, table *schema.Table) bool {
	keys := 0
	for _, index := range table.Indexes {
		if index.Unique && index.Name != schema.PrimaryKey && d.log.isMariaDB() {
			keys++
		}
	}
	return len(extra) <= keys && !slices.ContainsFunc(extra, func(c loggedColumn) bool {
		return c.code != gomysql.MYSQL_TYPE_LONGLONG || c.signed || c.name != nil && !bytes.HasPrefix(c.name, []byte("DB_ROW_HASH_"))
	})
}
