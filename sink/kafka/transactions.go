package kafka

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

const transactionLog = "__transaction_state"

// checkTransactions refuses at once a cluster too small for its transaction log, which would otherwise only ever say
// that the coordinator is not available yet. It passes one that it may not ask.
func (w *writer) checkTransactions() error {
	const log, setting = transactionLog, "transaction.state.log.replication.factor"
	if w.sink.config.AtLeastOnce {
		return nil
	}
	cluster, _ := w.admin.Metadata(w.life, log)
	if len(cluster.Brokers) == 0 || !errors.Is(cluster.Topics[log].Err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	brokers, _ := w.admin.DescribeBrokerConfigs(w.life, cluster.Brokers[0].NodeID)
	for _, broker := range brokers {
		for _, config := range broker.Configs {
			if replicas, _ := strconv.Atoi(config.MaybeValue()); config.Key == setting && replicas > len(cluster.Brokers) {
				return change.Configf("Kafka cannot do transactions: its %s is %d and it has only %d broker(s): "+
					"lower that and transaction.state.log.min.isr, %s", setting, replicas, len(cluster.Brokers), orAtLeastOnce)
			}
		}
	}
	return nil
}

// fence ends the transaction that an earlier writer left open. An at-least-once writer needs that only if the feed
// ran exactly-once before, and such a transaction hides the end of the state.
func (w *writer) fence() error {
	s := w.sink
	if !s.config.AtLeastOnce {
		return w.newEpoch(w.producer)
	}
	ends, endsErr := w.admin.ListEndOffsets(w.life, s.stateTopic())
	stable, stableErr := w.admin.ListCommittedOffsets(w.life, s.stateTopic())
	if endsErr != nil || stableErr != nil || stable[s.stateTopic()][statePartition].Offset >= ends[s.stateTopic()][statePartition].Offset {
		return nil //nolint:nilerr // reading the state reports a broker that fails
	}
	client, err := s.cluster.NewClient(kgo.SeedBrokers(w.advertised...), kgo.TransactionalID(s.transactionalID()))
	if err != nil {
		return err
	}
	defer client.Close()
	return w.newEpoch(client)
}

// newEpoch returns once the broker has finished the last epoch's transaction.
func (w *writer) newEpoch(client *kgo.Client) error {
	id, _, err := client.ProducerID(w.life)
	switch {
	case err != nil && (w.life.Err() != nil || errors.Is(err, kerr.CoordinatorNotAvailable)):
		return change.Transientf("start a Kafka transaction: no coordinator answered in %s: check that enough brokers are up for their "+
			"transaction.state.log.replication.factor and .min.isr, %s", w.sink.config.Timeout, orAtLeastOnce)
	case err == nil && id < 0:
		err = kerr.UnsupportedVersion // the client would go on without transactions
	}
	return w.explain("start a Kafka transaction", err)
}

// begin readies the writer for records.
func (w *writer) begin() error {
	switch {
	case w.life.Err() != nil:
		return w.life.Err()
	case w.sink.config.AtLeastOnce:
		return w.checkClaimAfterPause()
	case w.inTransaction:
		return nil
	}
	w.inTransaction = true
	return w.explain("start a Kafka transaction", w.producer.BeginTransaction())
}

func (w *writer) endTransaction() error {
	w.inTransaction = false
	w.committed.Store(true)
	return w.explain("commit to Kafka", w.producer.EndTransaction(w.life, kgo.TryCommit))
}

// awaitVisible waits a little for the last commit's markers, which the broker writes after it has answered. A consumer
// started when the feed has exited would otherwise miss the last events.
func (w *writer) awaitVisible() {
	id := w.sink.transactionalID()
	ctx, cancel := context.WithTimeout(w.life, 2*time.Second)
	defer cancel()
	for w.committed.Load() && ctx.Err() == nil {
		if described, _ := w.admin.DescribeTransactions(ctx, id); described[id].State != "PrepareCommit" {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
