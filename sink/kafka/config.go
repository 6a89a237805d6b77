// Package kafka delivers messages to Apache Kafka, by default in transactions that also hold the checkpoint.
package kafka

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
)

// DefaultCompression applies to a Config that names none.
const DefaultCompression = "lz4"

// Config describes a Kafka sink.
type Config struct {
	// URL is kafka://[user:password@]host[:port][,host[:port]]...
	URL string
	// Feed names the transactional id and the state topic.
	Feed        string
	AtLeastOnce bool
	// Compression is none, gzip, snappy, lz4 or zstd.
	Compression string
	// Partitions and Replicas apply to the topics that the sink creates. With -1 the broker chooses, and so it does
	// with 0, unless that would leave one copy in a cluster that has room for more.
	Partitions, Replicas int
	// TopicSettings and Groups apply to the same, but for the state's topic.
	TopicSettings map[string]*string
	Groups        []TopicGroup
	// Scope is set for a feed that sends messages to every topic, and makes the sink remember its topics from run to
	// run. It forgets them when Scope changes, since another feed may then have taken one over.
	Scope      string
	ClaimCheck ClaimCheck

	kafkaclient.Security
	// CheckTopic, if it is set, may refuse a topic before the first message goes to it.
	CheckTopic func(name string) error

	// Timeout is how long a broker may leave a request unanswered.
	Timeout time.Duration
	Logger  *slog.Logger
}

// codecs makes the options anew for each client, since the library writes to the list that one of them holds.
func codecs() map[string]kgo.ProducerOpt {
	return map[string]kgo.ProducerOpt{
		"none":   kgo.ProducerBatchCompression(kgo.NoCompression()),
		"gzip":   kgo.ProducerBatchCompression(kgo.GzipCompression()),
		"snappy": kgo.ProducerBatchCompression(kgo.SnappyCompression()),
		"zstd":   kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		"lz4":    kgo.WithCompressor(sharedLZ4),
	}
}

var sharedLZ4 = new(leanLZ4)
