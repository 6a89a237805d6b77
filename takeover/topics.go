package takeover

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
)

// Cluster is the Kafka that a connector works with.
type Cluster struct {
	*kafkaclient.Cluster
	Timeout time.Duration
}

// Connect returns a client that reads committed records, with the markers that tell how far it has come.
func (c *Cluster) Connect(ctx context.Context) (*kgo.Client, error) {
	client, err := c.NewClient(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(250*time.Millisecond),
		kgo.FetchMaxBytes(4<<20), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	if _, err := c.Find(ctx, client); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

// Explain sorts a failure, if there is one, and adds the fix.
func (c *Cluster) Explain(doing string, err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return change.Configf("%s: %w: allow this user Describe, Read and Write on it", doing, err)
	case errors.Is(err, kerr.MessageTooLarge):
		return change.Configf("%s: %w: raise its max.message.bytes", doing, err)
	}
	return c.Cluster.Explain(doing, err)
}

// topic is a store in Kafka.
type topic struct {
	cluster *Cluster
	name    string
	client  *kgo.Client
	// next is how far each partition has been read, and homes has the partition of each key.
	next  map[int32]int64
	homes map[string]int32
	// transactional has the partitions that transactions have written to.
	transactional map[int32]bool
}

func (c *Cluster) topic(name string) *topic {
	return &topic{cluster: c, name: name, next: map[int32]int64{}, homes: map[string]int32{}, transactional: map[int32]bool{}}
}

func (t *topic) String() string { return "topic " + t.name }

func (t *topic) close() {
	if t.client != nil {
		t.client.Close()
	}
}

func (t *topic) bounds(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[int32]kadm.ListedOffset, error) {
	ctx, cancel := context.WithTimeout(ctx, t.cluster.Timeout)
	defer cancel()
	listed, err := list(ctx, t.name)
	if err = cmp.Or(err, listed.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	return listed[t.name], t.cluster.Explain("read "+t.String(), err)
}

// read goes up to the high watermark, since another connector's open transaction may hold the stable offset back.
func (t *topic) read(ctx context.Context, visit func(pair) error) (err error) {
	if t.client == nil {
		if t.client, err = t.cluster.Connect(ctx); err != nil {
			return err
		}
	}
	admin := kadm.NewClient(t.client)
	ends, err := t.bounds(ctx, admin.ListEndOffsets)
	if err == nil && len(ends) > len(t.next) {
		err = t.subscribe(ctx, admin)
	}
	reaches := func(at func(int32) int64) bool {
		for partition, end := range ends {
			if at(partition) < end.Offset {
				return false
			}
		}
		return true
	}
	for heard, stableBefore := time.Now(), false; err == nil && !reaches(func(p int32) int64 { return t.next[p] }); {
		var quiet bool
		if quiet, err = t.poll(ctx, visit); !quiet {
			heard, stableBefore = time.Now(), false
			continue
		}
		// Compaction may have removed the last marker, and then nothing shows that the end has been reached.
		if stableBefore && time.Since(heard) > t.cluster.Timeout/2 && t.hasAnswered(ends) {
			return nil
		}
		var stable map[int32]kadm.ListedOffset
		stable, err = t.bounds(ctx, admin.ListCommittedOffsets)
		if stableBefore = reaches(func(p int32) int64 { return stable[p].Offset }); err == nil && time.Since(heard) > 2*t.cluster.Timeout {
			err = change.Transientf("read %s: it gives no more records, perhaps since a transaction is open in it: try again when that has ended", t)
		}
	}
	return err
}

// hasAnswered reports whether each partition that is not read to its end has given a transaction's records.
func (t *topic) hasAnswered(ends map[int32]kadm.ListedOffset) bool {
	for partition, end := range ends {
		if t.next[partition] < end.Offset && !t.transactional[partition] {
			return false
		}
	}
	return true
}

func (t *topic) subscribe(ctx context.Context, admin *kadm.Client) error {
	starts, err := t.bounds(ctx, admin.ListStartOffsets)
	for partition, start := range starts {
		if _, reading := t.next[partition]; !reading {
			t.next[partition] = start.Offset
			t.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{t.name: {partition: kgo.NewOffset().At(start.Offset)}})
		}
	}
	return err
}

func (t *topic) poll(ctx context.Context, visit func(pair) error) (quiet bool, _ error) {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	fetches := t.client.PollFetches(brief)
	if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return true, nil
	} else if err != nil {
		return false, t.cluster.Explain("read "+t.String(), err)
	}
	for r := range fetches.RecordsAll() {
		t.transactional[r.Partition] = t.transactional[r.Partition] || r.Attrs.IsTransactional()
		if t.next[r.Partition] = r.Offset + 1; r.Attrs.IsControl() {
			continue
		}
		t.homes[string(r.Key)] = r.Partition
		if err := visit(pair{r.Key, r.Value}); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (t *topic) write(ctx context.Context, pairs ...pair) error {
	ctx, cancel := context.WithTimeout(ctx, t.cluster.Timeout)
	defer cancel()
	if len(t.next) == 0 { // only a history can be missing here
		settings := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1")}
		if _, err := kadm.NewClient(t.client).CreateTopic(ctx, 1, -1, settings, t.name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return t.cluster.Explain("create "+t.String(), err)
		}
	}
	records := make([]*kgo.Record, len(pairs))
	for i, p := range pairs {
		records[i] = &kgo.Record{Topic: t.name, Partition: t.homes[string(p.key)], Key: p.key, Value: p.value}
	}
	return t.cluster.Explain("write to "+t.String(), t.client.ProduceSync(ctx, records...).FirstErr())
}
