package definition

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/chain"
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
		if given := t.raw("database.sslmode"); reference.MatchString(given) {
			parameters = t.withParameter(parameters, "sslmode", "database.sslmode")
		} else if given != "" {
			parameters = []string{"sslmode=" + t.choice("database.sslmode", "prefer", "disable", "allow", "require", "verify-ca", "verify-full")}
		}
		for _, name := range []string{"sslrootcert", "sslcert", "sslkey", "sslpassword"} {
			parameters = t.withParameter(parameters, name, "database."+name)
		}
		return parameters
	case t.raw(mode) == "":
		return nil
	case t.server == "mysql":
		return []string{"ssl-mode=" + mysqlTLS[t.choice(mode, "preferred", "disabled", "required", "verify_ca", "verify_identity")]}
	}
	return []string{"ssl-mode=" + mysqlTLS[t.choice(mode, "disable", "trust", "verify-ca", "verify-full", "disabled")]}
}

// databaseLogin returns the URL's parameters for MySQL's stores and for RDS IAM.
func (t *translation) databaseLogin() (parameters []string) {
	if !t.isPostgres() {
		for _, name := range []string{"ssl.keystore", "ssl.keystore.password", "ssl.truststore", "ssl.truststore.password"} {
			parameters = t.withParameter(parameters, strings.ReplaceAll(name, ".", "-"), "database."+name)
		}
	}
	const factory = "database.connection.factory.class"
	class := t.value(factory)
	isAmazons := strings.HasSuffix(class, ".PostgresAwsIamConnectionFactory")
	if class != "" && !isAmazons {
		t.fail(factory, "Tailrace cannot run this class: leave it out, and have database.password refer to a file that another program keeps fresh")
	}
	plugins := chain.List(t.value("database.wrapperPlugins") + "," + t.value("driver.wrapperPlugins"))
	if slices.Contains(plugins, "iam") || isAmazons && t.raw("database.password") == "" {
		parameters = append(parameters, "auth=aws-iam")
		parameters = t.withParameter(parameters, "aws-region", t.first("database.iamRegion", "driver.iamRegion"))
	}
	return parameters
}

// withParameter adds a property to a URL's parameters, unless it is empty.
func (t *translation) withParameter(parameters []string, name, key string) []string {
	if value := t.raw(key); value != "" {
		return append(parameters, name+"="+strings.ReplaceAll(escapeAroundReferences(value), "%2F", "/"))
	}
	return parameters
}
