package shadow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
)

// message is a record of either side's.
type message struct {
	topic      string
	key, value []byte
	headers    map[string]string
	// framedKey is a key in Avro as it was sent.
	framedKey []byte
	// placement is Tailrace's, and partition and offset are Debezium's.
	placement change.Partition
	partition int32
	offset    int64

	// order rises along its side's log: a count for Tailrace, and the record's time for Debezium.
	order   int64
	arrived time.Time
	settled bool

	// content is the same for two that do not differ. change is, if it is not empty, for two of one change.
	content uint64
	change  string
	// committed is the source's time in milliseconds, or 0.
	committed int64
	// leftOut marks a snapshot's row or a heartbeat.
	leftOut, deletes bool
	// bounds names the transaction that it begins or ends, and empty says that this has no events.
	bounds string
	empty  bool
}

// overhead is about what a message takes beside its bytes.
const overhead = 600

func (m *message) size() int {
	size := overhead + len(m.key) + len(m.value)
	for name, value := range m.headers {
		size += len(name) + len(value)
	}
	return size
}

type object = map[string]any

// document decodes a key or a value. What is not JSON stands as its text.
func document(data []byte) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.UseNumber(); data != nil && (!utf8.Valid(data) || decoder.Decode(&decoded) != nil || len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0) {
		return fmt.Sprintf("%+q", data)
	}
	return decoded
}

// parts returns a value without its volatile fields, and its schema if it has one.
func parts(data []byte) (schema, payload any) {
	payload = document(data)
	if o, _ := payload.(object); len(o) == 2 && o["schema"] != nil && member(o, "payload") != (absent{}) {
		schema, payload = o["schema"], o["payload"]
	}
	fields, _ := payload.(object)
	maps.DeleteFunc(fields, func(name string, _ any) bool { return volatileAdditions[name] })
	source, _ := fields["source"].(object)
	// An envelope and a schema change have their processing times. A row's own columns may have such names.
	if source["connector"] != nil {
		forgetTimes(fields)
		delete(source, "version")
		delete(source, "sequence")
	}
	return schema, payload
}

// volatileAdditions are those fields under the names that flattening gives them, as fields or as headers.
var volatileAdditions = map[string]bool{
	"__ts_ms": true, "__ts_us": true, "__ts_ns": true, "__version": true, "__sequence": true, "__source_version": true, "__source_sequence": true,
}

// addHeader leaves out those that name a Kafka Connect task.
func (m *message) addHeader(name string, value []byte) {
	if !volatileAdditions[name] && !strings.HasPrefix(name, "__debezium.context.") {
		if m.headers == nil {
			m.headers = map[string]string{}
		}
		if !utf8.Valid(value) {
			value = fmt.Appendf(nil, "%+q", value)
		}
		m.headers[name] += string(value)
	}
}

var seed = maphash.MakeSeed()

// identify works out what a message is matched by.
func (m *message) identify() {
	// A schema is most of a value, and both sides spell it alike, so it is only hashed.
	schema, rest, cut := bytes.Cut(m.value, []byte(`},"payload":`))
	if rest = bytes.TrimSuffix(rest, []byte("}")); !cut || !bytes.HasPrefix(schema, []byte(`{"schema":`)) {
		schema, rest = nil, m.value
	}
	inner, payload := parts(rest)
	fields, _ := payload.(object)
	source, _ := fields["source"].(object)
	if source["connector"] != nil {
		m.change = fmt.Sprintln(fields["op"], source["db"], source["schema"], source["table"], source["lsn"], source["file"], source["pos"], source["row"])
		m.deletes = fields["op"] == "d"
		millis, _ := source["ts_ms"].(json.Number)
		m.committed, _ = millis.Int64()
	}
	isHeartbeat := len(fields) == 1 && fields["ts_ms"] != nil && bytes.Contains(m.key, []byte("serverName"))
	m.leftOut = fields["op"] == "r" && fields["after"] != nil || fields["__op"] == "r" || isHeartbeat
	if id, _ := fields["id"].(string); fields["status"] == "BEGIN" || fields["status"] == "END" {
		m.bounds, m.empty = id, fields["event_count"] == json.Number("0")
		if xid, _, _ := strings.Cut(id, ":"); strings.Trim(xid, "0123456789") == "" { // PostgreSQL's goes on with the record's own LSN
			m.bounds = xid
		}
	}
	forgetCoarseTime(payload)
	var hash maphash.Hash
	hash.SetSeed(seed)
	_ = json.NewEncoder(&hash).Encode([]any{m.topic, m.key, m.value == nil, m.headers, maphash.Bytes(seed, schema), inner, payload}) // it came from JSON
	m.content = hash.Sum64()
}

// forgetCoarseTime leaves out the source's time for MySQL without GTIDs, where Debezium has only the statement's second.
func forgetCoarseTime(payload any) {
	fields, _ := payload.(object)
	if source, _ := fields["source"].(object); source["connector"] == change.MySQL && source["gtid"] == nil {
		forgetTimes(source)
	}
}

func forgetTimes(fields object) {
	for _, name := range [...]string{"ts_ms", "ts_us", "ts_ns"} {
		delete(fields, name)
	}
}

// mismatch is a place at which two documents differ.
type mismatch struct {
	path         []string
	ours, theirs any
}

// absent stands for a field that one side lacks.
type absent struct{}

// mismatches names the fields of a schema by their names and not by their places, so that one more does not shift the rest.
func mismatches(path []string, ours, theirs any) (found []mismatch) {
	a, aHas := members(ours)
	b, bHas := members(theirs)
	if aHas && bHas {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))))) {
			found = append(found, mismatches(append(slices.Clip(path), name), member(a, name), member(b, name))...)
		}
	}
	if found == nil && render(ours) != render(theirs) {
		found = []mismatch{{path, ours, theirs}}
	}
	return found
}

func members(v any) (object, bool) {
	list, isList := v.([]any)
	if !isList {
		o, isObject := v.(object)
		return o, isObject
	}
	o := object{}
	for i, element := range list {
		field, _ := element.(object)
		name, named := nameOf(field).(string)
		if !named {
			name = fmt.Sprint(i)
		}
		o[name] = element
	}
	return o, true
}

// nameOf returns a field's name, as Kafka Connect's schemas or Avro's have it.
func nameOf(field object) any { return cmp.Or(field["field"], field["name"]) }

func member(o object, name string) any {
	if v, has := o[name]; has {
		return v
	}
	return absent{}
}

func render(v any) string {
	if v == (absent{}) {
		return "nothing"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it came from JSON
	return strings.TrimSpace(text.String())
}

// brief cuts a text short for a report.
func brief(text string) string {
	const longest = 200
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}
