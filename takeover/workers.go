package takeover

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// survey is what a cluster shows of Kafka Connect, whose topics have the names that its workers were given.
type survey struct {
	cluster *Cluster
	topics  []string
	// compacted has those of them that may be a worker's.
	compacted []string
	// seen says that a group of workers can be seen, and working that one has members.
	seen, working bool
}

func (c *Cluster) survey(ctx context.Context) (*survey, error) {
	client, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	admin := kadm.NewClient(client)
	listed, err := admin.ListTopics(ctx)
	if err != nil {
		return nil, c.Explain("list the topics", err)
	}
	s := &survey{cluster: c, topics: listed.Names()}
	if likely := slices.DeleteFunc(listed.Names(), func(name string) bool { return !hasWord(name, "offset") && !hasWord(name, "status") }); len(likely) > 0 {
		configs, _ := admin.DescribeTopicConfigs(ctx, likely...) // one that cannot be described is tried
		s.compacted = slices.DeleteFunc(likely, func(name string) bool {
			described, _ := configs.On(name, nil)
			return slices.ContainsFunc(described.Configs, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "delete" })
		})
	}
	groups, _ := admin.ListGroups(ctx) // it only tells a dead worker's last word from a live one's
	for _, group := range groups {
		if group.ProtocolType == "connect" {
			s.seen, s.working = true, s.working || group.State != "Empty" && group.State != "Dead"
		}
	}
	return s, nil
}

func hasWord(name, word string) bool { return strings.Contains(strings.ToLower(name), word) }

// errOtherKind ends the reading of a topic that only has a likely name.
var errOtherKind = errors.New("the topic holds something else")

func (s *survey) named(word string) []string {
	return slices.DeleteFunc(slices.Clone(s.compacted), func(name string) bool { return !hasWord(name, word) })
}

// status reports whether any worker has spoken of a connector's task, and where it runs if that was its last word.
func (s *survey) status(ctx context.Context, connector, offsetsTopic string) (known bool, where string, _ error) {
	candidates := s.named("status")
	// Several Connect clusters may share one Kafka, and each have a connector of this name.
	stem, _, _ := strings.Cut(strings.ToLower(offsetsTopic), "offset")
	if kin := slices.DeleteFunc(slices.Clone(candidates), func(name string) bool { return !strings.HasPrefix(strings.ToLower(name), stem+"status") }); len(kin) > 0 {
		candidates = kin
	}
	for _, name := range candidates {
		var status struct {
			State  string `json:"state"`
			Worker string `json:"worker_id"`
		}
		t := s.cluster.topic(name)
		err := t.read(ctx, func(p pair) error {
			switch {
			case !bytes.HasPrefix(p.key, []byte("status-")):
				return errOtherKind
			case string(p.key) == "status-task-"+connector+"-0":
				known, status.State = true, ""
				_ = json.Unmarshal(p.value, &status) // a tombstone leaves none
			}
			return nil
		})
		if t.close(); err != nil && !isPassedOver(err) {
			return false, "", err
		}
		if isLive(status.State) {
			return true, fmt.Sprintf("%s has it %s on worker %s", t, status.State, status.Worker), nil
		}
	}
	return known, "", nil
}

// isLive counts a paused task, which holds its position in memory and would go on from there.
func isLive(state string) bool {
	return state == "RUNNING" || state == "PAUSED" || state == "RESTARTING"
}

// HasPrefix reports whether a topic is named as a connector names its own.
func HasPrefix(topic, prefix string) bool { return strings.HasPrefix(topic+".", prefix+".") }

// usedTopic names a topic of the prefix that has had records. An empty one may have been made ahead for the feed.
func (s *survey) usedTopic(ctx context.Context, prefix string) (found string, _ error) {
	names := slices.DeleteFunc(slices.Clone(s.topics), func(name string) bool { return !HasPrefix(name, prefix) })
	if len(names) == 0 {
		return "", nil
	}
	client, err := s.cluster.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, s.cluster.Timeout)
	defer cancel()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, names...)
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			found = max(found, "topic "+end.Topic)
		}
	})
	return found, s.cluster.Explain("look at the topics of "+prefix, err)
}
