package debezium

import (
	"cmp"
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// kind is all that transforms can tell of a table's message.
type kind uint8

const (
	hasBefore kind = 1 << iota
	hasAfter
	hasOtherKey
	isTombstone
	kindCount
)

func kindOf(ev event) (k kind) {
	for i, image := range [...][]change.Value{ev.before, ev.after, ev.otherKey} {
		if image != nil {
			k |= 1 << i
		}
	}
	return k
}

// shapes is what the transforms make of a table's messages. Each kind is planned when it first occurs, so that
// a transform fails only where it would in Kafka Connect.
type shapes struct {
	namePrefix string
	key        connect.Schema
	columns    []connect.Schema
	// value is set in place of columns for logical messages.
	value  connect.Schema
	byKind [kindCount]*shape
}

// shape is how the messages of one kind are written.
type shape struct {
	// plan is the table's, with the topic and the schemas that the transforms give.
	plan
	dropped bool
	// key and value are nil where they are written as without transforms.
	key, value *output
	headers    []writer
}

func columnNodes(from chain.Origin, columns []connect.Schema) []chain.Node {
	nodes := make([]chain.Node, len(columns))
	for i, c := range columns {
		nodes[i] = chain.Node{Schema: c, From: from, Index: i}
	}
	return nodes
}

// describe returns a message of a table as Debezium hands it to the first transform.
func (s *shapes) describe(topic string, k kind, rest []connect.Schema) chain.Record {
	r := chain.Record{Topic: topic}
	if len(s.key.Fields) > 0 && k&(hasBefore|hasAfter) != 0 {
		r.Key = &chain.Node{Schema: s.key, Members: columnNodes(chain.KeyColumn, s.key.Fields)}
		r.Key.Fields = nil
	}
	if s.value.Type != "" {
		r.Value = new(chain.Describe(s.value, int(payloadPart)))
		return r
	}
	r.Change = &chain.Node{Schema: connect.Schema{Type: "struct", Name: s.namePrefix + "Envelope", Version: 2}}
	for i, name := range []string{"before", "after"} {
		image := chain.Node{Schema: imageSchema(s.namePrefix, nil).As(name), Members: columnNodes(chain.Before+chain.Origin(i), s.columns)}
		if k&(hasBefore<<i) == 0 {
			image = image.Nulled()
		}
		r.Change.Members = append(r.Change.Members, image)
	}
	for _, field := range rest {
		r.Change.Members = append(r.Change.Members, describeMember(field))
	}
	if k&isTombstone == 0 {
		r.Value = r.Change
	}
	if k&hasOtherKey != 0 {
		r.Headers = []chain.Node{{Schema: connect.Required("struct", otherKeyHeader(k&hasAfter == 0))}}
	}
	return r
}

func (e *encoder) shapeOf(p *plan, k kind) (_ *shape, err error) {
	s := p.shapes
	if s.byKind[k] != nil {
		return s.byKind[k], nil
	}
	rest := e.envelopeRest()
	if e.config.Readable {
		rest = append(rest, eventID)
	}
	original := s.describe(p.route.Topic, k, rest)
	r, sh := original, &shape{plan: *p}
	if err := e.transform(&r, original, sh); err != nil {
		return nil, err
	}
	sh.route.Topic = r.Topic
	switch {
	case s.value.Type != "":
		sh.subjects = e.newSubjects(r.Topic, s.key, s.value, &e.server.Database)
	case sh.value == nil && !sh.dropped:
		e.planEnvelope(&sh.plan, cmp.Or(r.NamePrefix, s.namePrefix), s.key, s.columns)
	case e.config.Avro.Keys:
		sh.subjects.key = avro.KeyOf(r.Topic, avro.FromConnect(s.key))
	}
	s.byKind[k] = sh
	return sh, nil
}

var errReshapedEvent = errors.New("a CloudEvent is made of the whole envelope, and a transform changes that: leave the transform out, or use --format debezium")

// transform runs the chain, and plans what it has changed.
func (e *encoder) transform(r *chain.Record, original chain.Record, sh *shape) (err error) {
	if err := e.chain.Apply(r); err != nil || r.Dropped {
		sh.dropped = true
		return err
	}
	c := &e.config
	if r.Key != original.Key || c.KeyConverter != "" || r.Key == nil {
		if sh.key, err = e.newOutput(r.Key, &sh.Plan, r.Topic, true); err != nil {
			return err
		}
	}
	if r.Value != original.Value && r.Value != r.Change || c.ValueConverter != "" || r.Value == nil {
		if e.events != nil && !r.Value.IsNull() {
			return errReshapedEvent
		} else if sh.value, err = e.newOutput(r.Value, &sh.Plan, r.Topic, false); err != nil {
			return err
		}
	}
	for _, header := range r.Headers[len(original.Headers):] {
		sh.headers = append(sh.headers, newWriter(&header, &sh.Plan, false))
	}
	return nil
}

// encodeTransformed is encodeEvent for a feed with transforms.
func (e *encoder) encodeTransformed(row *change.Row, ev event) error {
	table, k := e.plan, kindOf(ev)
	e.current.start(row, ev)
	e.notes.Start(&table.Plan, row, ev.after)
	err := e.addShaped(table, k)
	if err == nil && ev.op == change.Delete && e.config.Tombstones && !e.valuesOnly {
		err = e.addShaped(table, k|isTombstone)
	}
	if e.plan = table; errors.Is(err, connect.ErrNotBoolean) {
		return e.encodeWidened(row, ev)
	}
	e.count.Events++
	e.count.TableEvents++
	return err
}

func (e *encoder) addShaped(table *plan, k kind) error {
	sh, err := e.shapeOf(table, k)
	if err != nil || sh.dropped {
		return err
	}
	out, row, ev := e.out, e.current.row, e.current.event
	m := change.Message{Topic: sh.route.Topic, KeyForm: sh.subjects.key.Form(), Headers: change.Range{Start: len(out.Headers)}}
	if e.plan = &sh.plan; sh.value == nil {
		err = e.addValue(&m, row, ev)
	} else {
		err = e.addShapedValue(&m, sh.value)
	}
	if err != nil {
		return err
	} else if e.valuesOnly {
		m.Headers = change.Range{}
		out.List = append(out.List, m)
		return nil
	}
	if sh.key == nil {
		m.Key, err = e.addKey(ev.keyed())
	} else {
		err = e.addShapedKey(&m, sh.key)
	}
	if err == nil {
		err = e.place(&m, ev)
	}
	if err == nil {
		err = e.addShapedHeaders(sh)
	}
	if k&isTombstone != 0 {
		m.Role = change.RoleTombstone
	} else {
		e.addNotes()
	}
	m.Headers.End = len(out.Headers)
	if err == nil {
		out.List = append(out.List, m)
	}
	return err
}

// sendTransformed is trySend for a feed with transforms. The value is not closed yet.
func (e *encoder) sendTransformed(s *stream, key, values []byte, millis int64, identify func([]byte) []byte) (err error) {
	if s.shape == nil {
		if err = e.shapeStream(s); err != nil {
			return err
		}
	}
	sh, out, texts := s.shape, e.out, &e.current.texts
	if sh.dropped {
		return nil
	}
	e.current.rendered, e.notes = allParts, connect.Notes{}
	texts[keyPart] = append(append(append(jsonw.Name(append(texts[keyPart][:0], '{'), s.key.Fields[0].Field), ':'), key...), '}')
	if sh.value == nil {
		values = e.close(values)
	} else {
		texts[payloadPart] = append(texts[payloadPart][:0], values[len(out.Values)+len(s.valueStart):]...)
		if values, _, err = e.appendOutput(out.Values, sh.value); err != nil {
			return err
		}
	}
	first := len(out.Headers)
	if err = e.trySend(s, key, values, millis, identify); err != nil {
		return err
	}
	m := &out.List[len(out.List)-1]
	if sh.value != nil {
		m.ValueForm = sh.value.form
	}
	if e.valuesOnly {
		return nil
	} else if sh.key != nil {
		err = e.addShapedKey(m, sh.key)
	}
	err = errors.Join(err, e.addShapedHeaders(sh))
	m.Headers = change.Range{Start: first, End: len(out.Headers)}
	return err
}

func (e *encoder) shapeStream(s *stream) error {
	original := chain.Record{
		Topic: s.topic, FirstPartition: s.partition == firstPartition,
		Key: new(chain.Describe(s.key, int(keyPart))), Value: new(chain.Describe(s.value, int(payloadPart))),
	}
	r, sh := original, new(shape)
	if err := e.transform(&r, original, sh); err != nil {
		return err
	}
	s.shape, s.topic, s.subjects = sh, r.Topic, e.newSubjects(r.Topic, s.key, s.value, nil)
	if sh.key != nil {
		s.subjects.key = nil
	}
	if sh.value != nil {
		s.subjects.value = nil
	}
	return nil
}
