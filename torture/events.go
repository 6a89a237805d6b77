package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// message is a value as a sink's reader finds it.
type message struct {
	// lane names a sequence of messages that keeps the log's order and has watermarks of its own, such as a partition.
	lane  string
	value []byte
}

// image is a row in an event, by column name. A column that was not logged is absent.
type image map[string]string

// event is a change or a watermark, in the terms that the formats share.
type event struct {
	lane  string
	op    op
	table string
	id    int64
	// identity is the same in a repeat of the event, and in no other.
	identity      string
	before, after image
	spelling      spelling
	// lookedUp are columns whose values may be newer than the event.
	lookedUp []string
	// clock is empty, or text that sorts.
	clock string

	// place counts the events before it, and step is the one that it has been found to deliver.
	place int
	step  *step
}

func (e *event) String() string { return string(e.op) + e.after["stamp"] }

// decode reads the formats json and cockroach. It returns nil for a message that is about no row.
func decode(m message, by spelling) (*event, error) {
	var value struct {
		Before, After     map[string]json.RawMessage
		Op                op
		ID                string
		Source            struct{ Table string }
		LookedUp          []string `json:"looked_up"`
		Topic             string
		Updated, Resolved string
	}
	if err := json.Unmarshal(m.value, &value); err != nil {
		return nil, violatef(damaged, "%v in the message %.300s", err, m.value)
	}
	e := &event{
		lane: m.lane, op: value.Op, table: value.Source.Table, identity: value.ID, spelling: by,
		before: imageOf(value.Before), after: imageOf(value.After), lookedUp: value.LookedUp,
	}
	switch {
	case value.Resolved != "":
		e.op, e.clock = watermark, value.Resolved
		return e, nil
	case by == byCockroach:
		e.op, e.table, e.clock = update, value.Topic, value.Updated
		if e.after == nil {
			e.op = remove
		} else if e.before == nil {
			e.op = insert
		}
	case e.op == "":
		return nil, nil
	case e.op == truncate:
		return e, nil
	}
	keyed := e.after
	if e.op == remove {
		keyed = e.before
	}
	// An image that is not whole may have only the tag.
	id := cmp.Or(keyed["id"], strings.TrimLeftFunc(keyed["tag"], func(r rune) bool { return !unicode.IsDigit(r) }))
	var err error
	if e.id, err = strconv.ParseInt(id, 10, 64); err != nil {
		return nil, violatef(damaged, "no key in the message %.300s", m.value)
	}
	if by == byCockroach {
		e.identity = fmt.Sprint(e.table, " ", e.id, " ", e.clock)
	}
	return e, nil
}

func imageOf(members map[string]json.RawMessage) image {
	if members == nil {
		return nil
	}
	columns := make(image, len(members))
	for name, member := range members {
		text := string(member)
		if text == "null" {
			text = null
		} else if member[0] == '"' {
			_ = json.Unmarshal(member, &text) // it has been read as JSON
		}
		columns[name] = text
	}
	return columns
}
