// Package ticdc writes changes in TiCDC's Debezium protocol.
package ticdc

import (
	"log/slog"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/format/route"
)

// Config is a format. Start from Default.
type Config struct {
	// Feed is the {name} in topics.
	Feed      string
	ClusterID string
	// Extension adds watermarks, and tidb_type to each column's schema.
	Extension     bool
	DisableSchema bool
	// OldValue gives an update its before. One that changes the key has it anyway.
	OldValue bool
	// Classic sends row events alone.
	Classic bool
	// If Decimals is empty, a decimal is a double, and an error if that would round it.
	connect.Modes
	Routes *route.Config
	// Avro applies if it has a registry. A decimal is then precise unless Decimals says otherwise.
	Avro   Avro
	Logger *slog.Logger
}

// Default returns TiCDC's defaults.
func Default(feed string) Config {
	return Config{
		Feed: feed, ClusterID: "default", OldValue: true, Routes: tidb.Routes(),
		Modes: connect.Modes{Times: connect.TimeAdaptiveMicroseconds, Binary: connect.BinaryBase64},
	}
}

// NewEncoder implements change.Format.
func (c Config) NewEncoder(server change.Server, valuesOnly bool) change.Encoder {
	e := &encoder{config: c, source: newSourceBlock(c.ClusterID)}
	e.Stream = tidb.Stream[plan]{
		Protocol: e, Server: server, ValuesOnly: valuesOnly, Router: c.Routes.NewRouter(c.Feed, server, valuesOnly),
		DDLPartition: change.Partition{By: change.EveryPartition}, RowsOnly: c.Classic, Logger: c.Logger,
	}
	e.mapper = connect.Mapper{Modes: c.Modes, Server: server.Kind, Schemas: !c.DisableSchema, Override: e.mapColumn}
	if c.Avro.Registry != nil {
		return e.inAvro()
	}
	return e
}

// sendsAll reports whether there are messages other than rows.
func (c Config) sendsAll() bool {
	return !c.Classic && (c.Avro.Registry == nil || c.Extension && c.Avro.Watermarks)
}

// Truncates implements change.TruncateFormat.
func (c Config) Truncates(change.TableName) change.TruncateFate {
	if c.sendsAll() {
		return change.TruncateSent
	}
	return change.TruncateDropped
}

// WatermarkInterval implements change.WatermarkFormat.
func (c Config) WatermarkInterval() time.Duration {
	if !c.Extension || !c.sendsAll() {
		return 0
	}
	return tidb.WatermarkInterval
}

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	if c.Avro.Registry != nil {
		return nil, avro.ErrUnreadable
	}
	return c.Routes.NewRouter(c.Feed, server, true).Topic, nil
}
