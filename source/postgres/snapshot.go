package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
)

// inspection is a snapshot's first query. It takes a table's OID, its name, and whether it was locked beforehand.
// If not, its files must be the ones that the snapshot knows: a table that was rewritten since can look empty.
func (l *log) inspection() string {
	filter := "null"
	if l.Version >= 150000 {
		filter = `(select pg_get_expr(prqual, prrelid) from pg_publication_rel join pg_publication p on p.oid = prpubid
		           where prrelid = $1 and pubname = ` + literal(l.mainPublication()) + ` and not exists (
		             select from pg_publication_namespace, pg_class c where pnpubid = p.oid and pnnspid = relnamespace and c.oid = $1))`
	}
	return `select
		  (select ` + tableVersion + ` from pg_class c where c.oid = $1::oid and c.oid = to_regclass($2) and ($3 or not exists (
		     select from pg_class where oid = any(array(select relid::oid from pg_partition_tree($1)) || $1) and relfilenode <> pg_relation_filenode(oid)))),
		  row_security_active($1), ` + filter + `, pg_current_snapshot(), ` + insertPosition + `,
		  case when not pg_is_in_recovery() then pg_current_wal_flush_lsn() end`
}

// sight is what an inspection finds.
type sight struct {
	moment
	version, filter string
	hidesRows       bool
	// flushed is 0 on a standby.
	flushed lsn
}

func parseSight(row [][]byte) *sight {
	s := &sight{version: string(row[0]), hidesRows: string(row[1]) == "t", filter: string(row[2]), flushed: parseLSN(row[5])}
	s.end = parseLSN(row[4])
	for i, text := range strings.FieldsFunc(string(row[3]), func(c rune) bool { return c == ':' || c == ',' }) {
		switch xid, _ := strconv.ParseUint(text, 10, 64); i {
		case 0:
			s.oldest = xid
		case 1:
			s.nextXID = uint32(xid)
		default:
			s.running = append(s.running, uint32(xid))
		}
	}
	return s
}

func (r *reader) Begin(ctx context.Context, c *change.Copy) (snapshot change.Snapshot, err error) {
	r.copy, r.plan, r.conditions, r.unflushed = c, c.Plan.(*copyPlan), nil, 0
	var replayed lsn
	if r.log.Standby && c.Order == "" {
		if replayed, _, err = r.log.logEnd(ctx); err != nil {
			return snapshot, err
		}
	}
	s, err := r.awaitSight(ctx)
	if err == nil {
		err = r.narrow(ctx, s.filter)
	}
	if err != nil {
		return snapshot, err
	}
	if s.flushed == 0 {
		s.end, err = r.replayedPast(ctx, s.end)
		snapshot.Sees = func(txn *change.Txn) (seen, known bool) { return s.seesOnStandby(txn, replayed) }
	} else {
		if r.log.visibility.bound(&s.moment); s.flushed < s.end {
			r.unflushed = s.end
		}
		snapshot.Sees = func(txn *change.Txn) (seen, known bool) { return s.sees(txn), true }
	}
	// Such a table's rows are wanted before its snapshot ends.
	if c.Order == "" && err == nil {
		err = r.nudgeApart(ctx)
	}
	snapshot.Past = change.Position(s.end.String())
	return snapshot, err
}

// seesOnStandby does without a list of the running transactions, given how far the log was replayed before the snapshot.
func (s *sight) seesOnStandby(txn *change.Txn, replayed lsn) (seen, known bool) {
	if lsn(txn.Order) < replayed {
		return true, true
	}
	seen = s.sees(txn)
	return seen, !seen || int32(txn.XID-uint32(s.oldest)) < 0
}

// awaitSight opens snapshots until one sees all that it must.
func (r *reader) awaitSight(ctx context.Context) (*sight, error) {
	awaited := append(r.log.visibility.unproved(), r.plan.writers...)
	for began, warned := time.Now(), false; ; {
		s, err := r.open(ctx)
		obstacle := "another connection's lock on it"
		switch pgErr, _ := errors.AsType[*pgconn.PgError](err); {
		case pgErr != nil && (pgErr.Code == "55P03" || pgErr.Code == "40P01"):
		case pgErr != nil && (pgErr.Code == "42P01" || pgErr.Code == "3F000" || pgErr.Code == "42809"), err == nil && s.version != r.plan.facts.Version:
			return nil, change.ErrStale
		case err != nil:
			return nil, r.explain(err)
		case s.hidesRows:
			return nil, change.Configf("row security may hide some of its rows from user %s: run ALTER ROLE %[1]s BYPASSRLS; or leave the table out with %s",
				identifier(r.log.conn.User), r.log.config.Tables.Without(r.plan.table.TableName))
		case s.oldest < r.plan.horizon:
			obstacle = "the end of the transactions that were open on the primary when it was published"
		default:
			if awaited = slices.DeleteFunc(awaited, s.hasEnded); len(awaited) == 0 {
				r.log.visibility.settle(&s.moment)
				return s, nil
			}
			obstacle = fmt.Sprintf("the end of transaction %d, which is open, prepared, or waiting for a synchronous standby", awaited[0])
		}
		if err := r.conn.Exec(ctx, "rollback").Close(); err != nil {
			return nil, r.explain(err)
		}
		if !warned && time.Since(began) > time.Second {
			r.log.config.Logger.Warn("the table's copy is waiting", "table", r.plan.table.TableName, "for", obstacle)
			warned = true
		}
		time.Sleep(min(time.Since(began)/4, 200*time.Millisecond))
	}
}

// open takes the lock of a plain read, before the snapshot if the user may.
func (r *reader) open(ctx context.Context) (*sight, error) {
	p, lock := r.plan, "lock "+r.plan.from()+" in access share mode"
	if !p.facts.MayLock {
		lock = "select from " + p.from() + " limit 0"
	}
	results, err := r.conn.Exec(ctx, fmt.Sprintf("begin isolation level repeatable read, read only; %s; execute inspect(%d, %s, %t)",
		lock, p.facts.OID, literal(identifier(p.table.Schema, p.table.Name)), p.facts.MayLock)).ReadAll()
	if err != nil {
		return nil, err
	}
	return parseSight(results[len(results)-1].Rows[0]), nil
}

// narrow sets the conditions on the rows.
func (r *reader) narrow(ctx context.Context, filter string) error {
	if filter != "" {
		r.conditions = append(r.conditions, "("+filter+")")
	}
	if r.copy.Where == "" {
		return nil
	}
	r.conditions = append(r.conditions, "("+r.copy.Where+"\n)")
	refusal, err := compileCondition(ctx, r.conn, r.plan.from(), r.copy.Where)
	return cmp.Or(refusal, r.explain(err))
}

// compileCondition sends a user's condition where the protocol takes one statement only. It must parse without
// brackets as well as in them, so it cannot close ours.
func compileCondition(ctx context.Context, conn *pgconn.PgConn, from, where string) (refusal, err error) {
	for _, condition := range []string{where + "\n", "true and (" + where + "\n)"} {
		err := conn.ExecParams(ctx, "select from "+from+" where "+condition+" limit 0", nil, nil, nil, nil).Read().Err
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.SeverityUnlocalized != "FATAL" && !strings.HasPrefix(pgErr.Code, "5") && pgErr.Code != "40001" {
			return conditionError(where, pgErr), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// replayPatience is far longer than a standby takes to replay a commit.
const replayPatience = 100 * time.Millisecond

// replayedPast returns a place past the record that a standby was replaying, if any: a commit is visible a moment
// before the replayed position moves.
func (r *reader) replayedPast(ctx context.Context, replayed lsn) (lsn, error) {
	for began := time.Now(); replayed != r.settled; time.Sleep(time.Millisecond) {
		result := r.conn.ExecParams(ctx, "select pg_last_wal_replay_lsn(), pg_last_wal_receive_lsn()", nil, nil, nil, nil).Read()
		if result.Err != nil {
			return 0, r.explain(result.Err)
		}
		if now, received := parseLSN(result.Rows[0][0]), parseLSN(result.Rows[0][1]); now > replayed || now == received {
			return max(now, replayed), nil
		}
		if time.Since(began) > replayPatience {
			r.settled = replayed
		}
	}
	return replayed, nil
}

// nudge takes a transaction id unless the log is flushed to a place by now: see log.End. Within the reader's own
// transaction, which is likely to have written log, its commit is flushed at once.
func nudge(place lsn) string {
	return fmt.Sprintf("select pg_current_xact_id()::xid::text::oid, set_config('synchronous_commit', 'local', true) where pg_current_wal_flush_lsn() < '%s'", place)
}

// nudgeApart uses the catalogue's connection.
func (r *reader) nudgeApart(ctx context.Context) error {
	if r.unflushed == 0 {
		return nil
	}
	result := r.log.queryText(ctx, nudge(r.unflushed), nil)
	r.noteNudge(result)
	return r.log.explain("have the log flushed", result.Err)
}

func (r *reader) noteNudge(result *pgconn.Result) {
	r.unflushed = 0
	for _, row := range result.Rows {
		xid, _ := strconv.ParseUint(string(row[0]), 10, 32)
		r.log.visibility.noteNudge(uint32(xid))
	}
}

func (r *reader) End(ctx context.Context) error {
	if r.conn.TxStatus() == 'I' {
		return nil
	}
	if r.unflushed == 0 {
		return r.explain(r.conn.Exec(ctx, "commit").Close())
	}
	results, err := r.conn.Exec(ctx, nudge(r.unflushed)+"; commit").ReadAll()
	if err == nil {
		r.noteNudge(results[0])
	}
	return r.explain(err)
}
