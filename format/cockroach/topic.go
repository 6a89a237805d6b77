package cockroach

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/route"
)

const tableTopic route.Template = "{table}"

// defaultSchema stands between a MySQL table's two names, since consumers expect three.
const defaultSchema = "public"

// NameTopics applies FullTableName, topic_prefix and topic_name, which may be empty, to the routes.
func (c Config) NameTopics(prefix, name string, postgres bool) {
	topic := tableTopic
	switch {
	case name != "":
		topic = route.Template(escape(name))
	case c.FullTableName && postgres:
		topic = "{database}.{schema}.{table}"
	case c.FullTableName:
		topic = "{database}." + defaultSchema + ".{table}"
	}
	c.Routes.Topic, c.Routes.Unshared = route.Template(escape(prefix))+topic, route.Template(escape(prefix))+tableTopic
}

// qualifiers returns a table's database and schema.
func qualifiers(server change.Server, table change.TableName) (database, schema string) {
	if server.Kind == change.Postgres {
		return server.Database, table.Schema
	}
	return table.Schema, defaultSchema
}

// nameOf returns what values call a table's topic. Routing does not change it.
func (e *encoder) nameOf(table change.TableName) string {
	if !e.config.FullTableName {
		return table.Name
	}
	database, schema := qualifiers(e.server, table)
	return database + "." + schema + "." + table.Name
}

// unfit matches what Kafka does not allow, and what would pass for an escape.
var unfit = regexp.MustCompile(`^\.\.?$|_u[0-9a-fA-F]{2,8}_|[^A-Za-z0-9._-]`)

func escape(name string) string { return escapeMatches(unfit, name) }

func escapeMatches(pattern *regexp.Regexp, name string) string {
	return pattern.ReplaceAllStringFunc(name, func(match string) string {
		var escaped strings.Builder
		for _, r := range match {
			digits := 4
			if r > 1<<16 {
				digits = 8
			}
			fmt.Fprintf(&escaped, "_u%0*x_", digits, r)
		}
		return escaped.String()
	})
}
