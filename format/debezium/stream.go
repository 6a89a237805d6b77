package debezium

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// stream is a topic that belongs to no table. Its key has one field, a string.
type stream struct {
	topic     string
	partition change.Partition
	// role is that of its next message.
	role change.Role
	// keyStart ends with the field's name.
	keyStart, valueStart []byte
	eventType            []byte
	subjects             subjects
	key, value           connect.Schema
	// shape is set by the first message of a feed with transforms.
	shape *shape
}

// firstPartition keeps all of a stream in order.
var firstPartition = change.Partition{By: change.ByNumber}

func (e *encoder) newStream(kind, topic string, key, value connect.Schema) stream {
	keyStart := append(jsonw.Name(append(openPayload(key, e.config.Schemas), '{'), key.Fields[0].Field), ':')
	topic = route.Legal(topic)
	return stream{
		topic: topic, key: key, value: value, keyStart: keyStart, valueStart: e.open(value), eventType: e.eventType(kind), subjects: e.newSubjects(topic, key, value, nil),
	}
}

// startValue returns the values with the start of another, which send takes back with its payload added.
func (e *encoder) startValue(s *stream) []byte { return append(e.out.Values, s.valueStart...) }

// send takes the key's field as JSON, and for a CloudEvent the time and a function that appends the id.
func (e *encoder) send(s *stream, key, values []byte, millis int64, identify func([]byte) []byte) {
	if e.failed == nil && e.transformed {
		e.failed = e.sendTransformed(s, key, values, millis, identify)
	} else if e.failed == nil {
		e.failed = e.trySend(s, key, e.close(values), millis, identify)
	}
}

func (e *encoder) trySend(s *stream, key, values []byte, millis int64, identify func([]byte) []byte) (err error) {
	out := e.out
	m := change.Message{Topic: s.topic, Partition: s.partition, Role: s.role, KeyForm: s.subjects.key.Form(), ValueForm: s.subjects.value.Form()}
	if e.batch.Heartbeat {
		m.Time = millis // which its id is made of
	}
	if s.subjects.value != nil {
		if values, err = e.avro.Replace(values, len(out.Values), s.subjects.value); err != nil {
			return err
		}
	}
	if e.events != nil {
		err = e.addStreamEvent(&m, s, values[len(out.Values):], millis, identify)
	} else {
		m.Value = out.ExtendValues(values)
	}
	if !e.valuesOnly && err == nil {
		keys := append(append(append(out.Keys, s.keyStart...), key...), '}')
		if keys = closePayload(jsonw.EscapeSurrogates(keys, len(out.Keys)), e.config.Schemas); s.subjects.key != nil {
			keys, err = e.avro.Replace(keys, len(out.Keys), s.subjects.key)
		}
		m.Key = out.ExtendKeys(keys)
	}
	out.List = append(out.List, m)
	return err
}

func (e *encoder) heartbeatStream() stream {
	s := e.newStream("Heartbeat", e.config.HeartbeatPrefix+"."+e.config.Prefix,
		connect.Record("io.debezium.connector.common.ServerNameKey", connect.Required("string", "serverName")),
		connect.Record("io.debezium.connector.common.Heartbeat", connect.Required("int64", "ts_ms")))
	s.partition = firstPartition
	return s
}

func (e *encoder) encodeHeartbeat() {
	dst := jsonw.Int(append(e.startValue(&e.heartbeats), `{"ts_ms":`...), e.now.UnixMilli())
	e.send(&e.heartbeats, jsonw.Name(nil, e.config.Prefix), append(dst, '}'), e.now.UnixMilli(), func(id []byte) []byte {
		return jsonw.Int(e.startEventID(id, ";heartbeat:"), e.now.UnixNano())
	})
}
