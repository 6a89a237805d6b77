package database

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

type mysqlServer struct {
	mysqlconn.Server
	timeout time.Duration
}

func newMySQLServer(url string, c Config) (server, error) {
	s := &mysqlServer{mysqlconn.Server{Renew: c.Renew}, c.Timeout}
	return s, s.Parse(url)
}

func (*mysqlServer) kind() string       { return change.MySQL }
func (s *mysqlServer) database() string { return s.Database }

type mysqlConn struct {
	server *mysqlServer
	mu     sync.Mutex
	client *client.Conn
	socket net.Conn
	packet []byte

	session string
	mariaDB bool
	// hasVectors says that the server has that type.
	hasVectors bool
	// mostBytes is the size of the largest statement that it takes.
	mostBytes int
}

const (
	lenientMode = "sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION"
	strictMode  = lenientMode + ",STRICT_ALL_TABLES"

	// The variable @tailrace lets a trigger tell the feed's changes from others.
	mysqlSettings = "SET NAMES utf8mb4, " + strictMode + "', autocommit = 1, time_zone = '+00:00', foreign_key_checks = 0, unique_checks = 1, " +
		"sql_safe_updates = 0, sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_notes = 1, sql_auto_is_null = 0, wait_timeout = 28800, " +
		"completion_type = 'NO_CHAIN', @tailrace = 1, lock_wait_timeout = %d, innodb_lock_wait_timeout = %[1]d " +
		"/*!80000 , range_optimizer_max_mem_size = 0, explicit_defaults_for_timestamp = 1 */ /*M!100500 , max_statement_time = 0 */; " +
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT CONNECTION_ID(), VERSION(), @@max_allowed_packet"
)

func (s *mysqlServer) connect(ctx context.Context) (conn, error) {
	c := &mysqlConn{server: s}
	var err error
	if c.client, c.socket, err = s.Dial(ctx, "", s.timeout, gomysql.CLIENT_MULTI_STATEMENTS, gomysql.CLIENT_MULTI_RESULTS, gomysql.CLIENT_FOUND_ROWS); err != nil {
		return nil, fmt.Errorf("the target: %w", err)
	}
	rows, err := c.query(ctx, "set up the session in the target", fmt.Sprintf(mysqlSettings, int(s.timeout.Seconds())))
	if err != nil {
		c.close()
		return nil, err
	}
	_ = c.socket.SetDeadline(time.Time{})
	var major int
	_, _ = fmt.Sscan(strings.ReplaceAll(rows[0][1], ".", " "), &major)
	c.session, c.mariaDB = rows[0][0], strings.Contains(rows[0][1], "MariaDB")
	c.mostBytes, _ = strconv.Atoi(rows[0][2])
	c.hasVectors = !c.mariaDB && major >= 9 || major >= 12
	return c, nil
}

func (c *mysqlConn) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	_ = c.client.Quit()
	_ = c.socket.Close()
}

// exchange has the connection to itself, and ends it with ctx.
func (c *mysqlConn) exchange(ctx context.Context, doing string, job func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	return c.explain(ctx, doing, job())
}

func (c *mysqlConn) each(ctx context.Context, doing, sql string, visit func(*gomysql.Result)) error {
	return c.exchange(ctx, doing, func() (failure error) {
		_, err := c.client.ExecuteMultiple(sql, func(result *gomysql.Result, err error) {
			if failure = cmp.Or(failure, err); err == nil && result.HasResultset() {
				visit(result)
			}
		})
		return cmp.Or(err, failure)
	})
}

func (c *mysqlConn) query(ctx context.Context, doing, sql string) (rows [][]string, _ error) {
	err := c.each(ctx, doing, sql, func(result *gomysql.Result) {
		for i := range result.RowNumber() {
			row := make([]string, result.ColumnNumber())
			for j := range row {
				text, _ := result.GetString(i, j) // it takes any value that is there
				row[j] = strings.Clone(text)
			}
			rows = append(rows, row)
		}
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func (c *mysqlConn) stamps(ctx context.Context, tables []change.TableName) (stamps []string, _ error) {
	err := c.each(ctx, "read the target's columns", selectNothing(c, tables), func(result *gomysql.Result) {
		stamp := sha256.New()
		for _, f := range result.Fields {
			fmt.Fprintf(stamp, "%q %d %d %d,", f.Name, f.Type, f.ColumnLength, f.Decimal)
		}
		stamps = append(stamps, fmt.Sprintf("%.12x", stamp.Sum(nil)))
	})
	return stamps, err
}

// run takes a warning for a refusal: even a strict session only notes that it has rounded a decimal or cut off spaces.
func (c *mysqlConn) run(ctx context.Context, s *statement) (found int, err error) {
	if len(s.sql) >= c.mostBytes-1 && c.mostBytes > 0 {
		return 0, faultf("%s: a row needs a statement of %d bytes: raise max_allowed_packet there above that", s.doing, len(s.sql))
	}
	if s.blanks > 0 {
		if err := execute(ctx, c, s.doing, "SET "+lenientMode+"'"); err != nil {
			return 0, err
		}
		defer func() { err = cmp.Or(execute(ctx, c, s.doing, "SET "+strictMode+"'"), err) }()
	}
	var warnings int
	err = c.exchange(ctx, s.doing, func() (err error) {
		found, warnings, err = c.send(s)
		return err
	})
	if err != nil || warnings <= s.blanks {
		return found, err
	}
	rows, err := c.query(ctx, s.doing, "SHOW WARNINGS")
	if err != nil {
		return 0, err
	}
	cause := "the server has changed a value"
	for _, row := range rows[:min(len(rows), s.blanks+1)] { // the others may be about blanks
		cause += ": " + row[2]
	}
	return 0, faultf("%s: %s: %s", s.doing, cause, widen)
}

// send reads the answers itself, since the library drops the count of the rows that an upsert has met.
func (c *mysqlConn) send(s *statement) (found, warnings int, err error) {
	c.client.ResetSequence()
	c.packet = append(append(c.packet[:0], 0, 0, 0, 0, gomysql.COM_QUERY), s.sql...)
	if err = c.client.WritePacket(c.packet); cap(c.packet) > 4*statementBytes {
		c.packet = nil
	}
	for more := true; more && err == nil; {
		if c.packet, err = c.client.ReadPacketReuseMem(c.packet[:0]); err != nil {
			break
		} else if len(c.packet) > 3 && c.packet[0] == gomysql.ERR_HEADER {
			return 0, 0, c.client.HandleErrorPacket(bytes.Clone(c.packet))
		} else if len(c.packet) < 7 || c.packet[0] != gomysql.OK_HEADER {
			return 0, 0, gomysql.ErrMalformPacket
		}
		affected, _, n := gomysql.LengthEncodedInt(c.packet[1:])
		_, _, m := gomysql.LengthEncodedInt(c.packet[1+n:])
		rest := c.packet[1+n+m:]
		more, warnings = binary.LittleEndian.Uint16(rest)&gomysql.SERVER_MORE_RESULTS_EXISTS != 0, warnings+int(binary.LittleEndian.Uint16(rest[2:]))
		// The text after that is "Records: 3  Duplicates: 2  Warnings: 0", in the server's language.
		if info, _, _, _ := gomysql.LengthEncodedString(rest[4:]); s.upsert {
			if numbers := bytes.FieldsFunc(info, func(r rune) bool { return r < '0' || r > '9' }); len(numbers) > 1 {
				affected, _ = strconv.ParseUint(string(numbers[1]), 10, 64)
			}
		}
		found += int(affected)
	}
	return found, warnings, err
}

// Codes that the library has no name for.
const (
	errCheckViolated       = 3819
	errMariaDBCheckFailed  = 4025
	errCannotConvertString = 3854
	errWrongSRID           = 3643
	errImpossibleCollation = 3988
	errOutOfDisk           = 14
)

var valueErrors = []uint16{
	gomysql.WARN_DATA_TRUNCATED, gomysql.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD, gomysql.ER_INVALID_CHARACTER_STRING, gomysql.ER_TOO_BIG_ROWSIZE,
	gomysql.ER_CANT_AGGREGATE_2COLLATIONS, gomysql.ER_CANT_AGGREGATE_3COLLATIONS, gomysql.ER_CANT_AGGREGATE_NCOLLATIONS, gomysql.ER_WRONG_VALUE,
	errCannotConvertString, errWrongSRID, errImpossibleCollation,
}

func (c *mysqlConn) explain(ctx context.Context, doing string, err error) error {
	myErr, fromServer := errors.AsType[*gomysql.MyError](err)
	if !fromServer || ctx.Err() != nil {
		return c.server.Explain(ctx, doing, err)
	}
	switch code, what := myErr.Code, doing+": "+myErr.Message; {
	case code == gomysql.ER_DUP_ENTRY:
		return &fault{fmt.Errorf("%s: %s", what, resolveDuplicate), true}
	case code == gomysql.ER_DATA_OUT_OF_RANGE && strings.Contains(myErr.Message, "~"):
		return &fault{fmt.Errorf("%s: another row has the same value in a unique index, or a key that its collation takes for the same: %s, "+
			"or give the key a binary collation", doing, resolveDuplicate), true}
	case strings.HasPrefix(myErr.State, "22"), slices.Contains(valueErrors, code):
		return faultf("%s: %s", what, widen)
	case strings.HasPrefix(myErr.State, "23"), code == errCheckViolated, code == errMariaDBCheckFailed, code == gomysql.ER_NO_PARTITION_FOR_GIVEN_VALUE:
		return faultf("%s: %s", what, dropConstraint)
	case mysqlconn.Denial(err) != nil, code == gomysql.ER_KILL_DENIED_ERROR:
		return &change.Problem{Kind: "privilege", Cause: what, Advice: "grant user " + c.server.User + " SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX, DROP and TRIGGER on the database"}
	case code == gomysql.ER_OPTION_PREVENTS_STATEMENT, code == gomysql.ER_READ_ONLY_MODE, code == gomysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION:
		return change.Transientf("%s: point --to at the primary, or turn read_only off", what)
	case code == gomysql.ER_DISK_FULL, code == gomysql.ER_RECORD_FILE_FULL, code == gomysql.ER_ERROR_ON_WRITE, code == errOutOfDisk:
		return change.Transientf("%s: make room on the target's disk", what)
	case code == gomysql.ER_LOCK_WAIT_TIMEOUT:
		return change.Transientf("%s: end the transaction in the target that has locked it, or raise --with timeout", what)
	case code == gomysql.ER_NO_SUCH_TABLE, code == gomysql.ER_BAD_FIELD_ERROR, code == gomysql.ER_TABLE_DEF_CHANGED:
		return change.Transientf("%s: it has been altered or dropped there", what)
	case code == gomysql.ER_LOCK_DEADLOCK, code == gomysql.ER_ERROR_DURING_COMMIT, code == gomysql.ER_OUT_OF_RESOURCES:
		return change.Transientf("%s", what)
	}
	if err = c.server.Explain(ctx, doing, err); errors.Is(err, change.ErrTransient) || errors.Is(err, change.ErrConfig) {
		return err
	}
	return fmt.Errorf("%w: %s", err, alterByHand)
}

func (c *mysqlConn) id() string { return c.session }

func (c *mysqlConn) lock(ctx context.Context, name string) (string, error) {
	if err := execute(ctx, c, "lock the feed", "DO GET_LOCK("+c.text(name)+", 0)"); err != nil {
		return "", err
	}
	return c.holder(ctx, name)
}

func (c *mysqlConn) holder(ctx context.Context, name string) (string, error) {
	return scalar(ctx, c, "look for the feed's session in the target", "SELECT IS_USED_LOCK("+c.text(name)+")")
}

func (c *mysqlConn) end(ctx context.Context, id string) error {
	thread, _ := strconv.ParseUint(id, 10, 64)
	err := execute(ctx, c, "end the feed's earlier session", fmt.Sprint("KILL ", thread))
	if myErr, ok := errors.AsType[*gomysql.MyError](err); ok && myErr.Code == gomysql.ER_NO_SUCH_THREAD {
		return nil
	}
	return err
}

func (*mysqlConn) mirrors(context.Context) (string, bool, error) { return "", false, nil }

// checkWritable prepares statements, which has the server judge the privileges of the user's roles too.
func (c *mysqlConn) checkWritable(ctx context.Context, state change.TableName, exists bool) error {
	const doing = "check the target"
	if readOnly, err := scalar(ctx, c, doing, "SELECT @@read_only"); err != nil {
		return err
	} else if readOnly != "0" && readOnly != "OFF" {
		return &change.Problem{Kind: "read-only", Cause: "the target is read-only", Advice: "point --to at the primary, or turn read_only off"}
	}
	sql := "CREATE TABLE " + quoteTable(c, state) + " (feed int)"
	if exists {
		sql = "REPLACE INTO " + quoteTable(c, state) + " (feed) VALUES ('')"
	}
	if err := execute(ctx, c, doing, "PREPARE probe FROM "+c.text(sql)); err != nil && change.ProblemOf(err).Kind == "privilege" {
		return err
	}
	return nil
}

func (*mysqlConn) quote(name string) string   { return sqlliteral.MySQLName(name) }
func (*mysqlConn) text(value string) string   { return string(appendString(nil, []byte(value))) }
func (*mysqlConn) blob(value []byte) string   { return string(sqlliteral.Hex(nil, value)) }
func (*mysqlConn) hexOf(column string) string { return "HEX(" + column + ")" }
func (*mysqlConn) begin() string              { return "BEGIN" }
