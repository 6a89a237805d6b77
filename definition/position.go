package definition

import (
	"cmp"
	"strings"
)

// position says where the connector keeps its place, so that the feed can take turns with it.
func (t *translation) position() {
	t.option("connector.name", cmp.Or(t.raw("connector.name"), t.raw("name"), "*"), cmp.Or(t.first("connector.name"), "name"))
	// A served connector has no flags with which to answer a refusal. Debezium passes over these properties.
	t.pass("takeover", "connector.stopped")
	offsets := t.store("offset.storage")
	switch topic := cmp.Or(t.first("offsets.storage.topic", "offset.storage.topic"), "offset.storage.topic"); {
	case offsets == inKafka, offsets == unsaid && t.raw("offset.storage.file.filename") == "":
		t.passAs("offset.storage.topic", topic)
	case offsets != elsewhere:
		t.pass("offset.storage.file.filename")
	}
	t.ignoreRest("offset.storage.", "offsets.storage.")
	if t.isPostgres() {
		t.slot()
	} else {
		t.history()
	}
	t.ignoreRest("schema.history.internal", "database.history")
}

func (t *translation) history() {
	prefix := "schema.history.internal"
	if t.under(prefix) == nil { // Debezium 1's
		prefix = "database.history"
	}
	switch t.store(prefix) {
	case inFile:
		t.passAs("schema.history.internal.file.filename", prefix+".file.filename")
	case inKafka, unsaid:
		t.passAs("schema.history.internal.kafka.topic", prefix+".kafka.topic")
	}
}

func (t *translation) slot() {
	t.option("slot.name", cmp.Or(t.raw("slot.name"), "debezium"), "slot.name")
	key := "connector.publication"
	disabled := t.choice("publication.autocreate.mode", "all_tables", "filtered", "no_tables", "disabled") == "disabled"
	if viaRoot := t.choice("publish.via.partition.root", "false", "true") == "true"; disabled || viaRoot {
		key = "publication.name"
	}
	t.option(key, cmp.Or(t.raw("publication.name"), "dbz_publication"), "publication.name")
	if plugin := t.choice("plugin.name", "decoderbufs", "pgoutput"); plugin != "pgoutput" {
		t.note("%s: Tailrace reads only pgoutput, so it cannot take over a slot that %s has made", t.respell("plugin.name"), plugin)
	}
}

// storage is where a class keeps offsets or a schema history.
type storage int

const (
	unsaid storage = iota
	inKafka
	inFile
	elsewhere
)

func (t *translation) store(key string) storage {
	class := t.value(key)
	switch name := className(class); {
	case name == "":
		return unsaid
	case strings.HasPrefix(name, "Kafka"):
		return inKafka
	case strings.HasPrefix(name, "File"):
		return inFile
	case !strings.HasPrefix(name, "Memory"):
		t.option("connector.storage", class, key)
	}
	return elsewhere
}
