package verify

import (
	"bytes"
	"errors"
	"slices"
)

// Kind is a way in which a sink's row is wrong.
type Kind string

// The kinds.
const (
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Different Kind = "different"
	// Doubtful is a row of which the sink does not show all.
	Doubtful Kind = "doubtful"
)

// Difference is good only during the call that reports it. An Extra row has not been in the source at any moment of
// the window, up to the last row that was noted.
type Difference struct {
	Table *Table
	Kind  Kind
	// Count is 1, or how many equal rows of a table without a key are missing or extra.
	Count int64
	// Columns names those that differ.
	Columns []string

	key       []byte
	hash      uint64
	partition int32
}

var errSharedKey = errors.New("several of its rows have the same key, so a sink holds only one of them: choose a unique key with message.key.columns")

// largestPart is how many bytes of facts are judged in memory. A larger part is sorted further, until only one busy key
// can be what makes it large.
const largestPart, deepestLevel = 2 << 20, 2

// judge holds the keys of one part.
type judge struct {
	tables []*Table
	report func(*Difference) error

	// slots is an open hash table of places in entries, counted from 1.
	slots      []uint32
	entries    []entry
	identities []byte
	cells      []cell
}

// entry is all that is known of a key.
type entry struct {
	table *Table
	hash  uint64
	// Its identity and its cells begin here: first the sink's, and then as many of the source's.
	identity, identitySize, cells int
	// inSink and inSource count its rows.
	inSink, inSource int64
	// surplus is the sink's over the source's, where the window has brought them closest.
	surplus int64
	weighed bool
	// mayLack says that the sink may not have the row after all, and unordered that its records are in no known order.
	mayLack, unordered bool
	// copied says that a copy has given the source's row, and recorded that the sink has had a record for it.
	copied, recorded bool
	last             place
}

func (j *judge) part(source, sink *pile, n int) error {
	if source.parts[n].size+sink.parts[n].size > largestPart && source.level < deepestLevel {
		return j.divide(source, sink, n)
	}
	j.entries, j.identities, j.cells = j.entries[:0], j.identities[:0], j.cells[:0]
	j.slots = append(j.slots[:0], make([]uint32, max(64, len(j.slots)))...)
	if err := errors.Join(sink.each(n, j.takeSinks), source.each(n, j.takeSources)); err != nil {
		return err
	}
	for i := range j.entries {
		if e := &j.entries[i]; e.table.Refusal() == nil {
			if err := j.conclude(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *judge) divide(source, sink *pile, n int) error {
	finerSource, finerSink := &pile{level: source.level + 1}, &pile{level: source.level + 1}
	defer finerSource.close()
	defer finerSink.close()
	err := errors.Join(source.each(n, finerSource.add), sink.each(n, finerSink.add))
	for n := 0; n < parts && err == nil; n++ {
		err = j.part(finerSource, finerSink, n)
	}
	return err
}

// slotOf returns a key's, or the free one that it would take. The hash's low bytes are the same throughout a part.
func (j *judge) slotOf(hash uint64, identity []byte) *uint32 {
	for i := hash >> 32; ; i++ {
		slot := &j.slots[i&uint64(len(j.slots)-1)]
		if *slot == 0 || j.entries[*slot-1].hash == hash && bytes.Equal(j.identityOf(&j.entries[*slot-1]), identity) {
			return slot
		}
	}
}

func (j *judge) identityOf(e *entry) []byte { return j.identities[e.identity:][:e.identitySize] }

// find returns a fact's entry, and its cells.
func (j *judge) find(f fact) (*entry, []byte) {
	if 2*len(j.entries) >= len(j.slots) {
		j.slots = make([]uint32, 2*len(j.slots))
		for i := range j.entries {
			*j.slotOf(j.entries[i].hash, j.identityOf(&j.entries[i])) = uint32(i + 1)
		}
	}
	identity, rest := f.split()
	slot := j.slotOf(f.hash(), identity)
	if *slot == 0 {
		t := j.tables[f.tableID()]
		j.entries = append(j.entries, entry{table: t, hash: f.hash(), identity: len(j.identities), identitySize: len(identity), cells: len(j.cells)})
		j.identities, j.cells = append(j.identities, identity...), append(j.cells, make([]cell, 2*t.width())...)
		*slot = uint32(len(j.entries))
	}
	return &j.entries[*slot-1], rest
}

func (j *judge) cellsOf(e *entry) (sink, source []cell) {
	n := e.table.width()
	return j.cells[e.cells:][:n], j.cells[e.cells+n:][:n]
}

// fold applies a fact to one side of an entry.
func fold(count *int64, cells []cell, v verb, data []byte) {
	switch v {
	case increase:
		*count++
	case decrease:
		*count--
	case remove:
		*count = 0
		clear(cells)
	default:
		*count = 1
		apply(cells, v, data)
	}
}

func (j *judge) takeSinks(f fact) error {
	e, data := j.find(f)
	cells, _ := j.cellsOf(e)
	if m := e.table.messages; m != nil {
		at := f.place()
		gone, maybe := m.truncated(at)
		// Only their times put the records of two partitions in order.
		elsewhere := e.recorded && at.partition != e.last.partition && !e.table.Keyless()
		if gone || elsewhere && at.time < e.last.time {
			return nil
		}
		e.unordered = at.time == e.last.time && (elsewhere || e.unordered)
		e.mayLack, e.last = maybe || e.mayLack && e.table.Keyless(), at
	} else if e.recorded && !e.table.Keyless() { // the table has lost its key, and has the row twice
		for i := range cells {
			cells[i] = foreign
		}
		return nil
	}
	e.recorded = true
	fold(&e.inSink, cells, f.verb(), data)
	return nil
}

func (j *judge) takeSources(f fact) error {
	e, data := j.find(f)
	v := f.verb() &^ late
	if f.verb()&late != 0 {
		j.weigh(e)
	}
	if v == read && e.copied {
		e.table.Refuse(errSharedKey)
	}
	e.copied = v == read || e.copied && v != remove
	_, cells := j.cellsOf(e)
	fold(&e.inSource, cells, v, data)
	return nil
}

// weigh compares the sink with the source as it stands at one moment of the window.
func (j *judge) weigh(e *entry) {
	if surplus := e.inSink - e.inSource; !e.weighed || max(surplus, -surplus) < max(e.surplus, -e.surplus) {
		e.surplus, e.weighed = surplus, true
	}
	if e.inSink == 0 || e.inSource == 0 {
		return
	}
	sink, source := j.cellsOf(e)
	for i, c := range source {
		switch {
		case sink[i] == matched:
		case c == sink[i] && c != hole, sink[i] == hole && e.table.isDefault(i, c):
			sink[i] = matched
		case c == hole, c == vague:
			sink[i] = vague
		}
	}
}

func (j *judge) conclude(e *entry) error {
	j.weigh(e)
	t := e.table
	t.Rows += e.inSource
	sink, _ := j.cellsOf(e)
	if e.surplus == 0 && (e.inSink == 0 || !slices.ContainsFunc(sink, func(c cell) bool { return c != matched })) || e.surplus > 0 && t.KeepsDeleted {
		return nil
	}
	d := &Difference{Table: t, Kind: Doubtful, Count: max(e.surplus, -e.surplus, 1), key: j.identityOf(e)[tableIDSize:], hash: e.hash, partition: e.last.partition}
	for i, c := range sink {
		if e.surplus == 0 && c > matched {
			d.Columns = append(d.Columns, t.Table.Columns[t.compared[i]].Name)
		}
	}
	tally := &t.Doubtful
	switch {
	case e.unordered, e.mayLack && e.surplus > 0:
	case e.surplus > 0:
		d.Kind, tally = Extra, &t.Extra
	case e.surplus < 0:
		d.Kind, tally = Missing, &t.Missing
	case d.Columns != nil:
		d.Kind, tally = Different, &t.Different
	}
	*tally += d.Count
	return j.report(d)
}
