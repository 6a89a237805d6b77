package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ change.RowMirror = (*Sink)(nil)

// readDialect reads a table back.
type readDialect interface {
	// selectText returns the SQL for a column as text that loses nothing, or as its bytes, and says which.
	selectText(to *column, from *change.Column) (sql string, raw bool)
	// scan gives out a query's rows, in a transaction that cannot write. A NULL is nil.
	scan(ctx context.Context, doing, sql string, use func([][]byte) error) error
	// cascadesInto returns a query that has a row if a foreign key can change a table's rows.
	cascadesInto(name change.TableName) string
}

// ReadRows implements change.RowMirror.
func (s *Sink) ReadRows(ctx context.Context, table *change.Table, view *change.View, where string, use func(*change.Batch, []change.Value) error) error {
	if table.Name == stateTable {
		return change.ErrLeftOut
	}
	origin := s.config.Source.Kind
	v, err := newVersion(&change.Row{Table: table, View: view}, origin, nil)
	if err != nil {
		return err
	}
	c, err := s.server.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	bounded, cancel := s.bounded(ctx)
	defer cancel()
	l, err := c.describe(bounded, s.targetName(table.TableName))
	if l == nil {
		return err
	}
	list, parsers := make([]string, len(v.columns)), make([]change.Parser, len(v.columns))
	for i := range v.columns {
		from := &v.columns[i].Column
		if list[i] = "NULL"; l.column(from.Name) != nil {
			to, raw := l.column(from.Name), false
			list[i], raw = c.(readDialect).selectText(to, from)
			parsers[i] = parserOf(from, to, origin, raw)
		}
	}
	sql := "SELECT " + strings.Join(list, ", ") + " FROM " + l.only + quoteTable(c, l.name)
	if where != "" {
		sql += " WHERE (" + where + "\n)"
	}
	var b change.Batch
	var stop error
	row := make([]change.Value, len(list))
	err = c.(readDialect).scan(ctx, "read table "+l.name.String()+" in the target", sql, func(cells [][]byte) error {
		if b.Reset(); len(cells) != len(row) {
			return errors.New("the answer has other columns than were asked for")
		}
		for i, cell := range cells {
			if row[i] = (change.Value{Kind: change.Null}); cell == nil {
				continue
			}
			var fits bool
			if row[i], fits = parsers[i](&b, cell); !fits {
				row[i] = change.Value{}
			}
		}
		stop = use(&b, row)
		return stop
	})
	switch {
	case stop != nil:
		return stop
	case err != nil && where != "" && ctx.Err() == nil && !errors.Is(err, change.ErrTransient):
		return change.Configf("its rows are sent, but none is removed, since the target cannot use the condition: %s", err.Error())
	}
	return err
}

// Cascades implements change.RowMirror.
func (s *Sink) Cascades(ctx context.Context, table change.TableName) (cascades bool, err error) {
	if s.config.Source.Kind != change.MySQL { // whose log lacks what its foreign keys do
		return false, nil
	}
	err = s.visit(ctx, func(ctx context.Context, c conn) error {
		rows, err := c.query(ctx, "read the target's foreign keys", c.(readDialect).cascadesInto(s.targetName(table)))
		cascades = len(rows) > 0
		return err
	})
	return cascades, err
}

func (c *postgresConn) cascadesInto(name change.TableName) string {
	return "SELECT 1 FROM pg_constraint WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r')) " +
		"AND conrelid = to_regclass(" + c.text(quoteTable(c, name)) + ")"
}

func (c *mysqlConn) cascadesInto(name change.TableName) string {
	return "SELECT 1 FROM information_schema.referential_constraints WHERE constraint_schema = " + c.text(name.Schema) + " AND table_name = " + c.text(name.Name) +
		" AND (delete_rule NOT IN ('RESTRICT', 'NO ACTION') OR update_rule NOT IN ('RESTRICT', 'NO ACTION'))"
}

func (c *postgresConn) selectText(to *column, from *change.Column) (string, bool) { //nolint:unparam // a readDialect
	name := c.quote(to.Name)
	if to.Type == change.Interval && from.Type == change.Time {
		return fmt.Sprintf("CASE WHEN %s < '0' THEN '-' ELSE '' END || '0:0:' || abs(extract(epoch FROM %[1]s))::numeric(30, 6)", name), false
	}
	return name, false
}

func (c *postgresConn) scan(ctx context.Context, doing, sql string, use func([][]byte) error) error {
	if err := execute(ctx, c, doing, "BEGIN READ ONLY; SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL row_security = off"); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	result := c.pg.ExecParams(ctx, sql, nil, nil, nil, nil)
	for result.NextRow() {
		if err := use(result.Values()); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return c.explain(ctx, doing, err)
}

func (c *mysqlConn) selectText(to *column, _ *change.Column) (sql string, raw bool) {
	switch name := c.quote(to.Name); to.Type {
	case change.Float: // a FLOAT's own text has six digits
		return name + " + 0e0", false
	case change.Decimal: // without ZEROFILL
		return name + " + 0", false
	case change.BitString:
		return fmt.Sprintf("lpad(bin(%s), %d, '0')", name, max(to.Length, 1)), false
	case change.Set: // whose text leaves out a first label that is empty
		if len(to.Labels) > 0 && to.Labels[0] == "" {
			return fmt.Sprintf("concat(if(%s & 1 AND %[1]s + 0 > 1, ',', ''), %[1]s)", name), false
		}
		return name, false
	default:
		return name, to.Type == change.Bytes || to.Type == change.Geometry || to.Type == change.Vector
	}
}

func (c *mysqlConn) scan(ctx context.Context, doing, sql string, use func([][]byte) error) error {
	if err := execute(ctx, c, doing, "SET net_write_timeout = 3600 /*!50708 , max_execution_time = 0 */; START TRANSACTION READ ONLY"); err != nil {
		return err
	}
	return c.exchange(ctx, doing, func() error {
		// Only one statement can be prepared, so a condition cannot add another.
		prepared, err := c.client.Prepare(sql)
		if err == nil {
			err = prepared.Close()
		}
		if err != nil {
			return err
		}
		var cells [][]byte
		var numbers []byte
		return c.client.ExecuteSelectStreaming(sql, new(gomysql.Result), func(row []gomysql.FieldValue) error {
			cells, numbers = cells[:0], numbers[:0]
			for i := range row {
				var cell []byte
				start := len(numbers)
				switch v := &row[i]; v.Type {
				case gomysql.FieldValueTypeSigned:
					numbers = strconv.AppendInt(numbers, v.AsInt64(), 10)
				case gomysql.FieldValueTypeUnsigned:
					numbers = strconv.AppendUint(numbers, v.AsUint64(), 10)
				case gomysql.FieldValueTypeFloat:
					numbers = strconv.AppendFloat(numbers, v.AsFloat64(), 'g', -1, 64)
				case gomysql.FieldValueTypeString:
					if cell = v.AsString(); cell == nil {
						cell = []byte{}
					}
				}
				if len(numbers) > start {
					cell = numbers[start:]
				}
				cells = append(cells, cell)
			}
			return use(cells)
		}, nil)
	})
}
