package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/route"
)

// routeOptions say which topic and partition a table's messages go to, in any format.
func routeOptions(r *route.Config) []option {
	return []option{
		{"topic", "", parsed("TEMPLATE", &r.Topic, route.ParseTemplate).byDefault("the format's"),
			"Each table's topic, with `{name}`, `{database}`, `{schema}` and `{table}`."},
		{"partition", "", parsed("key|table|index-value|ts", &r.Partition, func(text string) (route.Partitioning, error) {
			if strings.EqualFold(text, string(route.ByColumns)) {
				return "", errors.New(`columns are listed in a dispatcher: use --with 'dispatchers={matcher = ["*.*"], partition = "columns", columns = ["NAME"]}'`)
			}
			return route.ParsePartitioning(text)
		}).byDefault("`key`; `table` for `ticdc` and `canal`"),
			"What chooses a row's partition."},
		{"partition_alg", "", oneOf(&r.KeyHash, route.Murmur2, route.FNV1a).byDefault("`murmur2`; `fnv-1a` for `cockroach`"),
			"The hash of `partition=key`."},
		{"dispatchers", "", ruleList(&r.Dispatchers, route.ParseDispatchers),
			"Topics and partitions for some tables, as in TiCDC."},
		{"case-sensitive", "", boolean(&r.CaseSensitive),
			"Whether letter case counts in every rule's `matcher`."},
	}
}

// scope identifies the topics that a feed's watermarks speak for, or is "" if it has none.
func scope(format change.Format, tables []string, routes *route.Config) string {
	if f, has := format.(change.WatermarkFormat); !has || f.WatermarkInterval() == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %s", tables, routes.Topics())))
}
