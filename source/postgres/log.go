package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// log is a pair of connections: one that streams, and one for the catalogue.
type log struct {
	*Source
	slot string
	settings
	history history
	// ended is the last place that End gave.
	ended lsn
	// checked is the listing that Check passed, if it has.
	checked *selection
	// decoder and planner are set once the log streams.
	decoder *decoder
	planner *planner
	// looking is held for a look at the tables, which leaves its listing in unfollowed.
	looking    sync.Mutex
	unfollowed listings
	// behindOnEdits says that the last look could not bring the publications up to date.
	behindOnEdits atomic.Bool
	pulse         atomic.Pointer[pulse]
	dozer         dozer
	copies        copyPlans
	visibility    visibility
	// lookedAt is the last moment that a lookup asked for, and awaited the order of its transaction.
	lookedAt *moment
	awaited  uint64

	replication *pgconn.PgConn
	socket      *wire.Conn
	// sender is set once the connection is streaming.
	sender    *statusSender
	confirmed atomic.Uint64

	catalogMu sync.Mutex
	catalog   *pgx.Conn
}

func (l *log) temporary() bool { return l.config.Feed == "" }

func (l *log) Server() change.Server {
	return change.Server{Kind: change.Postgres, Database: l.history.database, Identity: l.history.String()}
}

func (l *log) Confirm(position change.Position) { l.confirmed.Store(uint64(parseLSN(position))) }

const closeTimeout = 3 * time.Second

func (l *log) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if l.sender != nil {
		l.sender.finish()
	}
	if l.replication != nil {
		_ = l.replication.Close(ctx)
		// A query that a stop interrupted has taken its connection with it.
		if l.temporary() && (!l.catalog.IsClosed() || l.connectCatalog(ctx) == nil) {
			ctx, cancel := context.WithTimeout(context.Background(), max(closeTimeout, l.config.Timeout/2)) // it may have many tables
			defer cancel()
			_ = l.dropPublications(ctx) // the next throwaway run removes what is left
		}
	}
	if l.catalog != nil {
		_ = l.catalog.Close(ctx)
	}
}
