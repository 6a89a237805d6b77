package outbox

import "github.com/tailrace-cdc/tailrace/change"

// These bound each map whose keys come from the source: their number, and the size of each.
const maxRemembered, maxRememberedBytes = 4096, 1024

func remember[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil || len(*m) >= maxRemembered {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// chooser tells the outbox's rows from the others.
type chooser struct {
	config   *Config
	tables   map[change.TableName]bool
	prefixes map[string]bool
	last     *change.Table
	isOurs   bool
}

func (c *chooser) takes(b *change.Batch, row *change.Row) bool {
	switch {
	case row.Op == change.DDL:
		return false
	case row.Op == change.Emit:
		prefix := b.Bytes(b.Image(row.After)[0])
		chosen, known := c.prefixes[string(prefix)]
		if !known {
			if chosen = c.config.Prefixes.Match(string(prefix)); len(prefix) <= maxRememberedBytes {
				remember(&c.prefixes, string(prefix), chosen)
			}
		}
		return chosen
	case row.Table != c.last:
		var known bool
		if c.isOurs, known = c.tables[row.Table.TableName]; !known {
			c.isOurs = c.config.Tables != nil && c.config.Tables(row.Table.TableName)
			remember(&c.tables, row.Table.TableName, c.isOurs)
		}
		c.last = row.Table
	}
	return c.isOurs
}
