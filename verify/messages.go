package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// messages is the notation of a sink that has topics. The source's rows are encoded as the feed would, and both sides
// are then read alike, so no type's spelling is known here. A key is its JSON, without any schema.
type messages struct {
	sink    change.TopicMirror
	encoder change.Encoder
	topicOf func(change.TableName) string
	// sharers counts the captured tables of each topic.
	sharers map[string]int
	// repeats says that the sink may have a message twice.
	repeats bool

	// These belong to the goroutine that has the source's rows.
	batch  change.Batch
	out    change.Messages
	places []int
	ours   reader

	// These belong to the one that reads the sink.
	offsets change.Offsets
	theirs  reader
}

// tableMessages is what one message has shown of a table's.
type tableMessages struct {
	topic       string
	sharesTopic bool
	envelope    envelope
	key, value  wrapping
	origin      origin
	// names has the member of each cell, and members is the way back. keyNames is empty if a key is an array.
	names, keyNames [][]byte
	members         map[string]int
	// defaults has the JSON of each cell's, or nil.
	defaults [][]byte
	// keyLead and keyTail surround a key's content.
	keyLead, keyTail []byte
	// truncates has each partition's last, and truncateTime the time of the last of all.
	truncates    map[int32]int64
	truncateTime int64
}

// truncated reports whether a truncate has come after a record, or may have.
func (m *tableMessages) truncated(at place) (gone, maybe bool) {
	if m.truncates == nil {
		return false, false
	} else if offset, has := m.truncates[at.partition]; has {
		return at.offset < offset, false
	}
	return at.time < m.truncateTime, at.time == m.truncateTime
}

func newMessages(config Config, sink change.TopicMirror) (*messages, error) {
	topicOf, err := change.TopicsOf(config.Format, config.Server)
	if err != nil {
		return nil, err
	}
	m := &messages{
		sink: sink, encoder: config.Format.NewEncoder(config.Server, false), topicOf: topicOf,
		sharers: map[string]int{}, repeats: !config.Sink.Traits().Transactional, offsets: change.Offsets{},
	}
	for _, table := range config.Captured {
		m.sharers[topicOf(table)]++
	}
	return m, nil
}

// encodeOne returns the first message of a row whose one image is in m.batch, or nil if it has none.
func (m *messages) encodeOne(t *Table, op change.Op, image change.Image) (*change.Message, error) {
	b, row := &m.batch, change.Row{Table: t.Table, View: t.View, Op: op, After: image}
	if op == change.Delete {
		row.Before, row.After = image, change.Image{}
	}
	b.Rows, b.Txns = append(b.Rows[:0], row), append(b.Txns[:0], change.Txn{ID: b.Add([]byte("probe")), Copied: true})
	m.out.Reset()
	if err := m.encoder.Encode(b, &m.out); err != nil || len(m.out.List) == 0 {
		return nil, err
	}
	return &m.out.List[0], nil
}

// plan learns the layout from the message of a row of NULLs.
func (m *messages) plan(t *Table) error {
	m.batch = change.Batch{}
	nulls, values := m.batch.NewImage(len(t.Table.Columns))
	for i := range values {
		values[i].Kind = change.Null
	}
	if probe, err := m.encodeOne(t, change.Delete, nulls); probe == nil && err == nil {
		t.KeepsDeleted = true
	}
	probe, err := m.encodeOne(t, change.Read, nulls)
	if err != nil {
		return err
	} else if probe == nil {
		return errors.New("its rows give no messages")
	}
	key, value := slices.Clone(m.out.Key(probe.Key)), slices.Clone(m.out.Value(probe.Value))
	p := &tableMessages{topic: probe.Topic, key: wrappingOf(key), value: wrappingOf(value), sharesTopic: m.sharers[m.topicOf(t.Table.TableName)] > 1}
	t.messages, p.envelope = p, envelopeOf(p.value.open(value))
	ev := p.envelope.parse(p.value.open(value), true, new(sourceBlock))
	p.origin = ev.origin
	content, tail := cutValue(p.key.open(key))
	p.keyLead, p.keyTail = p.key.lead, tail
	p.key.lead, p.value.lead = nil, nil
	switch {
	case p.sharesTopic && p.origin.table == nil:
		return fmt.Errorf("it shares topic %s with another table, and its messages do not say whose they are", p.topic)
	case t.Keyless() && p.envelope == flat:
		return errors.New("it has no key, and its messages have no old rows")
	case t.Keyless() && m.repeats:
		return errors.New("it has no key, so a row that was delivered twice cannot be told from two equal ones")
	case p.envelope == canal && t.hidesKey():
		return errors.New("an option hides its key, and its messages have no other")
	}
	p.findColumns(t, ev.after, content)
	m.findDefaults(t)
	return nil
}

// findDefaults learns what a column holds in the rows whose messages are older than it.
func (m *messages) findDefaults(t *Table) {
	p := t.messages
	p.defaults = make([][]byte, len(p.names))
	image, values := m.batch.NewImage(len(t.Table.Columns))
	for i := range values {
		c := &t.Table.Columns[i]
		if values[i].Kind = change.Null; c.Default == nil || c.DefaultIsCall {
			continue
		}
		if v, err := m.batch.Parse(c, []byte(*c.Default)); err == nil {
			values[i] = v
		}
	}
	if probe, _ := m.encodeOne(t, change.Read, image); probe != nil {
		m.ours.split(p, m.ours.parse(t, &change.Record{Value: slices.Clone(m.out.Value(probe.Value))}).after)
		copy(p.defaults, m.ours.values)
	}
}

// findColumns goes by their names, or by their order where a format has adjusted those.
func (m *tableMessages) findColumns(t *Table, row, key []byte) {
	var all [][]byte
	for member := membersOf(row); member.next(); {
		all = append(all, member.name)
	}
	nameOf := func(column int) []byte {
		name := jsonw.Name(nil, t.Table.Columns[column].Name)
		if slices.ContainsFunc(all, func(other []byte) bool { return bytes.Equal(other, name) }) {
			return name
		} else if len(all) >= t.shown() && column < len(all) {
			return all[column]
		}
		return nil
	}
	m.members = map[string]int{}
	t.compared = slices.DeleteFunc(t.compared, func(column int) bool {
		name := nameOf(column)
		if name == nil {
			t.Uncompared = append(t.Uncompared, t.Table.Columns[column].Name)
			return true
		}
		m.members[string(name)], m.names = len(m.names), append(m.names, name)
		return false
	})
	for member := membersOf(key); member.next() && member.named && m.envelope != canal; {
		m.keyNames = append(m.keyNames, member.name)
	}
	for _, column := range t.Table.Key {
		if m.envelope == canal {
			m.keyNames = append(m.keyNames, nameOf(column))
		}
	}
}

func (m *messages) describe(b *change.Batch, tables []*Table, use func(int, fact) error) error {
	ours := change.Batch{Rows: m.batch.Rows[:0], Txns: b.Txns, Values: b.Values, Data: b.Data, Totals: b.Totals}
	m.places = m.places[:0]
	for i, t := range tables {
		if t != nil {
			ours.Rows, m.places = append(ours.Rows, b.Rows[i]), append(m.places, i)
		}
	}
	m.batch.Rows = ours.Rows
	m.out.Reset()
	if err := m.encoder.Encode(&ours, &m.out); err != nil {
		cause, isRow := errors.AsType[*change.RowError](err)
		if !isRow {
			return err
		}
		tables[m.places[cause.Row]].Refuse(fmt.Errorf("one of its rows cannot be encoded: %w", cause.Err))
		for i, t := range tables {
			if t != nil && t.Refusal() != nil {
				tables[i] = nil
			}
		}
		return m.describe(b, tables, use)
	}
	row := 0
	m.ours.use = func(f fact) error { return use(row, f.end()) }
	for i := range m.out.List {
		message := &m.out.List[i]
		if message.Row == 0 {
			continue
		}
		r := change.Record{Key: m.out.Key(message.Key), Value: m.out.Value(message.Value)}
		for _, h := range m.out.Headers[message.Headers.Start:message.Headers.End] {
			if change.IsPaddingHeader(h.Name) {
				r.Padded = m.out.Key(h.Value)
			}
		}
		row = m.places[message.Row-1]
		t := tables[row]
		ev := m.ours.parse(t, &r)
		if b.Rows[row].Op == change.Read { // not every format says so
			ev.op = change.Read
		}
		if err := m.ours.take(t, &r, &ev); err != nil {
			return err
		}
	}
	return nil
}

func (m *messages) readSink(ctx context.Context, tables []*Table, _ bool, use func(fact) error) error {
	byTopic := map[string][]*Table{}
	for _, t := range tables {
		byTopic[t.messages.topic] = append(byTopic[t.messages.topic], t)
	}
	var at place
	var topic string
	m.theirs.use = func(f fact) error { return use(f.at(at).end()) }
	return m.sink.ReadTopics(ctx, slices.Sorted(maps.Keys(byTopic)), m.offsets, func(r *change.Record) error {
		if r.Topic != topic {
			topic, tables = r.Topic, byTopic[r.Topic]
		}
		at = place{r.Partition, r.Offset, r.Time}
		ev := m.theirs.parse(tables[0], r)
		for _, t := range tables {
			switch p := t.messages; {
			case r.Elsewhere && (t.Keyless() || p.sharesTopic && ev.origin.table == nil):
				t.Refuse(fmt.Errorf("topic %s has claim checks that do not say which rows they stand for", topic))
			case !p.owns(ev.origin):
			case ev.op != change.Truncate:
				return m.theirs.take(t, r, &ev)
			case !t.IgnoresTruncates:
				if p.truncateTime = max(p.truncateTime, r.Time); p.truncates == nil {
					p.truncates = map[int32]int64{}
				}
				p.truncates[r.Partition] = r.Offset
			}
		}
		return nil
	})
}

// owns passes over the messages of other tables and feeds. In a shared topic a tombstone only follows a delete.
func (m *tableMessages) owns(o origin) bool {
	if o.table == nil {
		return !m.sharesTopic
	}
	agree := func(theirs, ours []byte) bool { return theirs == nil || ours == nil || bytes.Equal(theirs, ours) }
	return agree(o.table, m.origin.table) && agree(o.schema, m.origin.schema) && agree(o.feed, m.origin.feed)
}

func (*messages) name(_ *Table, key []byte) []byte {
	if jsonw.Valid(key) {
		return slices.Clone(key)
	}
	return jsonw.Name(nil, strconv.Quote(string(key)))
}
