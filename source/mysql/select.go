package mysql

import (
	"context"
	"errors"
	"reflect"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// resultRows is a query's result as the server sent it. A cell is nil for NULL.
type resultRows struct {
	fields []*gomysql.Field
	rows   [][][]byte
}

func (r resultRows) equal(other resultRows) bool {
	return reflect.DeepEqual(r.rows, other.rows)
}

// maxSettlingWait is the longest pause for a commit to become visible. The pauses double up to it.
const maxSettlingWait = 128 * time.Millisecond

// selectSettled reads committed rows that are no older than the change that the log has just given.
//
// A server sends a transaction's log before other sessions can see its rows, and only a lock could wait for that. But
// a dirty read sees them at once. So the committed rows will do if a dirty read agrees with them, or once they change.
// Otherwise the wait runs out, as it does when the difference is a later transaction's that is still open.
func (l *log) selectSettled(ctx context.Context, doing, sql string) (resultRows, error) {
	first, err := l.selectRows(ctx, doing, "read committed", sql)
	found := first
	for wait := time.Millisecond; err == nil && found.equal(first) && wait <= maxSettlingWait; wait *= 2 {
		if dirty, err := l.selectRows(ctx, doing, "read uncommitted", sql); err == nil && dirty.equal(found) {
			break
		}
		time.Sleep(wait)
		found, err = l.selectRows(ctx, doing, "read committed", sql)
	}
	return found, err
}

// selectRows tries again on a new connection, since the server may have ended one that was idle.
func (l *log) selectRows(ctx context.Context, doing, isolation, sql string) (found resultRows, err error) {
	if l.conn != nil {
		if found, err = l.conn.selectRows(ctx, doing, isolation, sql); !errors.Is(err, change.ErrTransient) {
			return found, err
		}
		l.conn.close()
	}
	if l.conn, err = l.redial(ctx); err != nil {
		return found, err
	}
	return l.conn.selectRows(ctx, doing, isolation, sql)
}

func (c *conn) selectRows(ctx context.Context, doing, isolation, sql string) (resultRows, error) {
	if _, err := c.query(ctx, doing, "set transaction isolation level "+isolation); err != nil {
		return resultRows{}, err
	}
	defer c.bound(ctx)()
	result, err := c.client.Execute(sql)
	if err != nil {
		return resultRows{}, c.source.explain(ctx, doing, err)
	}
	found := resultRows{fields: result.Fields}
	for _, packet := range result.RowDatas {
		row, whole := textCells(packet, len(found.fields))
		if found.rows = append(found.rows, row); !whole {
			return found, change.Transientf("%s: the server's answer is cut short", doing)
		}
	}
	return found, nil
}

// textCells takes a row of text apart.
func textCells(packet []byte, count int) (cells [][]byte, whole bool) {
	r, cells := wire.Reader{Rest: packet}, make([][]byte, count)
	for i := range cells {
		if null := byte(0xFB); len(r.Rest) > 0 && r.Rest[0] == null {
			r.Byte()
		} else {
			cells[i] = packedBytes(&r)
		}
	}
	return cells, !r.Failed
}
