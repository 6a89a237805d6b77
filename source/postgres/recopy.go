package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// CheckCopy implements change.Surveyor. A partitioned table stands for those of its partitions that are captured.
func (l *log) CheckCopy(ctx context.Context, entries change.Dictionary, table, where string) ([]change.TableName, error) {
	known, err := openDictionary(entries, nil)
	if err != nil {
		return nil, err
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return nil, err
	}
	name, err := suggest.Table(table, namesOfAll(s))
	if err != nil {
		return nil, err
	}
	tables := only(s.named(), func(r *relation) bool {
		return !known.tables[r.OID].Left && (r.name() == name || slices.Contains(s.ancestorsOf(r), name))
	})
	if len(tables) == 0 {
		return nil, change.Configf("the feed does not capture table %s under that name: give the --tables and publication.name that it runs with; "+
			"a table that joins a feed is copied without being asked for", name)
	}
	if err := l.checkReading(ctx, tables, true).Err(); err != nil || where == "" {
		return tableNames(tables), err
	}
	if keyless, err := l.withoutKey(ctx, tables); err != nil {
		return nil, err
	} else if len(keyless) > 0 {
		return nil, change.KeylessConditionError(keyless[0])
	}
	for _, r := range tables {
		if err := l.compile(ctx, r, where); err != nil {
			return nil, err
		}
	}
	return tableNames(tables), nil
}

func (l *log) compile(ctx context.Context, r *relation, where string) error {
	const doing = "check --where"
	if err := l.exec(ctx, doing, "set default_transaction_read_only = on"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	refusal, err := compileCondition(ctx, l.catalog.PgConn(), r.sql(), where)
	return cmp.Or(refusal, l.explain(doing, err))
}
