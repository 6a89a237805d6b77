package kafka

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/change"
)

// findBrokers points the clients at the addresses that the cluster advertises. Left with the user's list, they would
// keep coming back to a silent entry of it, and retry without a word if no advertised address can be reached.
func (w *writer) findBrokers() error {
	cluster, err := w.askSeeds()
	if err != nil {
		return w.explain("connect to Kafka", err)
	}
	for _, broker := range cluster.Brokers {
		w.advertised = append(w.advertised, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	if err := errors.Join(w.control.UpdateSeedBrokers(w.advertised...), w.producer.UpdateSeedBrokers(w.advertised...)); err != nil {
		return change.Transientf("connect to Kafka: the cluster at %s names no broker that is up: start one", w.sink.brokers)
	}
	if _, err := w.askSeeds(); err != nil {
		return change.Transientf("Kafka answers at %s but cannot be reached at %s, where it sends its clients (%w): correct its advertised.listeners",
			w.sink.brokers, w.advertised, cmp.Or(context.Cause(w.life), err))
	}
	return nil
}

// askSeeds returns the first answer of the control client's seeds. Of their errors, it prefers one with a fix.
func (w *writer) askSeeds() (*kmsg.MetadataResponse, error) {
	type answer struct {
		cluster *kmsg.MetadataResponse
		err     error
	}
	seeds := w.control.SeedBrokers()
	answers := make(chan answer, len(seeds))
	for _, seed := range seeds {
		go func() {
			cluster, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(w.life, seed)
			answers <- answer{cluster, err}
		}()
	}
	var failure error
	for range seeds {
		a := <-answers
		if a.err == nil {
			return a.cluster, nil
		}
		if failure == nil || errors.Is(w.explain("", a.err), change.ErrConfig) {
			failure = a.err
		}
	}
	return nil, failure
}
