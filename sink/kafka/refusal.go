package kafka

import "github.com/twmb/franz-go/pkg/kgo"

// refusalWatch kills the writer at the moment that a broker refuses a batch. The client gives that batch's sequence
// numbers to the partition's next records, and the batch's promises run too late to keep those back. Its log is the
// only thing that it tells before it lets go of the partition.
type refusalWatch struct{ w *writer }

func (refusalWatch) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (r refusalWatch) Log(_ kgo.LogLevel, message string, pairs ...any) {
	if message != "batch in a produce request failed" {
		return
	}
	var topic string
	for i := 1; i < len(pairs); i += 2 {
		if pairs[i-1] == "topic" {
			topic, _ = pairs[i].(string)
		} else if err, isError := pairs[i].(error); isError {
			r.w.die(r.w.explain("write to topic "+topic, err))
		}
	}
}
