// Package route chooses the topic and partition of a table's messages, once for all formats.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
)

// Rule says where rows go.
type Rule struct {
	Topic     Template
	Partition Partitioning
	// Columns goes with ByColumns.
	Columns []string
}

// Config is a feed's routing. A format makes it with its own defaults, and options change it before any Router is made.
type Config struct {
	// Rule is for the tables that no dispatcher matches, and for what a dispatcher leaves empty.
	Rule
	// KeyHash is that of ByKey. If it is empty, it is Murmur2.
	KeyHash       KeyHash
	Dispatchers   []Dispatcher
	CaseSensitive bool
	// Escape makes a name fit for a topic. If it is nil, characters are replaced as by Legal.
	Escape func(string) string
	// Unshared is a format's own template without {schema}, which is nobody's wish that tables of one name share a topic.
	Unshared Template

	// claims maps each topic in use to its claim, for all encoders.
	claims sync.Map
}

// claim is a table's hold on a topic. Tables with one source are meant to share it.
type claim struct {
	table  change.TableName
	source string
}

// Topics describes the naming of topics. Two Configs that give the same text send each table to the same topic.
func (c *Config) Topics() string {
	text := fmt.Sprintf("%q %t", c.Topic, c.CaseSensitive)
	for _, d := range c.Dispatchers {
		text += fmt.Sprintf(" %q %q", d.tables, d.Topic)
	}
	return text
}

func (c *Config) ruleOf(table change.TableName) Rule {
	for _, d := range c.Dispatchers {
		if !d.tables.Has(table, c.CaseSensitive) {
			continue
		}
		if d.Partition == "" {
			d.Partition, d.Columns = c.Partition, c.Columns
		}
		d.Topic = cmp.Or(d.Topic, c.Topic)
		return d.Rule
	}
	return c.Rule
}

// Router routes for one encoder.
type Router struct {
	config     *Config
	feed       string
	server     change.Server
	valuesOnly bool
	reserved   map[string]string
	scratch    []byte
}

// NewRouter returns the Router of a feed with this name. With valuesOnly it refuses nothing, since topics and
// partitions are then of no use.
func (c *Config) NewRouter(feed string, server change.Server, valuesOnly bool) *Router {
	return &Router{config: c, feed: feed, server: server, valuesOnly: valuesOnly, reserved: map[string]string{}}
}

// Reserve keeps tables from falling, by their names, into a topic of the format's own.
// The use completes the sentence "The table would share the topic with…", and names the fix.
func (r *Router) Reserve(topic, use string) { r.reserved[topic] = use }

// Topic returns a table's topic without claiming it, as for a schema change.
func (r *Router) Topic(table change.TableName) string {
	topic, _ := r.expand(r.config.ruleOf(table).Topic, table)
	return topic
}

// DefaultTopic returns the topic of what concerns no table: the template's if that is the same for all tables, and
// otherwise the feed's name.
func (r *Router) DefaultTopic() string {
	template := r.config.Topic
	if strings.Contains(strings.ReplaceAll(string(template), "{name}", ""), "{") {
		template = "{name}"
	}
	topic, _ := r.expand(template, change.TableName{})
	return topic
}

// Topics returns the tables' topics and the others, each once, for change.Messages.Topics.
func (r *Router) Topics(tables []change.TableName, others ...string) []string {
	topics := slices.Clone(others)
	for _, table := range tables {
		topics = append(topics, r.Topic(table))
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// ErrShared matches the refusal of two tables that would meet in one topic by accident.
var ErrShared = errors.New("although no template says so: give one of them another with --with dispatchers, or leave it out with --tables")

// Route plans a version of a table. It keeps two tables out of one topic, where each one's rows and tombstones would
// overwrite the other's, unless their template puts them there.
func (r *Router) Route(table *change.Table) (Route, error) {
	rule := r.config.ruleOf(table.TableName)
	topic, source := r.expand(rule.Topic, table.TableName)
	if r.valuesOnly {
		return Route{Topic: topic}, nil
	}
	if use, taken := r.reserved[topic]; taken && source != topic {
		return Route{}, fmt.Errorf("the table would share the topic %s with %s", topic, use)
	}
	owner, _ := r.config.claims.LoadOrStore(topic, claim{table.TableName, source})
	if owner := owner.(claim); owner.source != source {
		return Route{}, fmt.Errorf("tables %s and %s would share the topic %s, %w", owner.table, table.TableName, topic, ErrShared)
	}
	return r.planPartitions(topic, rule, table)
}

// Forget gives up the topic of a table that is dropped or renamed.
func (r *Router) Forget(table change.TableName) {
	topic, source := r.expand(r.config.ruleOf(table).Topic, table)
	r.config.claims.CompareAndDelete(topic, claim{table, source})
}
