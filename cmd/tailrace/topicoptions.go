package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
)

const topicCreation = "topic.creation."

// topicGroups holds the options of Kafka Connect's topic.creation, since the names of groups may come last.
type topicGroups struct {
	names string
	// given is keyed by GROUP.SETTING.
	given map[string]string
}

// topicOptions come after the Kafka sink's own, which take the default group's partitions and replication factor.
func (s *settings) topicOptions() []option {
	g := &s.topics
	return []option{
		{topicCreation + "groups", "kafka", text(&g.names, "GROUP,…"),
			"Groups of topics that are created with settings of their own."},
		{topicCreation + "GROUP.SETTING", "kafka", custom("VALUE", func(text string) error {
			if g.given == nil {
				g.given = map[string]string{}
			}
			g.given[s.blanks[0]+"."+s.blanks[1]] = text
			return nil
		}),
			"A group's `include`, `exclude`, `partitions` or `replication.factor`, or any setting of a topic."},
	}
}

func (s *settings) finishTopics() error {
	names := slices.DeleteFunc(chain.List(s.topics.names), func(name string) bool { return name == "default" })
	groups := make([]kafka.TopicGroup, len(names)+1)
	for _, key := range slices.Sorted(maps.Keys(s.topics.given)) {
		i := slices.IndexFunc(append(names, "default"), func(name string) bool { return strings.HasPrefix(key, name+".") })
		if i < 0 {
			return s.fault(topicCreation+key, explainf("%sgroups does not list its group: add it there, or leave this out", topicCreation), "")
		}
		option := groupOption(&groups[i], strings.TrimPrefix(key, append(names, "default")[i]+"."))
		if err := option.set(s.topics.given[key]); err != nil {
			return s.fault(topicCreation+key, err, option.form)
		}
	}
	s.kafka.Groups, s.kafka.TopicSettings = groups[:len(names)], groups[len(names)].Settings
	return nil
}

func groupOption(g *kafka.TopicGroup, setting string) value {
	switch setting {
	case "partitions":
		return count(&g.Partitions)
	case "replication.factor":
		return count(&g.Replicas)
	case "include":
		return topicPatterns(&g.Include)
	case "exclude":
		return topicPatterns(&g.Exclude)
	}
	return custom("VALUE", func(text string) error {
		if g.Settings == nil {
			g.Settings = map[string]*string{}
		}
		g.Settings[setting] = &text
		return nil
	})
}

func topicPatterns(target *[]*regexp.Regexp) value {
	return custom(patternsForm, func(text string) error {
		for _, expression := range chain.List(text) {
			pattern, err := route.CompileWhole(expression)
			if err != nil {
				return explainf("%q %w", expression, err)
			}
			*target = append(*target, pattern)
		}
		return nil
	})
}
