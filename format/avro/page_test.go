package avro_test

import (
	"os"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/cockroach"
	"github.com/tailrace-cdc/tailrace/format/debezium"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
	"github.com/tailrace-cdc/tailrace/format/ticdc"
)

func TestThePageIsTrue(t *testing.T) {
	server, registry := formattest.NewRegistry(t)
	d, tidb, c := debezium.Debezium(formattest.Feed), ticdc.Default(formattest.Feed), cockroach.New(formattest.Feed)
	d.Avro, c.Avro.Registry = debezium.Avro{Registry: registry, Keys: true, Values: true}, registry
	tidb.Avro, tidb.Extension, tidb.Routes.Topic = ticdc.Avro{Registry: registry, Watermarks: true}, true, "{name}.{schema}.{table}"
	// The schemas are registered first, since the page is checked on a clock that no connection can use.
	for _, format := range []change.Format{d, tidb, c} {
		formattest.Encode(t, format, formattest.Change(t, "insert"))
	}
	formattest.Encode(t, tidb, formattest.Change(t, "watermark"))
	formattest.Page{Name: "avro.md", Variants: map[string]change.Format{"debezium": d, "ticdc": tidb, "cockroach": c}}.Check(t)

	page, err := os.ReadFile("../../docs/formats/avro.md")
	if schema := server.Versions("farm.zoo.animal-key")[0]; err != nil || !strings.Contains(string(page), schema) {
		t.Errorf("the page lacks the schema %s: %v", schema, err)
	}
}
