package postgres

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// description is a table as the catalogue had it at some moment. One that was gone by then has no columns.
type description struct {
	catalogTable
	logging
	readAt *moment
}

// logging is what the log holds of a table.
type logging struct {
	OID uint32
	// Logged lists the columns in the log, and Lacking the generated ones that are not. A column that a publication's
	// column list leaves out is in neither.
	Logged, Lacking []string
	// Identity is the replica identity's index or, under REPLICA IDENTITY FULL, the primary key.
	Identity  []string
	Inherited bool
}

// message returns the one that the log would give the table, under a kind of replica identity.
func (d *description) message(identity byte) relationMessage {
	m := relationMessage{oid: d.oid, name: d.TableName, identity: identity}
	for _, c := range d.columns {
		if slices.Contains(d.Logged, c.Name) {
			m.columns = append(m.columns, loggedColumn{identity == fullIdentity || slices.Contains(d.Identity, c.Name), c.Name, typeOf(c)})
		}
	}
	return m
}

// shape has the key even where the log would hide it.
func (d *description) shape() *shape { return new(d.message(0)).shapeAfter(nil) }

// descriptions spares the catalogue a query for each relation message of a backlog, which one late reading serves.
type descriptions struct {
	log    *log
	tables map[uint32]*description
	types  map[columnType]typeDescription
	// all lists the tables that the log is likely to describe.
	all func() []uint32
	// readAt is that of the last reading, and avoidable counts the tables since read singly that it could have covered.
	readAt    *moment
	avoidable int
}

type typeDescription struct {
	catalogColumn
	readAt *moment
}

func newDescriptions(l *log) *descriptions {
	return &descriptions{log: l, tables: map[uint32]*description{}, types: map[columnType]typeDescription{}}
}

// tablesForAQuery is about how many tables are read together for the cost of one read alone.
const tablesForAQuery = 32

// table returns a description that is no older than a transaction. It reads all of so many tables at once when reading them
// singly has cost as much, so that a short backlog does not pay for a large catalogue, nor a long one for each table.
func (c *descriptions) table(ctx context.Context, oid uint32, txn *change.Txn, many int) (*description, error) {
	if d := c.tables[oid]; d != nil && d.readAt.sees(txn) {
		return d, nil
	}
	oids := []uint32{oid}
	if c.readAt.sees(txn) {
		if c.avoidable++; c.avoidable > 4+many/tablesForAQuery {
			oids, c.avoidable = append(c.all(), oid), 0
		}
	}
	err := c.read(ctx, oids, txn)
	return c.tables[oid], err
}

// read reads the tables, after a transaction if one is given.
func (c *descriptions) read(ctx context.Context, oids []uint32, txn *change.Txn) (err error) {
	if c.readAt, err = c.log.now(ctx, txn); err != nil {
		return err
	}
	slices.Sort(oids)
	for part := range slices.Chunk(slices.Compact(oids), 2000) {
		logs, err := c.log.readLogging(ctx, part)
		var tables []catalogTable
		if len(logs) > 0 {
			tables, err = c.log.readTables(ctx, part)
		}
		if err != nil {
			return err
		}
		for _, oid := range part {
			c.tables[oid] = &description{readAt: c.readAt}
		}
		for _, logging := range logs {
			c.tables[logging.OID].logging = logging
		}
		for _, table := range tables {
			c.tables[table.oid].catalogTable = table
		}
	}
	return nil
}

// column describes a column by its type alone, no older than a transaction.
func (c *descriptions) column(ctx context.Context, logged loggedColumn, txn *change.Txn) (_ catalogColumn, err error) {
	t := c.types[logged.columnType]
	if !t.readAt.sees(txn) {
		if t.readAt, err = c.log.now(ctx, txn); err == nil {
			t.catalogColumn, err = c.log.readType(ctx, catalogColumn{TypeOID: logged.oid, Modifier: logged.modifier})
		}
		if err != nil {
			return t.catalogColumn, err
		}
		c.types[logged.columnType] = t
	}
	t.Name = logged.name
	return t.catalogColumn, nil
}

func (l *log) readLogging(ctx context.Context, oids []uint32) ([]logging, error) {
	list, stored := "null::int2[]", "false"
	if l.Version >= 150000 {
		list = "r.prattrs::int2[]"
	}
	if l.publishesGenerated() {
		stored = "p.pubgencols = 's'"
	}
	return query[logging](ctx, l, "read the tables' published columns", `
		select c.oid, a.logged, a.lacking, a.identity, c.relhassubclass and c.relkind = 'r'
		from pg_class c
		left join pg_publication p on p.pubname = $2
		left join pg_publication_rel r on r.prrelid = c.oid and r.prpubid = p.oid
		left join pg_index i on i.indrelid = c.oid and `+isIdentityIndex+`,
		lateral (select array_agg(attname::text) filter (where logged),
		                array_agg(attname::text) filter (where not logged and `+list+` is null),
		                array_agg(attname::text) filter (where attnum = any(i.indkey[:i.indnkeyatts - 1]))
		         from pg_attribute, coalesce(attnum = any(`+list+`), attgenerated = '' or attgenerated = 's' and `+stored+`) logged
		         where attrelid = c.oid and attnum > 0 and not attisdropped) a(logged, lacking, identity)
		where c.oid = any($1::oid[])`, oids, l.mainPublication())
}
