package definition

import (
	"cmp"
	"regexp"
)

func (t *translation) filters() {
	schemas := "database"
	if t.isPostgres() {
		schemas = "schema"
		t.pass("message.prefix.include.list", "message.prefix.exclude.list")
		t.ignore("database.include.list", "database.exclude.list")
	} else {
		t.ignore("schema.include.list", "schema.exclude.list")
	}
	for _, what := range []string{schemas, "table", "column"} {
		include, exclude := what+".include.list", what+".exclude.list"
		if t.pass(include, exclude); t.raw(include) != "" && t.raw(exclude) != "" {
			t.fail(exclude, "it cannot go with %s: give only one", include)
		}
	}
	t.option("skipped.operations", cmp.Or(t.raw("skipped.operations"), "t"), "skipped.operations")
	t.pass("message.key.columns", "skip.messages.without.change")
	for _, key := range t.under("column.") {
		if columnRule.MatchString(key) {
			t.pass(key)
		}
	}
}

var columnRule = regexp.MustCompile(`^column\.((mask\.with|truncate\.to)\.\d+\.chars|mask\.hash\.(v2\.)?[^.]+\.with\.salt\..+)$`)

func (t *translation) messages() {
	t.pass("decimal.handling.mode", "time.precision.mode", "binary.handling.mode", "unavailable.value.placeholder", "tombstones.on.delete",
		"provide.transaction.metadata", "topic.transaction", "heartbeat.interval.ms", "topic.heartbeat.prefix", "schema.name.adjustment.mode",
		"field.name.adjustment.mode", "column.propagate.source.type", "datatype.propagate.source.type")
	ofPostgres := []string{"interval.handling.mode", "hstore.handling.mode", "money.fraction.digits", "include.unknown.datatypes"}
	ofMySQL := []string{"bigint.unsigned.handling.mode", "enable.time.adjuster", "include.schema.changes", "include.schema.comments"}
	if t.isPostgres() {
		t.pass(ofPostgres...)
		t.ignore(ofMySQL...)
		t.option("include.schema.changes", "false", "connector.class")
	} else {
		t.pass(ofMySQL...)
		t.ignore(ofPostgres...)
	}
	if t.has("extended.headers.enabled") && t.choice("extended.headers.enabled", "true", "false") == "true" {
		t.note("%s: the __debezium.context headers name a Kafka Connect task, and are not sent", t.respell("extended.headers.enabled"))
	}
}
