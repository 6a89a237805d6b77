package nats

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's codes for a message that it has not stored.
const (
	accountIsFull   jetstream.ErrorCode = 10002
	serverIsFull    jetstream.ErrorCode = 10023
	messageTooLarge jetstream.ErrorCode = 10054
	wrongLastID     jetstream.ErrorCode = 10070
	storeFailed     jetstream.ErrorCode = 10077
	headersTooLarge jetstream.ErrorCode = 10097
)

// ack is the server's answer to one message.
type ack struct {
	seq       uint64
	duplicate bool
	refusal   *jetstream.APIError
}

func (a ack) is(code jetstream.ErrorCode) bool {
	return a.refusal != nil && a.refusal.ErrorCode == code
}

// manner is how an exchange publishes.
type manner uint8

const (
	// unchained messages are stored or refused each by itself.
	unchained manner = iota
	// chained ones are each stored only straight after the one before.
	chained
	// quiet is chained, with an ack for the last alone.
	quiet
)

// exchange publishes records without waiting, and then returns their acks, which are good until the next exchange. It
// ends a chain at a message that is over the server's limit, so there may be fewer acks than records.
func (w *writer) exchange(records []record, how manner) ([]ack, error) {
	w.acks = append(w.acks[:0], make([]ack, len(records))...)
	previous, awaited := "", 0
	for i := range records {
		m, id := w.composer.compose(&records[i], previous)
		if how != quiet || i == len(records)-1 {
			m.Reply = w.inbox + strconv.Itoa(i)
		}
		if err := w.conn.PublishMsg(m); errors.Is(err, nats.ErrMaxPayload) {
			w.acks[i].refusal = &jetstream.APIError{ErrorCode: messageTooLarge, Description: fmt.Sprintf("the server's max_payload is %d", w.conn.MaxPayload())}
			if how != unchained {
				w.acks = w.acks[:i+1]
				break
			}
		} else if err != nil {
			return nil, cmp.Or(context.Cause(w.alive), w.explain("publish to", err))
		} else if m.Reply != "" {
			awaited++
		}
		if how != unchained {
			previous = id
		}
	}
	return w.acks, w.await(awaited)
}

func (w *writer) await(count int) error {
	silence := time.NewTimer(w.config.Timeout)
	defer silence.Stop()
	for ; count > 0; count-- {
		var reply *nats.Msg
		select {
		case reply = <-w.replies:
		default:
			silence.Reset(w.config.Timeout)
			select {
			case reply = <-w.replies:
			case <-silence.C:
				return w.explain("publish to", fmt.Errorf("no ack has come for %s", w.config.Timeout))
			case <-w.alive.Done():
				return context.Cause(w.alive)
			}
		}
		i, err := strconv.Atoi(strings.TrimPrefix(reply.Subject, w.inbox))
		a, parseErr := parseAck(reply.Data)
		if err = cmp.Or(parseErr, err); err != nil {
			return w.explain("publish to", err)
		}
		// A second answer, from a subscriber that is no stream, must not pass for another message's.
		if i < 0 || i >= len(w.acks) || w.acks[i] != (ack{}) {
			return w.explain("publish to", errors.New("a message has had two answers"))
		}
		w.acks[i] = a
	}
	return nil
}

// parseAck reads {"stream":…,"seq":…,"duplicate":…}, or {"error":…}.
func parseAck(text []byte) (a ack, _ error) {
	if bytes.Contains(text, []byte(`"error"`)) {
		var answer struct{ Error *jetstream.APIError }
		if err := json.Unmarshal(text, &answer); err != nil || answer.Error != nil {
			return ack{refusal: answer.Error}, err
		}
	}
	_, rest, _ := bytes.Cut(text, []byte(`"seq":`))
	for rest = bytes.TrimLeft(rest, " "); len(rest) > 0 && rest[0] >= '0' && rest[0] <= '9'; rest = rest[1:] {
		a.seq = 10*a.seq + uint64(rest[0]-'0')
	}
	// A cluster may call a message a duplicate, without a number, of one that it has yet to store.
	if a.duplicate = bytes.Contains(rest, []byte(`"duplicate"`)); a.seq == 0 {
		return a, errors.New("no stream has taken the message")
	}
	return a, nil
}
