package definition

import (
	"slices"
	"strings"
)

// fixed checks the properties that Tailrace has only one way for.
func (t *translation) fixed() {
	const strategies = "io.debezium.schema."
	strategy, maker := strategies+"DefaultTopicNamingStrategy", map[string]string{"mysql": "mysql.MySql", "mariadb": "mariadb.MariaDb", "postgres": "postgresql.Postgres"}[t.server]
	if t.isPostgres() {
		strategy = strategies + "SchemaTopicNamingStrategy"
	}
	t.only("topic.naming.strategy", "name the topics with a RegexRouter", strategy)
	t.only("topic.delimiter", "name the topics with a RegexRouter", ".")
	t.only("sourceinfo.struct.maker", "", "io.debezium.connector."+maker+"SourceInfoStructMaker")
	t.only("transaction.metadata.factory", "", "io.debezium.pipeline.txmetadata.DefaultTransactionMetadataFactory")
	t.only("include.query", "", "false")
	t.only("table.ignore.builtin", "", "true")
	t.only("snapshot.query.mode", "", "select_all")
	t.only("post.processors", "leave it out; --with unlogged=lookup reads again the columns that were not logged")
	for _, key := range []string{"converters", "gtid.source.includes", "gtid.source.excludes", "slot.stream.params", "topic.heartbeat.name"} {
		t.only(key, "")
	}
	for _, list := range []string{"converters", "post.processors"} { // their own properties need no error each
		for name := range strings.SplitSeq(t.raw(list), ",") {
			if name = strings.TrimSpace(name); name != "" {
				t.ignore(slices.Concat(t.under(name+"."), t.under(list+"."))...)
			}
		}
	}
	for _, caveat := range [][2]string{
		{"heartbeat.action.query", "it is not run, since Tailrace never writes to the source; an idle feed lets go of the log without it"},
		{"replica.identity.autoset.values", "Tailrace alters no table; one that Debezium has not yet seen needs its REPLICA IDENTITY set by hand"},
		{"notification.enabled.channels", "no notifications are sent; `tailrace status --json` follows copies"},
	} {
		if t.raw(caveat[0]) != "" {
			t.note("%s: %s", t.respell(caveat[0]), caveat[1])
		}
	}
	if t.choice("slot.drop.on.stop", "false", "true") == "true" {
		t.note("%s: the slot stays when the feed stops, so that nothing is lost; `tailrace drop` removes it", t.respell("slot.drop.on.stop"))
	}
}
