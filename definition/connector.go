package definition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// translation is a connector on its way to being a feed. Each step asks for the properties that it knows, so those
// that nobody has asked for are unknown.
type translation struct {
	Feed
	properties map[string]string
	resolver   Resolver
	asked      map[string]bool
	errors     Errors
	// server is postgres, mysql or mariadb.
	server string
}

// Translate returns the feed that sends what a Debezium connector with these properties does. Its To is empty unless
// they name the brokers. Values that pass through to an option are checked only when the feed is built.
func Translate(properties map[string]string, r Resolver) (Feed, Errors) {
	t := &translation{Feed: Feed{Format: "debezium", Origins: map[string]string{}}, properties: properties, resolver: r, asked: map[string]bool{}}
	t.server = map[string]string{"io.debezium.connector.postgresql.PostgresConnector": "postgres", "io.debezium.connector.mysql.MySqlConnector": "mysql", "io.debezium.connector.mariadb.MariaDbConnector": "mysql"}[t.value("connector.class")]
	t.Name = t.value("topic.prefix")
	t.value("name")
	t.From = fmt.Sprintf("%s://%s:%s@%s:%s/%s", t.server, escapeAroundReferences(t.raw("database.user")), escapeAroundReferences(t.raw("database.password")), t.raw("database.hostname"), t.raw("database.port"), t.raw("database.dbname"))
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if !t.asked[key] {
			t.fail(key, "it is not supported: did you mean %s?", suggest.Nearest(key, slices.Collect(maps.Keys(t.asked))))
		}
	}
	slices.SortStableFunc(t.errors, func(a, b *PropertyError) int { return cmp.Compare(a.Property, b.Property) })
	return t.Feed, t.errors
}

func (t *translation) fail(key, format string, args ...any) {
	t.errors = append(t.errors, &PropertyError{key, fmt.Errorf(format, args...)})
}

// raw returns a property with its references.
func (t *translation) raw(key string) string {
	t.asked[key] = true
	return strings.TrimSpace(t.properties[key])
}

// value returns a property on which the translation depends.
func (t *translation) value(key string) string {
	value, err := t.resolver.expand(t.raw(key), nil)
	if err != nil {
		t.fail(key, "%w", err)
	}
	return value
}
