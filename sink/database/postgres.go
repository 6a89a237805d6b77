package database

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

type postgresServer struct{ config *pgconnect.Server }

func newPostgresServer(url string, c Config) (server, error) {
	parsed, err := pgconnect.Parse(url, c.Feed, c.Timeout)
	if err != nil {
		return nil, err
	}
	pgconnect.Override(&parsed.Config, map[string]string{
		"lock_timeout": fmt.Sprint(c.Timeout.Milliseconds()), "default_transaction_isolation": "read committed", "array_nulls": "on", "xmloption": "content",
		// Rows are found by their keys, whatever the statistics of a table that is being filled say.
		"enable_seqscan": "off", "enable_hashjoin": "off", "enable_mergejoin": "off",
	})
	parsed.Renew = c.Renew
	return postgresServer{parsed}, nil
}

func (postgresServer) kind() string       { return change.Postgres }
func (s postgresServer) database() string { return s.config.Database }

type postgresConn struct {
	config *pgconn.Config
	mu     sync.Mutex
	pg     *pgconn.PgConn
	pid    string
	// replica says that triggers and foreign keys are off.
	replica bool
	// types says which of the source's the target has.
	types map[string]bool
}

func (s postgresServer) connect(ctx context.Context) (conn, error) {
	c := &postgresConn{config: s.config.Config.Copy(), types: map[string]bool{}}
	err := s.config.SignIn(ctx, c.config)
	if err != nil {
		return nil, err
	}
	if c.pg, err = pgconn.ConnectConfig(ctx, c.config); err != nil {
		return nil, c.explain(ctx, "connect to the target", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.ConnectTimeout, change.Transientf("set up the session: the target does not answer"))
	defer cancel()
	// The source lets go of its log after a commit, which must therefore last.
	rows, err := c.query(ctx, "set up the session", `
		SELECT pg_backend_pid(),
		  CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END,
		  CASE WHEN current_setting('transaction_timeout', true) <> '0' THEN set_config('transaction_timeout', '0', false) END`)
	if err != nil {
		c.close()
		return nil, err
	}
	c.pid, c.replica = rows[0][0], execute(ctx, c, "", "SET session_replication_role = replica") == nil
	return c, nil
}

func (c *postgresConn) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx)
}

func (c *postgresConn) query(ctx context.Context, doing, sql string) (rows [][]string, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	results, err := c.pg.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, c.explain(ctx, doing, err)
	}
	for _, result := range results {
		for _, values := range result.Rows {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = string(value)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

var binaryParameters = []int16{1}

func (c *postgresConn) run(ctx context.Context, s *statement) (found int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var tag pgconn.CommandTag
	switch {
	case len(s.ends) > 0:
		parameters, start := make([][]byte, len(s.ends)), 0
		for i, end := range s.ends {
			parameters[i], start = s.data[start:end], end
		}
		tag, err = c.pg.ExecParams(ctx, string(s.sql), parameters, nil, binaryParameters, nil).Close()
	case len(s.data) > 0:
		tag, err = c.pg.CopyFrom(ctx, bytes.NewReader(s.data), string(s.sql))
	default:
		var results []*pgconn.Result
		results, err = c.pg.Exec(ctx, string(s.sql)).ReadAll()
		for _, result := range results {
			found += int(result.CommandTag.RowsAffected())
		}
	}
	return found + int(tag.RowsAffected()), c.explain(ctx, s.doing, err)
}

func (c *postgresConn) stamps(ctx context.Context, tables []change.TableName) (stamps []string, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	results := c.pg.Exec(ctx, selectNothing(c, tables))
	for results.NextResult() {
		var stamp []byte
		for _, f := range results.ResultReader().FieldDescriptions() {
			stamp = fmt.Appendf(stamp, "%q %d %d,", f.Name, f.DataTypeOID, f.TypeModifier)
		}
		stamps = append(stamps, string(stamp))
		_, _ = results.ResultReader().Close() // the next Close repeats its error
	}
	return stamps, c.explain(ctx, "read the target's columns", results.Close())
}

func (c *postgresConn) explain(ctx context.Context, doing string, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if refusal := pgconnect.Explain(c.config, doing, err); refusal != nil {
		return refusal
	}
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	what := doing + ": " + pgconnect.Message(pgErr)
	if _, column, found := strings.Cut(pgErr.Where, ", column "); found {
		column, _, _ = strings.Cut(column, ": ")
		what += " (column " + column + ")"
	}
	switch code := pgErr.Code; {
	case code == "23505", code == "21000", code == "23P01":
		return &fault{fmt.Errorf("%s: %s", what, resolveDuplicate), true}
	case code == "22021", code == "22P05":
		return faultf("%s: PostgreSQL's text cannot hold a NUL, nor what the database's encoding lacks: change the column to bytea", what)
	case code[:2] == "23":
		return faultf("%s: %s", what, dropConstraint)
	case code[:2] == "22" && pgErr.Severity != "FATAL", code == "54000", code == "42804", code == "42846":
		return faultf("%s: %s", what, widen)
	case code == "42501":
		return change.Configf("%s: grant that to user %s, who needs CREATE on the database and on the tables' schemas, and must own the tables to alter them", what, c.config.User)
	case code == "25006":
		return change.Transientf("%s: point --to at the primary, as a user without default_transaction_read_only", what)
	case code == "53100":
		return change.Transientf("%s: make room on the target's disk", what)
	case code == "55P03":
		return change.Transientf("%s: end the transaction in the target that has locked it, or raise --with timeout", what)
	case code == "42P01", code == "42703":
		return change.Transientf("%s: it has been altered or dropped there", what)
	case code[:2] == "08", code[:2] == "40", code[:2] == "53", code[:2] == "57", code[:2] == "58":
		return change.Transientf("%s", what)
	}
	return fmt.Errorf("%s (SQLSTATE %s): %s", what, pgErr.Code, alterByHand)
}

func (c *postgresConn) id() string { return c.pid }

func advisoryKey(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func (c *postgresConn) lock(ctx context.Context, name string) (string, error) {
	if err := execute(ctx, c, "lock the feed", fmt.Sprintf("SELECT pg_try_advisory_lock(%d)", advisoryKey(name))); err != nil {
		return "", err
	}
	return c.holder(ctx, name)
}

func (c *postgresConn) holder(ctx context.Context, name string) (string, error) {
	return scalar(ctx, c, "look for the feed's session in the target", fmt.Sprintf(`
		SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND classid::int8 << 32 | objid::int8 = %d
		  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, advisoryKey(name)))
}

func (c *postgresConn) end(ctx context.Context, id string) error {
	pid, _ := strconv.Atoi(id)
	return execute(ctx, c, "end the feed's earlier session", fmt.Sprintf("SELECT pg_terminate_backend(%d)", pid))
}

func (c *postgresConn) mirrors(ctx context.Context) (string, bool, error) {
	rows, err := c.query(ctx, "identify the server", "SELECT system_identifier || ' ' || current_database(), pg_is_in_recovery() FROM pg_control_system()")
	if err != nil {
		return "", false, err
	}
	return rows[0][0], rows[0][1] == "t", nil
}

func (c *postgresConn) checkWritable(ctx context.Context, state change.TableName, exists bool) error {
	user, table := c.quote(c.config.User), quoteTable(c, state)
	may, grant := "has_database_privilege(current_database(), 'CREATE')", "GRANT CREATE ON DATABASE "+c.quote(cmp.Or(c.config.Database, c.config.User))
	if exists {
		may, grant = "bool_and(has_table_privilege("+c.text(table)+", p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p", "GRANT ALL ON "+table
	} else {
		may += " OR EXISTS (SELECT FROM pg_namespace WHERE nspname = " + c.text(state.Schema) + " AND has_schema_privilege(oid, 'CREATE'))"
	}
	rows, err := c.query(ctx, "check the target", "SELECT current_setting('transaction_read_only'), "+may)
	switch {
	case err != nil:
		return err
	case rows[0][0] == "on":
		return &change.Problem{Kind: "read-only", Cause: "the target is read-only", Advice: "point --to at the primary, as a user without default_transaction_read_only"}
	case rows[0][1] != "t":
		return &change.Problem{Kind: "privilege", Cause: "user " + c.config.User + " may not keep the feed's state in " + state.String(), SQL: []string{grant + " TO " + user}}
	}
	return nil
}

func (*postgresConn) quote(name string) string { return sqlliteral.PostgresName(name) }
func (*postgresConn) text(value string) string {
	return string(sqlliteral.PostgresText(nil, []byte(value)))
}
func (*postgresConn) blob(value []byte) string   { return `'\x` + hex.EncodeToString(value) + "'" }
func (*postgresConn) hexOf(column string) string { return "encode(" + column + ", 'hex')" }
func (*postgresConn) begin() string              { return "BEGIN; SET CONSTRAINTS ALL DEFERRED" }
