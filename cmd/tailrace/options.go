package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/format/outbox"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
	"github.com/tailrace-cdc/tailrace/sink/lines"
	"github.com/tailrace-cdc/tailrace/source/mysql"
	"github.com/tailrace-cdc/tailrace/source/postgres"
	"github.com/tailrace-cdc/tailrace/transform"
)

// settings is what --with can set.
type settings struct {
	surroundings
	format    formatSetup
	transform transform.Config
	heartbeat time.Duration
	lines     lines.Layout
	kafka     kafka.Config
	postgres  postgres.Config
	mysql     mysql.Config
	timeout   time.Duration
	copy      copySettings
	outbox    outboxSettings
	incidents incidentSettings
	takeover  takeoverSettings
	chain     transformSettings
	topics    topicGroups
	// prefix begins the names of topics and schemas.
	prefix string
	// listed holds the change.ListItems that narrow tables.
	listed []string
	// sources and sinks have each kind's setup, by its name.
	sources map[string]setup[change.Source]
	sinks   map[string]setup[change.Sink]
	// tables holds the globs of --tables and of any outbox.
	tables []string
	// claims says that large records go to a claim check.
	claims bool
	// valuesOnly says, once the options are applied, that the sink takes no keys or headers.
	valuesOnly bool
	// inAvro says, once the format is built, that some of it is Avro.
	inAvro bool

	// source and sink are the kinds that the feed has, such as postgres and kafka.
	source, sink string
	// origins has the connector's property that an option was made of, by the option's key.
	origins map[string]string
	// blanks holds what the key of the option being set has for its N, ALGORITHM and SALT.
	blanks []string
}

func newSettings(f format, feed string) *settings {
	s := &settings{surroundings: ownSurroundings(), prefix: feed, lines: lines.Values, kafka: kafka.Config{Compression: kafka.DefaultCompression}, timeout: change.DefaultTimeout}
	s.outbox.Config = outbox.Defaults(feed)
	s.format = f.setUp(s, feed)
	s.sources, s.sinks = setUpAll(sources, s), setUpAll(sinks, s)
	return s
}

// option is one KEY of --with.
type option struct {
	key string
	// only lists the sources or sinks that it applies to. If it is empty, it applies to all.
	only  string
	value value
	// meaning is a line of Markdown, for --help and docs/reference.md.
	meaning string
}

// value describes and stores an option's value.
type value struct {
	form string
	set  func(string) error
	// usual is the default, in Markdown, or "" if there is none.
	usual string
}

func (s *settings) options() []option {
	options := slices.Concat(s.format.options, routeOptions(s.format.routes), s.listOptions(), s.filterOptions(), s.claimOptions(), s.columnOptions(), s.copyOptions(), s.outboxOptions(), s.historyOptions(), s.incidentOptions(), s.takeoverOptions(), []option{
		{"lines", "- file webhook", oneOf(&s.lines, lines.Values, lines.Records),
			"Whether a line is a message's value, or a whole record with its topic, key and headers."},
		{"topic.prefix", "", topicPart(new(string)).byDefault("the feed's name"),
			"What the names of topics and schemas begin with."}, // see prefixOf
		s.timeoutOption(),
		{"delivery", "", either(&s.kafka.AtLeastOnce, "exactly-once", "at-least-once").byDefault("the best that the sink has"),
			"`at-least-once` serves Kafka brokers without transactions. Every other sink has only one."},
	})
	for _, kind := range sources {
		options = append(options, s.sources[kind.name].options...)
	}
	for _, kind := range sinks {
		options = append(options, s.sinks[kind.name].options...)
	}
	return append(options, s.topicOptions()...)
}

func (s *settings) timeoutOption() option {
	return option{"timeout", "", timeout(&s.timeout),
		"The silence after which a server or broker counts as lost."}
}

// apply sets the options of a feed with this source and sink.
func (s *settings) apply(with []string, source, sink string) error {
	return s.set(with, s.options(), source, sink)
}

func (s *settings) set(with []string, options []option, source, sink string) error {
	s.source, s.sink = source, sink
	for _, pair := range with {
		if err := s.setOne(pair, options); err != nil {
			return err
		}
	}
	for _, prepare := range []func() error{s.sources[source].prepare, s.sinks[sink].prepare} {
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
	}
	return cmp.Or(s.finishTopics(), s.finishFilters(source))
}

func (s *settings) setOne(pair string, options []option) error {
	key, text, hasValue := cutOption(pair)
	property := s.origins[key]
	o, err := s.find(key, options)
	if errors.Is(err, errOtherSink) && property != "" { // a connector is written for Kafka, and --to may say otherwise
		return nil
	} else if err != nil {
		return err
	}
	err = errBadValue
	if hasValue || strings.HasPrefix(o.value.form, "true|false") {
		err = o.value.set(text)
	}
	switch {
	case err != nil && property != "":
		return s.fault(key, err, o.value.form)
	case errors.As(err, new(explained)):
		return s.fault(o.key, err, "")
	case err != nil:
		return change.Configf("--with %s has a value that it cannot take: write %s=%s", secret.Mask(pair), o.key, o.value.form)
	case key == "delivery" && slices.Contains([]string{"-", "webhook", "nats"}, s.sink) && !s.kafka.AtLeastOnce:
		return change.Configf("--to %s cannot take back what it has written, so it is at-least-once: use --to file:PATH for exactly-once", s.sink)
	}
	return nil
}

// fault blames an option's value, or the property that it was made of.
func (s *settings) fault(key string, err error, form string) error {
	if !errors.As(err, new(explained)) {
		err = fmt.Errorf("it has a value that Tailrace cannot take: write %s", form)
	}
	if property := s.origins[key]; property != "" {
		return &definition.PropertyError{Property: property, Err: err}
	}
	return change.Configf("--with %s: %w", key, err)
}

// prefixOf reads topic.prefix ahead of the other options, since a format is set up with it.
func prefixOf(with []string, otherwise string) string {
	for _, pair := range slices.Backward(with) {
		if key, text, _ := cutOption(pair); key == "topic.prefix" {
			return text
		}
	}
	return otherwise
}

var errOtherSink = errors.New("leave it out")

// find returns the first option of that key which applies to the feed's source or sink.
func (s *settings) find(key string, options []option) (option, error) {
	var takers []string
	for _, o := range options {
		if o.match(key, &s.blanks) {
			only := strings.Fields(o.only)
			if len(only) == 0 || slices.Contains(only, s.source) || slices.Contains(only, s.sink) {
				return o, nil
			}
			takers = append(takers, only...)
		}
	}
	if takers == nil {
		return option{}, unknownOptionError(key, options)
	}
	advice := errors.New("leave it out")
	if slices.Contains(takers, "kafka") {
		advice = errOtherSink
	}
	return option{}, change.Configf("--with %s applies only to %s: %w", key, strings.Join(takers, " and "), advice)
}

// cutOption splits a --with. A key alone means KEY=true.
func cutOption(pair string) (key, text string, hasValue bool) {
	if key, text, hasValue = definition.CutOption(pair); !hasValue {
		text = "true"
	}
	return strings.TrimSpace(key), strings.TrimSpace(text), hasValue
}

// firstGiven returns the first key of some --with that is one of the options, or "".
func firstGiven(with []string, options []option) string {
	for _, pair := range with {
		key, _, _ := cutOption(pair)
		if slices.ContainsFunc(options, func(o option) bool { return o.match(key, new([]string)) }) {
			return key
		}
	}
	return ""
}

// messageOptions returns those that only shape or route messages.
func (s *settings) messageOptions() []option {
	return slices.Concat(s.format.options, routeOptions(s.format.routes), s.outboxOptions())
}

var keyBlanks = strings.NewReplacer(".N.", `\.(\d+)\.`, "ALGORITHM", `([^.]+)`, "SALT", `(.+)`, "OPTION", `(.+)`,
	"GROUP", `([^.]+)`, "SETTING", `(.+)`, "NAME", `([^.]+)`, "PROPERTY", `(.+)`, "TABLE", `(.+)`, ".", `\.`)

// match reports whether a key is the option's, and stores what it has in the blanks, which are the words in capitals.
func (o option) match(key string, blanks *[]string) bool {
	if o.key == strings.ToLower(o.key) {
		return key == o.key
	}
	found := regexp.MustCompile("^" + keyBlanks.Replace(o.key) + "$").FindStringSubmatch(key)
	if found != nil {
		*blanks = found[1:]
	}
	return found != nil
}

// spelledOtherwise holds Debezium's settings that Tailrace has under another name.
var spelledOtherwise = map[string]string{"bootstrap.servers": "--to", "database.hostname": "--from"}

func unknownOptionError(key string, options []option) error {
	if key == "slot.failover" {
		return change.Configf("--with slot.failover is not needed: from PostgreSQL 17 Tailrace makes its slot with FAILOVER by itself, so leave it out")
	}
	takers := slices.DeleteFunc(slices.Clone(formats), func(f format) bool {
		return !slices.ContainsFunc(f.allOptions(), func(o option) bool { return o.match(key, new([]string)) })
	})
	if len(takers) > 0 {
		return change.Configf("--with %s applies only to --format %s: leave it out", key, listFormats(takers))
	}
	var keys []string
	for _, o := range options {
		keys = append(keys, o.key)
	}
	meant := cmp.Or(spelledOtherwise[key], suggest.Nearest(key, keys))
	return change.Configf("--with %s is not an option: did you mean %s? tailrace run --help lists them all", secret.Mask(key), meant)
}
