package shadow

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

// Kind is a way in which Tailrace's messages differ from Debezium's.
type Kind string

// The kinds.
const (
	// Missing is a message of Debezium's that Tailrace would not send, and Extra one that only Tailrace would.
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Topic     Kind = "topic"
	Key       Kind = "key"
	Value     Kind = "value"
	Schema    Kind = "schema"
	Header    Kind = "header"
	Partition Kind = "partition"
)

// Difference is one finding. Long texts are cut short.
type Difference struct {
	Kind  Kind   `json:"kind"`
	Topic string `json:"topic"`
	Key   string `json:"key"`
	// Record is the partition and the offset of Debezium's, if there is one.
	Record string `json:"record,omitempty"`
	// Field is the path of what differs.
	Field    string `json:"field,omitempty"`
	Debezium string `json:"debezium"`
	Tailrace string `json:"tailrace"`
	// Known names a deliberate difference, as docs/compatibility.md does.
	Known string `json:"known,omitempty"`
}

func (m *message) difference(kind Kind, theirs bool) Difference {
	_, key := parts(m.key)
	d := Difference{Kind: kind, Topic: m.topic, Key: brief(render(key))}
	if theirs {
		d.Record = fmt.Sprintf("%d@%d", m.partition, m.offset)
	}
	return d
}

// alone describes a message that the other side lacks.
func alone(m *message, theirs, postgres bool) Difference {
	_, payload := parts(m.value)
	fields, _ := payload.(object)
	_, isSchemaChange := fields["tableChanges"]
	source, _ := fields["source"].(object)
	if source["connector"] != nil { // it would fill the line
		delete(fields, "source")
	}
	d, shown := m.difference(Extra, theirs), brief(render(payload))
	if d.Debezium, d.Tailrace = render(absent{}), shown; theirs {
		d.Kind, d.Debezium, d.Tailrace = Missing, d.Tailrace, d.Debezium
	}
	switch {
	case !theirs && fields["op"] == "t":
		d.Known = "TRUNCATE"
	case !theirs && isSchemaChange && postgres:
		d.Known = "schema changes of PostgreSQL"
	case theirs && isSchemaChange && source["snapshot"] != "false":
		d.Known = "tables that exist at the start"
	case theirs && m.empty:
		d.Known = "a transaction that touches no captured table"
	}
	return d
}

// compare returns how two messages of one change differ. The topic has so many partitions.
func compare(ours, theirs *message, partitions int, postgres bool) (found []Difference) {
	add := func(kind Kind, field, debezium, tailrace, known string) {
		d := theirs.difference(kind, true)
		d.Field, d.Debezium, d.Tailrace, d.Known = field, brief(debezium), brief(tailrace), known
		found = append(found, d)
	}
	if ours.topic != theirs.topic {
		add(Topic, "", theirs.topic, ours.topic, "")
	}
	if ours.content != theirs.content {
		if !bytes.Equal(ours.key, theirs.key) {
			field, debezium, tailrace := "", string(theirs.key), string(ours.key)
			if places := mismatches(nil, document(ours.key), document(theirs.key)); places != nil {
				field, debezium, tailrace = strings.Join(places[0].path, "."), render(places[0].theirs), render(places[0].ours)
			}
			add(Key, field, debezium, tailrace, "")
		}
		ourSchema, ourPayload := parts(ours.value)
		theirSchema, theirPayload := parts(theirs.value)
		forgetCoarseTime(ourPayload)
		forgetCoarseTime(theirPayload)
		switch {
		case ours.value == nil && theirs.value != nil && theirPayload == nil:
			add(Value, "", string(theirs.value), "a tombstone", "a flattened delete")
		case theirs.value == nil && ours.value != nil && ourPayload == nil:
			add(Value, "", "a tombstone", string(ours.value), "")
		default:
			for _, m := range mismatches(nil, ourSchema, theirSchema) {
				add(Schema, strings.Join(m.path, "."), render(m.theirs), render(m.ours), knownInSchema(m, postgres))
			}
		}
		for _, m := range mismatches(nil, ourPayload, theirPayload) {
			add(Value, strings.Join(m.path, "."), render(m.theirs), render(m.ours), knownInValue(m, theirSchema, postgres))
		}
		for _, m := range mismatches(nil, headersOf(ours), headersOf(theirs)) {
			known := ""
			if strings.HasPrefix(m.path[0], "__tailrace.padding") {
				known = "a column that was not logged"
			}
			add(Header, m.path[0], render(m.theirs), render(m.ours), known)
		}
	}
	if ours.row() != theirs.row() { // which explains another partition
		return found
	}
	if theirs.framedKey != nil { // the schemas are the same, so the registry would give Tailrace the id that Debezium has
		ours.key = theirs.framedKey
	}
	if at := ours.partitionAmong(partitions); at != theirs.partition {
		known := ""
		if ours.key == nil {
			known = "messages without a key"
		}
		add(Partition, "", fmt.Sprint(theirs.partition), fmt.Sprint(at), known)
	}
	return found
}

func headersOf(m *message) object {
	all := object{}
	for name, value := range m.headers {
		all[name] = value
	}
	return all
}

func (m *message) partitionAmong(partitions int) int32 {
	switch {
	case m.placement.By == change.ByNumber:
		return int32(m.placement.N)
	case m.placement.By == change.ByHash:
		return int32(m.placement.N % uint64(partitions))
	case m.key == nil || partitions == 1:
		return 0
	}
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic(m.topic).Partition(&kgo.Record{Key: m.key}, partitions))
}

const droppedColumn = "a type that Debezium does not know"

func isImage(name string) bool { return name == "before" || name == "after" }

func knownInSchema(m mismatch, postgres bool) string {
	if postgres && len(m.path) == 4 && isImage(m.path[1]) && m.theirs == (absent{}) {
		return droppedColumn
	}
	return ""
}

// knownInValue names only what the messages themselves prove.
func knownInValue(m mismatch, theirSchema any, postgres bool) string {
	switch {
	case m.ours == nil && len(m.path) > 0 && hasDefault(theirSchema, m.path[len(m.path)-1], render(m.theirs)):
		return "NULL in a column that has a default"
	case postgres && len(m.path) == 2 && isImage(m.path[0]) && m.theirs == (absent{}):
		return droppedColumn
	}
	return ""
}

// hasDefault looks all through a schema, since Avro's describes a row once and then refers to that.
func hasDefault(schema any, field, value string) bool {
	inner, _ := members(schema)
	if nameOf(inner) == field && render(inner["default"]) == value {
		return true
	}
	for _, part := range inner {
		if hasDefault(part, field, value) {
			return true
		}
	}
	return false
}
