package debezium

import "github.com/tailrace-cdc/tailrace/change"

// selector decides which rows give an event, for the encoders and for the engine that counts them.
type selector struct {
	postgres, schemaChanges, dropsDeletes bool
	prefixes                              change.Filter
}

func (c Config) newSelector(server change.Server) selector {
	return selector{
		postgres: server.Kind == change.Postgres, schemaChanges: c.SchemaChanges, prefixes: c.MessagePrefixes,
		dropsDeletes: c.Flat != nil && c.Flat.Deletes == DropDeletes,
	}
}

func (s *selector) sends(b *change.Batch, row *change.Row) bool {
	if row.Op == change.Emit && len(s.prefixes.Include)+len(s.prefixes.Exclude) > 0 {
		return s.prefixes.Has(string(b.Bytes(b.Image(row.After)[0])))
	}
	if row.Op == change.Delete || row.Op == change.Truncate {
		return !s.dropsDeletes
	}
	return row.Op != change.DDL || s.schemaChanges
}

// Count implements change.Counter.
func (s *selector) Count(b *change.Batch, txn *change.Txn, row *change.Row) (events int, member bool) {
	switch {
	case row.Op == change.DDL || row.Op == change.Emit && txn.XID == 0 || row.Op == change.Truncate && !s.postgres:
		return 0, false
	case s.sends(b, row):
		return 1, true
	}
	return 0, true
}
