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
			{"enable-tidb-extension", "", boolean(&f.Extension)},
			{"debezium-disable-schema", "", boolean(&f.DisableSchema)},
			{"output-old-value", "", boolean(&f.OldValue)},
			{"cluster-id", "", clusterID(&f.ClusterID)},
			{"architecture", "", either(&f.Classic, "new", "classic")},
			{"avro-enable-watermark", "", boolean(&f.Avro.Watermarks)},
			{"avro-decimal-handling-mode", "", oneOf(&avroDecimals, connect.DecimalPrecise, connect.DecimalString)},
			{"avro-bigint-unsigned-handling-mode", "", either(&f.Avro.UnsignedAsText, "long", "string")},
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
			{"enable-tidb-extension", "", boolean(&f.Extension)},
			{"only-output-updated-columns", "", boolean(&f.OnlyUpdated)},
			{"content-compatible", "", boolean(&f.ContentCompatible)},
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
	return value{"NAME", func(text string) error {
		if *target = text; !validClusterID.MatchString(text) {
			return explainf("it takes up to 128 letters, digits, dots, hyphens and underscores")
		}
		return nil
	}}
}
