package change

// Range is a run of a slice. A key or value without bytes is null, unless it is Empty.
type Range struct {
	Start, End int
}

// Empty is a key or value that has no bytes and is not null.
var Empty = Range{-1, -1}

// Header is a message header. Its Value is in Messages.Keys.
type Header struct {
	Name  string
	Value Range
}

// Message is one record for a topic.
type Message struct {
	Topic               string
	Key, Value, Headers Range
	Partition           Partition
	// Time is the record's timestamp, in milliseconds since 1970. With 0 it is the time of writing.
	Time               int64
	KeyForm, ValueForm Form
	Role               Role
	// Row counts, from 1, to the batch's row that gave the message. It is 0 if none did.
	Row uint32
	// Txn indexes the batch's Txns, for RoleEnd.
	Txn uint32
}

// Role tells apart the messages that one row, or one transaction, can give.
type Role uint8

// The roles.
const (
	// RoleMain is a row's own message or, without a row, a watermark or a heartbeat.
	RoleMain Role = iota
	// RoleTombstone follows a delete's own message.
	RoleTombstone
	// RoleBegin and RoleEnd mark a transaction's bounds. A begin has the Row that follows it.
	RoleBegin
	RoleEnd
	// RoleEvent is an outbox's event, whose key is not its row's.
	RoleEvent
)

// Form says what the bytes of a key or value are, for a sink that writes JSON.
type Form uint8

// The forms. JSON is on one line.
const (
	FormJSON Form = iota
	FormText
	FormBinary
)

// Partition says where a message goes. The zero Partition goes by the key.
type Partition struct {
	By Placement
	// N is the hash or the number.
	N uint64
}

// Placement is a way to choose among a topic's partitions.
type Placement uint8

// The placements.
const (
	// ByKey chooses as Kafka's Java producer does, but takes the first partition for a null key.
	ByKey Placement = iota
	// ByHash takes N modulo the number of partitions.
	ByHash
	// ByNumber takes partition N. It is an error if the topic has no such.
	ByNumber
	// EveryPartition sends a copy to each partition of the topic.
	EveryPartition
	// EveryTopic sends a copy to each partition of Messages.Topics, and of the topics that the sink remembers the
	// feed to have used. The message's Topic is ignored.
	EveryTopic
)

// Messages is an encoded batch.
type Messages struct {
	List []Message
	// Values holds the values in order, each followed by a newline, so that JSON can be written out as it is.
	Values  []byte
	Keys    []byte
	Headers []Header
	// Topics lists, each once, those that an EveryTopic message must reach even if they have had no other.
	Topics []string
}

// Key returns a key or header value, or nil for a null one.
func (m *Messages) Key(r Range) []byte { return r.of(m.Keys) }

// Value returns a value, or nil for a tombstone.
func (m *Messages) Value(r Range) []byte { return r.of(m.Values) }

func (r Range) of(data []byte) []byte {
	if r == Empty {
		return []byte{}
	} else if r.Start == r.End {
		return nil
	}
	return data[r.Start:r.End]
}

// ExtendKeys takes m.Keys with a key or header value appended to it, and returns the Range of what was appended.
func (m *Messages) ExtendKeys(keys []byte) Range {
	start := len(m.Keys)
	m.Keys = keys
	return Range{start, len(keys)}
}

// ExtendValues takes m.Values with a value appended to it, adds the newline, and returns the value's Range.
func (m *Messages) ExtendValues(values []byte) Range {
	start := len(m.Values)
	m.Values = append(values, '\n') //nolint:gocritic // values is m.Values, extended
	return Range{start, len(values)}
}

// AddHeader takes m.Keys with the header's value appended to it.
func (m *Messages) AddHeader(name string, keys []byte) {
	m.Headers = append(m.Headers, Header{name, m.ExtendKeys(keys)})
}

// Extent is how much a Messages holds.
type Extent struct{ messages, values, keys, headers int }

// Extent returns the place to which CutBack can return.
func (m *Messages) Extent() Extent {
	return Extent{len(m.List), len(m.Values), len(m.Keys), len(m.Headers)}
}

// CutBack takes out what has been added since.
func (m *Messages) CutBack(to Extent) {
	m.List, m.Values, m.Keys, m.Headers = m.List[:to.messages], m.Values[:to.values], m.Keys[:to.keys], m.Headers[:to.headers]
}

// Size is the number of encoded bytes.
func (m *Messages) Size() int { return len(m.Values) + len(m.Keys) }

// Capacity is the number of bytes held for keys and values.
func (m *Messages) Capacity() int { return cap(m.Values) + cap(m.Keys) }

// Reset empties m and keeps its memory.
func (m *Messages) Reset() {
	*m = Messages{m.List[:0], m.Values[:0], m.Keys[:0], m.Headers[:0], nil}
}
