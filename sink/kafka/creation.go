package kafka

import (
	"cmp"
	"regexp"
	"slices"
)

// TopicGroup says how some of the topics that the sink creates are made, as a group of Kafka Connect's topic.creation does.
type TopicGroup struct {
	Include, Exclude []*regexp.Regexp
	// With 0 the sink's own apply.
	Partitions, Replicas int
	// Settings take the place of all the sink's.
	Settings map[string]*string
}

func (g *TopicGroup) has(topic string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(topic) }
	return slices.ContainsFunc(g.Include, matches) && !slices.ContainsFunc(g.Exclude, matches)
}

// creationOf follows the first group that has the topic.
func (c *Config) creationOf(topic string) TopicGroup {
	made := TopicGroup{Settings: c.TopicSettings}
	if i := slices.IndexFunc(c.Groups, func(g TopicGroup) bool { return g.has(topic) }); i >= 0 {
		made = c.Groups[i]
	}
	made.Partitions = cmp.Or(made.Partitions, c.Partitions)
	return made
}
