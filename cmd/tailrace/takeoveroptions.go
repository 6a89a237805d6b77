package main

import (
	"cmp"
	"regexp"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/source/postgres"
	"github.com/tailrace-cdc/tailrace/takeover"
)

// takeoverSettings say which Debezium connector a feed takes turns with.
type takeoverSettings struct {
	takeover.Connector
	off               bool
	slot, publication string
	// storage is the class of a store of the connector's that cannot be read.
	storage string
	signals takeover.SignalTopic
}

var validSlot = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func (s *settings) takeoverOptions() []option {
	t := &s.takeover
	return []option{
		{"connector.name", "postgres mysql", text(&t.Name, "NAME"),
			"The Debezium connector to take turns with, or `*` for whichever has the topic prefix."},
		{"takeover", "postgres mysql", either(&t.off, "true", "false"),
			"With `false`, the connector's offsets and history are ignored, and left alone."},
		{"connector.stopped", "postgres mysql", boolean(&t.Stopped),
			"Your word that the connector is stopped, where Tailrace cannot tell."},
		{"offset.storage.topic", "postgres mysql", text(&t.OffsetsTopic, "TOPIC").byDefault("looked for"),
			"The topic of a distributed worker's offsets."},
		{"offset.storage.file.filename", "postgres mysql", text(&t.OffsetsFile, "FILE"),
			"The offsets of a standalone worker or of Debezium Server."},
		{"schema.history.internal.kafka.topic", "mysql", text(&t.HistoryTopic, "TOPIC"),
			"The connector's schema history, in a topic."},
		{"schema.history.internal.file.filename", "mysql", text(&t.HistoryFile, "FILE"),
			"The connector's schema history, in a file."},
		{"connector.storage", "postgres mysql", text(&t.storage, "CLASS"),
			"A store of the connector's that Tailrace cannot read. It stops the feed unless `takeover` is `false`."},
		{"signal.kafka.topic", "kafka", text(&t.signals.Topic, "TOPIC"),
			"The topic of Debezium's signals."},
		{"signal.kafka.group.id", "kafka", text(&t.signals.Group, "GROUP").byDefault("`kafka-signal`"),
			"The group from whose offset a new feed reads that topic."},
		{"connector.publication", "postgres", text(&t.publication, "NAME"),
			"The publication that the connector's slot is read with. A feed that makes its own slot makes its own publication."},
		{"slot.name", "postgres", matching(&t.slot, validSlot, "use up to 63 small letters, digits and underscores").byDefault("the feed's name"),
			"The replication slot."},
	}
}

// shareSlot has a feed use the connector's slot or, for a rehearsal, a temporary copy of it.
func (s *settings) shareSlot(c *postgres.Config) {
	if c.Inherited = s.takeover.publication; c.Feed != "" {
		c.Feed = cmp.Or(s.takeover.slot, c.Feed)
	}
	if s.rehearsal != nil {
		c.Feed, c.StartSlot = "", postgres.SlotName(c.Feed)
	}
}

func (s *settings) configureTakeover(f *feedFlags, config *feed.Config) error {
	c := s.takeover.Connector
	c.Feed, c.Prefix, c.Rekeyed, c.Logger = f.Name, s.prefix, s.transform.Keys != nil, s.logger
	if s.sink == "kafka" {
		brokers := s.kafkaSinkConfig(f)
		cluster, err := brokers.Cluster()
		if err != nil {
			return err
		}
		c.Cluster = &takeover.Cluster{Cluster: cluster, Timeout: s.timeout}
		if signals := s.takeover.signals; signals.Topic != "" {
			signals.Cluster, signals.Prefix, signals.Group = c.Cluster, s.prefix, cmp.Or(signals.Group, "kafka-signal")
			config.Snapshots.Channel = signals
		}
	}
	switch {
	case s.rehearsal != nil:
		return s.rehearsal.configure(s, &c, config)
	case s.takeover.off, c.Name+c.OffsetsTopic+c.OffsetsFile+c.HistoryTopic+c.HistoryFile == "":
		return nil
	case s.takeover.storage != "":
		return s.fault("connector.storage", explainf("a connector's place can be taken over only from Kafka or a file: move it there; or, for a feed of its own, give --with takeover=false"), "")
	case c.Name == "" || f.Name == "":
		return change.Configf("a feed that takes over from a connector needs both their names: give --name and --with connector.name=NAME")
	case c.OffsetsTopic != "" && c.OffsetsFile != "", c.HistoryTopic != "" && c.HistoryFile != "":
		return change.Configf("a connector keeps its offsets in a topic or in a file, and so its schema history: give one of each")
	case c.Cluster == nil && c.OffsetsTopic+c.HistoryTopic != "":
		return change.Configf("the connector's topics are looked for at --to, which is not Kafka: give --to kafka://HOST:PORT; or, for a feed of its own, --with takeover=false")
	}
	config.Partner = &c
	return nil
}
