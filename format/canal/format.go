// Package canal writes changes as TiCDC's Canal-JSON.
package canal

import (
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/format/route"
)

// Config is a format. Start from Default.
type Config struct {
	// Feed is the {name} in topics.
	Feed string
	// Extension adds _tidb to each message, and watermarks.
	Extension bool
	// OnlyUpdated leaves out of old the columns that an update has not changed.
	OnlyUpdated bool
	// ContentCompatible implies OnlyUpdated, and gives the types in mysqlType their lengths and labels.
	ContentCompatible bool
	Routes            *route.Config
}

// Default returns TiCDC's defaults.
func Default(feed string) Config { return Config{Feed: feed, Routes: tidb.Routes()} }

// NewEncoder implements change.Format.
func (c Config) NewEncoder(server change.Server, valuesOnly bool) change.Encoder {
	c.OnlyUpdated = c.OnlyUpdated || c.ContentCompatible
	e := &encoder{config: c}
	e.Stream = tidb.Stream[plan]{
		Protocol: e, Server: server, ValuesOnly: valuesOnly, Router: c.Routes.NewRouter(c.Feed, server, valuesOnly),
		DDLPartition: change.Partition{By: change.ByNumber},
	}
	e.mapper = connect.Mapper{Server: server.Kind, Readable: true, Override: e.mapColumn}
	return e
}

// WatermarkInterval implements change.WatermarkFormat.
func (c Config) WatermarkInterval() time.Duration {
	if !c.Extension {
		return 0
	}
	return tidb.WatermarkInterval
}

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	return c.Routes.NewRouter(c.Feed, server, true).Topic, nil
}
