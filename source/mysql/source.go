// Package mysql reads MySQL's binary log as a replica would.
package mysql

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/mysqlconn"
)

// Config describes a MySQL source.
type Config struct {
	// URL is mysql://user[:password]@host[:port][/database], with the parameters ssl-mode, ssl-ca, ssl-cert and ssl-key.
	// MYSQL_PWD, MYSQL_HOST and MYSQL_TCP_PORT supply what it leaves out.
	// Or it is binlog: and the location of an archive, which is read with no server.
	URL string
	// Renew, if it is set, returns the URL with its account as it is now.
	Renew func() (string, error)
	// Archive is the location of the server's logs from before those that it still has.
	Archive string
	// SchemaFile is the path of a dump that has the schemas for a first run. SchemaPosition says where in the log they
	// hold, which may be SchemaAtStart.
	SchemaFile, SchemaPosition string
	// Tables, unless it names tables, is limited to the URL's database.
	Tables change.Selection
	// Reread replaces the dictionary's schemas with the catalogue's, wherever no DDL since the checkpoint has touched them.
	Reread bool
	// TypedJSON marks the values in a logged JSON document that its text would lose the types of.
	TypedJSON bool
	// Cascades says that the sink does the work of the foreign keys, and so gives each table its Cascades.
	Cascades bool
	// Timeout is the silence after which a connection counts as lost. The default is 30 s.
	Timeout time.Duration
	Logger  *slog.Logger
}

// Source is a MySQL server.
type Source struct {
	config                  Config
	server                  mysqlconn.Server
	address, user, database string
	// offline says that there is no server, and only the archive.
	offline bool
	// verbatim asks the server for every event of its files.
	verbatim bool
	// readOnly keeps a stream from taking the feed's place as a replica.
	readOnly bool
	// definitions holds for a while what the catalogue has said of each table, which spares its copy asking again.
	definitions *sync.Map
	// displaced is when another process last took the feed's place as a replica.
	displaced time.Time
}

// New checks the configuration. It does not connect.
func New(config Config) (*Source, error) {
	config.Timeout, config.Logger = cmp.Or(config.Timeout, change.DefaultTimeout), cmp.Or(config.Logger, slog.Default())
	s := &Source{config: config, server: mysqlconn.Server{Renew: config.Renew}, definitions: new(sync.Map)}
	if location, offline := strings.CutPrefix(config.URL, "binlog:"); offline {
		s.config.Archive, s.offline = strings.TrimPrefix(location, "//"), true
	} else if err := s.server.Parse(config.URL); err != nil {
		return nil, change.Configf("--from: %w", err)
	}
	s.address, s.user, s.database = s.server.Address, s.server.User, s.server.Database
	return s, nil
}

// Drop implements change.Source. A feed keeps nothing on a MySQL server.
func (*Source) Drop(context.Context, bool) error { return nil }

// ReadOnly implements change.Alterer.
func (s *Source) ReadOnly() change.Source {
	other := *s
	other.readOnly = true
	return &other
}
