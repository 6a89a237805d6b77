package main

import (
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/canal"
	"github.com/tailrace-cdc/tailrace/format/ticdc"
	"github.com/tailrace-cdc/tailrace/transform"
)

func setUpTiCDC(s *settings, feed string) formatSetup {
	f := ticdc.Default(feed)
	s.asTiCDC()
	values := slices.DeleteFunc(valueOptions(&f.Modes), func(o option) bool {
		return !slices.Contains([]string{
			"decimal.handling.mode", "bigint.unsigned.handling.mode", "time.precision.mode", "enable.time.adjuster", "money.fraction.digits",
			"unavailable.value.placeholder",
		}, o.key)
	})
	return formatSetup{
		routes: f.Routes,
		options: append([]option{
			{"enable-tidb-extension", "", boolean(&f.Extension)},
			{"debezium-disable-schema", "", boolean(&f.DisableSchema)},
			{"output-old-value", "", boolean(&f.OldValue)},
			{"cluster-id", "", clusterID(&f.ClusterID)},
			{"architecture", "", either(&f.Classic, "new", "classic")},
		}, values...),
		build: func() (change.Format, error) {
			if f.Classic && f.Extension {
				return nil, change.Configf("--with architecture=classic sends row events alone, and enable-tidb-extension asks for watermarks: leave one out")
			}
			return f, nil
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
