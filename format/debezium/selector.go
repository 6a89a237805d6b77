package debezium

import "github.com/tailrace-cdc/tailrace/change"

// selector decides which events a row gives, for the encoders and for the engine that counts them.
type selector struct {
	skipped  [change.Emit + 1]bool
	postgres bool
	prefixes change.Filter
}

func (c Config) newSelector(server change.Server) selector {
	s := selector{postgres: server.Kind == change.Postgres, prefixes: c.MessagePrefixes}
	for _, op := range c.Skipped {
		s.skipped[op] = true
	}
	s.skipped[change.DDL] = !c.SchemaChanges
	return s
}

// events returns the operations of a row's events, 0 for none. A key change is a delete and then an insert. Debezium
// skips those as such for PostgreSQL, and as the update that they came from for MySQL.
func (s *selector) events(b *change.Batch, row *change.Row) (first, second change.Op) {
	switch {
	case row.Op == change.Emit && len(s.prefixes.Include)+len(s.prefixes.Exclude) > 0:
		if !s.prefixes.Has(string(b.Bytes(b.Image(row.After)[0]))) {
			return 0, 0
		}
	case row.Op != change.Update || !b.KeyChanged(row):
	case s.postgres:
		return s.unlessSkipped(change.Delete), s.unlessSkipped(change.Insert)
	case !s.skipped[change.Update]:
		return change.Delete, change.Insert
	}
	return s.unlessSkipped(row.Op), 0
}

func (s *selector) unlessSkipped(op change.Op) change.Op {
	if s.skipped[op] {
		return 0
	}
	return op
}

// Count implements change.Counter.
func (s *selector) Count(b *change.Batch, txn *change.Txn, row *change.Row) (events int, member bool) {
	if row.Op == change.DDL || row.Op == change.Emit && txn.XID == 0 || row.Op == change.Truncate && !s.postgres {
		return 0, false
	}
	first, second := s.events(b, row)
	return int(min(first, 1) + min(second, 1)), true
}
