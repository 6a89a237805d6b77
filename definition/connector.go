package definition

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// translation is a connector on its way to being a feed. Each step asks for the properties that it knows, so those
// that nobody has asked for are unknown.
type translation struct {
	Feed
	properties map[string]string
	// spelled has the file's own key, where that is another than Kafka Connect's.
	spelled  map[string]string
	resolver Resolver
	asked    map[string]bool
	errors   Errors
	ignored  []string
	// server is postgres, mysql or mariadb.
	server string
	// embedded says that the connector is Debezium Server's, which has no worker and needs no name.
	embedded bool
}

// maxProperties is far more than any connector has.
const maxProperties = 2000

var servers = map[string]string{"PostgresConnector": "postgres", "MySqlConnector": "mysql", "MariaDbConnector": "mariadb"}

// Translate returns the feed that sends what a Debezium connector with these properties does. Its To is empty unless
// they name the brokers. Values that pass through to an option are checked only when the feed is built.
func Translate(properties map[string]string, r Resolver) (Feed, Errors) {
	t := &translation{Feed: Feed{Format: "debezium", Origins: map[string]string{}}, resolver: r, asked: map[string]bool{}, spelled: map[string]string{}}
	if len(properties) > maxProperties {
		t.fail("connector.class", "the connector has more than %d properties: remove some", maxProperties)
		return t.Feed, t.errors
	}
	if t.adopt(properties); t.class() {
		for _, step := range []func(){
			t.names, t.database, t.brokers, t.login, t.filters, t.snapshots, t.messages, t.converters, t.transforms, t.topics, t.position, t.fixed, t.leftovers,
		} {
			step()
		}
	}
	if slices.Sort(t.ignored); t.ignored != nil {
		t.note("Tailrace has no use for these properties: %s", strings.Join(slices.Compact(t.ignored), ", "))
	}
	slices.SortStableFunc(t.errors, func(a, b *PropertyError) int { return cmp.Compare(a.Property, b.Property) })
	return t.Feed, slices.CompactFunc(t.errors, func(a, b *PropertyError) bool { return a.Property == b.Property })
}

func (t *translation) class() bool {
	const key = "connector.class"
	class := t.value(key)
	short := className(class)
	if t.server = cmp.Or(servers[short], servers[short+"Connector"]); t.server != "" && (class == short || strings.HasPrefix(class, "io.debezium.connector.")) {
		return true
	}
	switch {
	case class == "":
		t.missing(key)
	case strings.ContainsAny(class, `"'`):
		t.fail(key, "quotes would be part of its value: take them off every property")
	default:
		t.fail(key, "Tailrace stands in for io.debezium.connector.postgresql.PostgresConnector, io.debezium.connector.mysql.MySqlConnector "+
			"and io.debezium.connector.mariadb.MariaDbConnector: give one of them")
	}
	return false
}

func (t *translation) isPostgres() bool { return t.server == "postgres" }

func (t *translation) names() {
	if t.raw("topic.prefix") == "" && t.properties["database.server.name"] != "" {
		t.fail("topic.prefix", "it is missing: Debezium 1 called it database.server.name, so add it with that value, and note that the messages will be Debezium 3's")
	}
	prefix := t.required("topic.prefix")
	name := t.value("name")
	if name == "" {
		name = t.value("topic.prefix")
	}
	t.Name = feedName(name)
	t.option("topic.prefix", prefix, "topic.prefix")
}

var unfitForName = regexp.MustCompile(`^[^A-Za-z0-9]|[^A-Za-z0-9._-]`)

// feedName returns a connector's name as a feed may have it. Two connectors never get the same.
func feedName(connector string) string {
	const longest, digest = 55, 8
	if len(connector) <= longest && !unfitForName.MatchString(connector) {
		return connector
	}
	fit := strings.TrimLeft(unfitForName.ReplaceAllString(connector, "-"), "-._")
	return strings.TrimPrefix(fmt.Sprintf("%.*s-%.*x", longest-digest-1, fit, digest/2, sha256.Sum256([]byte(connector))), "-")
}

// maxSuggestions bounds the time that a file of unknown keys takes.
const maxSuggestions = 20

// leftovers passes over tuning, and refuses the rest.
func (t *translation) leftovers() {
	known, unknown := slices.Concat(slices.Sorted(maps.Keys(t.asked)), tuning), 0
	for _, key := range slices.Sorted(maps.Keys(t.properties)) {
		switch {
		case t.asked[key]:
		case isTuning(key):
			t.ignore(key)
		case renamed[key] != "":
			t.fail(key, "Debezium 2 renamed it, and no longer reads it: write %s", renamed[key])
		case unknown < maxSuggestions:
			unknown++
			meant := suggest.Nearest(fmt.Sprintf("%.100s", key), known)
			t.fail(key, "Tailrace supports no such property: did you mean %s? If Debezium does not read it either, remove it", t.respell(meant))
		}
	}
}

func (t *translation) fail(key, format string, args ...any) {
	t.errors = append(t.errors, &PropertyError{t.respell(key), fmt.Errorf(format, args...)})
}

func (t *translation) missing(key string) {
	if keys := slices.Collect(maps.Keys(t.properties)); len(keys) > 0 {
		// A typo is reported by itself, except where the class is not known.
		if typed := suggest.Nearest(key, keys); t.server == "" && strings.Contains(typed, "class") && typed != key {
			t.fail(typed, "Tailrace supports no such property: did you mean %s?", t.respell(key))
			return
		}
	}
	t.fail(key, "it is missing: add it")
}

func (t *translation) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// option gives the feed an option that was made of a property.
func (t *translation) option(key, value, property string) {
	t.With, t.Origins[key] = append(t.With, key+"="+value), t.respell(property)
}

// pass makes options of the properties that have the same names, unless they are empty.
func (t *translation) pass(keys ...string) {
	for _, key := range keys {
		t.passAs(key, key)
	}
}

func (t *translation) passAs(option, property string) {
	if value := t.raw(property); value != "" {
		t.option(option, value, property)
	}
}
