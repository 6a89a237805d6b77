package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/beat"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

const claimCheckInterval = time.Second

// claim is where the claims partition ends. It has the topic's id, since a topic made anew has the same offsets.
type claim struct {
	topic kadm.TopicID
	end   int64
}

// claim makes this process the feed's owner or, when it reconnects, checks that it still is.
func (w *writer) claim() error {
	s := w.sink
	if s.claimed != (claim{}) {
		return w.checkClaim()
	}
	topic, err := w.ensureStateTopic()
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	r := &kgo.Record{Topic: s.stateTopic(), Partition: claimsPartition, Key: []byte("owner"), Value: fmt.Appendf(nil, "%s, process %d", host, os.Getpid())}
	if err := w.control.ProduceSync(w.life, r).FirstErr(); err != nil {
		return w.explain("write to topic "+s.stateTopic(), err)
	}
	s.claimed = claim{topic.id, r.Offset + 1}
	return nil
}

func (w *writer) checkClaim() error {
	s, asked := w.sink, time.Now()
	last, err := w.lastClaim()
	switch {
	case err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition):
		return w.explain("read topic "+s.stateTopic(), err)
	case last.topic != s.claimed.topic || last.end < s.claimed.end:
		return fmt.Errorf("topic %s, which holds the feed's state, was deleted or replaced while the feed ran: "+
			"point --to at the original cluster, or run `tailrace drop` and start again", s.stateTopic())
	case last.end > s.claimed.end:
		return change.Fencedf("fenced: another process has started the feed %s and taken it over: run one at a time, or use another --name", s.config.Feed)
	}
	w.claimChecked.Store(&asked)
	return nil
}

func (w *writer) lastClaim() (last claim, err error) {
	name := w.sink.stateTopic()
	// A deleted topic must show as one before the timeout, which would only reconnect.
	err = untilKnown(w.life, min(w.sink.config.Timeout/2, 4*time.Second), func() error {
		topics, err := w.admin.ListTopics(w.life, name)
		if err = cmp.Or(err, topics.Error()); err != nil {
			return err
		}
		ends, err := w.admin.ListEndOffsets(w.life, name)
		last = claim{topics[name].ID, ends[name][claimsPartition].Offset}
		return cmp.Or(err, ends.Error())
	})
	return last, err
}

// checkClaimAfterPause stands in for the brokers' fence, which only transactions have.
func (w *writer) checkClaimAfterPause() error {
	if time.Since(*w.claimChecked.Load()) < 2*claimCheckInterval {
		return nil
	}
	defer w.watchdog("read topic " + w.sink.stateTopic()).Stop()
	return w.checkClaim()
}

var claimWatchers beat.Crowd

// watchClaim ends an idle writer too when another process takes over, so that it frees the source.
func (w *writer) watchClaim() {
	defer panics.Recover(w.die)
	defer claimWatchers.Join()()
	for {
		select {
		case <-w.life.Done():
			return
		case <-claimWatchers.Next(claimCheckInterval):
		}
		if err := w.checkClaim(); err != nil && !errors.Is(err, change.ErrTransient) {
			w.die(err)
		}
	}
}
