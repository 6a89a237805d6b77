package mysql

import (
	"bytes"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// tableMap is how to decode the rows that follow a table map event. A table that is not captured has no table.
type tableMap struct {
	// raw is the event's body. The same bytes come before every statement, and are parsed once.
	raw   []byte
	table *change.Table
	// readers has one for each column. The log leaves out the hidden ones behind functional indexes.
	readers []valueReader
}

type tableMaps struct {
	byID map[uint64]*tableMap
	// last saves a lookup for a run of events on one table.
	last   *tableMap
	lastID uint64
}

// maxTableMaps bounds the cache: the server gives a table a new id whenever it reopens it.
const maxTableMaps = 1 << 15

func newTableMaps() tableMaps {
	return tableMaps{byID: map[uint64]*tableMap{}}
}

// trim may be called only between transactions, when no id is in use.
func (m *tableMaps) trim() {
	if len(m.byID) >= maxTableMaps {
		m.forget()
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

func (d *decoder) parseTableMap(r *wire.Reader) (m *tableMap, err error) {
	m = &tableMap{raw: bytes.Clone(r.Rest)}
	var name change.TableName
	name.Schema, _ = string(r.Take(int(r.Byte()))), r.Byte()
	name.Name, _ = string(r.Take(int(r.Byte()))), r.Byte()
	types := r.Take(int(packedInt(r)))
	metadata := wire.Reader{Rest: r.Take(int(packedInt(r)))}
	if r.Failed {
		return nil, errMalformed
	}
	captured, err := d.capturedTable(name)
	if captured == nil {
		return m, err
	}
	schema := captured.schema
	m.table = captured.table
	mismatch := func(what string) error {
		return fmt.Errorf("the rows of %s at %s:%d do not fit its schema (%s): it was altered by DDL that is not in the log: leave it out with %s, or %s",
			name, d.file, d.offset, what, d.log.config.Tables.Without(name), startAgain)
	}
	if len(types) != len(schema.Columns) {
		return nil, mismatch(fmt.Sprintf("they have %d columns, not %d", len(types), len(schema.Columns)))
	}
	for i, code := range types {
		logged := readLoggedType(code, &metadata)
		column := &m.table.Columns[i]
		if declared, _, _, _ := typeOf(column.SQLType); metadata.Failed || declared.logged != logged.code || !logged.fits(column) {
			return nil, mismatch(fmt.Sprintf("column %s is not of type %s", column.Name, column.SQLType))
		}
		reader := logged.reader(column, schema.Columns[i].Charset)
		if column.Type == change.Enum {
			reader = enumReader(d.labelsOf(captured, i), logged.size)
		}
		m.readers = append(m.readers, reader)
	}
	return m, nil
}
