package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/pgconnect"
)

const askAdministrator = "or have an administrator run CREATE PUBLICATION, and use --with publication.name=NAME"

// The operations in which one of the server's codes has a meaning of its own.
const (
	openingReplication = "open a replication connection"
	readingLog         = "read the log"
	editingPublication = "update the publication"
)

var errTableBusy = errors.New("another connection has locked a table or is changing it: run again once that is done")

// explain sorts an error by the server's code and adds the fix.
func (s *Source) explain(doing string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if refusal := pgconnect.Explain(&s.conn.Config, doing, err); refusal != nil {
		return refusal
	}
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	what := doing + ": " + pgconnect.Message(pgErr)
	user := pgx.Identifier{s.conn.User}.Sanitize()
	switch code := pgErr.Code; {
	case code == "42501" && strings.Contains(doing, "publication"):
		return change.Configf("%s: user %s needs CREATE on the database and must own the tables; %s", what, user, askAdministrator)
	case code == "25006":
		return change.Configf("%s: connect to the primary, as a user without default_transaction_read_only; %s", what, askAdministrator)
	case code == "42501" && doing == openingReplication:
		return &change.Problem{Kind: "privilege", Cause: what, SQL: []string{"ALTER ROLE " + user + " REPLICATION"}, RDS: "GRANT rds_replication TO " + user}
	case code == "42501" && pgErr.SeverityUnlocalized == "FATAL":
		return &change.Problem{Kind: "privilege", Cause: what, SQL: []string{"GRANT CONNECT ON DATABASE " + identifier(cmp.Or(s.conn.Database, s.conn.User)) + " TO " + user}}
	case code == "42501":
		return change.Configf("%s: user %s needs CONNECT on the database and ALTER ROLE %s REPLICATION (on RDS: GRANT rds_replication TO %s)", what, user, user, user)
	case code == "55000" && strings.Contains(pgErr.Message, "wal_level"):
		return change.Configf("%s: run ALTER SYSTEM SET wal_level = logical on the primary and restart it", what)
	case code == "55000" && doing == readingLog && strings.Contains(pgErr.Message, "replication slot"):
		return change.Transientf("%s", what) // the slot has just been invalidated, and the next look at it says why
	case code == "53400":
		return change.Configf("%s: drop a slot that is not used, or raise max_replication_slots and restart the server", what)
	case code == "53300":
		return change.Transientf("%s: close some connections, or raise max_connections or max_wal_senders", what)
	case code == "42704" && pgErr.SeverityUnlocalized == "FATAL", code == "22023":
		return change.Configf("%s: correct the URL's parameters", what)
	case code == "42704" && doing == readingLog:
		return s.gapInPublicationError(what)
	case code == "55P03", code == "40P01", code == "42P01", code == "3F000", code == "42704" && doing == editingPublication:
		return change.Transientf("%s: %w", what, errTableBusy)
	case code == "22021", code == "22P05":
		return fmt.Errorf("%s: the database has text that cannot be read as UTF-8: correct it, then %s", what, change.StartAgain)
	case isOverAGigabyte(pgErr) && doing == readingLog:
		return fmt.Errorf("%s: %s, counting both images of an update: keep rows smaller, then %s", what, rowLimit, change.StartAgain)
	case code == "55006", strings.HasPrefix(code, "08"), strings.HasPrefix(code, "40"),
		strings.HasPrefix(code, "53"), strings.HasPrefix(code, "57"):
		return change.Transientf("%s", what)
	}
	return fmt.Errorf("%s (SQLSTATE %s)", what, pgErr.Code)
}

const rowLimit = "the server cannot send a row whose text is over 1 GiB"

// isOverAGigabyte reports whether one value was, which has no code of its own, or a whole message.
func isOverAGigabyte(e *pgconn.PgError) bool {
	return e.Routine == "enlargeStringInfo" || e.Code == "XX000" && strings.HasPrefix(e.Message, "invalid memory alloc request size")
}

// gapInPublicationError is for a publication that is missing, or that is younger than the log being read.
func (s *Source) gapInPublicationError(cause string) error {
	if s.config.Feed == "" {
		return fmt.Errorf("%s, so there is a gap: run again", cause)
	}
	return fmt.Errorf("%s, so there is a gap: give the publication.name that the feed had, if any; or run SELECT pg_drop_replication_slot(%s), then %s",
		cause, literal(s.slotName()), change.StartAgain)
}
