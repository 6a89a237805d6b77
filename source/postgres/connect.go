package postgres

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// Connect implements change.Source.
func (s *Source) Connect(ctx context.Context) (_ change.Log, err error) {
	l, err := s.openCatalog(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if err := l.checkSettings(); err != nil {
		return nil, err
	}
	l.replication, err = l.connectReplication(ctx, func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		if l.socket, err = wire.Dial(ctx, network, address, s.config.Timeout); err != nil {
			return nil, err
		}
		return l.socket, nil
	})
	if err != nil {
		return nil, err
	}
	if l.temporary() {
		l.slot = fmt.Sprint(temporaryPrefix, l.replication.PID())
	}
	l.history, err = l.identify(ctx, l.replication)
	return l, err
}

// openCatalog returns a log that cannot stream.
func (s *Source) openCatalog(ctx context.Context) (*log, error) {
	l := &log{Source: s, slot: s.slotName()}
	if err := l.connectCatalog(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// settings is what the server says of itself.
type settings struct {
	WALLevel, VersionName string
	Version               int
	Standby               bool
	// Started tells apart two servers behind one address.
	Started string
	// Feedback says that a standby asks its primary to keep what it needs.
	Feedback bool
	// AwaitedStandbys names those that must have a change before a failover slot gives it out.
	AwaitedStandbys string
	Database        string
	MostSlots       int
	// SynchronousStandbys names those that a commit waits for.
	SynchronousStandbys string
}

const startTime = "pg_postmaster_start_time()::text"

func (l *log) connectCatalog(ctx context.Context) (err error) {
	config := l.conn.Copy()
	// Longer than the second after which autovacuum gives way, and short enough not to pass for a lost connection.
	config.RuntimeParams["lock_timeout"] = fmt.Sprint(min(2*time.Second, l.config.Timeout/2).Milliseconds())
	if err := l.conn.SignIn(ctx, &config.Config); err != nil {
		return err
	}
	if l.catalog, err = pgx.ConnectConfig(ctx, config); err != nil {
		return l.explain("connect to PostgreSQL", err)
	}
	rows, err := query[settings](ctx, l, "read the server's settings", `
		select current_setting('wal_level'), current_setting('server_version'), current_setting('server_version_num')::int, pg_is_in_recovery(), `+startTime+`,
		       current_setting('hot_standby_feedback')::bool, coalesce(current_setting('synchronized_standby_slots', true), ''),
		       current_database()::text, current_setting('max_replication_slots')::int, current_setting('synchronous_standby_names')`)
	if err != nil {
		return err
	}
	l.settings = rows[0]
	return l.inheritPublication(ctx)
}

func (l *log) connectReplication(ctx context.Context, dial pgconn.DialFunc) (*pgconn.PgConn, error) {
	config := l.conn.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	// With the same timeout on its side, the server sends keepalives even while it decodes and has nothing to send.
	config.RuntimeParams["wal_sender_timeout"] = fmt.Sprint(l.config.Timeout.Milliseconds())
	config.DialFunc = dial
	return l.connectAgain(ctx, openingReplication, config)
}

// connectAgain opens another connection to the server that has the catalogue's.
func (l *log) connectAgain(ctx context.Context, doing string, config *pgconn.Config) (*pgconn.PgConn, error) {
	if err := l.conn.SignIn(ctx, config); err != nil {
		return nil, err
	}
	config.ValidateConnect = nil
	if chosen, ok := l.catalog.PgConn().Conn().RemoteAddr().(*net.TCPAddr); ok {
		pin(ctx, config, chosen)
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, l.explain(doing, err)
	}
	bounded, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	row, err := l.command(bounded, conn, doing, "select "+startTime, 1)
	if err == nil && string(row[0]) != l.Started {
		err = change.Transientf("%s: it reached another server than the first connection did: give an address that leads to one server at a time", doing)
	}
	if err != nil {
		_ = conn.Close(bounded)
		return nil, err
	}
	return conn, nil
}

// pin keeps, of a URL's hosts and of their addresses, the one that an earlier connection chose.
func pin(ctx context.Context, config *pgconn.Config, chosen *net.TCPAddr) {
	hosts := append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
	hosts = slices.DeleteFunc(hosts, func(h *pgconn.FallbackConfig) bool {
		if int(h.Port) != chosen.Port {
			return true
		}
		addresses, _ := config.LookupFunc(ctx, h.Host) // a name that does not resolve was not chosen
		return !slices.ContainsFunc(addresses, func(address string) bool { return chosen.IP.Equal(net.ParseIP(address)) })
	})
	if len(hosts) > 0 {
		config.Host, config.Port, config.TLSConfig, config.Fallbacks = hosts[0].Host, hosts[0].Port, hosts[0].TLSConfig, hosts[1:]
		config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{chosen.IP.String()}, nil }
	}
}
