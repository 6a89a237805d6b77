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
	// keyStart ends with the field's name.
	keyStart, valueStart []byte
}

// firstPartition keeps all of a stream in order.
var firstPartition = change.Partition{By: change.ByNumber}

func (e *encoder) newStream(topic string, key, value connect.Schema) stream {
	keyStart := append(jsonw.Name(append(e.open(key), '{'), key.Fields[0].Field), ':')
	return stream{topic: route.Legal(topic), keyStart: keyStart, valueStart: e.open(value)}
}

// open returns the text before a payload, and close adds the text after it.
func (e *encoder) open(s connect.Schema) []byte {
	if !e.config.Schemas {
		return nil
	}
	return append(s.Append([]byte(`{"schema":`)), `,"payload":`...)
}

func (e *encoder) close(dst []byte) []byte {
	if !e.config.Schemas {
		return dst
	}
	return append(dst, '}')
}

// startValue returns the values with the start of another, which send takes back with its payload added.
func (e *encoder) startValue(s *stream) []byte { return append(e.out.Values, s.valueStart...) }

// send takes the key's field as JSON.
func (e *encoder) send(s *stream, key, values []byte) {
	out := e.out
	m := change.Message{Topic: s.topic, Partition: s.partition, Value: out.ExtendValues(e.close(values))}
	if !e.valuesOnly {
		keys := append(append(append(out.Keys, s.keyStart...), key...), '}')
		m.Key = out.ExtendKeys(e.close(jsonw.EscapeSurrogates(keys, len(out.Keys))))
	}
	out.List = append(out.List, m)
}

func (e *encoder) heartbeatStream() stream {
	s := e.newStream(e.config.HeartbeatPrefix+"."+e.config.Prefix,
		connect.Record("io.debezium.connector.common.ServerNameKey", connect.Required("string", "serverName")),
		connect.Record("io.debezium.connector.common.Heartbeat", connect.Required("int64", "ts_ms")))
	s.partition = firstPartition
	return s
}

func (e *encoder) encodeHeartbeat() {
	dst := jsonw.Int(append(e.startValue(&e.heartbeats), `{"ts_ms":`...), e.now.UnixMilli())
	e.send(&e.heartbeats, jsonw.Name(nil, e.config.Prefix), append(dst, '}'))
}
