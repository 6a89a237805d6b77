package kafka

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func message(topic string, by change.Placement, n uint64) *change.Messages {
	m := noise(topic, 1, 1)
	m.List[0].Partition = change.Partition{By: by, N: n}
	return m
}

// counts gives the number of records in each of a topic's partitions. It suits a writer without transactions.
func counts(t *testing.T, w *writer, topic string) string {
	t.Helper()
	ends, err := w.admin.ListEndOffsets(t.Context(), topic)
	must(t, err)
	list := make([]int64, len(ends[topic]))
	ends.Each(func(end kadm.ListedOffset) { list[end.Partition] = end.Offset })
	return fmt.Sprint(list)
}

func expectCounts(t *testing.T, w *writer, want map[string]string) {
	t.Helper()
	for topic, want := range want {
		if got := counts(t, w, topic); got != want {
			t.Errorf("topic %s has %s, want %s", topic, got, want)
		}
	}
}

func awaitPartitions(t *testing.T, w *writer, topic string, count int) {
	t.Helper()
	must(t, untilKnown(t.Context(), time.Minute, func() error {
		if details, _ := w.admin.ListTopics(t.Context(), topic); len(details[topic].Partitions) != count {
			return kerr.LeaderNotAvailable
		}
		return nil
	}))
}

func testPlacements(t *testing.T, broker string) {
	config := Config{Compression: "none", AtLeastOnce: true, Partitions: 3}
	w := open(t, broker, config)
	timed := message("placed", change.ByNumber, 0)
	timed.List[0].Time = 1767225600123
	for _, m := range []*change.Messages{
		timed, message("placed", change.ByHash, 1<<63), message("placed", change.ByNumber, 2), message("placed", change.EveryPartition, 0),
	} {
		must(t, deliver(w, m))
	}
	expectCounts(t, w, map[string]string{"placed": "[2 1 3]"})
	reader, err := w.sink.cluster.NewClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"placed": {0: kgo.NewOffset().AtStart()}}))
	must(t, err)
	defer reader.Close()
	if records := reader.PollFetches(t.Context()).Records(); len(records) == 0 || records[0].Timestamp.UnixMilli() != timed.List[0].Time {
		t.Errorf("the first record lacks its time: %v", records)
	}
	for want, m := range map[string]*change.Messages{
		"partition 3 of topic placed, whose last is 2": message("placed", change.ByNumber, 3),
		"hold the state of feeds":                      message(w.sink.stateTopic(), change.ByKey, 0),
	} {
		if err := deliver(open(t, broker, config), m); err == nil || errors.Is(err, change.ErrTransient) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func testEveryTopic(t *testing.T, broker string) {
	w := open(t, broker, Config{Compression: "none", AtLeastOnce: true, Partitions: 2, Scope: "first"})
	watermark := message("", change.EveryTopic, 0)
	commit := func() {
		must(t, w.Commit(t.Context(), change.Mark{}, []change.Entry{{Key: change.CheckpointKey, Value: []byte("1")}}))
	}
	reopen := func(scope string) {
		must(t, w.Close())
		w.sink.config.Scope = scope
		next, state, err := w.sink.Open(t.Context())
		must(t, err)
		if w = next.(*writer); len(state) != 1 {
			t.Errorf("the engine is shown %q", state)
		}
	}
	defer func() { _ = w.Close() }()
	must(t, deliver(w, watermark))
	must(t, deliver(w, message("dropped", change.ByNumber, 0)))
	must(t, deliver(w, message("deleted", change.ByNumber, 0)))
	commit()
	_, err := w.admin.DeleteTopic(t.Context(), "deleted")
	must(t, err)
	awaitPartitions(t, w, "deleted", 0)

	reopen("first")
	watermark.Topics, w.used["deleted"] = []string{"idle"}, time.Time{}
	must(t, deliver(w, watermark))
	commit()
	expectCounts(t, w, map[string]string{"dropped": "[2 1]", "idle": "[1 1]"})
	awaitPartitions(t, w, "deleted", 0)

	_, err = w.admin.UpdatePartitions(t.Context(), 3, "idle")
	must(t, err)
	awaitPartitions(t, w, "idle", 3)
	if err := deliver(w, watermark); !errors.Is(err, change.ErrTransient) {
		t.Fatalf("a new partition gave %v", err)
	}
	reopen("first")
	if _, kept := w.used["deleted"]; kept {
		t.Error("a topic that is long gone is still remembered")
	}
	must(t, deliver(w, watermark))
	expectCounts(t, w, map[string]string{"dropped": "[3 2]", "idle": "[2 2 1]"})

	reopen("second")
	must(t, deliver(w, watermark))
	expectCounts(t, w, map[string]string{"dropped": "[3 2]", "idle": "[3 3 2]"})
}
