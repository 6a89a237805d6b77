package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/source/kafka"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
	"github.com/tailrace-cdc/tailrace/transform"
)

const kafkaSource = "kafka-source"

func setUpKafkaSource(s *settings) setup[change.Source] {
	c := &kafka.Config{Config: envelope.Config{Keys: map[change.TableName][]string{}}}
	d := &c.Config
	var registry avro.RegistryConfig
	return setup[change.Source]{
		options: slices.Concat([]option{
			{"source.envelope", kafkaSource, oneOf(&d.Unwrapped, envelope.Bare, envelope.Row),
				"The envelope of a changefeed, if it is one of these."},
			{"source.dialect", kafkaSource, oneOf(&c.Dialect, change.Postgres, change.MySQL, change.MariaDB).byDefault("that of the messages"),
				"The database in whose terms formats write. Without it, a mixture is refused."},
			{"source.key.columns", kafkaSource, custom("SCHEMA.TABLE:COLUMN,…;…", func(text string) error { return addKeys(d.Keys, text) }),
				"Keys that the messages do not name."},
			{"source.redeliveries", kafkaSource, either(&c.KeepRedeliveries, "drop", "keep"),
				"What becomes of a message that is proven to be a repeat."},
			{"source.binary.handling.mode", kafkaSource, oneOf(&d.Binary, "bytes", "base64", "base64-url-safe", "hex").byDefault("`bytes`"),
				"The Debezium connector's own `binary.handling.mode`."},
			{"source.unavailable.value.placeholder", kafkaSource, parsed("TEXT|hex:BYTES", &d.Placeholder, checkPlaceholder).byDefault("`__debezium_unavailable_value`"),
				"The Debezium connector's own `unavailable.value.placeholder`."},
			{"source.time.zone", kafkaSource, parsed("ZONE", &d.Zone, time.LoadLocation),
				"The zone of Canal-JSON's `TIMESTAMP` values, such as `Asia/Shanghai`. Without it they are times in no zone."},
			{"source.enum.numbers", kafkaSource, boolean(&d.EnumNumbers),
				"Whether to deliver Canal-JSON's number for an `ENUM` or `SET` whose labels the message lacks. Otherwise that stops the feed."},
			{"source.schema.registry.url", kafkaSource, text(&registry.URLs, "URL,…"),
				"The registry of Avro messages."},
		}, withPrefix("source.", registryLogin(&registry, kafkaSource)), securityOptions(&c.Cluster.Security, kafkaclient.Source.Prefix, kafkaSource)),
		prepare: func() error {
			if registry == (avro.RegistryConfig{}) {
				return nil
			}
			registry.Timeout, registry.UserInfo = s.timeout, cmp.Or(registry.UserInfo, s.getenv("SOURCE_SCHEMA_REGISTRY_USER_INFO"))
			client, err := s.renewingRegistry(registry, "source.", "schema.registry.url")
			if err == nil {
				d.Registry = client.SchemaByID
			}
			return err
		},
		build: func(f *feedFlags, config *feed.Config) (change.Source, error) {
			return s.buildKafkaSource(c, f, config)
		},
	}
}

func (s *settings) buildKafkaSource(c *kafka.Config, f *feedFlags, config *feed.Config) (_ change.Source, err error) {
	if undoes(*config) {
		return nil, change.Configf("an undo needs the changes in their exact order, which Kafka's partitions do not keep: read the database's own log")
	}
	// There is no table to look a value up in, so what a format would do by default is not to be had.
	if config.Transform.Unlogged == transform.LookUp {
		config.Transform.Unlogged = transform.Mark
	}
	c.URL, c.Cluster.Feed, c.Cluster.Timeout = f.From, f.Name, s.timeout
	c.Logger = s.logger
	c.Cluster.Security = s.renewing(c.Cluster.Security, kafkaclient.Source)
	if c.Tables, err = s.selection(); err != nil {
		return nil, err
	}
	if sink := s.kafkaSinkConfig(f); s.sink == "kafka" {
		if c.Output, err = sink.Cluster(); err != nil {
			return nil, err
		}
	}
	source, err := kafka.New(*c)
	if err != nil {
		return nil, err
	}
	makeHeadroom()
	s.kafka.CheckTopic = source.CheckOutput
	return source, nil
}

func addKeys(keys map[change.TableName][]string, text string) error {
	for rule := range strings.SplitSeq(text, ";") {
		table, columns, _ := strings.Cut(rule, ":")
		schema, name, _ := strings.Cut(strings.TrimSpace(table), ".")
		key := change.TableName{Schema: schema, Name: name}
		keys[key] = nil
		for column := range strings.SplitSeq(columns, ",") {
			if column = strings.TrimSpace(column); name == "" || column == "" {
				return errBadValue
			}
			keys[key] = append(keys[key], column)
		}
	}
	return nil
}

func checkPlaceholder(text string) (string, error) {
	if placeholder(new(string)).set(text) != nil {
		return "", errors.New("give the connector's own unavailable.value.placeholder: text, or hex: and pairs of digits")
	}
	return text, nil
}
