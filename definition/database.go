package definition

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var validHost = regexp.MustCompile(`^([\w.-]*|\[[\w:.]+\])$`)

func (t *translation) database() {
	scheme, port, path := "mysql", "3306", ""
	if t.isPostgres() {
		scheme, port, path = "postgres", "5432", "/"+escapeAroundReferences(t.required("database.dbname"))
	} else {
		t.ignore("database.dbname")
	}
	host, port := t.required("database.hostname"), cmp.Or(t.raw("database.port"), port)
	if plain := reference.ReplaceAllString(host, ""); strings.Count(plain, ":") > 1 && plain[0] != '[' {
		host = "[" + host + "]"
	}
	if !validHost.MatchString(reference.ReplaceAllString(host, "")) {
		t.fail("database.hostname", "it is not a host's name or address: give only that, and the port in database.port")
	}
	if n, err := strconv.ParseUint(port, 10, 16); (err != nil || n == 0) && !reference.MatchString(port) {
		t.fail("database.port", "it is not a port: give a number from 1 to 65535")
	}
	account := escapeAroundReferences(t.required("database.user"))
	if t.raw("database.password") != "" { // whose spaces count
		account += ":" + escapeAroundReferences(t.properties["database.password"])
	}
	t.From = scheme + "://" + account + "@" + host + ":" + port + path
	if parameters := append(t.tls(), t.databaseLogin()...); parameters != nil {
		t.From += "?" + strings.Join(parameters, "&")
	}
}

// mysqlTLS has MySQL's and MariaDB's names for each ssl-mode.
var mysqlTLS = map[string]string{
	"disabled": "DISABLED", "preferred": "PREFERRED", "required": "REQUIRED", "verify_ca": "VERIFY_CA", "verify_identity": "VERIFY_IDENTITY",
	"disable": "DISABLED", "trust": "REQUIRED", "verify-ca": "VERIFY_CA", "verify-full": "VERIFY_IDENTITY",
}

// tls returns parameters for the database's URL.
func (t *translation) tls() (parameters []string) {
	const mode = "database.ssl.mode"
	switch {
	case t.isPostgres():
		for _, name := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword"} {
			if value := t.raw("database." + name); value != "" {
				parameters = append(parameters, name+"="+strings.ReplaceAll(escapeAroundReferences(value), "%2F", "/"))
			}
		}
		return parameters
	case t.raw(mode) == "":
		return nil
	case t.server == "mysql":
		return []string{"ssl-mode=" + mysqlTLS[t.choice(mode, "preferred", "disabled", "required", "verify_ca", "verify_identity")]}
	}
	return []string{"ssl-mode=" + mysqlTLS[t.choice(mode, "disable", "trust", "verify-ca", "verify-full", "disabled")]}
}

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
