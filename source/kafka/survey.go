package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// Inspect implements change.Inspector.
func (s *Source) Inspect(ctx context.Context, plan change.Plan) change.Problems {
	connected, err := s.Connect(ctx)
	if err != nil {
		return change.Problems{err}
	}
	defer connected.Close()
	l := connected.(*log)
	b, err := l.bounds(ctx)
	if err != nil {
		return change.Problems{err}
	}
	found := l.checkGlobs(b.topics)
	if plan.Dictionary == nil {
		found.Add(l.checkMessages(ctx, b)...)
	}
	return found
}

// checkMessages finds the topics whose first messages cannot be read.
func (l *log) checkMessages(ctx context.Context, b bounds) (found change.Problems) {
	samples, err := l.sample(ctx, b.topics, b.starts)
	found.Add(err)
	decoder, _ := envelope.NewDecoder(ctx, l.config.Config, l.server.Kind, nil, new(discard)) // only a dictionary can fail it
	var m envelope.Message
	var faulty string
	for _, sample := range samples {
		for i := 0; i < len(sample.records) && sample.topic != faulty; i++ {
			err := decoder.Scan(&m, sample.records[i])
			if err == nil && m.Kind == envelope.Change && l.config.Tables.Has(m.Table.TableName) {
				err = decoder.Decode(&m, sample.records[i+1:])
			}
			if err != nil {
				faulty = sample.topic
				found.Add(&change.Problem{Kind: "message", Cause: describeFault(sample.records[i], err)})
			}
		}
	}
	return found
}

// discard takes rows that are decoded only to see whether they can be.
type discard struct{ batch change.Batch }

func (d *discard) Batch() *change.Batch {
	d.batch.Reset()
	return &d.batch
}

func (*discard) Append(change.Row) error { return nil }
func (*discard) Remember(string, []byte) {}

func (l *log) CheckPosition(ctx context.Context, text change.Position) error {
	at, err := parsePosition(text)
	if err == nil {
		_, err = l.checkPosition(ctx, at)
	}
	return err
}

func (l *log) Survey(ctx context.Context) (change.Survey, error) {
	b, err := l.bounds(ctx)
	survey := change.Survey{Earliest: newPosition(b.topics, b.starts).text(), Limit: "the topics have no earlier messages"}
	if err != nil || len(b.starts) == 0 {
		return survey, err
	}
	var partitions kadm.TopicsSet
	for _, o := range b.starts {
		partitions.Add(o.topic, o.partition)
	}
	ctx, cancel := l.limit(ctx)
	defer cancel()
	brokers, _ := l.admin.DescribeAllLogDirs(ctx, partitions) // a user who may not ask learns no size
	brokers.Each(func(dir kadm.DescribedLogDir) {
		dir.Topics.Each(func(p kadm.DescribedLogDirPartition) {
			if leaders := b.topics[p.Topic].leaders; int(p.Partition) < len(leaders) && leaders[p.Partition] == p.Broker {
				survey.Bytes += p.Size
			}
		})
	})
	return survey, nil
}

// Lag estimates the bytes from the first messages that wait in each partition.
func (l *log) Lag(ctx context.Context, text change.Position) (lag change.Lag, _ error) {
	at, err := parsePosition(text)
	if err != nil {
		return lag, err
	}
	b, err := l.bounds(ctx)
	if err != nil {
		return lag, err
	}
	from := slices.Clone(b.starts)
	for i, o := range from {
		from[i].at = max(o.at, at.next(o.topic, o.partition))
	}
	samples, err := l.sample(ctx, b.topics, from)
	for _, s := range samples {
		if len(s.records) > 0 {
			lag.Bytes += int64(float64(s.bytes) * float64(s.stable-s.at) / float64(s.next-s.at))
			lag.Time = max(lag.Time, time.Since(s.records[0].Timestamp), time.Millisecond)
		}
	}
	return lag, err
}

func (l *log) CheckCopy(context.Context, change.Dictionary, string, string) ([]change.TableName, error) {
	return nil, change.Configf("Kafka has no tables to copy: have the producer take a snapshot, or read the topics again with `tailrace seek`")
}

const sampleBytes = 16 << 10

// sample reads the first messages after each offset.
func (l *log) sample(ctx context.Context, topics listing, from []offset) (samples []fetched, err error) {
	ctx, cancel := l.limit(ctx)
	defer cancel()
	var wants []want
	for _, o := range from {
		wants = append(wants, want{offset: o, size: sampleBytes})
	}
	for len(wants) > 0 && err == nil {
		var results []fetched
		results, err = l.fetch(ctx, topics, wants, 0)
		wants = nil
		for _, r := range results {
			switch {
			case r.err != nil && !r.mayPass():
				err = cmp.Or(err, l.explain(ctx, "read topic "+r.topic, r.err))
			case r.err == nil && len(r.records) == 0 && r.next < r.stable:
				r.at = r.next
				wants = append(wants, want{offset: r.offset, size: min(4*r.size, maxFetchBytes)})
			default:
				samples = append(samples, r)
			}
		}
	}
	slices.SortFunc(samples, func(x, y fetched) int {
		return cmp.Or(cmp.Compare(x.topic, y.topic), cmp.Compare(x.partition, y.partition))
	})
	return samples, err
}
