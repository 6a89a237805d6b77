package takeover

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/internal/offsets"
)

// countingLog has numbers for positions. One that is redefined has a statement, and above heldFrom none has an offset.
type countingLog struct {
	change.Log
	offsetsLog
}

type offsetsLog = offsets.Log

const heldFrom = 100

func (countingLog) Server() change.Server { return change.Server{Kind: change.MySQL} }

func (l countingLog) Follow(offsets.Offset, []offsets.Statement) offsets.Follower { return l }

func (countingLog) Advance(_ context.Context, to change.Position, redefined bool) (added []offsets.Statement, next *offsets.Offset, _ error) {
	at, err := strconv.ParseUint(string(to), 10, 64)
	if redefined {
		added = []offsets.Statement{{DDL: string(to)}}
	}
	if at < heldFrom {
		next = &offsets.Offset{Binlog: offsets.Binlog{File: "log", Pos: at}}
	}
	return added, next, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connectorsAtOne returns one with files and one with topics, each with an offset at position 1.
func connectorsAtOne(t *testing.T) []*Connector {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "offsets", "history"))
	must(t, err)
	t.Cleanup(broker.Close)
	cluster, err := kafkaclient.New(kafkaclient.Config{Brokers: broker.ListenAddrs(), Timeout: time.Minute})
	must(t, err)
	dir := t.TempDir()
	connectors := []*Connector{
		{OffsetsFile: filepath.Join(dir, "offsets"), HistoryFile: filepath.Join(dir, "history")},
		{OffsetsTopic: "offsets", HistoryTopic: "history", Cluster: &Cluster{cluster, time.Minute}},
	}
	for _, c := range connectors {
		c.Name, c.Prefix, c.Feed = "c", "p", "f"
		stores, _ := (&share{Connector: c}).offsetStores("")
		must(t, stores[0].read(t.Context(), func(pair) error { return nil }))
		must(t, stores[0].write(t.Context(), pair{[]byte(`["c",{"server":"p"}]`), []byte(`{"file":"log","pos":1,"tailrace":"f"}`)}))
		stores[0].close()
	}
	return connectors
}

func openShare(t *testing.T, c *Connector) *share {
	t.Helper()
	s, err := c.open(t.Context(), countingLog{}, true, "")
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestAReplacedProcessWritesNothingAfterItsSuccessor(t *testing.T) {
	for name, c := range map[string]struct {
		first     int
		redefined bool
		offset    uint64
		history   []string
	}{
		"an offset":                          {2, false, 4, nil},
		"a statement":                        {2, true, 4, []string{"2", "3", "4"}},
		"a statement while the offset stays": {heldFrom, true, 1, []string{"100", "101", "102"}},
	} {
		t.Run(name, func(t *testing.T) {
			move := func(s *share, by int) error {
				return s.Move(t.Context(), change.Position(strconv.Itoa(c.first+by)), c.redefined, false)
			}
			for _, connector := range connectorsAtOne(t) {
				old := openShare(t, connector)
				must(t, move(old, 0))
				successor := openShare(t, connector)
				must(t, errors.Join(move(successor, 1), move(successor, 2)))
				if err := move(old, 1); !errors.Is(err, change.ErrTransient) {
					t.Errorf("a late write to %s gave %v", old.offsets, err)
				}
				found := openShare(t, connector)
				var history []string
				for _, statement := range found.statements {
					history = append(history, statement.DDL)
				}
				if found.offset.Pos != c.offset || !slices.Equal(history, c.history) {
					t.Errorf("%s has position %d, and the history %q", found.offsets, found.offset.Pos, history)
				}
			}
		})
	}
}

func TestASuccessorBeginsBesideTheLastWritesOfTheProcessBefore(t *testing.T) {
	for _, connector := range connectorsAtOne(t) {
		old, successor := openShare(t, connector), openShare(t, connector)
		must(t, old.Move(t.Context(), "2", true, false))
		must(t, successor.Move(t.Context(), "3", true, false))
		must(t, successor.Move(t.Context(), "4", true, false))
		if found := openShare(t, connector); found.offset.Pos != 4 {
			t.Errorf("%s has position %d", found.offsets, found.offset.Pos)
		}
	}
}
