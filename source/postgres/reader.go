package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/pgconnect"
)

// reader is a connection that copies tables. A chunk takes three round trips: Begin, Read and End.
type reader struct {
	log  *log
	conn *pgconn.PgConn

	// The open snapshot's.
	copy       *change.Copy
	plan       *copyPlan
	conditions []string
	// unflushed is its end, if nothing is known to hurry the server to flush the log that far.
	unflushed lsn

	// settled is a place at which a standby's replay has been seen to rest.
	settled lsn
	key     change.Key
}

// readerSettings make the server walk the index, whatever its statistics say: a sort would read all the rest of the
// table for each chunk. The lock timeout lets go of a partitioned table's other locks.
var readerSettings = map[string]string{
	"enable_seqscan": "on", "enable_indexscan": "on", "enable_sort": "off", "enable_incremental_sort": "off",
	"max_parallel_workers_per_gather": "0", "synchronize_seqscans": "off", "synchronous_commit": "local", "lock_timeout": "2s",
}

func (l *log) NewReader(ctx context.Context) (change.TableReader, error) {
	r := &reader{log: l}
	return r, r.connect(ctx)
}

func (r *reader) connect(ctx context.Context) (err error) {
	const doing = "open a connection for the copy"
	l := r.log
	config := l.conn.Config.Copy()
	pgconnect.Override(config, readerSettings)
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: l.config.Timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &bufferedConn{conn, bufio.NewReaderSize(conn, 128<<10)}, nil
	}
	if r.conn, err = l.connectAgain(ctx, doing, config); err != nil {
		return err
	}
	_, err = r.conn.Prepare(ctx, "inspect", l.inspection(), nil)
	return l.explain(doing, err)
}

// bufferedConn reads in large blocks, under TLS too.
type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

func (r *reader) Close() {
	if r.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = r.conn.Close(ctx)
		// After an interruption the library cancels the statement, which would otherwise keep its lock.
		select {
		case <-r.conn.CleanupDone():
		case <-time.After(time.Second):
		}
	}
}

// explain sorts a failure of the open snapshot's statements. The engine names the table.
func (r *reader) explain(err error) error {
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	switch name, user := r.plan.table.TableName, identifier(r.log.conn.User); {
	case pgErr == nil:
	case pgErr.Code == "42501":
		return change.Configf("%s: run GRANT USAGE ON SCHEMA %s TO %s and GRANT SELECT ON %s TO %[3]s; or leave the table out with %[5]s",
			pgErr.Message, identifier(name.Schema), user, identifier(name.Schema, name.Name), r.log.config.Tables.Without(name))
	case pgErr.Code == "40001":
		return fmt.Errorf("%w, or the standby has ended its read (%s): set hot_standby_feedback = on, or raise max_standby_streaming_delay", change.ErrStale, pgErr.Message)
	case pgErr.Code == "22021", pgErr.Code == "22P05":
		return fmt.Errorf("%s: it has text that cannot be read as UTF-8: correct that, and run again", pgErr.Message)
	case isOverAGigabyte(pgErr):
		return fmt.Errorf("%s: %s: make that row smaller, or leave the table out with %s", pgErr.Message, rowLimit, r.log.config.Tables.Without(name))
	case r.copy.Where != "" && !errors.Is(r.log.explain("", err), change.ErrTransient):
		return conditionError(r.copy.Where, pgErr)
	case pgErr.Code == "22P02": // a key's enum label has been renamed
		return fmt.Errorf("%w: %s", change.ErrStale, pgErr.Message)
	}
	return r.log.explain("read its rows", err)
}

func conditionError(where string, cause *pgconn.PgError) error {
	return change.Configf("the condition %q fails: %s: give one SQL condition on the table's columns, and name the schema of each function, type or operator "+
		"that is not built in", where, cause.Message)
}
