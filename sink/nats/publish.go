package nats

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	// shortChain is what follows a break, so that many breaks do not each send a whole round again.
	shortChain = 16
	fullPause  = 100 * time.Millisecond
)

// publisher keeps messages in order although any one of those in flight may be refused, by a full stream for one.
//
// In a stream that only this feed writes, each message names the one that it must follow, so nothing is stored after a
// refusal, and the stream has the log's order. Otherwise no key has two messages in flight.
type publisher struct {
	// shared says that a chain would break.
	shared      bool
	chainLength int
	// stored says that this connection has stored a message, so that the stream's last is none from before a crash.
	stored bool
	// full is since when the stream has had no room, or zero.
	full    time.Time
	warning rate.Sometimes

	// Memory that is only kept for reuse.
	wave   []record
	inWave map[uint64]bool
}

// publish returns once each record is stored or is among the dead letters. It overwrites them.
func (w *writer) publish(records []record) (err error) {
	for len(records) > 0 && err == nil {
		if w.shared {
			records, err = w.publishWave(records)
		} else {
			records, err = w.publishChain(records)
		}
	}
	return err
}

// publishChain publishes some of the first records, and returns the rest.
func (w *writer) publishChain(records []record) ([]record, error) {
	chain := records[:min(len(records), w.chainLength)]
	if w.stored && w.chainLength > shortChain {
		acks, err := w.exchange(chain, quiet)
		if err != nil {
			return nil, err
		}
		// The last is stored, so all before it are. If not, their own acks will say which.
		if last := acks[len(acks)-1]; last.refusal == nil && !last.duplicate {
			for i := range chain {
				chain[i].to.stream.order.note(&chain[i], ack{seq: last.seq - uint64(len(chain)-1-i)})
			}
			w.chainLength = min(2*w.chainLength, mostInFlight)
			return records[len(chain):], nil
		}
	}
	acks, err := w.exchange(chain, chained)
	if err != nil {
		return nil, err
	}
	for i, a := range acks {
		var settled bool
		switch {
		case i > 0 && a.is(wrongLastID):
			w.shared = !acks[i-1].duplicate
		case i > 0 && (a.is(messageTooLarge) || a.is(headersTooLarge)): // it may fit as a chain's first
		default:
			if settled, err = w.settle(&chain[i], a); err == nil && !settled {
				err = w.awaitRoom(&chain[i], a)
			}
		}
		if !settled || a.refusal != nil {
			if w.chainLength = shortChain; settled {
				i++
			}
			return records[i:], err
		}
	}
	w.chainLength = min(2*w.chainLength, mostInFlight)
	return records[len(chain):], nil
}

// publishWave publishes the first record of each key, and returns the rest.
func (w *writer) publishWave(records []record) ([]record, error) {
	records = w.takeWave(records)
	acks, err := w.exchange(w.wave, unchained)
	if err != nil {
		return nil, err
	}
	var again []record
	var last ack
	for i, a := range acks {
		if settled, err := w.settle(&w.wave[i], a); err != nil {
			return nil, err
		} else if !settled {
			again, last = append(again, w.wave[i]), a
		}
	}
	if again == nil {
		return records, nil
	}
	return append(again, records...), w.awaitRoom(&again[len(again)-1], last)
}

// takeWave moves to w.wave the records that must follow none of the others, and returns the others.
func (w *writer) takeWave(records []record) []record {
	if w.wave = w.wave[:0]; records[0].wide {
		for _, r := range records {
			if r.Message != records[0].Message {
				break
			}
			w.wave = append(w.wave, r)
		}
		return records[len(w.wave):]
	}
	clear(w.inWave)
	later := records[:0]
	for i, r := range records {
		if r.wide {
			return append(later, records[i:]...)
		}
		if w.inWave[r.key] {
			later = append(later, r)
		} else {
			w.wave, w.inWave[r.key] = append(w.wave, r), true
		}
	}
	return later
}

// settle reports whether an ack leaves nothing to do for its record.
func (w *writer) settle(r *record, a ack) (bool, error) {
	switch {
	case a.refusal == nil:
		after := r.to.stream.order.note(r, a)
		if r.after = after; !a.duplicate {
			w.stored, w.full = true, time.Time{}
		}
		return after == 0, nil
	case a.is(messageTooLarge) || a.is(headersTooLarge):
		return true, r.of.Reject(change.Rejection{Message: r.index + 1, Reason: fmt.Errorf("a message of %d bytes for %s is too large with its headers (%s): "+
			"raise the server's max_payload or the stream's max_msg_size, or leave out the large column", len(r.of.Messages.Value(r.Value)), r.to.subject, a.refusal.Description)})
	case a.is(storeFailed) || a.is(serverIsFull) || a.is(accountIsFull):
		return false, nil
	}
	return false, w.explain("publish "+r.to.subject+" to", a.refusal)
}

// awaitRoom gives a full stream's consumers time to empty it.
func (w *writer) awaitRoom(r *record, a ack) error {
	switch {
	case a.refusal == nil:
		return nil
	case w.full.IsZero():
		w.full = time.Now()
		w.warning.Do(func() {
			w.config.Logger.Warn("waiting for room in the stream", "stream", r.to.stream.Name, "cause", a.refusal.Description)
		})
	case time.Since(w.full) > w.config.Timeout:
		return fmt.Errorf("the stream %s has had no room for %s (%s): raise its limits or the server's, or make room, and run again; nothing is lost",
			r.to.stream.Name, w.config.Timeout, a.refusal.Description)
	}
	return w.alive.Sleep(fullPause)
}
