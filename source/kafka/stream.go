package kafka

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

const (
	// idleWait is how long a fetch waits for a message. The engine has its turn after each.
	idleWait = 250 * time.Millisecond
	// listingAge is how long a new topic or partition may go unnoticed.
	listingAge = 2 * time.Second
)

// stream reads in rounds: one of fetches is under way while the messages of those before it are delivered.
type stream struct {
	*log
	out     change.Receiver
	decoder *envelope.Decoder
	// at changes only between two messages.
	at    *position
	goals []*goal

	listing    listing
	listed     time.Time
	topics     map[string]*topic
	partitions []*partition
	// troubled is when the rounds began to fail for some partition.
	troubled time.Time

	merge merge
	// unknown counts the partitions that have no head, and may have more at their brokers.
	unknown int
	// holding says that a barrier is waiting.
	holding bool
	// open is the partition whose head is being delivered, or was when the last run ended.
	open *partition

	failure  error
	order    uint64
	id       []byte
	hashed   hashed
	selected map[*envelope.Table]bool
	repeats  int
}

// round is the outcome of one. Its listing is nil unless that was renewed.
type round struct {
	listing listing
	asked   []*partition
	results []fetched
	err     error
}

func (l *log) Stream(ctx context.Context, from change.Start, out change.Receiver) (err error) {
	s := &stream{log: l, out: out, topics: map[string]*topic{}, selected: map[*envelope.Table]bool{}}
	if s.at, err = parsePosition(from.Position); err != nil {
		return err
	}
	if s.decoder, err = envelope.NewDecoder(ctx, l.config.Config, l.server.Kind, from.Dictionary, out); err != nil {
		return err
	}
	began := time.Now().UnixMilli()
	b, err := l.checkPosition(ctx, s.at)
	if err != nil {
		return err
	}
	s.adopt(b.topics)
	for i, start := range b.starts {
		p := s.topics[start.topic].partitions[start.partition]
		if p.next >= b.ends[i].at { // a run that has nothing to deliver may end before any fetch
			p.Since, p.fetchedSince = began, began
		}
		if p.Recall > 0 {
			p.wanted.at, p.wanted.after = max(p.Recall-1, start.at), 0
		}
		if p.name == s.at.First {
			s.open = p
		}
	}
	l.streaming = true
	if err := out.Attach(s); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if s.repeats > 0 {
			s.config.Logger.Info("dropped messages that their producer had sent before", "count", s.repeats)
		}
	}()
	for pending := s.startRound(ctx, 0); err == nil; err = cmp.Or(err, s.failure) {
		if p := s.choose(); p != nil {
			err = s.deliver(ctx, p)
		} else {
			pending, err = s.finishRound(ctx, pending)
		}
	}
	return err
}

// Position implements change.Cursor.
func (s *stream) Position() change.Position {
	if s.at.First = ""; s.open != nil {
		s.at.First = s.open.name
	}
	return s.at.text()
}

// adopt takes up the topics and partitions that are new.
func (s *stream) adopt(topics listing) {
	s.listing, s.listed = topics, time.Now()
	for _, name := range topics.names() {
		t, listed := cmp.Or(s.topics[name], &topic{}), topics[name]
		for n := len(t.partitions); n < len(listed.leaders); n++ {
			o, state := offset{topic: name, partition: int32(n)}, s.at.partition(name, int32(n))
			o.at, t.topicState, s.topics[name] = state.next, s.at.Topics[name], t
			t.ID = cmp.Or(t.ID, listed.idText())
			p := &partition{partitionState: state, topic: t, wanted: want{o, minShare, state.Epoch}, name: nameOf(o, t.Life), limit: math.MaxInt64, slot: -1}
			if i := slices.IndexFunc(s.until, func(end offset) bool { return end.topic == name && end.partition == o.partition }); i >= 0 {
				p.limit = s.until[i].at
			}
			p.beginClock(s.listed)
			t.partitions, s.partitions = append(t.partitions, p), append(s.partitions, p)
		}
	}
}

func (s *stream) share() int { return shareAmong(len(s.partitions)) }

func (s *stream) startRound(ctx context.Context, wait time.Duration) <-chan round {
	var r round
	var wants []want
	for _, p := range s.partitions {
		if p.queued <= s.share() && !p.atLimit() {
			r.asked, wants = append(r.asked, p), append(wants, p.wanted)
		} else if !p.atLimit() && !s.holding {
			wait = 0
		}
	}
	topics, isTroubled := s.listing, !s.troubled.IsZero()
	relists, done := isTroubled || time.Since(s.listed) > listingAge, make(chan round, 1)
	go func() {
		defer func() { done <- r }()
		defer panics.Recover(func(err error) { r.err = err })
		if isTroubled {
			retry.Pause(ctx, retryPause)
		}
		if r.results, r.err = s.fetch(ctx, topics, wants, wait); len(wants) == 0 {
			retry.Pause(ctx, wait)
		}
		if relists && r.err == nil {
			r.listing, r.err = s.list(ctx)
		}
	}()
	return done
}

// finishRound takes in a round, and starts the next.
func (s *stream) finishRound(ctx context.Context, pending <-chan round) (<-chan round, error) {
	if len(pending) == 0 {
		if err := s.out.Flush(); err != nil {
			return nil, err
		}
	}
	r := <-pending
	if err := cmp.Or(ctx.Err(), r.err); err != nil {
		return nil, err
	}
	for _, p := range s.partitions {
		p.fresh, p.drained = p.wanted.at, false
	}
	wait := idleWait
	var trouble *fetched
	for i, p := range r.asked {
		switch f := &r.results[i]; {
		case f.err == nil:
			if err := s.checkDeletes(ctx, p, f); err != nil {
				return nil, err
			}
			if p.take(f, s.share()); len(f.records) > 0 || !p.drained {
				wait = 0
			}
		case f.mayPass():
			trouble = f
		default:
			return nil, s.explainFetch(ctx, f)
		}
	}
	if err := s.review(ctx, r.listing, trouble); err != nil {
		return nil, err
	}
	for _, p := range s.partitions {
		if p.slot < 0 {
			s.load(p)
		}
	}
	s.unknown = 0
	for _, p := range s.partitions {
		if p.isUnknown() {
			s.unknown, wait = s.unknown+1, 0
		}
	}
	return s.startRound(ctx, wait), s.out.Commit()
}

func (p *partition) isUnknown() bool { return p.slot < 0 && !p.drained && !p.atLimit() }

func (s *stream) explainFetch(ctx context.Context, f *fetched) error {
	if _, isBrokers := errors.AsType[*kerr.Error](f.err); isBrokers && !errors.Is(f.err, kerr.CorruptMessage) {
		return s.explain(ctx, "read topic "+f.topic, f.err)
	}
	return fmt.Errorf("the batch at offset %d of partition %d of topic %s is damaged (%w): to go on without it, run `tailrace seek … %[3]s:%[2]d:OFFSET` with a later offset",
		f.next, f.partition, f.topic, f.err)
}

// review takes up a new listing, and looks into a partition that could not be read.
func (s *stream) review(ctx context.Context, topics listing, trouble *fetched) error {
	if trouble != nil || topics != nil && s.at.lostTopics(s.Source, topics) != nil {
		b, err := s.checkPosition(ctx, s.at)
		if topics = b.topics; err != nil {
			return err
		}
	}
	if topics != nil {
		s.adopt(topics)
	}
	switch {
	case trouble == nil:
		s.troubled = time.Time{}
	case trouble.isOutOfRange(), !s.troubled.IsZero() && time.Since(s.troubled) > s.config.Cluster.Timeout:
		return s.explain(ctx, fmt.Sprintf("read partition %d of topic %s", trouble.partition, trouble.topic), trouble.err)
	case s.troubled.IsZero():
		s.troubled = time.Now()
	}
	return nil
}

// load gives a partition its next head, if it has one, and moves it past the offsets that hold nothing.
func (s *stream) load(p *partition) {
	for ; len(p.queue) > 0 && p.queue[0].Offset < p.next; p.pop() { // read again, for its id
		if s.scan(p) == nil && p.head.Kind == envelope.Change && p.head.ID != nil && !s.hasDelivered(p) {
			s.noteID(p)
		}
	}
	next, written := p.wanted.at, p.wanted.after
	if len(p.queue) > 0 {
		next, written = p.queue[0].Offset, epoch(p.queue[0].LeaderEpoch)+1
	}
	if next >= p.next && written > 0 {
		p.Epoch = written
	}
	if p.next = max(p.next, min(next, p.limit)); len(p.queue) == 0 || p.atLimit() {
		if p.head = (envelope.Message{}); p.slot >= 0 {
			heap.Remove(&s.merge, p.slot)
		}
		if p.next >= p.wanted.at {
			p.Since = max(p.Since, p.fetchedSince-p.fetchedSince%idleStep.Milliseconds())
		}
		if p.isUnknown() {
			s.unknown++
		}
		return
	}
	p.fault, p.sent, p.heldSince = s.scan(p), p.queue[0].Timestamp.UnixMilli(), time.Time{}
	if p.slot < 0 {
		heap.Push(&s.merge, p)
	} else {
		heap.Fix(&s.merge, p.slot)
	}
}

// scan notes a registry's failure, which ends the stream at once: the messages that it hides have no known order.
func (s *stream) scan(p *partition) error {
	if s.failure != nil {
		return s.failure
	}
	err := s.decoder.Scan(&p.head, p.queue[0])
	if err != nil && envelope.IsRegistryFailure(err) {
		s.failure = err
	}
	return err
}

// advance moves a partition past its head.
func (s *stream) advance(p *partition) {
	p.next, p.Since = p.head.Offset+1, max(p.Since, min(p.sent, p.fetchedSince))
	p.pop()
	s.load(p)
}
