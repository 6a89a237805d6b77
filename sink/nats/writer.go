package nats

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// mostInFlight is well under what a server queues for a stream before it drops messages.
const mostInFlight = 4096

// writer publishes in rounds: all that has queued up, and then waits for the acks.
type writer struct {
	*statedir.Keeper
	*client
	pending chan change.Delivery
	stopped chan struct{}

	// An ack's subject is inbox and its message's index in the exchange.
	inbox    string
	replies  chan *nats.Msg
	composer composer
	acks     []ack

	targets map[string]*target
	streams []*stream
	publisher
}

// target is where a topic's messages go.
type target struct {
	subject string
	stream  *stream
}

type stream struct {
	*jetstream.StreamConfig
	order order
}

func (s *Sink) newWriter(keeper *statedir.Keeper) (*writer, error) {
	c, err := s.connect(keeper.Alive)
	if err != nil {
		return nil, err
	}
	w := &writer{
		Keeper: keeper, client: c, pending: make(chan change.Delivery, 256), stopped: make(chan struct{}),
		inbox: c.conn.NewInbox() + ".", replies: make(chan *nats.Msg, mostInFlight), targets: map[string]*target{},
		composer:  composer{feed: s.config.Feed, message: nats.Msg{Header: nats.Header{}}},
		publisher: publisher{chainLength: shortChain, inWave: map[uint64]bool{}, warning: rate.Sometimes{Interval: time.Minute}},
	}
	if _, err = c.conn.ChanSubscribe(w.inbox+"*", w.replies); err != nil {
		err = s.explain("subscribe in", err)
	} else if s.config.UnderName {
		err = w.claimName()
	}
	if err != nil {
		c.conn.Close()
		return nil, err
	}
	go func() {
		defer close(w.stopped)
		w.alive.Die(panics.Catch(w.run))
	}()
	return w, nil
}

// claimName gives the feed's stream all subjects under the feed's name, unless a stream has one of them.
func (w *writer) claimName() error {
	claim := w.underName()
	if taken, err := w.findStream(claim[0]); err != nil {
		return err
	} else if taken != nil {
		claim = claim[1:]
	}
	_, err := w.streamOf(claim[len(claim)-1], claim...)
	return err
}

func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	return life.Send(ctx, w.alive, w.pending, d)
}

func (w *writer) run() (err error) {
	var round []*change.Delivery
	var records []record
	for {
		for round, records = round[:0], records[:0]; len(round) == 0 || len(w.pending) > 0 && len(records) < mostInFlight; {
			select {
			case d := <-w.pending:
				round = append(round, &d)
				if records, err = w.appendRecords(records, &d); err != nil {
					return err
				}
			case <-w.alive.Done():
				return nil
			}
		}
		for part := range slices.Chunk(records, mostInFlight) {
			if err := w.publish(part); err != nil {
				return err
			}
		}
		for _, d := range round {
			d.Ack(change.Mark{})
		}
	}
}

func (w *writer) appendRecords(records []record, d *change.Delivery) (_ []record, err error) {
	var last string
	var to *target
	for i := range d.Messages.List {
		r := record{Message: &d.Messages.List[i], of: d, index: i}
		if r.Role == change.RoleTombstone && !w.config.Tombstones {
			continue
		}
		r.key, r.wide = d.OrderOf(r.Message)
		topics := []string{r.Topic}
		if r.Partition.By == change.EveryTopic {
			topics = d.Messages.Topics
		}
		for _, topic := range topics {
			if to == nil || topic != last {
				if to, err = w.targetOf(topic); err != nil {
					return nil, err
				}
			}
			r.to, last = to, topic
			records = append(records, r)
		}
	}
	return records, nil
}

func (w *writer) targetOf(topic string) (*target, error) {
	if known := w.targets[topic]; known != nil {
		return known, nil
	}
	subject := subjectOf(topic)
	i := slices.IndexFunc(w.streams, func(s *stream) bool { return covers(s.Subjects, subject) })
	if i < 0 {
		config, err := w.streamOf(subject, subject)
		if err != nil {
			return nil, err
		}
		if i = slices.IndexFunc(w.streams, func(s *stream) bool { return s.Name == config.Name }); i < 0 {
			i, w.streams = len(w.streams), append(w.streams, &stream{order: order{latest: map[uint64]uint64{}}})
		}
		w.streams[i].StreamConfig = config
		// A cluster notes a message's id before it checks the chain, so one that it refuses cannot be sent again for a while.
		w.shared = w.shared || len(w.streams) > 1 || config.Replicas > 1
	}
	w.targets[topic] = &target{subject, w.streams[i]}
	return w.targets[topic], nil
}

func (w *writer) Close() error {
	w.alive.End()
	w.conn.Close()
	<-w.stopped
	return w.Keeper.Close()
}
