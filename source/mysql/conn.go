package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// conn is an authenticated connection.
type conn struct {
	source *Source
	client *client.Conn
	socket *wire.Conn
}

func (s *Source) dial(ctx context.Context, database string) (_ *conn, err error) {
	c := &conn{source: s}
	if c.client, c.socket, err = s.server.Dial(ctx, database, s.config.Timeout); mysqlconn.Denial(err) != nil {
		return nil, s.explain(ctx, "connect to MySQL", err)
	} else if err != nil {
		return nil, err
	}
	if _, err := c.query(ctx, "set up the session", sessionSettings); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// sessionSettings overrides the server's defaults. Without autocommit a read would keep its table locked against DDL, a
// limit on rows or time would cut the catalogue short, a TIMESTAMP's default is shown in the session's time zone, and the
// connection is idle while the sink opens.
const sessionSettings = "set names utf8mb4, autocommit = 1, sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_mode = '', " +
	"time_zone = '+00:00', wait_timeout = 28800 /*!50708 , max_execution_time = 0 */ /*M! , max_statement_time = 0 */ " +
	"/*!80030 , show_gipk_in_create_table_and_information_schema = on */"

// bound limits one exchange, which the library would let last for ever, to the timeout and to ctx.
func (c *conn) bound(ctx context.Context) (release func() bool) {
	_ = c.socket.SetDeadline(time.Now().Add(c.source.config.Timeout))
	return context.AfterFunc(ctx, c.close)
}

// quit says goodbye, so that the server does not count an aborted client.
func (c *conn) quit() {
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	_ = c.client.Quit()
	c.close()
}

func (c *conn) close() { _ = c.socket.Close() }

// query returns the rows as text, with NULL as "".
func (c *conn) query(ctx context.Context, doing, sql string) ([][]string, error) {
	defer c.bound(ctx)()
	result, err := c.client.Execute(sql)
	if err != nil || !result.HasResultset() {
		return nil, c.source.explain(ctx, doing, err)
	}
	defer result.Close()
	rows := make([][]string, result.RowNumber())
	for i := range rows {
		for j := range result.ColumnNumber() {
			text, err := result.GetString(i, j)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", doing, err)
			}
			rows[i] = append(rows[i], strings.Clone(text)) // the library reuses its bytes
		}
	}
	return rows, nil
}

func hasCode(err error, code uint16) bool {
	myErr, ok := errors.AsType[*gomysql.MyError](err)
	return ok && myErr.Code == code
}

// explain sorts an error by the server's code and adds the fix.
func (s *Source) explain(ctx context.Context, doing string, err error) error {
	if denial := mysqlconn.Denial(err); denial != nil && ctx.Err() == nil {
		p := deniedError(fmt.Sprintf("%s: %s", doing, denial), sqlliteral.MySQLName(s.user))
		p.Reason = denial
		return p
	}
	return s.server.Explain(ctx, doing, err)
}

const errReadingLog = gomysql.ER_MASTER_FATAL_ERROR_READING_BINLOG

// The library has no name for this code.
const errMariaDBSameReplicaID = 4052
