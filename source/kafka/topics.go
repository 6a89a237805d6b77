package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

// globs is a choice of topics.
type globs struct{ include, exclude []string }

var validGlob = regexp.MustCompile(`^!?[A-Za-z0-9._*?-]+$`)

func parseGlobs(text string) (g globs, _ error) {
	for glob := range strings.SplitSeq(strings.TrimSuffix(text, "/"), ",") {
		switch glob = strings.TrimSpace(glob); {
		case glob == "":
		case !validGlob.MatchString(glob):
			return g, errors.New("its topics are not names or globs, such as shop.*,!shop.tmp_*; settings go in --with")
		case glob[0] == '!':
			g.exclude = append(g.exclude, glob[1:])
		default:
			g.include = append(g.include, glob)
		}
	}
	if g.include == nil {
		return g, errors.New("it names no topic: write kafka://host:port/TOPICS, where those are names or globs, such as shop.*")
	}
	return g, nil
}

// matches lets no wildcard stand for the start of a name such as _schemas or __consumer_offsets.
func matches(glob, topic string) bool {
	matched, _ := path.Match(glob, topic) // a valid glob has no brackets to be wrong
	return matched && (topic[0] != '_' || glob[0] == '_')
}

func (g globs) match(topic string) bool {
	has := func(glob string) bool { return matches(glob, topic) }
	return slices.ContainsFunc(g.include, has) && !slices.ContainsFunc(g.exclude, has)
}

// listing has the topics that the feed reads, by name.
type listing map[string]listedTopic

type listedTopic struct {
	// id is zero before Kafka 2.8.
	id [16]byte
	// leaders has each partition's broker, or -1.
	leaders []int32
}

func (t listedTopic) idText() string {
	if t.id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(t.id[:])
}

func (ts listing) names() []string { return slices.Sorted(maps.Keys(ts)) }

func (l *log) list(ctx context.Context) (listing, error) {
	ctx, cancel := l.limit(ctx)
	defer cancel()
	cluster, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, l.client)
	if err != nil {
		return nil, l.explain(ctx, "list the topics", err)
	}
	topics := listing{}
	for _, t := range cluster.Topics {
		if t.Topic == nil || t.IsInternal || len(t.Partitions) == 0 || !l.reads(*t.Topic) {
			continue
		}
		slices.SortFunc(t.Partitions, func(x, y kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(x.Partition, y.Partition) })
		listed := listedTopic{id: t.TopicID}
		for _, p := range t.Partitions {
			listed.leaders = append(listed.leaders, p.Leader)
		}
		topics[*t.Topic] = listed
	}
	return topics, nil
}

// retryPause is the wait before asking again for a partition that has no leader yet.
const retryPause = 50 * time.Millisecond

// offsets asks for one of each partition, in order.
func (l *log) offsets(ctx context.Context, topics listing, ask func(context.Context, ...string) (kadm.ListedOffsets, error)) ([]offset, error) {
	ctx, cancel := l.limit(ctx)
	defer cancel()
	for len(topics) > 0 { // without names, all topics would answer
		listed, err := ask(ctx, topics.names()...)
		var found []offset
		for _, name := range topics.names() {
			for n := range topics[name].leaders {
				answer, has := listed.Lookup(name, int32(n))
				if err = cmp.Or(err, answer.Err); !has && err == nil {
					err = kerr.UnknownTopicOrPartition
				}
				found = append(found, offset{name, int32(n), answer.Offset})
			}
		}
		if !kerr.IsRetriable(err) || ctx.Err() != nil {
			return found, l.explain(ctx, "list the topics' offsets", err)
		}
		retry.Pause(ctx, retryPause)
		if current, err := l.list(ctx); err == nil {
			maps.DeleteFunc(topics, func(name string, _ listedTopic) bool { return current[name].leaders == nil })
		}
	}
	return nil, nil
}

// checkGlobs finds those that match nothing. Only a name without wildcards must exist already.
func (l *log) checkGlobs(topics listing) (found change.Problems) {
	for _, glob := range l.globs.include {
		if !slices.ContainsFunc(topics.names(), func(name string) bool { return matches(glob, name) }) {
			found.Add(&change.Problem{
				Kind: "glob", Warning: strings.ContainsAny(glob, "*?"), Cause: fmt.Sprintf("--from has %q, which matches no topic that this user can see", glob),
				Advice: "correct it; a glob such as " + strings.TrimSuffix(glob, "*") + "* waits for topics that are yet to be made",
			})
		}
	}
	return found
}
