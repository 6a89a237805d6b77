package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// tally sums up the events that an engine delivered. Two engines that delivered the same rows have equal tallies.
type tally struct {
	schemas   bool // whether each message must carry its schema
	countOnly bool // leaves the digests zero, for they know only the table of orders
	byBuyer   bool // takes messages in any format for inserts of one order after another
	bytes     int
	operations
	before, after digest
}

// add counts one message's value.
func (t *tally) add(message []byte) error {
	if err := t.count(message); err != nil {
		return fmt.Errorf("bad event: %w, in …%s", err, message[max(0, len(message)-1000):])
	}
	return nil
}

func (t *tally) count(message []byte) error {
	if t.bytes += len(message); t.byBuyer {
		if t.inserts++; !bytes.Contains(message, fmt.Appendf(nil, "buyer%d@example.com", t.inserts)) {
			return fmt.Errorf("not that of order %d", t.inserts)
		}
		return nil
	}
	if t.total()%1000 == 0 && !json.Valid(message) {
		return errors.New("not JSON")
	}
	// In a schema these names are values, so no colon follows them.
	head, before, _ := bytes.Cut(message, []byte(`"before":`))
	_, after, _ := bytes.Cut(before, []byte(`"after":`))
	_, op, _ := bytes.Cut(after, []byte(`"op":`))
	if bytes.HasPrefix(head, []byte(`{"schema":{`)) != t.schemas {
		return fmt.Errorf("its shape is not that of schemas.enable=%t", t.schemas)
	}
	switch string(op[:scalarLength(op)]) {
	case `"c"`:
		t.inserts++
	case `"u"`:
		t.updates++
	case `"d"`:
		t.deletes++
	case `"r"`:
		t.reads++
	default:
		return errors.New("not an insert, update, delete or copied row")
	}
	if t.countOnly {
		return nil
	}
	was, beforeErr := digestImage(before)
	is, afterErr := digestImage(after)
	t.before += was
	t.after += is
	return errors.Join(beforeErr, afterErr)
}

// check compares the tally with what was done to a table that began empty and now has the given digest.
func (t *tally) check(done operations, table digest) error {
	if t.operations != done {
		return fmt.Errorf("delivered %+v, but the workload made %+v", t.operations, done)
	}
	if !t.byBuyer && t.after-t.before != table {
		return errors.New("the events' values do not add up to the table's")
	}
	return nil
}
