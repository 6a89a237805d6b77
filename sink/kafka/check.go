package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/change"
)

// Check implements change.Store. It has the brokers validate what Open would do, and say what this user may.
func (s *Sink) Check(ctx context.Context) (found change.Problems) {
	err := s.visit(ctx, func(w *writer) error {
		found.Add(w.checkTransactions(), w.checkTransactionalID(), w.checkState(), w.checkRights(), w.checkCreating())
		return nil
	})
	if err != nil {
		return change.Problems{err}
	}
	return found
}

func (w *writer) checkTransactionalID() error {
	// Asking would make the brokers create their transaction log.
	if cluster, _ := w.admin.Metadata(w.life, transactionLog); w.sink.config.AtLeastOnce || errors.Is(cluster.Topics[transactionLog].Err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	id := w.sink.transactionalID()
	if err := w.admin.FindTxnCoordinators(w.life, id)[id].Err; errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return w.explain("start a Kafka transaction", err)
	}
	return nil
}

func (w *writer) checkState() error {
	name := w.sink.stateTopic()
	switch topic, err := describeTopic(w.life, w.admin, name); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return w.validateTopic(name, statePartitions, stateSettings)
	case err != nil:
		return w.explain("describe topic "+name, err)
	default:
		return w.sink.checkStateTopic(topic)
	}
}

func (w *writer) validateTopic(name string, partitions int, settings map[string]*string) error {
	answers, err := w.admin.ValidateCreateTopics(w.life, int32(cmp.Or(partitions, -1)), int16(cmp.Or(w.sink.config.Replicas, -1)), settings, name)
	if answer := answers[name]; err == nil && answer.Err != nil && !errors.Is(answer.Err, kerr.TopicAlreadyExists) {
		err = fmt.Errorf("%w (%s)", answer.Err, answer.ErrMessage)
	}
	return w.explain("create topic "+name, err)
}

// checkRights covers the feed's topics that exist. Brokers that do not list a user's rights pass.
func (w *writer) checkRights() error {
	topics, err := w.admin.ListTopics(kadm.WithAuthorizedOps(w.life))
	for _, topic := range topics.Sorted() {
		needed := []kadm.ACLOperation{kadm.OpWrite, kadm.OpDescribeConfigs}
		if topic.Topic == w.sink.stateTopic() {
			needed = append(needed, kadm.OpRead)
		} else if !strings.HasPrefix(topic.Topic+".", w.sink.config.Feed+".") {
			continue
		}
		for _, operation := range needed {
			if held := topic.AuthorizedOperations; len(held) > 0 && !slices.Contains(held, operation) {
				return w.explain(fmt.Sprintf("%s on topic %s", operation, topic.Topic), kerr.TopicAuthorizationFailed)
			}
		}
	}
	return w.explain("list the topics", err)
}

// checkCreating only warns, since an administrator may have made every topic that the feed needs.
func (w *writer) checkCreating() error {
	err := w.validateTopic(w.sink.config.Feed+".SCHEMA.TABLE", w.sink.config.Partitions, nil)
	if errors.Is(err, change.ErrConfig) {
		return &change.Problem{Kind: "topics", Warning: true, Cause: "a table whose topic does not exist would stop the feed", Advice: err.Error()}
	}
	return err
}
