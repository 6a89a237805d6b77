package nats

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/percent"
)

const (
	keyHeader = "Tailrace-Key"
	// reserved begins the headers that the server obeys. It looks no further than the first place where one's name
	// appears, so no value may have it either.
	reserved = "Nats-"
)

var (
	inID       = percent.Printable("")
	unreserved = strings.NewReplacer(reserved, "Nats%2D", "Tailrace-", "Tailrace%2D")
)

// record is one message for one subject.
type record struct {
	*change.Message
	of *change.Delivery
	// index is its place among the delivery's messages.
	index int
	to    *target
	// key and wide are its change.Delivery.OrderOf.
	key  uint64
	wide bool
	// after, unless it is 0, is the sequence number of a message that an earlier copy of this one came before, and
	// should have followed. It is part of the id.
	after uint64
}

// composer makes a record's message, which is good until the next.
type composer struct {
	feed    string
	message nats.Msg
	// Memory that is only kept for reuse.
	id     []byte
	values []string
}

// compose makes the server store the message only straight after the one with the id previous, if that is given.
func (c *composer) compose(r *record, previous string) (_ *nats.Msg, id string) {
	m, messages := &c.message, r.of.Messages
	clear(m.Header)
	m.Subject, m.Reply, m.Data, c.values = r.to.subject, "", messages.Value(r.Value), c.values[:0]
	id = c.identify(r)
	if c.add(nats.MsgIdHdr, id); previous != "" {
		c.add(nats.ExpectedLastMsgIdHdr, previous)
	}
	c.addData(keyHeader, messages.Key(r.Key))
	for _, header := range messages.Headers[r.Headers.Start:r.Headers.End] {
		name, value := percent.Token.Escape(header.Name), messages.Key(header.Value)
		switch attribute, isAttribute := strings.CutPrefix(name, "ce_"); {
		case isAttribute && value != nil: // CloudEvents' binding for NATS is not Kafka's
			c.add("ce-"+unreserve(attribute), unreserve(percent.Attribute.Escape(string(value))))
		case name == "" || name == "Status": // clients take the second for a notice from the server
			c.addData("%"+name, value)
		default:
			c.addData(unreserve(name), value)
		}
	}
	return m, id
}

// identify includes the feed's name, since feeds may share a stream.
func (c *composer) identify(r *record) string {
	if c.id = r.of.AppendID(append(append(c.id[:0], c.feed...), ':'), r.Message); r.Partition.By == change.EveryTopic {
		c.id = append(append(c.id, ':'), r.to.subject...)
	}
	if r.after > 0 {
		c.id = strconv.AppendUint(append(c.id, ":after:"...), r.after, 10)
	}
	return unreserve(inID.Escape(string(c.id)))
}

func unreserve(text string) string {
	if !strings.Contains(text, reserved) && !strings.HasPrefix(text, "Tailrace-") {
		return text
	}
	return unreserved.Replace(text)
}

// addData leaves out a null, and puts what a header cannot hold as it is in base 64, under another name.
func (c *composer) addData(name string, value []byte) {
	switch {
	case value == nil:
	case isPlain(value):
		c.add(name, string(value))
	default:
		c.add(strings.ReplaceAll(name+"-Base64", reserved, "Nats%2D"), base64.StdEncoding.EncodeToString(value))
	}
}

func isPlain(value []byte) bool {
	return utf8.Valid(value) && !bytes.ContainsFunc(value, unicode.IsControl) && len(bytes.TrimSpace(value)) == len(value) && !bytes.Contains(value, []byte(reserved))
}

func (c *composer) add(name, value string) {
	header, n := c.message.Header, len(c.values)
	if c.values = append(c.values, value); header[name] == nil {
		header[name] = c.values[n : n+1 : n+1]
	} else {
		header[name] = append(header[name], value)
	}
}
