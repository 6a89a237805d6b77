package route

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/sqltext"
)

// Partitioning is a way to spread a table's rows over its topic's partitions.
type Partitioning string

// The partitionings. All but the first are TiCDC's.
const (
	ByKey        Partitioning = "key"
	ByTable      Partitioning = "table"
	ByIndexValue Partitioning = "index-value"
	ByColumns    Partitioning = "columns"
	ByTS         Partitioning = "ts"
)

// ParsePartitioning takes TiCDC's other names too.
func ParsePartitioning(text string) (Partitioning, error) {
	switch p := Partitioning(strings.ToLower(text)); p {
	case ByKey, ByTable, ByIndexValue, ByColumns, ByTS:
		return p, nil
	case "default":
		return ByTable, nil
	case "rowid":
		return ByIndexValue, nil
	}
	return "", fmt.Errorf("%q is no way to partition: use key, table, index-value, columns or ts", text)
}

// KeyHash is CockroachDB's partition_alg.
type KeyHash string

// The hashes of a key.
const (
	Murmur2 KeyHash = "murmur2"
	FNV1a   KeyHash = "fnv-1a"
)

// CommitTS returns a reading of the commit clock as TiDB's timestamp: the milliseconds, above an 18-bit counter that
// holds the microseconds.
func CommitTS(clock int64) uint64 { return uint64(clock/1000)<<18 | uint64(clock%1000) }

// Route is where the rows of one version of a table go.
type Route struct {
	Topic string

	by        Partitioning
	fnv       bool
	tableHash uint32
	columns   []hashedColumn
	router    *Router
}

type hashedColumn struct {
	name  string
	index int
	write sqltext.Writer
}

func (r *Router) planPartitions(topic string, rule Rule, table *change.Table) (Route, error) {
	route := Route{Topic: topic, by: rule.Partition, fnv: r.config.KeyHash == FNV1a, router: r}
	if route.by == ByKey || route.by == ByTS {
		return route, nil
	}
	route.tableHash = crc32.ChecksumIEEE([]byte(table.Schema + table.Name))
	var indexes []int
	if route.by == ByIndexValue {
		indexes = table.Key
	}
	for _, name := range rule.Columns {
		i := table.Find(name)
		if i < 0 {
			return route, fmt.Errorf("its dispatcher partitions by the column %s, which it lacks or which the column options drop: "+
				"change the dispatcher's columns", name)
		}
		if !slices.Contains(indexes, i) { // twice, it would cancel itself out
			indexes = append(indexes, i)
		}
	}
	for _, i := range indexes {
		route.columns = append(route.columns, hashedColumn{table.Columns[i].Name, i, sqltext.For(r.server.Kind, &table.Columns[i])})
	}
	return route, nil
}

// Partition places one event, and its tombstone. The image is the new one, or a delete's old one, or nil for a
// truncate. The key is the message's, whole.
func (r *Route) Partition(b *change.Batch, txn *change.Txn, image []change.Value, key []byte) (change.Partition, error) {
	switch r.by {
	case ByTS:
		return change.Partition{By: change.ByHash, N: CommitTS(txn.Clock)}, nil
	case ByTable, ByIndexValue, ByColumns:
		hash, err := r.hashColumns(b, image)
		return change.Partition{By: change.ByHash, N: uint64(hash)}, err
	}
	if !r.fnv || key == nil {
		return change.Partition{}, nil
	}
	hash := fnv.New32a()
	_, _ = hash.Write(key)
	signed := int64(int32(hash.Sum32())) // CockroachDB drops the sign of the remainder, as Sarama does
	return change.Partition{By: change.ByHash, N: uint64(max(signed, -signed))}, nil
}

func (r *Route) hashColumns(b *change.Batch, image []change.Value) (uint32, error) {
	hash, text := r.tableHash, &r.router.scratch
	if image == nil {
		return hash, nil
	}
	for i := range r.columns {
		switch c := &r.columns[i]; image[c.index].Kind {
		case change.Null:
		case change.NotLogged:
			return 0, fmt.Errorf("column %s: it chooses the partition, and the log leaves it out: set binlog_row_image=FULL or "+
				"REPLICA IDENTITY FULL, and until the feed is past this change, partition the table in another way", c.name)
		default:
			*text = c.write(append((*text)[:0], c.name...), b, image[c.index])
			hash ^= crc32.ChecksumIEEE(*text)
		}
	}
	return hash, nil
}
