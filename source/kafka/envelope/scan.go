package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	errNoRow = errors.New("its row is kept elsewhere, by a claim check or handle-key-only: have the producer send whole messages")
	errEvent = errors.New("it is a CloudEvent, which Tailrace does not read: have the producer write its plain envelope")
	errShape = errors.New("it is in none of the envelopes of Debezium, TiCDC and CockroachDB: leave out a topic that has something else, or rows " +
		"that Debezium has flattened, with !TOPIC in --from; for a changefeed's bare rows give --with source.envelope=bare or row")

	byteOrderMark = []byte("\uFEFF")
)

// latestMicros is the end of the year 2200, which bounds a commit time so that its nanoseconds can be counted.
const latestMicros = 7_289_654_400 * change.Second

// Scan describes a record in m. It changes nothing that is remembered.
func (d *Decoder) Scan(m *Message, r *kgo.Record) (err error) {
	*m = Message{Record: r, Key: bytes.TrimPrefix(r.Key, byteOrderMark), Value: bytes.TrimPrefix(r.Value, byteOrderMark), rewritten: m.rewritten[:0]}
	if m.isAvro = isFramed(m.Value); m.isAvro {
		if m.rewritten, m.schema, err = d.unframe(m.rewritten, m.Value); err != nil {
			return err
		}
		m.Value = m.rewritten
	}
	if start := len(m.rewritten); isFramed(m.Key) {
		if m.rewritten, _, err = d.unframe(m.rewritten, m.Key); err != nil {
			return err
		}
		m.Key = m.rewritten[start:]
	}
	if d.topic == nil || d.topic.name != r.Topic {
		d.topic = d.topicNamed(r.Topic)
	}
	reader := jsonw.NewReader(m.Value)
	switch {
	case len(m.Value) == 0:
	case !utf8.Valid(m.Value):
		return errors.New("its value is not UTF-8 text, and so not JSON")
	case reader.Open('{'):
		d.scanMembers(m, &reader, true)
	case !jsonw.IsNull(reader.Value()) && reader.Done():
		return errShape
	}
	if len(m.Value) > 0 && !reader.Done() {
		return errors.New("its value is not JSON, or is cut short")
	}
	err = d.classify(m)
	if m.Time <= 0 || m.Time > latestMicros {
		m.Time = min(max(r.Timestamp.UnixMilli(), 0), latestMicros/1000) * 1000
	}
	return err
}

func (d *Decoder) scanMembers(m *Message, r *jsonw.Reader, outermost bool) {
	for r.Next('}') {
		name := r.Name()
		switch {
		case outermost && string(name) == "payload" && r.Open('{'):
			d.scanMembers(m, r, false)
			continue
		case string(name) == "source" && r.Open('{'):
			for r.Next('}') {
				m.source.set(r.Name(), r.Value())
			}
		case outermost && !m.isAvro && string(name) == "schema", string(name) == "mysqlType":
			if m.schema = d.likelySchema(m); !r.Take(m.schema) {
				m.schema = r.Value()
			}
			continue
		default:
			value := r.Value()
			if string(name) == "payload" && jsonw.IsNull(value) {
				continue
			}
			m.set(name, value)
		}
		m.members++
	}
}

// likelySchema returns the last one of the message's table, if it has named that by now, or else of its topic.
func (d *Decoder) likelySchema(m *Message) []byte {
	t := d.topic.last
	if m.source.table != nil {
		t = d.tableOf(m)
	}
	if t == nil || t.Layout == nil {
		return nil
	}
	return t.Layout.schema
}

func (p *parts) set(name, value []byte) {
	switch string(name) {
	case "before", "old":
		p.before = value
	case "after", "data":
		p.after = value
	case "op":
		p.op = value
	case "id":
		p.id = value
	case "message":
		p.content = value
	case "ddl", "sql":
		p.statement = value
	case "tableChanges":
		p.tableChanges = value
	case "databaseName":
		p.databaseName = value
	case "updated":
		p.updated = value
	case "resolved":
		p.resolved = value
	case "topic":
		p.topic = value
	case "key":
		p.key = value
	case metaName:
		p.meta = value
	case "isDdl":
		p.isDDL = value
	case "type":
		p.action = value
	case "pkNames":
		p.keyNames = value
	case "_tidb":
		p.tidb = value
	case "database":
		p.source.database = value
	case "table":
		p.source.table = value
	case "es":
		p.source.millis = value
	case "status":
		p.status = value
	case "position":
		p.position = value
	case "ts_ms":
		p.millis = value
	case "json_nulls":
		p.jsonNulls = value
	case "specversion", "claimCheckLocation":
		p.refusedShape = name
	}
}

func (s *sourceBlock) set(name, value []byte) {
	switch string(name) {
	case "version":
		s.version = value
	case "connector", "origin":
		s.connector = either(s.connector, value)
	case "name":
		s.name = value
	case "db", "database_name":
		s.database = value
	case "schema", "schema_name":
		s.schema = value
	case "table", "table_name":
		s.table = value
	case "ts_ms":
		s.millis = value
	case "ts_us":
		s.micros = value
	case "snapshot":
		s.snapshot = value
	case "server_id":
		s.server = value
	case "file":
		s.file = value
	case "pos", "lsn":
		s.offset = value
	case "commit_ts", "ts_hlc":
		s.commit = value
	}
}

func (d *Decoder) classify(m *Message) error {
	if !begins(m.schema, '{') {
		m.schema = nil
	}
	isCockroach := string(m.source.connector) == `"cockroachdb"` && m.source.version == nil
	hasSource := m.source.connector != nil || m.source.table != nil || m.source.database != nil
	switch {
	case strings.HasSuffix(m.Topic, ".dead-letters") && bytes.HasPrefix(m.Value, []byte(`{"version":`)): // which a glob such as NAME.* takes in
	case m.meta != nil, d.config.Unwrapped != "", m.members == 0 && begins(m.Key, '['):
		return d.scanUnwrapped(m)
	case m.members == 0 && !begins(bytes.TrimSpace(m.Value), '{'), m.members == 0 && jsonw.IsNull(memberOf(m.Value, "payload")):
		m.Kind, m.Producer = Tombstone, Debezium
	case string(m.refusedShape) == "specversion":
		return errEvent
	case m.refusedShape != nil:
		return errNoRow
	case m.isDDL != nil:
		return d.scanCanal(m)
	case m.resolved != nil && m.members == 1, m.after != nil && (isCockroach || !hasSource && (m.op == nil || m.millis == nil)):
		return d.scanWrapped(m)
	case m.position != nil && m.statement != nil: // Debezium's schema history
	case hasSource && (m.op != nil || m.statement != nil || m.tableChanges != nil):
		return d.scanDebezium(m)
	case m.id != nil && (string(m.status) == `"BEGIN"` || string(m.status) == `"END"`), m.millis != nil && m.members == 1:
	default:
		return errShape
	}
	return nil
}

// logicalBits is the width of the counter in one of TiDB's timestamps, below its milliseconds.
const logicalBits = 18

func (d *Decoder) scanDebezium(m *Message) error {
	s := &m.source
	switch m.Producer, m.Dialect = Debezium, change.MySQL; {
	case string(s.connector) == `"mariadb"`:
		m.Dialect = change.MariaDB
	case string(s.connector) == `"postgresql"`, len(textOf(s.schema)) > 0:
		m.Dialect = change.Postgres
	}
	if m.Time = int64(count(s.micros)); m.Time == 0 {
		m.Time = int64(count(s.millis)) * 1000
	}
	m.Place.Origin = crc32.ChecksumIEEE(s.name) ^ uint32(count(s.server))
	if string(s.connector) == `"TiCDC"` {
		m.Producer, m.Place.Major = TiCDC, count(s.commit)
		m.Stamped = m.Place.Major > 0
	} else {
		file := textOf(s.file)
		m.Place.Major, m.Place.Minor = count(file[bytes.LastIndexByte(file, '.')+1:]), count(s.offset)
	}
	if m.isOurs() {
		m.ID = m.id
	}
	switch m.Kind = Change; string(m.op) {
	case `"c"`:
		m.Op = change.Insert
	case `"r"`:
		m.Op = change.Read
	case `"u"`:
		m.Op = change.Update
	case `"d"`:
		m.Op = change.Delete
	case `"t"`:
		m.Kind = Truncate
	case `"m"`:
		if m.Kind = Logical; m.content == nil {
			m.Kind = Watermark
		}
		return nil
	case "":
		return d.scanSchemaChange(m)
	default:
		return fmt.Errorf("its op is %.20s, which is none of c, r, u, d, t and m", m.op)
	}
	if m.Table = d.tableOf(m); m.Table.Name == "" {
		return errors.New("its source block names no table")
	}
	return nil
}

// isOurs reports whether Tailrace has written the message in its json or debezium format. It lists its padding.
func (m *Message) isOurs() bool { return bytes.HasSuffix(m.source.version, []byte(`.Tailrace"`)) }

var canalOps = map[string]change.Op{`"INSERT"`: change.Insert, `"INIT"`: change.Read, `"UPDATE"`: change.Update, `"DELETE"`: change.Delete}

func (d *Decoder) scanCanal(m *Message) error {
	m.Producer, m.Dialect, m.Time = Canal, change.MySQL, int64(count(m.source.millis))*1000
	m.Place.Major = count(m.source.millis) << logicalBits
	d.notes, _ = appendMembers(d.notes[:0], m.tidb)
	if stamp := count(either(valueOf(d.notes, "commitTs"), valueOf(d.notes, "watermarkTs"))); stamp > 0 {
		m.Place.Major, m.Stamped = stamp, true
	}
	switch {
	case len(textOf(valueOf(d.notes, "claimCheckLocation"))) > 0, string(valueOf(d.notes, "onlyHandleKey")) == "true":
		return errNoRow
	case string(m.isDDL) == "true":
		return d.scanSchemaChange(m)
	case string(m.action) == `"TIDB_WATERMARK"`:
		m.Kind = Watermark
		return nil
	case string(m.action) == `"QUERY"`, string(m.action) == `"HEARTBEAT"`, string(m.action) == `"MHEARTBEAT"`:
		return nil
	}
	m.Kind, m.Op, m.Table = Change, canalOps[string(m.action)], d.tableOf(m)
	switch {
	case m.Op == 0:
		return fmt.Errorf("its type is %.20s, which is none of INSERT, UPDATE and DELETE", m.action)
	case m.Table.Name == "":
		return errors.New("it names no table")
	}
	return nil
}
