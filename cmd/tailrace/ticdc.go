package main

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/canal"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/ticdc"
	"github.com/tailrace-cdc/tailrace/transform"
)

func setUpTiCDC(s *settings, feed string) formatSetup {
	f, a := ticdc.Default(feed), new(avroSettings)
	usualTopic := f.Routes.Topic
	f.Routes.Topic = "" // until it is known whether the user gives one
	var avroDecimals connect.DecimalMode
	s.asTiCDC()
	values := slices.DeleteFunc(valueOptions(&f.Modes), func(o option) bool {
		return !slices.Contains([]string{
			"decimal.handling.mode", "bigint.unsigned.handling.mode", "time.precision.mode", "enable.time.adjuster", "money.fraction.digits",
			"unavailable.value.placeholder",
		}, o.key)
	})
	return formatSetup{
		routes: f.Routes,
		options: slices.Concat([]option{
			{"enable-tidb-extension", "", boolean(&f.Extension),
				"Whether watermarks are sent, with `tidb_type` in each column's schema for `ticdc`, and `_tidb` in each message for `canal`."},
			{"debezium-disable-schema", "", boolean(&f.DisableSchema),
				"Whether keys and values are without `schema`. The `payload` wrapper stays."},
			{"output-old-value", "", boolean(&f.OldValue),
				"With `false` an update has no `before` member, unless it changes the key."},
			{"cluster-id", "", clusterID(&f.ClusterID),
				"`source.name`, `source.cluster_id`, and the first word of schemas' names."},
			{"architecture", "", either(&f.Classic, "new", "classic"),
				"`classic` sends row events alone. A truncate then gives only a warning in the log."},
			{"avro-enable-watermark", "", boolean(&f.Avro.Watermarks),
				"Whether Avro has watermarks and schema changes. It needs `enable-tidb-extension`."},
			{"avro-decimal-handling-mode", "", oneOf(&avroDecimals, connect.DecimalPrecise, connect.DecimalString).byDefault("`precise`"),
				"How Avro has decimals."},
			{"avro-bigint-unsigned-handling-mode", "", either(&f.Avro.UnsignedAsText, "long", "string"),
				"How Avro has `BIGINT UNSIGNED`. With `long`, the feed stops at a value above 2⁶³−1."},
		}, a.options("schema-registry"), values),
		build: func() (_ change.Format, err error) {
			f.Logger = s.logger
			switch inAvro := a.encoding == encodingAvro; {
			case f.Classic && f.Extension:
				return nil, change.Configf("--with architecture=classic sends row events alone, and enable-tidb-extension asks for watermarks: leave one out")
			case !inAvro && (f.Avro != ticdc.Avro{} || avroDecimals != ""):
				return nil, change.Configf("the options that start with avro- have no use without Avro: add --with encoding=avro, or leave them out")
			case f.Avro.Watermarks && !f.Extension:
				return nil, change.Configf("--with avro-enable-watermark needs enable-tidb-extension: add that, or leave it out")
			case inAvro: // a subject holds one table's schemas
				usualTopic, f.Decimals = "{name}.{schema}.{table}", cmp.Or(avroDecimals, f.Decimals)
			}
			f.Routes.Topic = cmp.Or(f.Routes.Topic, usualTopic)
			f.Avro.Registry, err = a.newRegistry(s, a.encoding == encodingAvro, true)
			return f, err
		},
	}
}

func setUpCanal(s *settings, feed string) formatSetup {
	f := canal.Default(feed)
	s.asTiCDC()
	return formatSetup{
		routes: f.Routes,
		options: []option{
			{"enable-tidb-extension", "", boolean(&f.Extension),
				"Whether watermarks are sent, with `tidb_type` in each column's schema for `ticdc`, and `_tidb` in each message for `canal`."},
			{"only-output-updated-columns", "", boolean(&f.OnlyUpdated),
				"Whether `old` has only the columns that changed."},
			{"content-compatible", "", boolean(&f.ContentCompatible),
				"The same, and `mysqlType` has lengths and labels, as in Alibaba's Canal."},
		},
		build: func() (change.Format, error) { return f, nil },
	}
}

// asTiCDC sets the defaults that TiCDC's consumers rely on. They know of no placeholder, and expect whole new rows.
func (s *settings) asTiCDC() {
	s.transform.Unlogged, s.transform.Virtual = transform.LookUp, new(false)
	s.transform.Split = transform.SplitUnique
}

var validClusterID = regexp.MustCompile(`^[\w.-]{1,128}$`)

func clusterID(target *string) value {
	return matching(target, validClusterID, "it takes up to 128 letters, digits, dots, hyphens and underscores")
}
