package definition

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/format/chain"
)

// producerPrefixes are the connector's own, then those of a worker whose properties are in the same file.
var producerPrefixes = []string{"producer.override.", "producer.", ""}

// ofProducer returns the key under which the producer's property is given, or the connector's own.
func (t *translation) ofProducer(name string) (found string) {
	for _, prefix := range producerPrefixes {
		if found == "" && t.raw(prefix+name) != "" {
			found = prefix + name
		} else if found != "" {
			t.ignore(prefix + name)
		}
	}
	if found == "" {
		return producerPrefixes[0] + name
	}
	return found
}

func (t *translation) brokers() {
	if brokers := chain.List(t.raw(t.ofProducer("bootstrap.servers"))); brokers != nil {
		for i, broker := range brokers {
			if _, address, hasProtocol := strings.Cut(broker, "://"); hasProtocol {
				brokers[i] = address
			}
		}
		t.To = "kafka://" + strings.Join(brokers, ",")
	}
	t.passAs("compression.type", t.ofProducer("compression.type"))
	t.only(t.ofProducer("partitioner.class"), "", "org.apache.kafka.clients.producer.internals.DefaultPartitioner")
	t.only(t.ofProducer("partitioner.ignore.keys"), "", "false")
	for _, name := range producerTuning {
		t.ignore(t.ofProducer(name))
	}
}

func (t *translation) topics() {
	const prefix = "topic.creation."
	if t.choice(prefix+"enable", "true", "false") == "false" {
		t.ignore(t.under(prefix)...)
		return
	}
	t.pass(prefix+"default.partitions", prefix+"default.replication.factor", prefix+"groups")
	for _, group := range append(chain.List(t.value(prefix+"groups")), "default") {
		for _, key := range t.under(prefix + group + ".") {
			if !t.asked[key] {
				t.pass(key)
			}
		}
	}
	for _, key := range t.under(prefix) {
		if !t.asked[key] && strings.Count(key, ".") > 2 { // of a group that is not listed
			t.ignore(key)
		}
	}
}
