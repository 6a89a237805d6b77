package outbox

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/route"
)

// topics makes topics of routing values, for all encoders. The values are users' data, so each topic is checked.
type topics struct {
	config   *Config
	rewriter *route.Rewriter
	// feedsOwn matches the topics that the feed has for other messages, or is nil if no value can lead there.
	feedsOwn *regexp.Regexp

	mu sync.Mutex
	// used is bounded, since a sink keeps something for each topic.
	used map[string]bool
}

func newTopics(c *Config) (t *topics, err error) {
	t = &topics{config: c, used: map[string]bool{}}
	if t.rewriter, err = route.NewRewriter(c.TopicRegex, c.TopicReplacement); errors.Is(err, route.ErrReplacement) {
		return nil, change.Configf("--with route.topic.replacement %w", err)
	} else if err != nil {
		return nil, change.Configf("--with route.topic.regex %w", err)
	}
	literals := t.rewriter.Literals()
	for _, character := range strings.Join(literals, "") {
		if text := "a" + string(character); route.Legal(text) != text {
			return nil, change.Configf("--with route.topic.replacement has %q, which no topic can: use letters, digits, dots, hyphens, underscores, $1 and ${name}", text[1:])
		}
	}
	// A start such as outbox.event. is the user's choice, also in a feed that is named outbox.
	fixed, varies := literals[0], len(literals) > 1
	if varies && strings.HasPrefix(c.Feed+".", fixed) {
		t.feedsOwn = regexp.MustCompile("^" + regexp.QuoteMeta(c.Feed) + `(\.message|\.transaction|\..+\..+)?$`)
	}
	if isReserved(fixed) {
		return nil, change.Configf("--with route.topic.replacement %s: begin it with a letter", reservedReason)
	}
	if c.DeadLetters != route.Legal(c.DeadLetters) || isReserved(c.DeadLetters) {
		return nil, change.Configf("--with outbox.dead.letter.topic is no topic for it: use letters, digits, dots, hyphens and underscores, and begin with a letter")
	}
	return t, nil
}

const reservedReason = "begins like the topics that hold the state of feeds and of Kafka"

// isReserved covers a dot too, since Kafka lets no two topics differ only in dots and underscores.
func isReserved(topic string) bool {
	return strings.HasPrefix(topic, "_") || strings.HasPrefix(topic, ".")
}

func (t *topics) of(value string) (string, error) {
	const fix = "change route.topic.regex or route.topic.replacement"
	topic, matches := t.rewriter.Rewrite(value)
	if !matches {
		return "", fmt.Errorf("the value %.80q does not match route.topic.regex: widen that", value)
	}
	switch err := route.CheckTopic(topic); {
	case err != nil:
		return "", fmt.Errorf("the value gives %w: %s", err, fix)
	case isReserved(topic):
		return "", fmt.Errorf("the value gives the topic %s, which %s: %s", topic, reservedReason, fix)
	case topic == t.config.DeadLetters || t.feedsOwn != nil && t.feedsOwn.MatchString(topic):
		return "", fmt.Errorf("the value gives the topic %s, which is named like the feed's other topics: %s", topic, fix)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.used[topic] && len(t.used) >= t.config.MaxTopics {
		return "", fmt.Errorf("the value gives the topic %s, and events have already chosen %d others: raise outbox.max.topics, or %s", topic, len(t.used), fix)
	}
	t.used[topic] = true
	if t.config.Reroute != nil {
		return t.config.Reroute(topic)
	}
	return topic, nil
}

var errNoRoute = errors.New("it is null, and it chooses the topic: name another column with --with route.by.field")

func (e *encoder) topicOf(d *datum) (topic string, err error) {
	if d.kind == null {
		return "", errNoRoute
	}
	value := e.textOf(d)
	topic, known := e.routes[string(value)]
	if known {
		return topic, nil
	}
	if topic, err = e.topics.of(string(value)); err == nil && len(value) <= maxRememberedBytes {
		remember(&e.routes, string(value), topic)
	}
	return topic, err
}

func (e *encoder) textOf(d *datum) []byte {
	if d.kind == text {
		return d.data
	}
	start := len(e.scratch)
	e.scratch = e.appendText(e.scratch, d)
	return e.scratch[start:]
}
